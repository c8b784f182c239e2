"""FlowNet's layers, as OpenCV 4 computes them."""

from netferry import ops
from netferry.errors import require
from netferry.ir import FLOAT, Node, shape_text
from netferry.readers.caffe.forks.resizing import nearest
from netferry.readers.caffe.layer import Layer, require_fixed
from netferry.readers.shared.resampling import sampled
from netferry.system import limits

_MOST_SHIFTS = 4096


def resample(layer: Layer, x: Node, reference: Node | None = None) -> Node:
    """OpenCV neither antialiases nor centres its pixels, where FlowNet's Caffe does both."""
    params, old = layer.params, ops.map_shape(x)[2:]
    factor, given = params.positive("factor", 1), (params.integer("height", 0), params.integer("width", 0))
    params.flag("antialias")
    if reference:
        height, width = ops.map_shape(reference)[2:]
    elif params.has("factor"):
        require_fixed(old, "the size of its map")
        height, width = (int(size * factor) for size in old)
    else:
        height, width = given
    require(0 < min(height, width) <= max(height, width) <= limits.CHANNELS, f"it cannot resize to {height}x{width}")
    if params.choice("type", ("NEAREST", "LINEAR"), "LINEAR", first=1) == "NEAREST":
        return nearest(x, (height, width))
    return ops.Bilinear((height, width), "asymmetric")(x)


def accum(layer: Layer, first: Node, *others: Node) -> Node:
    """Joins maps at the size of the largest, of a last bottom that is only a reference, or at a stated larger one."""
    params, parts = layer.params, [first, *others]
    heights, widths = zip(*(ops.map_shape(part)[2:] for part in parts), strict=True)
    require_fixed((*heights, *widths), "the size of its maps")
    stated = params.integer("top_height", 0), params.integer("top_width", 0)
    size = max(heights), max(widths)
    if params.flag("have_reference") and others:
        size = heights[-1], widths[-1]
        parts.pop()
    elif not params.integer("size_divisible_by", 0) and stated[0] > size[0] and stated[1] > size[1]:
        require(max(stated) <= limits.CHANNELS, f"it cannot resize to {shape_text(stated)}")
        size = stated
    return ops.concat([ops.Bilinear(size, "align_corners")(part) for part in parts], 1)


def flow_warp(layer: Layer, x: Node, flow: Node) -> Node:
    """Each pixel is sampled where its flow points, and is zero if that lies outside."""
    images, _, height, width = ops.map_shape(x)
    require(flow.shape == (images, 2, height, width), f"a flow of {shape_text(flow.shape)} does not fit its map")
    layer.params.choice("fill_value", ("ZERO",), "ZERO", first=1)
    moves = ops.reshape(ops.transpose(flow, 0, 2, 3, 1), images, height * width, 1, 2)
    places = ops.cell_grid(height, width) + moves
    is_inside = ops.select(places < 0, 0, ops.cast(places < ops.Sizes((width, height))(), FLOAT))
    columns, rows = (ops.reshape(places[..., axis : axis + 1], images, height, width) for axis in (0, 1))
    values = sampled(x, rows, columns, ops.reshape(ops.Range(images)(), images, 1, 1))
    return values * ops.reshape(is_inside[..., :1] * is_inside[..., 1:], images, 1, height, width)


def correlation(layer: Layer, first: Node, second: Node) -> Node:
    """One channel for each shift of the second map: the mean product of its patches with the first's."""
    params = layer.params
    require(first.shape == second.shape, "its two bottoms must have one shape")
    pad, kernel, reach = params.integer("pad", 0, 0), params.count("kernel_size"), params.count("max_displacement")
    stride, step = params.count("stride_1", 1), params.count("stride_2", 1)
    shifts = range(-(reach // step) * step, reach + 1, step)
    require(len(shifts) ** 2 <= _MOST_SHIFTS, f"it has more than {_MOST_SHIFTS:,} shifts")
    height, width = (size + 2 * (pad - reach) for size in ops.map_shape(first)[2:])
    require(kernel % 2 and kernel <= min(height, width), "its `kernel_size` must be odd, and fit the map")
    first, second = (ops.Pad((0, 0, pad, pad), (0, 0, pad, pad))(x) for x in (first, second))

    def shifted(x: Node, down: int, across: int) -> Node:
        return ops.narrow(
            ops.narrow(x, 2, reach + down, reach + down + height), 3, reach + across, reach + across + width
        )

    centre, mean = shifted(first, 0, 0), ops.ReduceMean((1,))
    products = [mean(centre * shifted(second, down, across)) for down in shifts for across in shifts]
    return ops.AveragePool(ops.Window.square(kernel, stride, 0))(ops.concat(products, 1))
