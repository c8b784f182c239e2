"""Trained tensors that belong to no stock module, such as a position embedding, stay parameters."""

from dataclasses import dataclass, field

from netferry import ops
from netferry.errors import at
from netferry.ir import FLOAT, Array, Context, DType, Network, Node, Op, Shape, Weights, rewrite
from netferry.passes.fold_affine import fold_batch_norm
from netferry.passes.fold_constants import fold_constants

_ARITHMETIC = (ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Pow, ops.MatMul, ops.Concat, ops.Gather, ops.Broadcast)


@dataclass(frozen=True)
class Parameter(Op):
    """A constant that is not to be folded, so that whatever is computed from it follows its training."""

    values: Weights = field(repr=False)

    foldable = False

    def infer(self) -> Shape:
        return self.values.shape

    def result_type(self, *inputs: Node) -> DType:
        return self.values.dtype

    def compute(self) -> Array:
        return self.values.read()


def _settle_constants(node: Node, context: Context) -> Node | None:
    fold_batch_norm(node, context)  # Only for its refusal of damaged statistics.
    return fold_constants(node, context) if isinstance(node.op, ops.Reshape) else None


def keep_trained(network: Network) -> Network:
    network = rewrite(network, _settle_constants)
    wanted: dict[Node, Weights] = {}
    claimed: set[Node] = set()
    for node in network.nodes:
        if not isinstance(node.op, _ARITHMETIC):
            claimed.update(node.inputs)
        elif isinstance(node.op, ops.Broadcast) or not all(used.weights for used in node.inputs):
            wanted |= {used: used.weights for used in node.inputs if used.weights and used.weights.trained}
    parameters = {}
    for node, weights in wanted.items():
        if node not in claimed and node.dtype == FLOAT:
            with at(node.source):
                parameters[node] = Parameter(weights)()
    return rewrite(network, given=parameters)
