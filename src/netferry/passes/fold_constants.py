"""Ops on constants become constants. Large ones stay lazy: nothing is loaded until it is written.

Two kinds are left for the runtime to compute, so that a small file cannot ask for much memory or time: a result that
is both large and larger than its operands, and the rest of a long calculation on large tensors.
"""

import math
from dataclasses import replace

from netferry import ops
from netferry.errors import at
from netferry.ir import Array, Context, Node, Weights, constant, is_open
from netferry.ir.evaluate import apply
from netferry.system import limits

_TINY = 2**12  # Values. Computed at once.
_SMALL = 2**16  # Computed at once where staying lazy would take too many steps.
_MOST_STEPS = 32


def _folded(node: Node, operands: list[Weights]) -> Weights:
    if isinstance(node.op, ops.Cast):
        return operands[0].astype(node.dtype)

    def make() -> Array:
        with at(node.location):
            return apply(node, [operand.read() for operand in operands])

    return replace(Weights.computed(node.shape, make, node.dtype), steps=1 + sum(each.steps for each in operands))


def fold_constants(node: Node, context: Context) -> Node | None:
    if not node.op.foldable or any(used.weights is None for used in node.inputs):
        return None
    if is_open(node.shape) or is_open(tuple(vars(node.op).values())):
        return None
    operands = [used.weights for used in node.inputs if used.weights]
    if isinstance(node.op, ops.Reshape):
        return constant(operands[0].reshape(*node.shape))
    size, largest = math.prod(node.shape), max((operand.size for operand in operands), default=0)
    if size > max(largest, limits.FOLDED_ELEMENTS):
        return None
    lazy = replace(_folded(node, operands), trained=any(operand.trained for operand in operands))
    is_long = lazy.steps > _MOST_STEPS
    if max(size, largest) <= (_SMALL if is_long else _TINY):
        return constant(replace(Weights.of(lazy.read(), node.dtype), trained=lazy.trained))
    return None if is_long else constant(lazy)
