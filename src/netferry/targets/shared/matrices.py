"""Matrix products, for targets whose fully connected layer is the only one that holds a matrix."""

import math

from netferry.ir import Node, Weights


def stored_matrix(operand: Node) -> Weights | None:
    """An operand of `MatMul` as one matrix, if it is a constant that holds no more than one."""
    weights = operand.weights
    return weights.reshape(*operand.shape[-2:]) if weights and math.prod(operand.shape[:-2]) == 1 else None
