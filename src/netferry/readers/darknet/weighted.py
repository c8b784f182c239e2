"""The layers that store weights, each taking them in Darknet's order."""

import math

import numpy as np

from netferry import ops
from netferry.errors import warn
from netferry.ir import Array, Node, Weights, constant, same, shape_text
from netferry.readers.darknet.activations import activate
from netferry.readers.darknet.layer import Layer
from netferry.readers.darknet.spatial import blur, strides

_STATISTICS = ("weight", "running_mean", "running_var")


def _normalize(layer: Layer, x: Node, shift: Weights, scale: Weights, mean: Weights, variance: Weights) -> Node:
    if layer.dialect.epsilon is None:
        # It divides by sqrt(v) + 1e-6, which is the root of v + 2e-6 sqrt(v) + 1e-12.
        padded = variance.map(lambda v: v + 2e-6 * np.sqrt(np.abs(v)))
        variance = layer.store.derived(variance, padded, lambda w: w.map(lambda v: (np.sqrt(v + 1e-12) - 1e-6) ** 2))
    return ops.BatchNorm(layer.dialect.epsilon or 1e-12)(x, *map(constant, (scale, shift, mean, variance)))


def _statistics(layer: Layer, count: int) -> list[Weights]:
    """Scale, mean and variance, if the layer has a batch norm."""
    normalized = layer.integer("batch_normalize") or (layer.kind == "convolutional" and layer.alexeyab("cbn"))
    return [layer.take(count, name=f"BatchNorm2d.{name}") for name in _STATISTICS if normalized]


def _apply(layer: Layer, op: ops.Convolution | ops.Linear, x: Node, kernel: Weights, *vectors: Weights) -> Node:
    """`vectors` is the bias, then any statistics."""
    if len(vectors) == 1:
        return op(x, constant(kernel), constant(vectors[0]))
    return _normalize(layer, op(x, constant(kernel)), *vectors)


def _take_transposed(layer: Layer, rows: int, *rest: int) -> Weights:
    stored = layer.take(math.prod(rest), rows)
    weights = stored.transpose(1, 0).reshape(rows, *rest)
    return layer.store.derived(stored, weights, lambda w: w.reshape(rows, math.prod(rest)).transpose(1, 0))


def _padding(layer: Layer, size: int) -> int:
    padding = layer.integer("padding")
    return size // 2 if layer.integer("pad") else padding


def _binarized(rows: Array, which: slice) -> Array:
    magnitude = np.abs(rows).mean((1, 2, 3), keepdims=True)
    return np.asarray(np.where(rows > 0, magnitude, -magnitude))


