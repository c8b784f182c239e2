"""Pooling regions of a map, in static shapes. `image` is [R, 1], and `corners` is [R, (x1, y1, x2, y2)] in cells."""

import itertools
from functools import reduce

import numpy as np

from netferry import ops
from netferry.errors import require
from netferry.ir import FLOAT, INDEX, Node, constant, is_open
from netferry.readers.shared.mathematics import ceil, round_half_away
from netferry.readers.shared.resampling import sampled, within

MAX_BINS = 256
MAX_SAMPLES = 8  # Along one side of a bin.
# Samples that adapt to a bin lie over half a cell apart, and a cell feels those within one cell of it.
_SAMPLES_NEAR_A_CELL = 6


def _run_maxima(x: Node, axis: int) -> Node:
    """Along an axis, end to end: the maximum of every run of 1 cell, then of 2, of 4, and so on."""
    levels = [x]
    for step in (2**level for level in range(x.shape[axis].bit_length() - 1)):
        runs, size = levels[-1], levels[-1].shape[axis]
        levels.append(ops.maximum(ops.narrow(runs, axis, 0, size - step), ops.narrow(runs, axis, step, size)))
    return ops.concat(levels, axis)


def _covering_runs(first: Node, last: Node, bins: int, size: int) -> tuple[list[Node], Node]:
    """For each bin of [R, bins]: where `_run_maxima` has two runs that cover it exactly, and its length."""
    # Caffe's edges carry float32's rounding, and runtimes divide in their own ways: so they are looked up.
    spans = np.arange(max(1024, 4 * size), dtype=FLOAT)[:, None]
    edges = spans / np.float32(bins) * np.arange(bins + 1, dtype=FLOAT)
    span = ops.cast(ops.reshape(ops.Clip(1, len(spans) - 1)(last - first + 1), -1), INDEX)
    start, stop = (
        within(first + ops.Gather(0)(constant(table), span), size)
        for table in (np.floor(edges[:, :-1]), np.ceil(edges[:, 1:]))
    )
    lengths = np.maximum(np.arange(size + 1), 1)
    level = np.frexp(lengths)[1].astype(INDEX) - 1
    offsets = level * (size + 1) - (2**level - 1)
    length, start_index = stop - start, ops.cast(ops.minimum(start, size - 1), INDEX)
    tables = (offsets, offsets + lengths - 2**level)
    return [start_index + ops.Gather(0)(constant(table, INDEX), ops.cast(length, INDEX)) for table in tables], length


def max_pooled(x: Node, image: Node, corners: Node, rows: int, columns: int) -> Node:
    """Four overlapping blocks with sides that are powers of two cover any bin, so each costs four look-ups."""
    _, channels, height, width = x.shape
    cause = "this layer fixes the size of its map, which cannot stay open"
    require(not is_open((height, width)), cause, "Convert with that size fixed")
    require(0 < min(height, width) <= max(height, width) <= 4096, f"it cannot pool a map of {height}x{width}")
    corners = round_half_away(corners)
    ys, heights = _covering_runs(corners[:, 1:2], corners[:, 3:4], rows, height)
    xs, widths = _covering_runs(corners[:, 0:1], corners[:, 2:3], columns, width)
    table = _run_maxima(_run_maxima(ops.transpose(x, 0, 2, 3, 1), 1), 2)
    cells, count = ops.reshape(table, -1, channels), corners.shape[0]
    ys = [ops.reshape((ops.cast(image, INDEX) * table.shape[1] + y) * table.shape[2], count, rows, 1) for y in ys]
    a, b, c, d = (ops.Gather(0)(cells, y + ops.reshape(each, count, 1, columns)) for y in ys for each in xs)
    area = ops.reshape(heights, count, rows, 1, 1) * ops.reshape(widths, count, 1, columns, 1)
    return ops.transpose(ops.select(area > 0, ops.maximum(ops.maximum(a, b), ops.maximum(c, d)), 0), 0, 3, 1, 2)


def _is_near(points: Node, size: int) -> Node:
    """1 for a point within one cell of the map, and 0 for one whose sample counts as zero."""
    return 1 - ops.cast(points < -1, FLOAT) - ops.cast(points > ops.Sizes((size,))(), FLOAT)


def _adaptive_shares(first: Node, length: Node, bins: int, size: int) -> Node:
    """[R, bins, size]: each cell's share of each bin along one axis, with a sample for each cell that a bin spans."""
    first, width = (ops.reshape(each, -1, 1, 1) for each in (first, length / bins))
    start, count, cell = first + width * np.arange(bins).reshape(-1, 1), ceil(width), ops.Range(size)()
    spacing = ops.maximum(width / ops.maximum(count, 1), 1e-6)
    nearest = ops.Relu()(ops.Floor()((cell - 1 - start) / spacing - 0.5))
    shares = []
    for number in (nearest + step for step in range(_SAMPLES_NEAR_A_CELL)):
        points = start + (number + 0.5) * spacing
        share = ops.Relu()(1 - ops.Abs()(within(points, size - 1) - cell))
        shares.append(share * _is_near(points, size) * ops.cast(count > number, FLOAT))
    return reduce(ops.Add(), shares) / ops.maximum(count, 1)


def aligned(x: Node, image: Node, first: Node, sizes: Node, bins: tuple[int, int], samples: int) -> Node:
    """RoIAlign: the mean of bilinear samples, `samples` along each side of a bin, or else about one for each cell.

    `first` is each region's (x, y), and `sizes` its (width, height).
    """
    (images, channels, height, width), count, (rows, columns) = ops.map_shape(x), first.shape[0], bins
    require(samples <= MAX_SAMPLES, f"{samples} samples along a bin are over the limit of {MAX_SAMPLES}")
    if samples <= 0:
        down = _adaptive_shares(first[:, 1:], sizes[:, 1:], rows, height)
        across = _adaptive_shares(first[:, :1], sizes[:, :1], columns, width)
        in_image = ops.reshape(ops.cast(ops.equal(image, ops.Range(images)()), FLOAT), count, 1, images, 1)
        down = ops.reshape(ops.reshape(down, count, rows, 1, height) * in_image, count * rows, images * height)
        by_row = ops.MatMul()(down, ops.reshape(ops.transpose(x, 0, 2, 1, 3), images * height, channels * width))
        y = ops.MatMul()(ops.reshape(by_row, count, rows * channels, width), ops.transpose(across, 0, 2, 1))
        return ops.transpose(ops.reshape(y, count, rows, channels, columns), 0, 2, 1, 3)

    def points(axis: int, parts: int, sample: int) -> Node:
        return first[:, axis : axis + 1] + sizes[:, axis : axis + 1] * (
            (np.arange(parts) + (sample + 0.5) / samples) / parts
        )

    terms = []
    for down_by, across_by in itertools.product(range(samples), repeat=2):
        ys = ops.reshape(points(1, rows, down_by), count, rows, 1)
        xs = ops.reshape(points(0, columns, across_by), count, 1, columns)
        share = ops.reshape(_is_near(ys, height) * _is_near(xs, width) / samples**2, count, 1, rows, columns)
        terms.append(sampled(x, ys, xs, ops.reshape(image, count, 1, 1)) * share)
    return reduce(ops.Add(), terms)
