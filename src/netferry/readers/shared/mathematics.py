"""Functions that are plain arithmetic over the ops."""

from collections.abc import Callable

from netferry import ops
from netferry.ir import Node, same


def log_softmax(x: Node, axis: int) -> Node:
    shifted = x - ops.ReduceMax((axis,))(x)
    return shifted - ops.Log()(ops.ReduceSum((axis,))(ops.Exp()(shifted)))


def softmax(x: Node, axis: int) -> Node:
    if x.rank == 1:  # TensorRT takes no softmax of a vector.
        return ops.reshape(ops.Softmax(1)(ops.reshape(x, 1, -1)), *x.shape)
    return ops.Softmax(axis)(x)


def over_all_from(function: Callable[[Node, int], Node], x: Node, axis: int) -> Node:
    """A softmax or the like, over this axis and all the later ones together."""
    if all(same(size, 1) for size in x.shape[axis + 1 :]):
        return function(x, axis)
    return ops.reshape(function(ops.reshape(x, *x.shape[:axis], -1), axis), *x.shape)


def softsign(x: Node) -> Node:
    return x / (ops.Abs()(x) + 1)


def reduce_min(x: Node, axes: tuple[int, ...]) -> Node:
    return -ops.ReduceMax(axes)(-x)


def prelu(x: Node, slopes: Node) -> Node:
    """With one slope for each channel, or one for all."""
    if x.rank < 2:
        return ops.reshape(prelu(ops.reshape(x, 1, -1), slopes), *x.shape)
    return ops.PRelu()(x, ops.Broadcast((x.shape[1],))(slopes) if slopes.shape == (1,) != x.shape[1:2] else slopes)
