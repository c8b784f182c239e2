"""Layers without weights that compute: activations, element-wise sums, reductions."""

import math
import operator
from collections.abc import Callable
from functools import reduce

from netferry import ops
from netferry.errors import Error, require
from netferry.ir import FLOAT, INDEX, Node, Op, shape_text
from netferry.readers.caffe.layer import Layer
from netferry.readers.shared.layout import flipped
from netferry.readers.shared.mathematics import selu


def plain(op: Op) -> Callable[[Layer, Node], Node]:
    return lambda layer, x: op(x)


def _times(x: Node, factor: float) -> Node:
    require(abs(factor) < 3.5e38, "its parameters overflow a float")
    return x if factor == 1 else x * factor


def _scaled_and_shifted(layer: Layer, x: Node) -> Node:
    y, shift = _times(x, layer.params.number("scale", 1)), layer.params.number("shift", 0)
    return y + shift if shift else y


def _log_of_base(layer: Layer) -> float:
    base = layer.params.number("base", -1)
    if base != -1 and (base <= 0 or (base == 1 and layer.entry.type == "Log")):
        raise layer.params.error("base", f"`base` cannot be {base:g}", "Give a positive number, or -1 for e")
    return 1 if base == -1 else math.log(base)


def power(layer: Layer, x: Node) -> Node:
    y, exponent = _scaled_and_shifted(layer, x), layer.params.number("power", 1)
    return y if exponent == 1 else y**exponent


def exp(layer: Layer, x: Node) -> Node:
    return ops.Exp()(_times(_scaled_and_shifted(layer, x), _log_of_base(layer)))


def log(layer: Layer, x: Node) -> Node:
    return _times(ops.Log()(_scaled_and_shifted(layer, x)), 1 / _log_of_base(layer))


def relu(layer: Layer, x: Node) -> Node:
    slope = layer.params.number("negative_slope", 0)
    return ops.LeakyRelu(slope)(x) if slope else ops.Relu()(x)


def elu(layer: Layer, x: Node) -> Node:
    return ops.Elu(layer.params.number("alpha", 1))(x)


def selu_(layer: Layer, x: Node) -> Node:
    return selu(x, layer.params.number("alpha", 1.67326324), layer.params.number("lambda", 1.050700987))


def clip(layer: Layer, x: Node) -> Node:
    low, high = layer.params.number("min"), layer.params.number("max")
    require(low <= high, "its `min` is above its `max`")
    return ops.Clip(low, high)(x)


def swish(layer: Layer, x: Node) -> Node:
    beta = layer.params.number("beta", 1)
    return ops.Swish()(x) if beta == 1 else x * ops.Sigmoid()(x * beta)


def threshold(layer: Layer, x: Node) -> Node:
    return ops.cast(x > layer.params.number("threshold", 0), FLOAT)


def dropout(layer: Layer, x: Node) -> Node:
    if layer.entry.params.choice("phase", ("TRAIN", "TEST"), "TEST") == "TRAIN":
        raise layer.entry.params.error("phase", "`phase: TRAIN` makes its result random", "Remove that line")
    if layer.params.flag("sample_weights_test"):
        cause = "Bayesian SegNet drops values at random at test time too, and netferry drops none"
        layer.scope.warn_once(cause, "The result approximates the mean of its samples, and tells no uncertainty")
    return x if layer.params.flag("scale_train", True) else x * (1 - layer.params.number("dropout_ratio", 0.5))


def softmax(layer: Layer, x: Node) -> Node:
    return ops.Softmax(layer.axis(x, 1))(x)


def _require_one_shape(*parts: Node) -> None:
    if len({part.shape for part in parts}) > 1:
        shapes = " and ".join(shape_text(part.shape) for part in parts)
        raise Error(f"its bottoms differ in shape: {shapes}", "Check the input's size")


def eltwise(layer: Layer, first: Node, *others: Node) -> Node:
    parts, coefficients = [first, *others], layer.params.numbers("coeff")
    _require_one_shape(*parts)
    operation = layer.params.choice("operation", ("PROD", "SUM", "MAX"), "SUM")
    if coefficients and (len(coefficients) != len(parts) or operation == "PROD"):
        raise layer.params.error("coeff", "`coeff` is for a SUM, once for each bottom")
    if operation != "SUM":
        return reduce(ops.maximum if operation == "MAX" else operator.mul, parts)
    coefficients = coefficients or [1] * len(parts)
    total = _times(first, coefficients[0])
    for part, coefficient in zip(others, coefficients[1:], strict=True):
        total = total - part if coefficient == -1 else total + _times(part, coefficient)
    return total


def axpy(layer: Layer, gain: Node, x: Node, y: Node) -> Node:
    _require_one_shape(x, y)
    fits = x.rank > 1 and gain.shape[:2] == x.shape[:2] and math.prod(gain.shape[2:]) == 1
    require(fits, f"its first bottom of {shape_text(gain.shape)} is not one value for each image and channel")
    return x * ops.reshape(gain, *x.shape[:2], *[1] * (x.rank - 2)) + y


def mvn(layer: Layer, x: Node) -> Node:
    require(x.rank <= 4, f"it takes at most four axes, not {shape_text(x.shape)}")
    x = ops.reshape(x, *x.shape, *[1] * (4 - x.rank))
    mean = ops.ReduceMean((1, 2, 3) if layer.params.flag("across_channels") else (2, 3))
    centred, epsilon = x - mean(x), layer.params.number("eps", 1e-9)
    if not layer.params.flag("normalize_variance", True):
        return centred
    return centred / (ops.Sqrt()(mean(centred * centred)) + epsilon)


def reduction(layer: Layer, x: Node) -> Node:
    axis = layer.axis(x, 0)
    operation = layer.params.choice("operation", ("SUM", "ASUM", "SUMSQ", "MEAN"), "SUM", first=1)
    terms = ops.Abs()(x) if operation == "ASUM" else x * x if operation == "SUMSQ" else x
    total = (ops.ReduceMean if operation == "MEAN" else ops.ReduceSum)(tuple(range(axis, x.rank)))(terms)
    return _times(ops.reshape(total, *x.shape[:axis]), layer.params.number("coeff", 1))


def _best(x: Node, count: int, axis: int) -> tuple[Node, Node]:
    """Indices and values. Caffe gives ties to the highest index, so the search runs backwards."""
    last, backwards = ops.Sizes((x.shape[axis] - 1,), INDEX)(), flipped(x, axis)
    chosen = ops.TopK(count, axis)(backwards)
    return ops.cast(last - chosen, FLOAT), ops.GatherAlong(axis)(backwards, chosen)


def argmax(layer: Layer, x: Node) -> Node:
    count, with_values = layer.params.count("top_k", 1), layer.params.flag("out_max_val")
    if layer.params.has("axis"):
        return _best(x, count, layer.axis(x, 0))[with_values]
    require(x.rank, "it cannot search a scalar")
    rows = _best(ops.reshape(x, x.shape[0], 1, math.prod(x.shape[1:])), count, 2)[: 1 + with_values]
    return ops.reshape(ops.concat(rows, 1), x.shape[0], len(rows), count, *[1] * (x.rank - 3))
