"""Transpositions of many axes, as several of four."""

import math

from netferry import ops
from netferry.ir import Context, Node, rule


@rule("Transposed one axis at a time, as the target takes fewer axes.")
def transpose_in_steps(node: Node, context: Context) -> Node | None:
    if not isinstance(op := node.op, ops.Transpose) or node.rank <= 4:
        return None
    [x], current = node.inputs, list(range(node.rank))
    for done, axis in enumerate(op.order):
        at, shape = current.index(axis), x.shape
        blocks = shape[:done], shape[done:at], shape[at : at + 1], shape[at + 1 :]
        moved = ops.transpose(ops.reshape(x, *map(math.prod, blocks)), 0, 2, 1, 3)
        x = ops.reshape(moved, *blocks[0], *blocks[2], *blocks[1], *blocks[3])
        current.insert(done, current.pop(at))
    return x
