"""Dense layers, convolutions and pooling, over one, two or three spatial axes."""

from dataclasses import replace

import numpy as np

from netferry import ops
from netferry.errors import require, require_supported
from netferry.ir import Node, Shape, Weights, constant, shape_text
from netferry.readers.keras.activations import activation
from netferry.readers.keras.call import Call, builds, ranks
from netferry.readers.keras.operands import op
from netferry.readers.shared.tensorflow import kernels, windows
from netferry.readers.shared.tensorflow.tensors import Tensor
from netferry.readers.shared.windows import deconvolve


def _count(call: Call, name: str, default: int | None = None) -> int:
    count = call.integer(name, default)
    require(count > 0, f"its `{name}` must be positive")
    return count


@builds("Dense")
def dense(call: Call, x: Tensor) -> Tensor:
    require(x.rank > 1, "it needs a batch and features")
    units = _count(call, "units")
    kernel = constant(call.weights("kernel", x.shape[-1], units))
    return activation(call)(op("MatMul", x, *map(Tensor.of, (kernel, *call.biases(units)))))


def _window(call: Call, size: str = "kernel_size", *, strides_default_to_size: bool = False) -> ops.Window:
    rank = call.spatial_rank
    kernel = call.integers(size, rank)
    strides = call.integers("strides", rank, kernel if strides_default_to_size else 1)
    return ops.Window(kernel, strides, (0,) * rank, (0,) * rank, call.integers("dilation_rate", rank, 1))


def _require_tensorflow(call: Call, what: str) -> None:
    require_supported(call.era.pads_as_tensorflow, f"{what} is not supported for the backend {call.era.backend[:40]}")


