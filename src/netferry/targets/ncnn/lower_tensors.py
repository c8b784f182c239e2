"""What ncnn lacks, from what it has. It has no choice, comparison or broadcast, and at most four axes."""

import math
from dataclasses import replace

from netferry import ops
from netferry.ir import BOOL, FLOAT, LOWEST, Context, Node, constant, rule, same
from netferry.ops import Window
from netferry.targets.ncnn.emit_tensors import reciprocal
from netferry.targets.shared.axes import IN_STEPS
from netferry.targets.shared.matrices import stored_matrix

_TINY = 2.0**-126  # The smallest normal float32.


def positions(x: Node, axis: int) -> Node:
    """Each position along an axis of x, shaped to broadcast."""
    return ops.reshape(ops.Range(x.shape[axis])(), *ops.with_size((1,) * x.rank, axis, x.shape[axis]))


@rule("Rewrote {op} with ncnn's Threshold layer.", on=ops.Comparison | ops.Cast)
def comparisons(op: ops.Comparison | ops.Cast, node: Node, context: Context) -> Node | None:
    if node.dtype != BOOL:
        return None
    a, *others = (ops.cast(used, FLOAT) for used in node.inputs)
    if isinstance(op, ops.Cast):
        return ops.Abs()(a) > 0
    if isinstance(op, ops.Greater):
        return a - others[0] > 0
    differs = ops.cast(ops.Abs()(a - others[0]) > 0, FLOAT)
    return (1 - differs) > 0


@rule("Rewrote a choice as minima and a maximum, which is exact at any magnitude.", on=ops.Select)
def choices(op: ops.Select, node: Node, context: Context) -> Node | None:
    condition, a, b = (ops.cast(used, FLOAT) for used in node.inputs)
    gate = (1 - condition * 2) * LOWEST
    return ops.cast(ops.maximum(ops.minimum(a, gate), ops.minimum(b, -gate)), node.dtype)


@rule("Multiplied by the reciprocal, as ncnn's division is approximate.", on=ops.Div)
def divisions(op: ops.Div, node: Node, context: Context) -> Node | None:
    if (factor := reciprocal(node)) is None:
        return None
    return node.inputs[0] * factor


@rule("Rewrote a power as exp(p log |x|) with its sign, as ncnn's own fails at zero and below.", on=ops.Pow)
def powers(op: ops.Pow, node: Node, context: Context) -> Node | None:
    base, exponent = (ops.cast(used, FLOAT) for used in node.inputs)
    size = ops.Abs()(base)
    y = ops.Exp()(ops.Log()(ops.maximum(size, _TINY)) * exponent)
    is_odd = ops.cast(exponent > ops.Floor()(exponent * 0.5) * 2, FLOAT)
    sign = 1 - ops.cast(-base > 0, FLOAT) * is_odd * 2
    is_zero = (1 - ops.cast(size > 0, FLOAT)) * ops.cast(exponent > 0, FLOAT)
    y = y * (sign - is_zero)
    return ops.cast(y if node.dtype.kind == "f" else ops.Round()(y), node.dtype)


@rule("Rewrote broadcasting as adding zeros.", on=ops.Broadcast)
def broadcasts(op: ops.Broadcast, node: Node, context: Context) -> Node | None:
    [x] = node.inputs
    x = ops.with_rank(ops.cast(x, FLOAT), node.rank)
    for axis, size in enumerate(node.shape):
        if not same(size, x.shape[axis]):
            x = x + ops.minimum(positions(node, axis), 0)
    return ops.cast(x, node.dtype)


@rule("Measured an open size by counting up to it.", on=ops.Sizes)
def sizes(op: ops.Sizes, node: Node, context: Context) -> Node | None:
    return ops.cast(ops.concat([ops.ReduceMax((0,))(ops.Range(size + 1)()) for size in op.sizes], 0), node.dtype)


def _thinned(x: Node, axis: int, step: int) -> Node:
    outer, size, inner = ops.around(x.shape, axis)
    if same(inner, 1) and axis:
        planes, strides = (math.prod(x.shape[: axis - 1]), x.shape[axis - 1], size), (1, step)
    else:
        planes, strides = (outer, size, inner), (step, 1)
    y = ops.MaxPool(Window((1, 1), strides, (0, 0), (0, 0), (1, 1)))(ops.reshape(x, 1, *planes))
    return ops.reshape(y, *ops.with_size(x.shape, axis, (size + step - 1) // step))


@rule("Rewrote a slice's step as pooling.", on=ops.Slice)
def strided_slices(op: ops.Slice, node: Node, context: Context) -> Node | None:
    [axis] = op.works_along(*node.inputs)
    x = ops.narrow(node.inputs[0], axis, op.starts[axis], op.stops[axis])
    return ops.cast(_thinned(ops.cast(x, FLOAT), axis, op.steps[axis]), node.dtype)


@rule("Rewrote padding of an open width by joining filled tensors.", on=ops.Pad)
def open_pads(op: ops.Pad, node: Node, context: Context) -> Node | None:
    """The width may turn out to be 0, and a blob cannot be empty. So one more is added, and cut off again."""
    [axis] = op.axes
    before, after = (ops.with_size(widths, axis, widths[axis] + 1) for widths in (op.before, op.after))
    return ops.narrow(ops.Pad(before, after, op.value).lower(*node.inputs), axis, 1, -1)


def without_empty_parts(node: Node, context: Context) -> Node | None:
    if not isinstance(node.op, ops.Concat) or not all(node.shape):
        return None
    return ops.concat([part for part in node.inputs if all(part.shape)], node.op.axis)


@rule("Rewrote a product with a stored matrix as an inner product.", on=ops.MatMul)
def inner_products(op: ops.MatMul, node: Node, context: Context) -> Node | None:
    if not (matrix := stored_matrix(node.inputs[1])):
        return None
    x, rows = node.inputs[0], constant(matrix.transpose(1, 0))
    return ops.reshape(ops.Linear()(ops.reshape(x, -1, x.shape[-1]), rows), *node.shape)


@rule("Convolved several maps as the layers of one volume, as ncnn has no batch.", on=ops.Convolution)
def stacked_maps(op: ops.Convolution, node: Node, context: Context) -> Node | None:
    if same(node.shape[0], 1) or op.window.rank > 2:
        return None
    (x, kernel, *bias), window = node.inputs, op.window.with_unit_axis(0)
    swap = ops.Transpose((1, 0, *range(2, x.rank)))
    volume = swap(x)
    kernel = ops.reshape(kernel, *kernel.shape[:2], *window.kernel)
    y = replace(op, window=window)(ops.reshape(volume, 1, *volume.shape), kernel, *bias)
    return swap(ops.reshape(y, *y.shape[1:]))


RULES = (
    comparisons,
    choices,
    divisions,
    powers,
    broadcasts,
    sizes,
    *IN_STEPS,  # The next two rules take one axis only.
    strided_slices,
    open_pads,
    without_empty_parts,
    inner_products,
    stacked_maps,
)
