"""TensorRT's layers in NumPy, for the interpreter.

Written from TensorRT's layer documentation. It imports nothing of netferry's, so a misreading of a layer's attributes
in an emitter cannot cancel out. It takes the layers that our emitters and TensorRT's ONNX parser make, and fails on any
other.
"""

import math

import numpy as np

_erf = np.vectorize(math.erf, otypes=[np.float64])

UNARY = {
    "EXP": np.exp, "LOG": np.log, "SQRT": np.sqrt, "ABS": np.abs, "NEG": np.negative, "FLOOR": np.floor,
    "CEIL": np.ceil, "ROUND": np.rint, "ERF": _erf, "NOT": np.logical_not, "SIGN": np.sign, "RECIP": np.reciprocal,
}  # fmt: skip
BINARY = {
    "SUM": np.add, "SUB": np.subtract, "PROD": np.multiply, "MAX": np.maximum, "MIN": np.minimum, "POW": np.power,
    "FLOOR_DIV": np.floor_divide, "EQUAL": np.equal, "GREATER": np.greater, "LESS": np.less, "AND": np.logical_and,
    "OR": np.logical_or, "XOR": np.logical_xor,
    "DIV": np.true_divide,  # Integers lose the fraction when the result takes its tensor's type.
}  # fmt: skip
ACTIVATIONS = {
    "RELU": lambda x, alpha, beta: np.maximum(x, 0),
    "SIGMOID": lambda x, alpha, beta: 1 / (1 + np.exp(-x)),
    "TANH": lambda x, alpha, beta: np.tanh(x),
    "LEAKY_RELU": lambda x, alpha, beta: np.where(x >= 0, x, alpha * x),
    "ELU": lambda x, alpha, beta: np.where(x >= 0, x, alpha * (np.exp(x) - 1)),
    "SOFTPLUS": lambda x, alpha, beta: alpha * np.log(np.exp(beta * x) + 1),
    "CLIP": lambda x, alpha, beta: np.maximum(alpha, np.minimum(beta, x)),
    "GELU_ERF": lambda x, alpha, beta: 0.5 * x * (1 + _erf(math.sqrt(0.5) * x)),
}
REDUCTIONS = {"SUM": np.sum, "AVG": np.mean, "MAX": np.max, "MIN": np.min, "PROD": np.prod}
ROUNDINGS = {
    "FLOOR": np.floor, "CEIL": np.ceil, "HALF_UP": lambda x: np.floor(x + 0.5), "HALF_DOWN": lambda x: np.ceil(x - 0.5),
}  # fmt: skip
LAYERS = {}


def runs(interface):
    """Registers a function named after a `LayerType`. It is given the layer and its inputs, None where unset."""

    def register(function):
        LAYERS[function.__name__.upper().rstrip("_")] = (f"I{interface}Layer", function)
        return function

    return register


def _axes(mask):
    return tuple(axis for axis in range(8) if mask >> axis & 1)


def _along(vector, axis, rank):
    return np.reshape(vector, (-1,) + (1,) * (rank - 1 - axis))


def _same_rank(*arrays):
    assert len({array.ndim for array in arrays}) == 1
    return arrays


@runs("Constant")
def constant(layer):
    return np.reshape(layer.weights, tuple(layer.shape)) if math.prod(layer.shape) else np.zeros(tuple(layer.shape))


@runs("Identity")
def identity(layer, x):
    return x


@runs("Cast")
def cast(layer, x):
    return x


@runs("Shape")
def shape(layer, x):
    return np.array(x.shape)


@runs("Assertion")
def assertion(layer, condition):
    assert condition.all(), layer.message
    return ()


@runs("Unary")
def unary(layer, x):
    return UNARY[layer.op.name](x)


@runs("ElementWise")
def elementwise(layer, a, b):
    return BINARY[layer.op.name](*_same_rank(a, b))


@runs("Select")
def select(layer, *inputs):
    return np.where(*_same_rank(*inputs))


@runs("Activation")
def activation(layer, x):
    return ACTIVATIONS[layer.type.name](x, layer.alpha, layer.beta)


@runs("ParametricReLU")
def parametric_relu(layer, x, slopes):
    return np.where(x >= 0, x, np.multiply(*_same_rank(x, slopes)))


@runs("SoftMax")
def softmax(layer, x):
    [axis] = _axes(layer.axes)
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def _pads(layer):
    assert layer.padding_mode.name == "EXPLICIT_ROUND_DOWN"
    return [(0, 0), (0, 0), *zip(layer.pre_padding, layer.post_padding, strict=True)]


def _windows(x, size, strides, dilations):
    """[N, C, positions..., window...]."""
    spans = [(length - 1) * gap + 1 for length, gap in zip(size, dilations, strict=True)]
    every = np.lib.stride_tricks.sliding_window_view(x, spans, axis=tuple(range(2, x.ndim)))
    return every[(..., *(slice(None, None, step) for step in (*strides, *dilations)))]


