"""Reductions, and the ops that find the largest values."""

from collections.abc import Callable

from netferry import ops
from netferry.errors import require
from netferry.ir import FLOAT, Node, is_open, same
from netferry.readers.shared.mathematics import (
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_sum,
)
from netferry.readers.shared.tensorflow.call import Call, builds, floats, numbers
from netferry.readers.shared.tensorflow.tensors import Tensor


def _product(x: Node, axes: tuple[int, ...]) -> Node:
    """Multiplies one half by the other until one value is left."""
    for axis in axes:
        require(not is_open(x.shape[axis]), "it multiplies along a size that was to stay open", "Leave out --dynamic")
        if not x.shape[axis]:
            x = ops.full(ops.with_size(x.shape, axis, 1), 1, x)
        while (size := x.shape[axis]) > 1:
            half = size // 2
            products = ops.narrow(x, axis, 0, half) * ops.narrow(x, axis, half, 2 * half)
            x = ops.concat([products, ops.narrow(x, axis, size - 1, size)], axis) if size % 2 else products
    return x


_REDUCTIONS: dict[str, Callable[[Node, tuple[int, ...]], Node]] = {
    "Sum": reduce_sum,
    "Mean": reduce_mean,
    "Max": reduce_max,
    "Min": reduce_min,
    "Prod": _product,
    "Any": lambda x, axes: ops.ReduceMax(axes)(ops.cast(x, FLOAT)) > 0.5,
    "All": lambda x, axes: ops.ReduceMax(axes)(1 - ops.cast(x, FLOAT)) < 0.5,
}


@builds(*_REDUCTIONS)
def reduction(call: Call, x: Tensor, axes: Tensor) -> Tensor:
    if call.op not in ("Any", "All"):
        numbers(call, x)
    chosen, keeps = tuple(sorted({x.axis(axis) for axis in call.sizes(axes, "axes")})), call.flag("keep_dims")
    needed = tuple(axis for axis in chosen if not same(x.node.shape[axis], 1))
    result = x.holding(_REDUCTIONS[call.op](x.node, chosen)) if needed else x
    return result if keeps else result.without(chosen)


@builds("ArgMax", "ArgMin")
def arg_extreme(call: Call, x: Tensor, axis: Tensor) -> Tensor:
    along, values = x.axis(call.size(axis, "axis")), ops.cast(x.node, FLOAT)
    return x.holding(ops.TopK(1, along)(values if call.op == "ArgMax" else -values)).without([along])


@builds("TopKV2")
def top_k(call: Call, x: Tensor, k: Tensor) -> list[Tensor]:
    floats(x)
    indices = ops.TopK(call.size(k, "k"), x.axis(-1))(x.node)
    return [x.holding(ops.GatherAlong(x.axis(-1))(x.node, indices)), x.holding(indices)]
