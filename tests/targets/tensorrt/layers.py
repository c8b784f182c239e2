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
LAYERS = {}


def runs(interface):
    """Registers a function named after a `LayerType`. It is given the layer and its inputs, None where unset."""

    def register(function):
        LAYERS[function.__name__.upper().rstrip("_")] = (f"I{interface}Layer", function)
        return function

    return register


def _axes(mask):
    return tuple(axis for axis in range(8) if mask >> axis & 1)


def along(vector, axis, rank):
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
    return y + along(bias, 1, y.ndim) if bias.size else y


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
        along(weights, layer.channel_axis, x.ndim) if weights.size else default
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
    return along(step, layer.axis, x.ndim) if step.size > 1 else step.reshape(())


@runs("Quantize")
def quantize(layer, x, step, zero=None):
    assert layer.get_output(0).dtype.name == "INT8"
    return np.clip(np.rint(x / _steps(layer, x, step, zero)), -128, 127)


@runs("Dequantize")
def dequantize(layer, x, step, zero=None):
    assert x.dtype == np.int8
    return x * _steps(layer, x, step, zero)