def _correlate(x, kernel, groups, strides, dilations):
    rank = x.ndim - 2
    windows = _windows(x, kernel.shape[2:], strides, dilations)
    positions = windows.shape[2 : 2 + rank]
    columns = np.moveaxis(windows, range(2, 2 + rank), range(-rank, 0)).reshape(
        len(x), groups, -1, math.prod(positions)
    )
    return (kernel.reshape(groups, len(kernel) // groups, -1) @ columns).reshape(len(x), -1, *positions)


def _with_bias(layer, y, bias):
    bias = layer.bias if bias is None else bias
    return y + _along(bias, 1, y.ndim) if bias.size else y


@runs("Convolution")
def convolution(layer, x, kernel=None, bias=None):
    kernel = (layer.kernel if kernel is None else kernel).astype(x.dtype)
    kernel = kernel.reshape(layer.num_output_maps, x.shape[1] // layer.num_groups, *layer.kernel_size_nd)
    y = _correlate(np.pad(x, _pads(layer)), kernel, layer.num_groups, layer.stride_nd, layer.dilation_nd)
    return _with_bias(layer, y, bias)


@runs("Deconvolution")
def deconvolution(layer, x, kernel=None, bias=None):
    """A convolution of the input, spread out by the strides, with the kernel turned round."""
    groups, size, rank = layer.num_groups, tuple(layer.kernel_size_nd), x.ndim - 2
    kernel = (layer.kernel if kernel is None else kernel).astype(x.dtype)
    kernel = kernel.reshape(groups, x.shape[1] // groups, layer.num_output_maps // groups, *size).swapaxes(1, 2)
    kernel = np.flip(kernel.reshape(layer.num_output_maps, -1, *size), range(2, 2 + rank))
    strides = (1, 1, *layer.stride_nd)
    spread = np.zeros([(length - 1) * step + 1 for length, step in zip(x.shape, strides, strict=True)], x.dtype)
    spread[tuple(slice(None, None, step) for step in strides)] = x
    margins = [(0, 0), (0, 0), *(((k - 1) * gap,) * 2 for k, gap in zip(size, layer.dilation_nd, strict=True))]
    y = _correlate(np.pad(spread, margins), kernel, groups, (1,) * rank, layer.dilation_nd)
    kept = tuple(slice(before, length - after) for length, (before, after) in zip(y.shape, _pads(layer), strict=True))
    return _with_bias(layer, y[kept], bias)


@runs("Pooling")
def pooling(layer, x):
    size = tuple(layer.window_size_nd)

    def pooled(function, values, padding):
        windows = _windows(
            np.pad(values, _pads(layer), constant_values=padding), size, layer.stride_nd, [1] * len(size)
        )
        return function(windows, axis=tuple(range(-len(size), 0)))

    if layer.type.name == "MAX":
        return pooled(np.max, x, -np.inf)
    assert layer.type.name == "AVERAGE"
    counts = pooled(np.sum, np.ones_like(x[:1, :1]), 0 if layer.average_count_excludes_padding else 1)
    return pooled(np.sum, x, 0) / counts


@runs("LRN")
def lrn(layer, x):
    reach, channels = layer.window_size // 2, x.shape[1]
    sums = [np.square(x[:, max(c - reach, 0) : c + reach + 1]).sum(1) for c in range(channels)]
    return x / (layer.k + layer.alpha / layer.window_size * np.stack(sums, 1)) ** layer.beta


@runs("Scale")
def scale(layer, x):
    assert layer.mode.name in ("CHANNEL", "UNIFORM")
    factor, shift, power = (
        _along(weights, layer.channel_axis, x.ndim) if weights.size else default
        for weights, default in ((layer.scale, 1), (layer.shift, 0), (layer.power, 1))
    )
    return (x * factor + shift) ** power


@runs("Normalization")
def normalization(layer, x, factor, shift):
    assert layer.num_groups == 1
    _same_rank(x, factor, shift)
    axes = _axes(layer.axes)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + layer.epsilon) * factor + shift


@runs("MatrixMultiply")
def matrix_multiply(layer, a, b):
    prepare = {"NONE": lambda x: x, "TRANSPOSE": lambda x: x.swapaxes(-1, -2)}
    return np.matmul(*_same_rank(prepare[layer.op0.name](a), prepare[layer.op1.name](b)))


@runs("Reduce")
def reduce(layer, x):
    return REDUCTIONS[layer.op.name](x, _axes(layer.axes), keepdims=layer.keep_dims)


@runs("TopK")
def topk(layer, x, k=None):
    [axis], k = _axes(layer.axes), layer.k if k is None else k.item()
    assert layer.op.name == "MAX"
    assert k <= min(x.shape[axis], 3840)
    indices = np.argsort(-x, axis, kind="stable").take(range(k), axis)
    return np.take_along_axis(x, indices, axis), indices


def _steps(layer, x, step, zero):
    assert zero is None or not zero.any()
    assert (step > 0).all()
    return _along(step, layer.axis, x.ndim) if step.size > 1 else step.reshape(())


@runs("Quantize")
def quantize(layer, x, step, zero=None):
    assert layer.get_output(0).dtype.name == "INT8"
    return np.clip(np.rint(x / _steps(layer, x, step, zero)), -128, 127)


@runs("Dequantize")
def dequantize(layer, x, step, zero=None):
    assert x.dtype == np.int8
    return x * _steps(layer, x, step, zero)


@runs("Shuffle")
def shuffle(layer, x, sizes=None):
    x = x.transpose(list(layer.first_transpose)[: x.ndim])
    sizes = layer.reshape_dims if sizes is None else sizes
    if sizes is not None:
        x = x.reshape([x.shape[i] if size == 0 and layer.zero_is_placeholder else size for i, size in enumerate(sizes)])
    return x.transpose(list(layer.second_transpose)[: x.ndim])


@runs("Squeeze")
def squeeze(layer, x, axes):
    return x.squeeze(tuple(axes.ravel()))


@runs("Unsqueeze")
def unsqueeze(layer, x, axes):
    return np.expand_dims(x, tuple(axes.ravel()))


@runs("Concatenation")
def concatenation(layer, *parts):
    return np.concatenate(parts, layer.axis)


@runs("Slice")
def slice_(layer, x, start=None, size=None, stride=None, fill=None, axes=None):
    start, size, stride = (
        getattr(layer, name) if given is None else given
        for name, given in (("start", start), ("shape", size), ("stride", stride))
    )
    if axes is None:
        axes = layer.axes or range(x.ndim)
    for axis, first, count, step in zip(axes, start, size, stride, strict=True):
        places = first + np.arange(count) * step
        inside = (places >= 0) & (places < x.shape[axis])
        x = x.take(places, axis, mode="clip")
        if not inside.all():
            assert layer.mode.name == "FILL"
            x = np.where(_along(inside, axis % x.ndim, x.ndim), x, 0 if fill is None else fill.reshape(()))
    return x


@runs("Gather")
def gather(layer, x, indices):
    assert layer.num_elementwise_dims == 0
    return {"DEFAULT": np.take, "ELEMENT": np.take_along_axis}[layer.mode.name](x, indices, layer.axis)


@runs("Scatter")
def scatter(layer, x, indices, updates):
    assert layer.mode.name == "ND"
    x = x.copy()
    x[tuple(np.moveaxis(indices, -1, 0))] = updates
    return x


@runs("Fill")
def fill(layer, size, start, steps):
    assert layer.operation.name == "LINSPACE"
    return start + np.tensordot(steps, np.indices(size), 1)


@runs("Resize")
def resize(layer, x, sizes=None):
    if sizes is None:
        sizes = [int(old * by) for old, by in zip(x.shape, layer.scales, strict=True)] if layer.scales else layer.shape
    for axis, (old, new) in enumerate(zip(x.shape, sizes, strict=True)):
        index = np.arange(new)
        if new == 1 and layer.selector_for_single_pixel.name == "UPPER":
            at = index
        elif layer.coordinate_transformation.name == "ALIGN_CORNERS":
            at = index * (old - 1) / (new - 1) if old > 1 else index * 0
        else:
            centre = {"ASYMMETRIC": 0, "HALF_PIXEL": 0.5}[layer.coordinate_transformation.name]
            at = (index + centre) * old / new - centre
        if layer.resize_mode.name == "NEAREST":
            x = x.take(ROUNDINGS[layer.nearest_rounding.name](at).astype(int), axis, mode="clip")
        else:
            assert layer.resize_mode.name == "LINEAR"
            below, share = np.floor(at).astype(int), _along(at % 1, axis, x.ndim)
            x = x.take(below, axis, mode="clip") * (1 - share) + x.take(below + 1, axis, mode="clip") * share
    return x


def _iou(a, b):
    (a_low, a_high), (b_low, b_high) = (np.sort(box.reshape(2, 2), 0) for box in (a, b))
    shared = np.clip(np.minimum(a_high, b_high) - np.maximum(a_low, b_low), 0, None).prod()
    return shared and shared / ((a_high - a_low).prod() + (b_high - b_low).prod() - shared)


@runs("NMS")
def nms(layer, boxes, scores, most, iou_threshold=0, score_threshold=0):
    assert layer.bounding_box_format.name == "CORNER_PAIRS"
    rows = []
    for item, table in enumerate(scores):
        kept = {}
        for flat in np.argsort(-table, None, kind="stable")[: layer.topk_box_limit]:
            box, label = divmod(flat, table.shape[1])
            rivals = kept.setdefault(label, [])
            eligible = table[box, label] > score_threshold and len(rivals) < most
            if eligible and all(_iou(boxes[item, box], boxes[item, rival]) <= iou_threshold for rival in rivals):
                rivals.append(box)
                rows.append((item, label, box))
    return np.reshape(rows, (-1, 3)), np.array(len(rows))
