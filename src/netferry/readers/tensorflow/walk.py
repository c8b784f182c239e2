"""Builds one node at a time. A branch that a Switch does not take is dead, and so is all that reads it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from netferry import ops
from netferry.errors import Error, Unsupported, at, here, require, require_supported
from netferry.formats.graphdef import NodeDef
from netferry.readers.shared.results import original, own
from netferry.readers.shared.tensorflow import (
    batching,
    constants,
    convolutions,
    indexing,
    layout,
    mathematics,
    normalization,
    reductions,
    resampling,
)
from netferry.readers.shared.tensorflow.call import BUILDERS, COPIES, OPENCV_BUILDERS, Call, Scope
from netferry.readers.shared.tensorflow.tensors import NCHW, Order, Tensor, folded, plain_order
from netferry.readers.shared.walking import accepts
from netferry.readers.source import Step, Values
from netferry.readers.tensorflow import (
    detection,
    index_arithmetic,
    lists,
    quantization,
    randomness,
    suppression,
    unpooling,
    variables,
)
from netferry.readers.tensorflow.frames import Loop
from netferry.readers.tensorflow.functions import CALLS
from netferry.readers.tensorflow.graph import Graph
from netferry.readers.tensorflow.loops import Trips, Value
from netferry.readers.tensorflow.nodes import control_inputs, data_inputs, data_keys, key_of, location
from netferry.readers.tensorflow.randomness import Noise
from netferry.system import limits

# Importing them fills the tables of builders.
_TABLES = (
    batching, constants, convolutions, detection, index_arithmetic, indexing, layout, mathematics, normalization,
    quantization, reductions, resampling, suppression, unpooling,
)  # fmt: skip
VARIABLES = (*variables.VARIABLES, "ReadVariableOp")
_PASS_ON = (*COPIES, "LoopCond")


def _unsupported(op: str) -> Error:
    if op in VARIABLES:
        cause = "this is a variable, so the graph is not frozen and lacks its weights"
        return Unsupported(cause, "Name the .meta file of its checkpoint instead")
    if op in ("Exit", "NextIteration", "RefEnter"):
        return Unsupported("this loop is incomplete, or changes a variable")
    if op in CALLS:
        return Unsupported("it calls a function that is not in the file", "Use the binary graph, whole")
    return randomness.refusal() if op.startswith("Random") else Unsupported(f"the op {op} is not supported")


def _order_in_opencv(call: Call, result: Tensor) -> Order:
    """Four axes are a map, held as NCHW, unless they are the rows of detections or a Transpose has made them NCHW."""
    if result.rank != 4:
        return plain_order(result.rank)
    is_detections = isinstance(original(result.node).op, ops.DetectionOutput)
    is_made_anew = call.op in ("Reshape", "ExpandDims", "Pack") and not is_detections
    return NCHW if is_made_anew or result.order != plain_order(4) else result.order


@dataclass
class _Unrolling:
    """What all the trips of a graph's loops share."""

    nodes: int = 0  # How many they have built.
    constants: dict[Hashable, Sequence[Value]] = field(default_factory=dict)  # By the node and its operands.


