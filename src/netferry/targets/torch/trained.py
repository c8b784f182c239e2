"""Trained tensors that belong to no stock module, such as a position embedding, stay parameters."""

import numpy as np

from netferry import ops
from netferry.errors import at
from netferry.ir import FLOAT, Context, Network, Node, rewrite
from netferry.passes.fold_affine import fold_batch_norm
from netferry.passes.fold_constants import fold_constants

_ARITHMETIC = (ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Pow, ops.MatMul, ops.Concat, ops.Gather, ops.Broadcast)


class Parameter(ops.Unary):
    """Shields a constant from folding, so that whatever is computed from it follows its training."""

    function = np.asarray
    foldable = False


def _settle_constants(node: Node, context: Context) -> Node | None:
    fold_batch_norm(node, context)  # Only for its refusal of damaged statistics.
    return fold_constants(node, context) if isinstance(node.op, ops.Reshape) else None


def keep_trained(network: Network) -> Network:
    network = rewrite(network, _settle_constants)
    wanted: dict[Node, None] = {}
    claimed: set[Node] = set()
    for node in network.nodes:
        if not isinstance(node.op, _ARITHMETIC):
            claimed.update(node.inputs)
        elif isinstance(node.op, ops.Broadcast) or not all(used.weights for used in node.inputs):
            wanted |= dict.fromkeys(used for used in node.inputs if used.weights and used.weights.trained)
    parameters = {}
    for node in wanted:
        if node not in claimed and node.dtype == FLOAT:
            with at(node.location):
                parameters[node] = Parameter()(node)
    return rewrite(network, given=parameters)
