"""A graph made ready to run at one input size, and the bounded cache of those."""

import gc
import math
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np

from netferry.errors import Error, require
from netferry.ir import Array, Input, Network, Node, Shape, evaluate_nodes, reachable, rewrite
from netferry.ir.open_sizes import require_same_graph
from netferry.opencv._backends import Backend
from netferry.opencv._origin import Graph, Origin
from netferry.opencv._scripted import ScriptedLayer, ScriptedTop
from netferry.targets.base import Runner

MOST_PROGRAMS = 64
FEWEST_PROGRAMS = 2
_FIXED_BATCHES = 2  # After so many batch sizes, one program takes all further ones.
MOST_BYTES = 2**30
_LIVE_TENSORS = 4  # About how many of its largest tensor a runtime holds at once.
_CONSTANT = -1

_Values = dict[Node, Array]
_Key = tuple[int | None, object]  # The batch size, or None for any, and all else that a program is built for.


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes objects by the ten thousand and no cycles. Collections would add a sixth to an SSD's start."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _stages(nodes: Sequence[Node]) -> dict[Node, int]:
    """For each node, how many scripted layers must run in turn before it can, or `_CONSTANT`."""
    stage: dict[Node, int] = {}
    for node in nodes:
        latest = max((stage[used] for used in node.inputs), default=0 if isinstance(node.op, Input) else _CONSTANT)
        stage[node] = max(latest, 0) + 1 if isinstance(node.op, ScriptedTop) else latest
    return stage


def _run_scripted(layer: ScriptedLayer, tops: Sequence[Node], values: _Values) -> None:
    results = layer.forward([values[used] for used in tops[0].inputs])
    values.update({top: results[top.op.index] for top in tops if isinstance(top.op, ScriptedTop)})


def _run_stage(runner: Runner, inputs: Mapping[str, Node], outputs: Mapping[str, Node], values: _Values) -> None:
    results = runner.run({name: values[node] for name, node in inputs.items() if name in runner.inputs})
    values.update({node: results[name] for name, node in outputs.items()})


class Program:
    """Computes the wanted nodes: in one session of the runtime, or in several with scripted layers between them."""

    def __init__(self, graph: Graph, backend: Backend) -> None:
        self._inputs, self._tops = graph.inputs, graph.tops
        self._steps: list[Callable[[_Values], None]] = []
        self.nbytes = 0
        stage = _stages(reachable(graph.results))
        handed_on = {*graph.results}
        for node, number in stage.items():
            is_scripted = isinstance(node.op, ScriptedTop)
            handed_on.update(used for used in node.inputs if is_scripted or _CONSTANT < stage[used] < number)
        members: dict[int, list[Node]] = {}
        for node, number in stage.items():
            if not isinstance(node.op, Input) and (node in handed_on or isinstance(node.op, ScriptedTop)):
                members.setdefault(number, []).append(node)
        constants = members.pop(_CONSTANT, [])
        self._constants = dict(zip(constants, evaluate_nodes(constants, {}), strict=True))
        for number, nodes in sorted(members.items()):
            self._add_scripted(nodes)
            if outputs := [node for node in nodes if not isinstance(node.op, ScriptedTop)]:
                self._add_stage(outputs, partial(_is_given, stage, number), backend)

    def _add_scripted(self, nodes: Sequence[Node]) -> None:
        tops: dict[ScriptedLayer, list[Node]] = {}
        for node in nodes:
            if isinstance(node.op, ScriptedTop):
                tops.setdefault(node.op.layer, []).append(node)
        self._steps += [partial(_run_scripted, *item) for item in tops.items()]

    def _add_stage(self, results: Sequence[Node], is_given: Callable[[Node], bool], backend: Backend) -> None:
        given = dict.fromkeys(used for node in reachable(results, is_given) for used in node.inputs if is_given(used))
        # An open size is spelt with its input's name, so that stays.
        inputs = {node.op.label if isinstance(node.op, Input) else f"<in {node.serial}>": node for node in given}
        outputs = {f"<out {index}>": node for index, node in enumerate(results)}
        ports = {name: Input(name, node.shape, node.dtype)() for name, node in inputs.items()}
        network = rewrite(Network(ports, outputs), given={node: ports[name] for name, node in inputs.items()})
        prepared = backend.prepare(network)
        weights = sum(node.weights.nbytes for node in prepared.nodes if node.weights)
        largest = max(math.prod(node.shape) * node.dtype.itemsize for node in prepared.nodes if not node.weights)
        nbytes = weights + _LIVE_TENSORS * largest
        self._steps.append(partial(_run_stage, backend.open(prepared, nbytes), inputs, outputs))
        self.nbytes += nbytes

    def run(self, feeds: Mapping[str, Array]) -> dict[str, list[Array]]:
        """Each layer's results, in arrays that nothing else holds."""
        values = {**self._constants, **{node: feeds[name] for name, node in self._inputs.items()}}
        held = set(values)
        for step in self._steps:
            step(values)

        def take(node: Node) -> Array:
            array = np.array(values[node]) if node in held else values[node]
            held.add(node)
            return array

        return {name: [take(node) for node in nodes] for name, nodes in self._tops.items()}


def _is_given(stage: Mapping[Node, int], number: int, node: Node) -> bool:
    return isinstance(node.op, Input | ScriptedTop) or _CONSTANT < stage[node] < number


def _for_any_batch(origin: Origin, shapes: Mapping[str, Shape], layers: Sequence[str], backend: Backend) -> Program:
    """Proven as `--dynamic batch` is: at a second size the graph must be the same. Raises `Error` if it is not."""
    larger = {name: (shape[0] + 1, *shape[1:]) for name, shape in shapes.items()}
    graphs = [origin.graph(each, "batch").cut(layers) for each in (shapes, larger)]
    stage = _stages(reachable(graphs[0].results))
    require(all(stage[node] == 0 for node in graphs[0].results), "not all of it is computed by the runtime")
    networks = (Network(each.inputs, {f"<out {i}>": node for i, node in enumerate(each.results)}) for each in graphs)
    require_same_graph(*map(backend.prepare, networks))
    return Program(graphs[0], backend)


class Programs:
    """The most recently used programs: dozens of a small network's, and a few of a large one's."""

    def __init__(self) -> None:
        self._kept: OrderedDict[_Key, Program] = OrderedDict()

    def get(
        self, origin: Origin, shapes: Mapping[str, Shape], layers: tuple[str, ...], backend: Callable[[], Backend]
    ) -> Program:
        first, *others = shapes.values()
        family = (first[1:], *others, layers)
        fixed, opened = (first[0], family), (None, family)
        if fixed not in self._kept and opened not in self._kept:
            with collector_paused():
                # MTCNN's later stages get another number of faces with every frame.
                if not others and sum(key[1] == family for key in self._kept) == _FIXED_BATCHES:
                    with suppress(Error):
                        self._kept[opened] = _for_any_batch(origin, shapes, layers, backend())
                if opened not in self._kept:
                    self._kept[fixed] = Program(origin.graph(shapes).cut(layers), backend())
            while len(self._kept) > FEWEST_PROGRAMS and self._is_full():
                self._kept.popitem(last=False)
        key: _Key = fixed if fixed in self._kept else opened
        self._kept.move_to_end(key)
        return self._kept[key]

    def _is_full(self) -> bool:
        return len(self._kept) > MOST_PROGRAMS or sum(each.nbytes for each in self._kept.values()) > MOST_BYTES

    def clear(self) -> None:
        self._kept.clear()