class Walk:
    def __init__(self, graph: Graph, scope: Scope, values: Values, outer: "Walk | None" = None) -> None:
        """A trip of a loop has a walk of its own, inside an outer one."""
        self._unrolling: _Unrolling = outer._unrolling if outer else _Unrolling()
        self._is_in_loop = outer is not None
        self.graph, self.scope, self._values = graph, scope, values
        self._builders = BUILDERS | OPENCV_BUILDERS if scope.in_opencv else BUILDERS
        self.results: dict[str, Sequence[Value]] = {}  # Of the nodes that are alive.

    def step(self, node: NodeDef, writes: Sequence[str]) -> Step:
        def build() -> dict[str, Value]:
            if (results := self._results(node)) is None:
                return dict.fromkeys(writes)
            self.results[node.name] = results
            return {key_of(node.name, index): each for index, each in enumerate(results)}

        return Step(location(node), data_keys(node), writes, build, control_inputs(node))

    def _trip(self, nodes: Sequence[NodeDef], given: Mapping[str, Value]) -> dict[str, Value]:
        """Builds a part of a loop. An error counts only if its value is read."""
        self._unrolling.nodes += len(nodes)
        cause = f"its loops come to more nodes than the limit of {limits.GRAPH_NODES:,}"
        require_supported(self._unrolling.nodes <= limits.GRAPH_NODES, cause)
        values = Values()
        values.update(given)
        walk = Walk(self.graph, self.scope, values, self)
        for node in nodes:
            with at(location(node)):
                try:
                    values.update(walk.step(node, [node.name]).build())
                except Error as error:
                    values[node.name] = error
        return values

    def _loop(self, loop: Loop) -> Sequence[Value] | None:
        if any(self._values.get(each.first, each) is None for each in loop.carried):
            return None
        absent = Error("this loop needs a value that could not be built")
        captured = {key: self._values.get(key, absent) for key in loop.captured}
        captured |= {key_of(*read): self._value(*read) for read in data_inputs(loop)}
        captured |= dict.fromkeys(filter(self._is_skipped, loop.awaited))
        return Trips(Call(loop, self.scope), loop, captured, self._trip).results()

    def _value(self, name: str, index: int) -> Value:
        key = key_of(name, index)
        if key not in self._values and isinstance(self._values.get(name, name), Error | None):
            key = name  # In a loop, that stands for all the results of a node that has failed or is dead.
        if key not in self._values and key not in self._values.failed:
            require(name in self.graph.nodes, f"it reads {name!r}, {self.graph.missing[0]}", self.graph.missing[1])
            require(name in self._values, f"it reads {name!r}, which depends on it in turn")
            raise Error(f"result {index} of {name!r} does not exist, or is not supported")
        value: Value = self._values[key]
        if isinstance(value, Error):
            raise value
        return value

    def _is_dead(self, name: str, index: int) -> bool:
        return self._values.get(key_of(name, index), self._values.get(name, name)) is None

    def _is_skipped(self, name: str) -> bool:
        """Whether a whole node is dead. A Switch has a dead result, and is alive all the same."""
        return self._is_dead(name, 0) and self._is_dead(name, 1)

    def _results(self, node: NodeDef) -> Sequence[Value] | None:
        if isinstance(node, Loop):
            return self._loop(node)
        reads = data_inputs(node)
        live = [read for read in reads if not self._is_dead(*read)]
        if node.op == "Merge":
            merged = [self._value(*read) for read in live]
            require_supported(
                len(merged) < 2, "more than one of its branches may run, and only a constant choice is supported"
            )
            return merged or None
        if len(live) < len(reads) or any(map(self._is_skipped, control_inputs(node))):
            return None
        is_own = node.op in ("Switch", "LoopCond", "RandomUniform") or lists.is_list_op(node.op)
        if not is_own and node.op not in self._builders:
            raise _unsupported(node.op)
        call, operands = Call(node, self.scope), [self._value(*read) for read in reads]
        tensors = [each for each in operands if isinstance(each, Tensor)]
        if node.op == "Switch":
            require(len(operands) == 2 and isinstance(operands[1], Tensor), "it needs one condition")
            require(call.values(tensors[-1], "condition").size == 1, "it needs one condition")
            return [None, operands[0]] if call.values(tensors[-1], "condition").item() else [operands[0], None]
        if len(tensors) < len(operands) or is_own:
            return self._of_other_values(call, operands)
        if not self._is_in_loop or any(self.scope.known.varies(each.node) for each in tensors):
            return self._built(call, tensors)
        key = node.name, *((each.node, each.order) for each in tensors)
        if key not in self._unrolling.constants:
            self._unrolling.constants[key] = self._built(call, tensors)
        return self._unrolling.constants[key]

    def _of_other_values(self, call: Call, operands: Sequence[Value]) -> Sequence[Value]:
        """Of a node that reads or gives noise, a list or a loop's condition."""
        if call.op == "IdentityN" or (call.op in _PASS_ON and len(operands) == 1):
            return operands
        if any(isinstance(each, Noise) for each in operands):
            numbers = [each for each in operands if isinstance(each, Tensor | Noise)]
            require(len(numbers) == len(operands), f"{call.op} cannot take a list")
            return [randomness.follow(call, numbers)]
        tensors = [each for each in operands if isinstance(each, Tensor)]
        if call.op == "RandomUniform":
            require(len(tensors) == 1, "it needs a shape")
            return [Noise(call.sizes(tensors[0], "shape"))]
        results = lists.built(call, [each for each in operands if isinstance(each, lists.Operand)])
        return [self._stamped(call, each, ()) if isinstance(each, Tensor) else each for each in results]

    def _built(self, call: Call, tensors: Sequence[Tensor]) -> Sequence[Value]:
        _ = call.node.attributes  # A node that cannot be read says why before its inputs are counted.
        builder = self._builders[call.op]
        require(accepts(builder, 1 + len(tensors)), f"{call.op} cannot take {len(tensors)} inputs")
        built = builder(call, *tensors)
        call.require_all_asked()
        return [self._stamped(call, each, tensors) for each in ([built] if isinstance(built, Tensor) else built)]

    def _stamped(self, call: Call, result: Tensor, operands: Sequence[Tensor]) -> Tensor:
        """A constant if it can be one, and else a node with this layer's stamp."""
        if not self.scope.known.varies(result.node):
            is_filled = isinstance(result.node.op, ops.Broadcast)
            is_fixed = all(each.node.weights for each in operands)
            return result.holding(folded(result.node)) if is_fixed and not is_filled else result
        if self.graph.has_opencv_view:
            order = _order_in_opencv(call, result)
            result = Tensor(result.view(order), order)
        # A copy of a copy reads the original, so that no chain of them has to be walked again and again.
        return result.holding(own(result.node if result.node.location == here() else original(result.node)))
