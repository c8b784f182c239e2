"""A graph made ready to run at one input size, and the bounded cache of those."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial

import numpy as np

from netferry.ir import Array, Input, Network, Node, evaluate_nodes, reachable, rewrite
from netferry.opencv._backends import Backend
from netferry.opencv._scripted import ScriptedLayer, ScriptedTop
from netferry.targets.base import Runner

MOST_PROGRAMS = 64
FEWEST_PROGRAMS = 2
MOST_BYTES = 2**30
_LIVE_TENSORS = 4  # About how many of its largest tensor a runtime holds at once.
_CONSTANT = -1

_Values = dict[Node, Array]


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

    def __init__(self, inputs: Mapping[str, Node], tops: Mapping[str, Sequence[Node]], backend: Backend) -> None:
        self._inputs, self._tops = inputs, tops
        self._steps: list[Callable[[_Values], None]] = []
        self.nbytes = 0
        wanted = [node for nodes in tops.values() for node in nodes]
        stage = _stages(reachable(wanted))
        handed_on = {*wanted}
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
        inputs = {f"input{index}": node for index, node in enumerate(given)}
        outputs = {f"output{index}": node for index, node in enumerate(results)}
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


class Programs:
    """The most recently used programs: dozens of a small network's, and a few of a large one's."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, Program] = OrderedDict()

    def get(self, key: Hashable, build: Callable[[], Program]) -> Program:
        if key not in self._kept:
            self._kept[key] = build()
            while len(self._kept) > FEWEST_PROGRAMS and self._is_full():
                self._kept.popitem(last=False)
        self._kept.move_to_end(key)
        return self._kept[key]

    def _is_full(self) -> bool:
        return len(self._kept) > MOST_PROGRAMS or sum(each.nbytes for each in self._kept.values()) > MOST_BYTES

    def clear(self) -> None:
        self._kept.clear()
