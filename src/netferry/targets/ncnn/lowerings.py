"""What ncnn lacks, from what it has. It has no choice, comparison or broadcast, and at most four axes."""

import math
from dataclasses import replace

from netferry import ops
from netferry.ir import BOOL, FLOAT, LOWEST, Context, Node, Shape, constant, is_open, rule, same
from netferry.ops import Window
from netferry.targets.ncnn.emit_layers import is_stored_matrix
from netferry.targets.ncnn.emit_tensors import padded_axes, reciprocal
from netferry.targets.shared.transposes import transpose_in_steps


def _only(rank: int, axis: int, size: int, others: int) -> Shape:
    return ops.with_size((others,) * rank, axis, size)


def positions(x: Node, axis: int) -> Node:
    """Each position along an axis of x, shaped to broadcast."""
    return ops.reshape(ops.Range(x.shape[axis])(), *_only(x.rank, axis, x.shape[axis], 1))


def around(x: Node, axis: int) -> Shape:
    return math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])


@rule("Rewrote {op} with ncnn's Threshold layer.")
def comparisons(node: Node, context: Context) -> Node | None:
    if node.dtype != BOOL or not isinstance(node.op, ops.Comparison | ops.Cast):
        return None
    a, *others = (ops.cast(used, FLOAT) for used in node.inputs)
    if isinstance(node.op, ops.Cast):
        return ops.Abs()(a) > 0
    if isinstance(node.op, ops.Greater):
        return a - others[0] > 0
    return 1 - ops.cast(ops.Abs()(a - others[0]) > 0, FLOAT) > 0


@rule("Rewrote a choice as minima and a maximum, which is exact at any magnitude.")
def choices(node: Node, context: Context) -> Node | None:
    if not isinstance(node.op, ops.Select):
        return None
    condition, a, b = (ops.cast(used, FLOAT) for used in node.inputs)
    gate = (1 - condition * 2) * LOWEST
    return ops.cast(ops.maximum(ops.minimum(a, gate), ops.minimum(b, -gate)), node.dtype)


@rule("Multiplied by the reciprocal, as ncnn's division is approximate.")
def divisions(node: Node, context: Context) -> Node | None:
    if not isinstance(node.op, ops.Div) or (factor := reciprocal(node)) is None:
        return None
    return node.inputs[0] * factor


@rule("Rewrote broadcasting as adding zeros.")
def broadcasts(node: Node, context: Context) -> Node | None:
    if not isinstance(node.op, ops.Broadcast):
        return None
    [x] = node.inputs
    x = ops.reshape(ops.cast(x, FLOAT), *[1] * (node.rank - x.rank), *x.shape)
    for axis, size in enumerate(node.shape):
        if not same(size, x.shape[axis]):
            x = x + ops.minimum(positions(node, axis), 0)
    return ops.cast(x, node.dtype)


@rule("Measured an open size by counting up to it.")
def sizes(node: Node, context: Context) -> Node | None:
    if not isinstance(node.op, ops.Sizes):
        return None
    return ops.cast(ops.concat([ops.ReduceMax((0,))(ops.Range(size + 1)()) for size in node.op.sizes], 0), node.dtype)


def _thinned(x: Node, axis: int, step: int) -> Node:
    outer, size, inner = around(x, axis)
    if same(inner, 1) and axis:
        planes, strides = (math.prod(x.shape[: axis - 1]), x.shape[axis - 1], size), (1, step)
    else:
        planes, strides = (outer, size, inner), (step, 1)
    y = ops.MaxPool(Window((1, 1), strides, (0, 0), (0, 0), (1, 1)))(ops.reshape(x, 1, *planes))
    return ops.reshape(y, *ops.with_size(x.shape, axis, (size + step - 1) // step))


@rule("Rewrote a slice one axis at a time, with pooling for its steps.")
def slices(node: Node, context: Context) -> Node | None:
    if not isinstance(op := node.op, ops.Slice):
        return None
    [x] = node.inputs
    for axis in op.axes(x):
        x = ops.narrow(x, axis, op.starts[axis], op.stops[axis])
        if op.steps[axis] > 1:
            x = _thinned(x, axis, op.steps[axis])
    return x


@rule("Padded one axis at a time.")
def pads(node: Node, context: Context) -> Node | None:
    if not isinstance(op := node.op, ops.Pad):
        return None
    [x] = node.inputs
    for axis in padded_axes(op):
        widths = op.before[axis], op.after[axis]
        spare = int(is_open(widths))  # An open width may turn out to be 0, and a blob cannot be empty.
        before, after = (_only(x.rank, axis, width + spare, 0) for width in widths)
        pad = ops.Pad(before, after, op.value)
        x = ops.narrow(pad.lower(x), axis, 1, -1) if spare else pad(x)
    return x


@rule("Reduced one axis at a time, as a blob has at most four.")
def reductions(node: Node, context: Context) -> Node | None:
    if not isinstance(op := node.op, ops.Reduce):
        return None
    return replace(op, axes=op.axes[1:])(replace(op, axes=op.axes[:1])(*node.inputs))


def concats(node: Node, context: Context) -> Node | None:
    if not isinstance(node.op, ops.Concat) or not all(node.shape):
        return None
    return ops.concat([part for part in node.inputs if all(part.shape)], node.op.axis)


@rule("Rewrote a product with a stored matrix as an inner product.")
def inner_products(node: Node, context: Context) -> Node | None:
    if not isinstance(node.op, ops.MatMul) or not is_stored_matrix(node.inputs[1]):
        return None
    x, matrix = node.inputs
    assert matrix.weights
    rows = constant(matrix.weights.reshape(*matrix.shape[-2:]).transpose(1, 0))
    return ops.reshape(ops.Linear()(ops.reshape(x, -1, x.shape[-1]), rows), *node.shape)


@rule("Convolved several maps as the layers of one volume, as ncnn has no batch.")
def stacked_maps(node: Node, context: Context) -> Node | None:
    op = node.op
    if not isinstance(op, ops.Convolution) or same(node.shape[0], 1) or op.window.rank > 2:
        return None
    (x, kernel, *bias), old = node.inputs, op.window
    window = Window((1, *old.kernel), (1, *old.strides), (0, *old.before), (0, *old.after), (1, *old.dilations))
    swap = ops.Transpose((1, 0, *range(2, x.rank)))
    volume = swap(x)
    kernel = ops.reshape(kernel, *kernel.shape[:2], *window.kernel)
    y = replace(op, window=window)(ops.reshape(volume, 1, *volume.shape), kernel, *bias)
    return swap(ops.reshape(y, *y.shape[1:]))


RULES = (
    comparisons,
    choices,
    divisions,
    broadcasts,
    sizes,
    slices,
    pads,
    transpose_in_steps,
    reductions,
    concats,
    inner_products,
    stacked_maps,
)
