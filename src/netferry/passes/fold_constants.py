"""Ops on constants become constants. Large ones stay lazy: nothing is loaded until it is written."""

import math
from dataclasses import replace

from netferry import ops
from netferry.ir import Context, Node, Weights, constant, is_open
from netferry.ir.evaluate import apply

_SMALL = 2**16  # Computed at once, so that chains of folds do not nest without bound.


def fold_constants(node: Node, context: Context) -> Node | None:
    if not node.op.foldable or any(used.weights is None for used in node.inputs):
        return None
    if is_open(node.shape) or is_open(tuple(vars(node.op).values())):
        return None
    operands = [used.weights for used in node.inputs if used.weights]
    size, largest = math.prod(node.shape), max((operand.size for operand in operands), default=0)
    if isinstance(node.op, ops.Reshape):
        return constant(operands[0].reshape(*node.shape))
    if isinstance(node.op, ops.Cast):
        return constant(operands[0].astype(node.dtype))
    lazy = Weights.computed(node.shape, lambda: apply(node, [operand.read() for operand in operands]), node.dtype)
    result = Weights.of(lazy.read(), node.dtype) if max(size, largest) <= _SMALL else lazy
    return constant(replace(result, trained=any(operand.trained for operand in operands)))
