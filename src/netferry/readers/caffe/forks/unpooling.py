"""SegNet's and ENet's unpooling, without a scatter: each value is spread over its window, and kept where it won.

Caffe's indices count the pixels of a whole plane, which float16 cannot do. So Upsample does not read them: it finds the
Pooling that made them, and takes from it the winner's small number within each window.
"""

import itertools
import math

import numpy as np

from netferry import ops
from netferry.errors import Error, require, warn
from netferry.ir import FLOAT, INDEX, LOWEST, Node, Shape, constant, is_open, same, shape_text, smaller
from netferry.readers.caffe import pooling as stock
from netferry.readers.caffe.layer import Layer, Winners

_LARGEST_WINDOW = 1024


def _winning_elements(x: Node, window: ops.Window) -> Node:
    """The first of equal values wins."""
    require(math.prod(window.kernel) <= _LARGEST_WINDOW, f"a window of {shape_text(window.kernel)} is too large")
    padded = window.pad(x, LOWEST)
    best, *others = (padded[tap] for tap in window.taps(window.positions(x.shape)))
    elements = ops.full(best.shape, 0, x) if not others else None
    for element, view in enumerate(others, 1):
        won = ops.cast(view > best, FLOAT) * element
        elements = ops.maximum(elements, won) if elements else won
        best = ops.maximum(best, view)
    assert elements
    return elements


def pooling(layer: Layer, x: Node) -> list[Node]:
    y = stock.pooling(layer, x)
    if len(layer.entry.tops) < 2:
        return [y]
    if not isinstance(y.op, ops.MaxPool) or x.rank != 4:
        raise Error("only MAX pooling of a 2-D map by a window gives indices as a second top")
    window, width = y.op.window, ops.Sizes(x.shape[3:])()
    elements = _winning_elements(x, window)
    rows, columns = (
        ops.Range(count)() * stride - pad
        for count, stride, pad in zip(y.shape[2:], window.strides, window.before, strict=True)
    )
    down, across = (constant(steps.ravel(), FLOAT) for steps in np.indices(window.kernel))
    indices = ops.Gather(0)(down * width + across, ops.cast(elements, INDEX)) + (
        ops.reshape(rows, -1, 1) * width + columns
    )
    layer.scope.winners[indices] = Winners(elements, window, x.shape[2:])
    return [y, indices]


def _scattered(x: Node, winners: Winners) -> Node:
    """In the plane that was pooled. Where windows overlap, the later one's value stands."""
    window, (images, channels, height, width) = winners.window, x.shape
    (down, across), (tall, wide) = window.strides, window.kernel
    values, elements = ops.Upsample((down, across))(x), ops.Upsample((down, across))(winners.elements)
    require(down * across <= _LARGEST_WINDOW, f"a stride of {shape_text(window.strides)} is too large")
    # Each window is cut into tiles of one stride, which do not overlap those of its neighbours.
    tiles = -(-tall // down), -(-wide // across)
    numbers = np.full((tiles[0] * down, tiles[1] * across), -1)
    numbers[:tall, :wide] = np.arange(tall * wide).reshape(tall, wide)
    last, result = (len(numbers) - down, numbers.shape[1] - across), None
    for top, left in itertools.product(range(last[0], -1, -down), range(last[1], -1, -across)):
        tile = constant(numbers[None, top : top + down, None, left : left + across], FLOAT)
        wanted = ops.reshape(ops.Broadcast((height, down, width, across))(tile), 1, 1, *values.shape[2:])
        hit = ops.Relu()(1 - ops.Abs()(elements - wanted))
        placed = values * hit
        if any(last):
            moved = ops.Pad((0, 0, top, left), (0, 0, last[0] - top, last[1] - left))
            hit, placed = moved(hit), moved(placed)
        result = result * (1 - hit) + placed if result else placed
    assert result and result.shape[:2] == (images, channels)
    return result[:, :, window.before[0] :, window.before[1] :]


def _resized(x: Node, size: Shape) -> Node:
    """Cut or padded with zeros, after each of the last axes."""
    kept = [smaller(have, want) for have, want in zip(x.shape[-len(size) :], size, strict=True)]
    x = x[(..., *(slice(0, stop) for stop in kept))]
    after = (0,) * (x.rank - len(size)) + tuple(want - have for have, want in zip(kept, size, strict=True))
    return x if same(after, (0,) * x.rank) else ops.Pad((0,) * x.rank, after)(x)


def _size(layer: Layer, x: Node) -> Shape:
    params = layer.params
    scales = [params.count(f"scale_{axis}", params.count("scale", 2)) for axis in "hw"]
    shorter = [params.flag(f"pad_out_{axis}") for axis in "hw"]
    if params.has("upsample_h", "upsample_w"):
        return params.count("upsample_h"), params.count("upsample_w")
    return tuple(size * scale - int(less) for size, scale, less in zip(x.shape[2:], scales, shorter, strict=True))


def upsample(layer: Layer, x: Node, indices: Node | None = None) -> Node:
    if indices is None:
        return stock.upsample(layer, x)
    while isinstance(indices.op, ops.Identity):
        indices = indices.inputs[0]
    if indices not in layer.scope.winners:
        raise Error("SegNet's Upsample needs the second top of a Pooling layer as its second bottom")
    require(x.shape == indices.shape, f"values of {shape_text(x.shape)} have indices of {shape_text(indices.shape)}")
    winners, size = layer.scope.winners[indices], _size(layer, x)
    misfit = f"it unpools to {shape_text(size)}, and its indices come from a map of {shape_text(winners.size)}"
    cure = "Use the input size that the file was written for, or set `upsample_h` and `upsample_w` to that map's"
    require(size[0] * size[1] >= winners.size[0] * winners.size[1], misfit, cure)
    if size[1] == winners.size[1]:
        return _resized(_scattered(x, winners), size)
    require(not is_open(winners.size), misfit, cure)
    warn(f"{misfit}, so its rows are sheared, as they are in Caffe", cure)
    flat = ops.reshape(_resized(_scattered(x, winners), winners.size), *x.shape[:2], -1)
    return ops.reshape(_resized(flat, (size[0] * size[1],)), *x.shape[:2], *size)