def _padding(call: Call, x: Node, window: ops.Window) -> tuple[Shape, Shape]:
    kinds = ("valid", "same", "causal") if call.kind.endswith("Conv1D") else ("valid", "same")
    kind = call.choice("padding", *kinds)
    if kind == "valid":
        return window.before, window.after
    if kind == "causal":
        return tuple(span - 1 for span in window.spans), window.after
    if call.era.is_theano and "Conv" in call.kind:
        return tuple(span // 2 for span in window.spans), tuple((span - 1) // 2 for span in window.spans)
    if set(window.strides) != {1} or not all(span % 2 for span in window.spans) or "Conv" not in call.kind:
        _require_tensorflow(call, "this `same` padding")
    before, after = zip(*map(windows.same_padding, x.shape[2:], window.spans, window.strides), strict=True)
    return before, after


def _kernel(call: Call, window: ops.Window, inputs: int, outputs: int) -> Weights:
    """As [out, in, spatial...]. Theano convolves where the others correlate."""
    if call.era.major < 2 and call.map_order[1] == 1:
        kernel = call.weights("kernel", outputs, inputs, *window.kernel)
    else:
        kernel = kernels.outputs_first(call.weights("kernel", *window.kernel, inputs, outputs))
    spatial = tuple(range(2, 2 + window.rank))
    return (kernel.map_rows(lambda rows, which: np.flip(rows, spatial)) if call.era.is_theano else kernel).finite()


def _convolved(call: Call, x: Node, window: ops.Window, kernel: Weights, biases: list[Node]) -> Node:
    x, window = windows.padded(x, window, *_padding(call, x, window))
    return ops.Conv(window, x.shape[1] // kernel.shape[1])(x, constant(kernel), *biases)


@builds(*ranks("Conv{}D"))
def convolution(call: Call, x: Tensor) -> Tensor:
    node, window = x.view(call.map_order), _window(call)
    filters, groups = _count(call, "filters"), _count(call, "groups", 1)
    require(node.shape[1] and node.shape[1] % groups == 0, f"{node.shape[1]} channels do not make {groups} groups")
    kernel = _kernel(call, window, node.shape[1] // groups, filters)
    return activation(call)(Tensor(_convolved(call, node, window, kernel, call.biases(filters)), call.map_order))


@builds("DepthwiseConv1D", "DepthwiseConv2D", "SeparableConv1D", "SeparableConv2D")
def depthwise_convolution(call: Call, x: Tensor) -> Tensor:
    _require_tensorflow(call, call.kind)
    node, window = x.view(call.map_order), _window(call)
    multiplier = _count(call, "depth_multiplier", 1)
    channels = node.shape[1] * multiplier
    require(channels, "it has no channels")
    call.ignore("groups", "filters")  # Stored by the base class, and unused.
    stored = call.weights("kernel", *window.kernel, node.shape[1], multiplier)
    kernel = kernels.outputs_first(stored.reshape(*window.kernel, 1, channels)).finite()
    is_separable = call.kind.startswith("Separable")
    y = _convolved(call, node, window, kernel, [] if is_separable else call.biases(channels))
    if is_separable:
        filters, ones = _count(call, "filters"), (1,) * window.rank
        pointwise = kernels.outputs_first(call.weights("pointwise_kernel", *ones, channels, filters)).finite()
        single = replace(window, kernel=ones, strides=ones, dilations=ones)
        y = ops.Conv(single)(y, constant(pointwise), *call.biases(filters))
    return activation(call)(Tensor(y, call.map_order))


def _growths(call: Call, x: Node, window: ops.Window, is_same: bool) -> Shape:
    """How much longer each axis of a transposed convolution's result is than all that its kernel reaches."""
    if stated := call.get("output_shape"):  # Keras 1.
        sizes = stated[-window.rank - 1 :] if isinstance(stated, list) else []
        require(len(sizes) > window.rank and all(type(size) is int for size in sizes), "its `output_shape` is damaged")
        axes = zip(sizes, x.shape[2:], window.strides, window.spans, strict=False)
        growths = tuple(wanted - (size - 1) * stride - span for wanted, size, stride, span in axes)
        fits = all(
            -span < each < stride for each, stride, span in zip(growths, window.strides, window.spans, strict=True)
        )
        require(fits, f"it cannot make {shape_text(sizes)} from this input", "Check --input-shape")
        return growths
    if call.get("output_padding") is not None:
        extra = call.integers("output_padding", window.rank)
        return tuple(more - span // 2 * 2 if is_same else more for more, span in zip(extra, window.spans, strict=True))
    growths = tuple(stride - span for stride, span in zip(window.strides, window.spans, strict=True))
    return growths if is_same else tuple(max(each, 0) for each in growths)


@builds(*ranks("Conv{}DTranspose"))
def transposed_convolution(call: Call, x: Tensor) -> Tensor:
    _require_tensorflow(call, call.kind)
    node, window, filters = x.view(call.map_order), _window(call), _count(call, "filters")
    require_supported(call.integer("groups", 1) == 1, "a transposed convolution in groups is not supported")
    require(node.shape[1], "it has no channels")
    if call.era.major < 2:
        require_supported(call.map_order[1] != 1, "Keras 1's Deconvolution2D is not supported with channels first")
        stored = call.weights("kernel", *window.kernel, node.shape[1], filters)
        kernel = stored.transpose(window.rank, window.rank + 1, *range(window.rank))
    else:
        kernel = kernels.outputs_first(call.weights("kernel", *window.kernel, filters, node.shape[1])).finite()
    is_same = call.choice("padding", "valid", "same") == "same"
    growths = _growths(call, node, window, is_same)
    before = tuple(max(-each, 0) // 2 if is_same else 0 for each in growths)
    after = tuple(max(-each, 0) - first for each, first in zip(growths, before, strict=True))
    deconvolution, extra = ops.Deconv(replace(window, before=before, after=after)), tuple(max(g, 0) for g in growths)
    y = deconvolve(node, deconvolution, extra, constant(kernel), *call.biases(filters))
    return activation(call)(Tensor(y, call.map_order))


@builds(*ranks("MaxPooling{}D", "AveragePooling{}D"))
def pooling(call: Call, x: Tensor) -> Tensor:
    node, window = x.view(call.map_order), _window(call, "pool_size", strides_default_to_size=True)
    pooled = windows.pooled(node, window, *_padding(call, node, window), is_max=call.kind.startswith("Max"))
    return Tensor(pooled, call.map_order)


@builds(*ranks("GlobalMaxPooling{}D", "GlobalAveragePooling{}D"))
def global_pooling(call: Call, x: Tensor) -> Tensor:
    x = Tensor(x.view(call.map_order), call.map_order)
    return op("Max" if "Max" in call.kind else "Mean", x, call.map_order[2:], keep_dims=call.flag("keepdims"))
