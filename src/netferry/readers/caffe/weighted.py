"""Layers that have weights."""

import math

from netferry import ops
from netferry.errors import Error, require
from netferry.ir import INDEX, Node, Shape, Weights, constant, shape_text
from netferry.readers.caffe.layer import Layer
from netferry.readers.caffe.store import filled
from netferry.readers.caffe.structure import dummy_shapes


def with_bias(layer: Layer, shape: Shape, outputs: int) -> list[Node]:
    bias = [((outputs,), "bias_filler")] if layer.params.flag("bias_term", True) else []
    return layer.blobs((shape, "weight_filler"), *bias)


def _window(layer: Layer, x: Node) -> tuple[ops.Window, int]:
    """The window, and the axis of the channels. The axes before that are all batch."""
    axis = layer.axis(x, 1)
    rank = x.rank - axis - 1
    require(1 <= rank <= 3, f"it needs one to three spatial axes, and its bottom is {shape_text(x.shape)}")
    kernel, pads = layer.spatial("kernel_size", rank, None, "kernel"), layer.spatial("pad", rank, 0)
    dilation = "hole" if layer.params.has("hole", "hole_h", "hole_w") else "dilation"  # DeepLab v1's word.
    return ops.Window(kernel, layer.spatial("stride", rank, 1), pads, pads, layer.spatial(dilation, rank, 1)), axis


def _batched(x: Node, axis: int) -> Node:
    return ops.reshape(x, math.prod(x.shape[:axis]), *x.shape[axis:])


def _unbatched(y: Node, x: Node, axis: int) -> Node:
    return ops.reshape(y, *x.shape[:axis], *y.shape[1:])


