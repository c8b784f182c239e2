"""The forks' batch norms, which differ in their blobs, and the DenseBlock that is made of them."""

from collections.abc import Sequence

from netferry import ops
from netferry.errors import require
from netferry.ir import Node, Shape, Weights, constant
from netferry.readers.caffe import weighted
from netferry.readers.caffe.layer import Layer

_MOST_TRANSITIONS = 1024


def _vectors(layer: Layer, *shapes: Shape) -> list[Node]:
    """The forks store them as C or as 1 x C x 1 x 1."""
    return [constant(blob) for blob in layer.weights(*((shape, "") for shape in shapes), any_shape=True)]


def bn(layer: Layer, x: Node) -> Node:
    params, shape = layer.params, weighted.channels_of(x)
    is_segnet = params.has("bn_mode", "scale_filler", "shift_filler")
    is_pspnet = params.has("slope_filler", "frozen", "momentum", "eps")
    if is_pspnet or not (is_segnet or len(layer.scope.store.sizes(layer.entry)) == 2):
        layer.scope.warn_once("BN is read as in PSPNet and TSN, with a slope, a bias, a mean and a variance")
        params.flag("frozen")
        params.numbers("momentum")
        return ops.BatchNorm(params.number("eps", 1e-5))(x, *_vectors(layer, *[shape] * 4))
    if params.choice("bn_mode", ("LEARN", "INFERENCE"), "LEARN") == "INFERENCE":
        layer.scope.warn_once("BN is read as in SegNet and ENet, with a scale and a shift")
    else:
        cause = "BN is read as in SegNet and ENet, and without `bn_mode: INFERENCE` it uses each batch's own statistics"
        layer.scope.warn_once(cause, "Their compute_bn_statistics.py writes the files that are meant for inference")
        x = ops.standardize(x, (0, *range(2, x.rank)), 1e-9)
    return ops.Affine()(x, *_vectors(layer, shape, shape))


def batch_norm(layer: Layer, x: Node) -> Node:
    """NVIDIA's has a scale and a bias too, and its count divides nothing."""
    params, sizes = layer.params, layer.scope.store.sizes(layer.entry)
    if not (params.flag("scale_bias") or params.has("scale_filler", "bias_filler") or len(sizes) == 5):
        return weighted.batch_norm(layer, x)
    layer.implied["scale_bias"] = [True]
    params.flag("use_global_stats")  # The TEST phase overrides it.
    shape = weighted.channels_of(x)
    if sizes[4:] == [1]:
        layer.scope.warn_once(
            "BatchNorm is read as in the NVCaffe of older DIGITS, which stores its scale and bias first"
        )
        scale, bias, mean, variance, _ = _vectors(layer, shape, shape, shape, shape, (1,))
    else:
        layer.scope.warn_once("BatchNorm is read as in NVCaffe, with a scale and a bias of its own")
        mean, variance, _, scale, bias = _vectors(layer, shape, shape, (1,), shape, shape)
    return ops.BatchNorm(max(params.number("eps", 1e-5), 1e-5))(x, scale, bias, mean, variance)


def _norm_shapes(widths: Sequence[int]) -> list[Shape]:
    """All the scales, then the biases, the means and the variances."""
    return [(1, width, 1, 1) for _ in range(4) for width in widths]


def _activated(x: Node, blobs: Sequence[Weights], count: float) -> Node:
    scale, bias, *statistics = (blob.reshape(blob.size) for blob in blobs)
    statistics = [blob.map(lambda values: values / count).finite() for blob in statistics]
    return ops.Relu()(ops.BatchNorm(1e-5)(x, *map(constant, (scale, bias, *statistics))))


def dense_block(layer: Layer, x: Node) -> Node:
    """A whole block of DenseNet, from Tongcheng Li's fork."""
    params, channels = layer.params, ops.map_shape(x)[1]
    steps, growth, narrows = params.count("numTransition", 40), params.count("growthRate", 12), params.flag("use_BC")
    require(steps <= _MOST_TRANSITIONS, f"`numTransition` is over the limit of {_MOST_TRANSITIONS}")
    params.integers("initChannel")  # caffe_ocr takes the bottom's channels, and its files do not keep this true.
    fixed = {"pad_h": 1, "pad_w": 1, "conv_verticalStride": 1, "conv_horizentalStride": 1, "filter_H": 3, "filter_W": 3}
    for name, value in fixed.items():
        require(params.integer(name, value) == value, f"`{name}` must be {value}")
    widths, neck = [channels + step * growth for step in range(steps)], 4 * growth
    shapes = [*((growth, neck if narrows else width, 3, 3) for width in widths), *_norm_shapes(widths)]
    if narrows:
        shapes += [*((neck, width, 1, 1) for width in widths), *_norm_shapes([neck] * steps)]
    *blobs, counter = layer.weights(*((shape, "") for shape in [*shapes, (1,)]))
    # Its CPU code keeps sums and counts them. Its GPU code keeps means, and leaves the count at 0.
    count = float(counter.read()[0]) or 1
    for step in range(steps):
        own = blobs[step::steps]
        y = _activated(x, own[1:5], count)
        if narrows:
            y = _activated(ops.Conv(ops.Window.square(1), 1)(y, constant(own[5])), own[6:], count)
        x = ops.concat([x, ops.Conv(ops.Window.square(3, pad=1), 1)(y, constant(own[0]))], 1)
    return x
