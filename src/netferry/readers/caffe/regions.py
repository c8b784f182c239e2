"""The pooling of regions in Faster R-CNN and R-FCN, in static shapes. A region is a row of (image, x1, y1, x2, y2)."""

import math

import numpy as np

from netferry import ops
from netferry.errors import require
from netferry.ir import FLOAT, INDEX, Node, constant, shape_text
from netferry.readers.caffe.layer import Layer, require_fixed
from netferry.readers.shared.mathematics import round_half_away
from netferry.readers.shared.resampling import within

_MAX_BINS = 256


def split_regions(layer: Layer, x: Node, regions: Node, scale: float) -> tuple[Node, Node]:
    """Each region's image as [R, 1], and its corners as [R, 4]."""
    images, _, height, width = ops.map_shape(x)
    require(
        regions.rank > 1 and math.prod(regions.shape[1:]) == 5, f"{shape_text(regions.shape)} is no list of regions"
    )
    layer.expects(regions, (0, max(int(height), int(width)) // scale))
    rows = ops.flatten(regions)
    return ops.Floor()(within(rows[:, :1], images - 1)), rows[:, 1:]


def bin_count(layer: Layer, name: str) -> int:
    bins = layer.params.count(name)
    require(bins <= _MAX_BINS, f"`{name}` is over the limit of {_MAX_BINS}")
    return bins


def with_margin(layer: Layer, corners: Node) -> Node:
    """The forks of MS-CNN and Cascade R-CNN grow each region by a share of its size."""
    ratio = layer.params.number("pad_ratio", 0)
    if not ratio:
        return corners
    margin = (corners[:, 2:] - corners[:, :2] + 1) * ratio
    return ops.concat([corners[:, :2] - margin, corners[:, 2:] + margin], 1)


def is_region(regions: Node) -> Node:
    """[R, 1]: 1 for a region, and 0 for a row of zeros that only makes up the number."""
    return ops.cast(ops.ReduceMax((1,))(ops.Abs()(ops.flatten(regions))) > 0, FLOAT)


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


def roi_pooling(layer: Layer, x: Node, regions: Node) -> Node:
    """Four overlapping blocks with sides that are powers of two cover any bin, so each costs four look-ups."""
    scale = layer.params.positive("spatial_scale", 1)
    rows, columns = bin_count(layer, "pooled_h"), bin_count(layer, "pooled_w")
    image, corners = split_regions(layer, x, regions, scale)
    _, channels, height, width = x.shape
    require_fixed((height, width), "the size of its map")
    require(0 < min(height, width) <= max(height, width) <= 4096, f"it cannot pool a map of {height}x{width}")
    corners = round_half_away(with_margin(layer, corners) * scale)
    ys, heights = _covering_runs(corners[:, 1:2], corners[:, 3:4], rows, height)
    xs, widths = _covering_runs(corners[:, 0:1], corners[:, 2:3], columns, width)
    table = _run_maxima(_run_maxima(ops.transpose(x, 0, 2, 3, 1), 1), 2)
    cells, count = ops.reshape(table, -1, channels), regions.shape[0]
    ys = [ops.reshape((ops.cast(image, INDEX) * table.shape[1] + y) * table.shape[2], count, rows, 1) for y in ys]
    a, b, c, d = (ops.Gather(0)(cells, y + ops.reshape(each, count, 1, columns)) for y in ys for each in xs)
    area = ops.reshape(heights, count, rows, 1, 1) * ops.reshape(widths, count, 1, columns, 1)
    return ops.transpose(ops.select(area > 0, ops.maximum(ops.maximum(a, b), ops.maximum(c, d)), 0), 0, 3, 1, 2)


def _bin_shares(first: Node, last: Node, bins: int, size: int) -> Node:
    """[bins, R, size]: each cell's share of each bin's mean along one axis."""
    edges = first + np.arange(bins + 1).reshape(-1, 1, 1) * (ops.maximum(last - first, 0.1) / bins)
    cell = ops.Range(size)()
    inside = ops.cast(cell + 1 > edges[:-1], FLOAT) * ops.cast(edges[1:] > cell, FLOAT)
    return inside / ops.maximum(ops.ReduceSum((2,))(inside), 1)


def psroi_pooling(layer: Layer, x: Node, regions: Node) -> Node:
    scale, outputs = layer.params.positive("spatial_scale"), layer.params.count("output_dim")
    bins = bin_count(layer, "group_size")
    image, corners = split_regions(layer, x, regions, scale)
    (images, channels, height, width), count = x.shape, regions.shape[0]
    require(channels == outputs * bins * bins, f"it needs {outputs * bins * bins} channels, not {channels}")
    corners = (round_half_away(corners) + np.array([0, 0, 1, 1])) * scale
    rows = _bin_shares(corners[:, 1:2], corners[:, 3:4], bins, height)
    columns = _bin_shares(corners[:, 0:1], corners[:, 2:3], bins, width)
    in_image = ops.reshape(ops.cast(ops.equal(image, ops.Range(images)()), FLOAT), count, images, 1)
    rows = ops.reshape(ops.reshape(rows, bins, count, 1, height) * in_image, bins, 1, count, images * height, 1)
    planes = ops.transpose(ops.reshape(x, images, outputs, bins * bins, height, width), 2, 4, 0, 3, 1)
    by_row = ops.MatMul()(ops.reshape(columns, 1, *columns.shape), ops.reshape(planes, bins, bins, width, -1))
    means = ops.ReduceSum((3,))(ops.reshape(by_row, bins, bins, count, images * height, outputs) * rows)
    return ops.transpose(ops.reshape(means, bins, bins, count, outputs), 2, 3, 0, 1)
