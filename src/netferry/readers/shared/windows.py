"""Pooling and transposed convolution as frameworks state them, from ops that only round down."""

import math
from dataclasses import replace
from functools import reduce

from netferry import ops
from netferry.errors import require, warn
from netferry.ir import Node, Shape, is_open, same, shape_text

MOST_TAPS = 121  # Of a window that is spelt as one slice for each.
_MOST_CELLS = 1024


def rounded_up(x: Node, window: ops.Window, *, must_meet_map: bool) -> ops.Window:
    """The window with as much more padding after the map as rounding up takes.

    One less than the stride does that at any size. No more than one less than the window's span drops a last window
    that would start past the map.
    """
    window.check_rank(x.shape)
    padding = []
    for size, before, after, span, stride in zip(
        x.shape[2:], window.before, window.after, window.spans, window.strides, strict=True
    ):
        most = max(after, min(after + stride - 1, span - 1)) if must_meet_map else after + stride - 1
        padding.append(most if is_open(size) else max(after, most - (size + before + most - span) % stride))
    return replace(window, after=tuple(padding))


def max_pool(x: Node, window: ops.Window) -> Node:
    """The window may be dilated."""
    if set(window.dilations) == {1}:
        return ops.MaxPool(window)(x)
    require(math.prod(window.kernel) <= MOST_TAPS, f"a window of {shape_text(window.kernel)} is too large")
    padded = window.pad(x, -math.inf)
    return reduce(ops.maximum, (padded[tap] for tap in window.taps(window.positions(x.shape))))


def average_pool(x: Node, stated: ops.Window, window: ops.Window, *, count_padding: bool) -> Node:
    """`window` is the stated one, perhaps rounded up. What rounding up adds never counts towards the divisor."""
    if not (count_padding and stated.is_padded) or window == stated:
        return ops.AveragePool(window, count_padding and stated.is_padded)(x)
    added = tuple(total - own for total, own in zip(window.after, stated.after, strict=True))
    return ops.AveragePool(replace(stated.unpadded(), after=added))(stated.pad(x))


def average_or_zero(x: Node, stated: ops.Window, window: ops.Window, *, count_padding: bool) -> Node:
    """The same, where a last window may lie wholly beyond the map."""
    meeting = stated if window == stated else rounded_up(x, stated, must_meet_map=True)
    y = average_pool(x, stated, meeting, count_padding=count_padding)
    empty = tuple(wanted - size for wanted, size in zip(window.positions(x.shape), y.shape[2:], strict=True))
    if same(empty, (0,) * window.rank):
        return y
    warn("its last window can lie beyond the map: that gives 0 here, and 0 or NaN in the original framework")
    return ops.Pad((0,) * x.rank, (0, 0, *empty))(y)


def adaptive_pool(x: Node, cells: tuple[int, int], *, is_max: bool) -> Node:
    """Cell i of n spans floor(i * size / n) to ceil((i + 1) * size / n)."""
    sizes, reduction = ops.map_shape(x)[2:], ops.ReduceMax if is_max else ops.ReduceMean
    require(min(cells) > 0 and max(cells) <= _MOST_CELLS, f"it cannot pool to {shape_text(cells)}")
    if cells == (1, 1):
        return reduction((2, 3))(x)
    if not is_open(sizes) and sizes[0] % cells[0] == sizes[1] % cells[1] == 0:
        kernel = sizes[0] // cells[0], sizes[1] // cells[1]
        return (ops.MaxPool if is_max else ops.AveragePool)(ops.Window(kernel, kernel, (0, 0), (0, 0), (1, 1)))(x)
    for axis, size, count in zip((2, 3), sizes, cells, strict=True):
        spans = [(index * size // count, ((index + 1) * size + count - 1) // count) for index in range(count)]
        x = ops.concat([reduction((axis,))(ops.narrow(x, axis, *span)) for span in spans], axis)
    return x


def deconvolve(x: Node, op: ops.Deconv, extra: Shape, kernel: Node, bias: Node | None = None) -> Node:
    """With `extra` more places at the end of each axis.

    They give back what the padding cut off. Beyond that they are places that only the bias reaches.
    """
    fits = len(extra) == op.window.rank and min(extra) >= 0
    require(fits, f"it cannot add {shape_text(extra)} to the size of its result")
    beyond = tuple(max(more - cut, 0) for more, cut in zip(extra, op.window.after, strict=True))
    after = tuple(max(cut - more, 0) for more, cut in zip(extra, op.window.after, strict=True))
    op, biases = replace(op, window=replace(op.window, after=after)), [bias] if bias else []
    if not any(beyond):
        return op(x, kernel, *biases)
    op.infer(x, kernel, *biases)
    y = ops.Pad((0,) * x.rank, (0, 0, *beyond))(op(x, kernel))
    return y + ops.along_channels(bias, y) if bias else y
