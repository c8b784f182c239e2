"""Functions that are plain arithmetic over the ops."""

import math
from collections.abc import Callable

from netferry import ops
from netferry.errors import require
from netferry.ir import Node, same, shape_text

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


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
    return ops.reshape(function(ops.reshape(x, *x.shape[:axis], math.prod(x.shape[axis:])), axis), *x.shape)


def softsign(x: Node) -> Node:
    return x / (ops.Abs()(x) + 1)


def selu(x: Node, alpha: float = _SELU_ALPHA, scale: float = _SELU_SCALE) -> Node:
    return ops.Elu(alpha)(x) * scale


def hard_sigmoid(x: Node, slope: float, offset: float) -> Node:
    return ops.Clip(0, 1)(x * slope + offset)


def sign(x: Node) -> Node:
    return ops.cast(x > 0, x.dtype) - ops.cast(x < 0, x.dtype)


def ceil(x: Node) -> Node:
    return -ops.Floor()(-x)


def round_half_away(x: Node) -> Node:
    """As C rounds: halves go away from zero."""
    return ops.select(x > 0, ops.Floor()(x + 0.5), -ops.Floor()(0.5 - x))


def reduce_sum(x: Node, axes: tuple[int, ...]) -> Node:
    return ops.ReduceSum(axes)(x)


def reduce_mean(x: Node, axes: tuple[int, ...]) -> Node:
    return ops.ReduceMean(axes)(x)


def reduce_max(x: Node, axes: tuple[int, ...]) -> Node:
    return ops.ReduceMax(axes)(x)


def reduce_min(x: Node, axes: tuple[int, ...]) -> Node:
    return -ops.ReduceMax(axes)(-x)


def prelu(x: Node, slopes: Node) -> Node:
    """With one slope for each channel, or one for all."""
    if x.rank < 2:
        return ops.reshape(prelu(ops.reshape(x, 1, -1), slopes), *x.shape)
    if slopes.shape == (1,) and x.shape[1] != 1:
        slopes = ops.Broadcast((x.shape[1],))(slopes)
    return ops.PRelu()(x, slopes)


def group_norm(x: Node, groups: int, scale: Node, shift: Node, epsilon: float) -> Node:
    """With a scale and a shift for each group, or for each channel."""
    fits = x.rank > 1 and groups > 0 and x.shape[1] % groups == 0
    require(fits, f"the channels of {shape_text(x.shape)} do not fill {groups} groups")
    grouped, norm = ops.reshape(x, x.shape[0], groups, -1), ops.InstanceNorm(epsilon)
    if scale.shape == (groups,):
        return ops.reshape(norm(grouped, scale, shift), *x.shape)
    standard = norm(grouped, ops.full((groups,), 1, x), ops.full((groups,), 0, x))
    return ops.Affine()(ops.reshape(standard, *x.shape), scale, shift)