def _require_room(layer: Layer, key: str, window: ops.Window, growth: int, cure: str) -> None:
    """Darknet sizes its buffer as if the map grew by `growth`, whatever the window really gives."""
    shape = layer.input.shape
    room = tuple((size + growth) // stride + 1 for size, stride in zip(shape[2:], window.strides, strict=True))
    if not same(room, given := window.positions(shape)):
        cause = f"Darknet miscomputes this `{key}`: it makes room for {shape_text(room)} and fills {shape_text(given)}"
        raise layer.error(key, cause, cure)


def _convolution_weights(layer: Layer, shape: tuple[int, ...]) -> list[Weights]:
    """Bias, any statistics, and the kernel."""
    if not layer.pjreddie and layer.text("share_index"):
        owner = layer.references("share_index")[0]
        if owner.kind != "convolutional" or owner.stored[-1].shape != shape:
            raise layer.error("share_index", f"it shares {owner.name}, which has no kernel of {shape_text(shape)}")
        layer.asked.update(("batch_normalize", "cbn", "flipped"))
        return owner.stored
    module = "DepthWise2d" if layer.kind == "depthwise" else "Conv2d"
    bias = layer.take(shape[0], name=f"{'BatchNorm2d' if layer.integer('batch_normalize') else module}.bias")
    vectors = [bias, *_statistics(layer, shape[0])]
    if layer.integer("flipped"):
        return [*vectors, _take_transposed(layer, *shape)]
    return [*vectors, layer.take(*shape, name=f"{module}.weight")]


def convolutional(layer: Layer) -> Node:
    layer.refuse("coordconv")
    x, size, xnor = layer.input, layer.count("size"), layer.integer("xnor")
    groups = x.shape[1] if layer.kind == "depthwise" else max(layer.integer("groups", 1), 1)
    if xnor and not layer.pjreddie:
        groups = 1
    if x.shape[1] % groups or layer.count("filters") % groups:
        cause = f"{x.shape[1]} input channels and {layer.count('filters')} filters do not divide into {groups} groups"
        raise layer.error("groups", cause)
    layer.stored = _convolution_weights(layer, (layer.count("filters"), x.shape[1] // groups, size, size))
    *vectors, kernel = layer.stored

    dilation, padding, steps = layer.alexeyab("dilation", 1), _padding(layer, size), strides(layer, 1)
    dilation = 1 if size == 1 else dilation
    antialiasing = layer.alexeyab("antialiasing")
    pads = (padding * dilation,) * 2
    window = ops.Window((size, size), (1, 1) if antialiasing else steps, pads, pads, (dilation, dilation))
    if dilation > 1:
        if xnor:
            raise layer.error("dilation", "Darknet miscomputes a dilation with xnor")
        _require_room(layer, "dilation", window, 2 * padding - size, "Use an odd size with pad=1")
    if layer.integer("binary") and not xnor:
        cause = "`binary` is ignored, as on Darknet's CPU. On a GPU it binarises the kernel, so the results differ"
        warn(cause, location=layer.location_of("binary"))
    if xnor:
        x, kernel = ops.select(x > 0, 1, -1), kernel.map_rows(_binarized)
        if not layer.pjreddie:  # AlexeyAB's bit-packed code has no way to hold a zero.
            x, window = window.pad(x, -1), window.unpadded()
    y = _apply(layer, ops.Conv(window, groups), x, kernel, *vectors)
    activated = activate(layer, y, "logistic")
    if layer.alexeyab("bin_output") and xnor and not layer.joined:
        activated = y
    return blur(layer, activated, antialiasing, steps)


def deconvolutional(layer: Layer) -> Node:
    x, filters, size = layer.input, layer.count("filters"), layer.count("size")
    vectors = [layer.take(filters), *_statistics(layer, filters)]
    op = ops.Deconv(ops.Window.square(size, layer.count("stride"), _padding(layer, size)))
    return activate(layer, _apply(layer, op, x, layer.take(x.shape[1], filters, size, size), *vectors), "logistic")


def connected(layer: Layer) -> Node:
    x, outputs = ops.flatten(layer.previous), layer.count("output")
    bias = layer.take(outputs)
    if layer.store.header.transposed:
        matrix = _take_transposed(layer, outputs, x.shape[1])
    else:
        matrix = layer.take(outputs, x.shape[1])
    return activate(layer, _apply(layer, ops.Linear(), x, matrix, bias, *_statistics(layer, outputs)), "logistic")


def batchnorm(layer: Layer) -> Node:
    channels = layer.previous.shape[1]
    shift = Weights.filled((channels,), 0) if layer.dialect.epsilon is None else layer.take(channels)
    return _normalize(layer, layer.passed_on, shift, *(layer.take(channels) for _ in range(3)))


def local(layer: Layer) -> Node:
    """A convolution with its own kernel at each position."""
    x, filters, size, pad = layer.input, layer.count("filters"), layer.count("size"), layer.integer("pad")
    window = ops.Window.square(size, layer.count("stride"), pad)
    _require_room(layer, "pad", window, -1 if pad else -size, "Use size=3 with pad=1")
    patches = ops.patches(x, window)
    images, depth, height, width = patches.shape
    bias = layer.take(filters, height, width)
    kernels = layer.take(height * width, filters, depth)
    y = ops.MatMul()(constant(kernels), ops.transpose(ops.reshape(patches, images, depth, -1), 2, 1, 0))
    y = ops.reshape(ops.transpose(y, 2, 1, 0), images, filters, height, width)
    return activate(layer, y + constant(bias), "logistic")


def implicit(layer: Layer) -> Node:
    shape = (layer.count("filters", 128), layer.count("atoms"), 1)
    return ops.Broadcast((layer.image.shape[0], *shape))(constant(layer.take(1, *shape)))