def convolution(layer: Layer, first: Node, *others: Node) -> list[Node]:
    window, axis = _window(layer, first)
    channels, outputs = first.shape[axis], layer.params.count("num_output")
    groups = layer.params.count("group", channels if "Depthwise" in layer.entry.type else 1)
    if channels % groups or outputs % groups:
        raise layer.params.error("group", f"{channels} channels and {outputs} outputs do not fill {groups} groups")
    if layer.entry.type == "Deconvolution":
        op: ops.Convolution = ops.Deconv(window, groups)
        blobs = with_bias(layer, (channels, outputs // groups, *window.kernel), outputs)
    else:
        op = ops.Conv(window, groups)
        blobs = with_bias(layer, (outputs, channels // groups, *window.kernel), outputs)
    return [_unbatched(op(_batched(x, axis), *blobs), x, axis) for x in (first, *others)]


def im2col(layer: Layer, x: Node) -> Node:
    window, axis = _window(layer, x)
    layer.params.integers("num_output")
    return _unbatched(ops.patches(_batched(x, axis), window), x, axis)


def inner_product(layer: Layer, x: Node) -> Node:
    axis, outputs = layer.axis(x, 1), layer.params.count("num_output")
    features = math.prod(x.shape[axis:])
    if layer.params.flag("transpose"):
        matrix, *bias = with_bias(layer, (features, outputs), outputs)
        matrix = ops.transpose(matrix, 1, 0)
    else:
        matrix, *bias = with_bias(layer, (outputs, features), outputs)
    return _unbatched(ops.Linear()(ops.reshape(x, math.prod(x.shape[:axis]), features), matrix, *bias), x, axis)


def embed(layer: Layer, x: Node) -> Node:
    rows, outputs = layer.params.count("input_dim"), layer.params.count("num_output")
    layer.expects(x, (0, rows - 1))
    table, *bias = with_bias(layer, (rows, outputs), outputs)
    y = ops.Gather(0)(table, ops.cast(x, INDEX))
    return y + bias[0] if bias else y


def batch_norm(layer: Layer, x: Node) -> Node:
    shape, epsilon = channels_of(x), layer.params.number("eps", 1e-5)
    sums = [(shape, ""), (shape, ""), ((1,), "")]
    in_test = layer.entry.params.choice("phase", ("TRAIN", "TEST"), "TEST") == "TEST"
    if layer.params.flag("use_global_stats", in_test):
        mean, variance, factor = layer.weights(*sums)
        count = float(factor.read()[0])
        gain = 1 / count if count else 0
        statistics = (constant(each.map(lambda v: v * gain).finite()) for each in (mean, variance))
        return ops.BatchNorm(epsilon)(x, ops.full(shape, 1, x), ops.full(shape, 0, x), *statistics)
    # Stored statistics play no part, so they may be absent.
    layer.taken = layer.weights(*sums) if layer.entry.blobs else [Weights.filled(each, 0) for each, _ in sums]
    return ops.standardize(x, (0, *range(2, x.rank)), epsilon)


def _operand_shape(layer: Layer, x: Node, second: Node | None) -> tuple[Shape, int]:
    """The shape of what Scale or Bias applies, and the axis at which it lines up with x."""
    count = layer.params.integer("num_axes", 1, least=-1)
    if (second.rank if second else count) == 0:
        layer.params.integers("axis")
        return (), x.rank
    axis = layer.axis(x, 1)
    count = second.rank if second else x.rank - axis if count == -1 else count
    shape = x.shape[axis : axis + count]
    if len(shape) != count or (second and second.shape != shape):
        operand = f"a blob of {shape_text(second.shape)}" if second else f"an operand of {count} axes"
        raise Error(f"{operand} does not line up with {shape_text(x.shape)} from axis {axis}")
    return shape, axis


def _lined_up(operand: Node, x: Node, axis: int) -> Node:
    return ops.reshape(operand, *[1] * axis, *operand.shape, *[1] * (x.rank - axis - operand.rank))


def scale(layer: Layer, x: Node, second: Node | None = None) -> Node:
    shape, axis = _operand_shape(layer, x, second)
    wanted = [] if second else [(shape, "filler")]
    if layer.params.flag("bias_term"):
        wanted.append((shape, "bias_filler"))
    blobs = layer.blobs(*wanted) if wanted else []
    gain, *shift = [second, *blobs] if second else blobs
    if axis == len(shape) == 1 and not second:
        return ops.Affine()(x, gain, shift[0] if shift else ops.full(shape, 0, x))
    y = x * _lined_up(gain, x, axis)
    return y + _lined_up(shift[0], x, axis) if shift else y


def bias(layer: Layer, x: Node, second: Node | None = None) -> Node:
    shape, axis = _operand_shape(layer, x, second)
    return x + _lined_up(second or layer.blobs((shape, "filler"))[0], x, axis)


def channels_of(x: Node) -> Shape:
    require(x.rank > 1, f"it needs channels, and its bottom is {shape_text(x.shape)}")
    return x.shape[1:2]


def prelu(layer: Layer, x: Node) -> Node:
    if layer.params.flag("channel_shared"):
        return ops.LeakyRelu(float(layer.weights(((), "filler"))[0].read()))(x)
    return ops.PRelu()(x, *layer.blobs((channels_of(x), "filler")))


def unit_length(layer: Layer, x: Node) -> Node:
    axes = tuple(range(1, x.rank)) if layer.params.flag("across_spatial", True) else (1,)
    return ops.L2Normalize(axes, layer.params.number("eps", 1e-10))(x)


def normalize(layer: Layer, x: Node) -> Node:
    shape, y = channels_of(x), unit_length(layer, x)
    if layer.params.flag("channel_shared", True):
        return y * layer.blobs(((), "scale_filler"))[0]
    return ops.Affine()(y, *layer.blobs((shape, "scale_filler")), ops.full(shape, 0, x))


def parameter(layer: Layer) -> Node:
    return layer.blobs((layer.params.child("shape").dims(1), ""))[0]


def dummy_data(layer: Layer) -> list[Node]:
    shapes, fillers = dummy_shapes(layer.entry), layer.params.children("data_filler")
    require(len(fillers) in (0, 1, len(shapes)), f"it has {len(fillers)} fillers for {len(shapes)} tops")
    tops = []
    for index, shape in enumerate(shapes):
        values = filled(fillers[index % len(fillers)], shape) if fillers else Weights.filled(shape, 0)
        if values is None:
            raise Error("its filler is random", "Make it an Input layer, and feed it the noise")
        tops.append(constant(values))
    return tops
