"""A graph made ready to run."""

import gc
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from netferry.errors import require
from netferry.ir import Array, Input, Network, Node, Shape, evaluate_nodes, open_sizes, reachable, rewrite
from netferry.opencv._backends import Backend
from netferry.opencv._origin import Graph, Origin
from netferry.opencv._scripted import ScriptedLayer, ScriptedTop
from netferry.targets.base import Runner

_LIVE_TENSORS = 4  # About how many of its largest tensor a runtime holds at once.
_CONSTANT = -1

_Values = dict[Node, Array]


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


@dataclass
class _Stage:
    """The part of a graph that one session computes. `inputs` and `outputs` are the graph's nodes for its ports."""

    prepared: Network
    inputs: Mapping[str, Node]
    outputs: Mapping[str, Node]
    runner: Runner | None = None

    @property
    def nbytes(self) -> int:
        nodes = self.prepared.nodes
        largest = max(math.prod(node.shape) * node.dtype.itemsize for node in nodes if not node.weights)
        return sum(node.weights.nbytes for node in nodes if node.weights) + _LIVE_TENSORS * largest

    def run(self, values: _Values) -> None:
        assert self.runner, "the program was not started"
        results = self.runner.run({name: values[self.inputs[name]] for name in self.runner.inputs})
        values.update({node: results[name] for name, node in self.outputs.items()})


class Program:
    """Computes the wanted nodes: in one session of the runtime, or in several with scripted layers between them."""

    def __init__(self, graph: Graph, backend: Backend) -> None:
        self._inputs, self._tops, self._backend = graph.inputs, graph.tops, backend
        self._steps: list[Callable[[_Values], None]] = []
        self.stages: list[_Stage] = []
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
                self._add_stage(outputs, partial(_is_given, stage, number))

    @cached_property
    def nbytes(self) -> int:
        return sum(stage.nbytes for stage in self.stages)

    def start(self) -> None:
        """Loads the sessions, which is where the memory goes."""
        for stage in self.stages:
            stage.runner = self._backend.open(stage.prepared, stage.nbytes)

    def _add_scripted(self, nodes: Sequence[Node]) -> None:
        tops: dict[ScriptedLayer, list[Node]] = {}
        for node in nodes:
            if isinstance(node.op, ScriptedTop):
                tops.setdefault(node.op.layer, []).append(node)
        self._steps += [partial(_run_scripted, *item) for item in tops.items()]

    def _add_stage(self, results: Sequence[Node], is_given: Callable[[Node], bool]) -> None:
        given = dict.fromkeys(used for node in reachable(results, is_given) for used in node.inputs if is_given(used))
        # An open size is spelt with its input's name, so that stays.
        inputs = {node.op.label if isinstance(node.op, Input) else f"<in {node.serial}>": node for node in given}
        outputs = {f"<out {index}>": node for index, node in enumerate(results)}
        network = Network(inputs, outputs)
        if not all(isinstance(node.op, Input) for node in given):
            ports = {name: Input(name, node.shape, node.dtype)() for name, node in inputs.items()}
            network = rewrite(Network(ports, outputs), given={node: ports[name] for name, node in inputs.items()})
        self.stages.append(_Stage(self._backend.prepare(network), inputs, outputs))
        self._steps.append(self.stages[-1].run)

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


def open_program(
    origin: Origin, shapes: Mapping[str, Shape], layers: Sequence[str], axes: str, backend: Backend
) -> tuple[Program, Callable[[], None]]:
    """For any "batch", or any "size" too. It is right for these shapes, and for others if the function does not raise.

    As with `--dynamic`, that function requires the same graph at a second size.
    """

    def build() -> Program:
        graph = origin.graph(shapes, axes).cut(layers)
        stage = _stages(reachable(graph.results))
        computed = all(stage[node] == 0 and node.inputs for node in graph.results)
        require(computed, "not all of it is computed by the runtime")
        return Program(graph, backend)

    def prove() -> None:
        if second := open_sizes.at_second_size(prepared, lambda: build().stages[0].prepared):
            open_sizes.require_same_graph(prepared, second)

    program = build()
    prepared = program.stages[0].prepared
    return program, prove
