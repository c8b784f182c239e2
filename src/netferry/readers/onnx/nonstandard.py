"""Operators that ONNX has withdrawn, and ONNX Runtime's own, as ONNX Runtime reads them.

A function's keyword parameters are its operator's attributes. One that takes any others hands them to a standard
operator, which checks them.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from onnx import NodeProto

from netferry import ops
from netferry.errors import Error, Unsupported, require, require_supported
from netferry.ir import Node, constant, shape_text
from netferry.readers.onnx.call import Call, Carry, Scope, attribute_value
from netferry.readers.onnx.integers import dequantized, dequantized_bias, quantized
from netferry.readers.shared.layout import swapped

_RUNTIME = "com.microsoft"
_Reading = TypeVar("_Reading", bound=Callable[..., Node])
OPERATORS: dict[tuple[str, str], Callable[..., Node]] = {}
# The attributes that FusedConv's `activation_params` stand for.
_FUSED = {"Relu": (), "Sigmoid": (), "Tanh": (), "LeakyRelu": ("alpha",), "HardSigmoid": ("alpha", "beta")}


def _reads(name: str, domain: str = "") -> Callable[[_Reading], _Reading]:
    def register(function: _Reading) -> _Reading:
        OPERATORS[domain, name] = function
        return function

    return register


def lift(node: NodeProto, scope: Scope, inputs: Sequence[Node | None]) -> Node:
    function = OPERATORS[node.domain, node.op_type]
    attributes = {attribute.name: attribute_value(attribute) for attribute in node.attribute}
    call = Call.of(scope, "Identity", [constant(0.0)])
    require(len(node.output) == 1, f"{node.op_type} cannot have {len(node.output)} outputs")
    try:
        given = inspect.signature(function).bind(call, *inputs, **attributes).arguments
    except TypeError as error:
        raise Error(f"its inputs and attributes do not fit {node.op_type}: {error}") from None
    for name, parameter in inspect.signature(function).parameters.items():
        if name in given and parameter.kind is not parameter.VAR_POSITIONAL and parameter.annotation is not Any:
            require(isinstance(given[name], parameter.annotation), f"its {name} is missing or of the wrong type")
    try:
        return function(call, *inputs, **attributes)
    except Carry:
        raise Unsupported(f"this form of {node.op_type} is not supported", "Export it as standard operators") from None


def _numbers(values: Any, name: str, kind: type = float) -> tuple[Any, ...]:
    are_numbers = isinstance(values, tuple) and all(isinstance(value, kind) for value in values)
    require(are_numbers, f"its {name} is not a list of {kind.__name__}s")
    return tuple(values)


@_reads("ImageScaler")
def image_scaler(call: Call, x: Node, *, scale: float = 1.0, bias: Any = ()) -> Node:
    shifts = _numbers(bias, "bias")
    fits = x.rank > 1 and len(shifts) in (0, x.shape[1])
    require(fits, f"it has {len(shifts)} biases for an input of {shape_text(x.shape)}")
    return x * scale + ops.along_channels(constant(shifts, x.dtype), x) if shifts else x * scale


@_reads("Affine")
def affine(call: Call, x: Node, *, alpha: float = 1.0, beta: float = 0.0) -> Node:
    return x * alpha + beta


@_reads("Scale")
def scaled(call: Call, x: Node, *, scale: float = 1.0) -> Node:
    return x * scale


@_reads("ScaledTanh")
def scaled_tanh(call: Call, x: Node, *, alpha: float, beta: float) -> Node:
    return ops.Tanh()(x * beta) * alpha


@_reads("ParametricSoftplus")
def parametric_softplus(call: Call, x: Node, *, alpha: float, beta: float) -> Node:
    return ops.Softplus()(x * beta) * alpha


@_reads("ThresholdedRelu")
def thresholded_relu(call: Call, x: Node, *, alpha: float = 1.0) -> Node:
    return call.standard("ThresholdedRelu", x, alpha=alpha)


@_reads("MeanVarianceNormalization")
def mean_variance(call: Call, x: Node, *, across_channels: int = 0, normalize_variance: int = 1) -> Node:
    """ONNX Runtime's statistics span the batch."""
    axes = [0, 1, 2, 3] if across_channels else [0, 2, 3]
    if normalize_variance:
        return call.standard("MeanVarianceNormalization", x, axes=axes)
    return x - call.standard("ReduceMean", x, axes=axes)


@_reads("Crop")
def crop(call: Call, x: Node, *, border: Any, scale: Any = ()) -> Node:
    margins, size = _numbers(border, "border", int), _numbers(scale, "scale", int)
    fits = len(margins) == 4 and min(margins + size) >= 0 and len(size) in (0, 2)
    require(fits, "its border must be four margins, and its scale a height and a width")
    (left, top, right, bottom), (_, _, height, width) = margins, ops.map_shape(x)
    height, width = size or (height - top - bottom, width - left - right)
    return x[:, :, top : top + height, left : left + width]


@_reads("DynamicSlice")
def dynamic_slice(call: Call, x: Node, starts: Node, ends: Node, axes: Node | None = None) -> Node:
    return call.standard("Slice", x, starts, ends, axes)


@_reads("ConstantFill")
def constant_fill(
    call: Call, like: Node | None = None, *, value: float = 0.0, dtype: int = 1, shape: Any = (),
    extra_shape: Any = (), input_as_shape: int = 0,
) -> Node:  # fmt: skip
    """Old PyTorch makes a recurrent layer's first state with it."""
    sizes = _numbers(shape, "shape", int)
    if like:
        sizes = Call.of(call.scope, "ConstantOfShape", [like]).sizes("input") if input_as_shape else like.shape
    filled = ops.full(sizes + _numbers(extra_shape, "extra_shape", int), value, constant(0.0))
    return call.standard("Cast", filled, to=dtype)


def _activated(call: Call, x: Node, name: str, parameters: tuple[float, ...]) -> Node:
    if name == "Clip" and len(parameters) == 2:
        return call.standard("Clip", x, *map(constant, parameters))
    require_supported(name in _FUSED, f"its activation {name!r} is not supported")
    return call.standard(name, x, **dict(zip(_FUSED[name], parameters, strict=False)))


@_reads("FusedConv", _RUNTIME)
def fused_convolution(
    call: Call, x: Node, kernel: Node, bias: Node | None = None, shortcut: Node | None = None, *, activation: str = "",
    activation_params: Any = (), **window: Any,
) -> Node:  # fmt: skip
    y = call.standard("Conv", x, kernel, bias, **window)
    y = y + shortcut if shortcut else y
    return _activated(call, y, activation, _numbers(activation_params, "activation_params")) if activation else y


@_reads("FusedGemm", _RUNTIME)
def fused_gemm(call: Call, *inputs: Node | None, activation: str, **attributes: Any) -> Node:
    names = [name for name in ("activation_alpha", "activation_beta") if name in attributes]
    parameters = _numbers(tuple(map(attributes.pop, names)), "activation_alpha")
    return _activated(call, call.standard("Gemm", *inputs, **attributes), activation, parameters)


@_reads("FusedMatMul", _RUNTIME)
def fused_matmul(call: Call, a: Node, b: Node, *, alpha: float = 1.0, **flags: Any) -> Node:
    asked = {name for name, value in flags.items() if value}
    require_supported(asked <= {"transA", "transB"}, f"its {' and '.join(sorted(asked))} is not supported")

    def operand(x: Node, flag: str) -> Node:
        return swapped(x, x.rank - 2, x.rank - 1) if flag in asked and x.rank > 1 else x

    return call.standard("MatMul", operand(a, "transA"), operand(b, "transB")) * alpha


@_reads("Gelu", _RUNTIME)
def gelu(call: Call, x: Node) -> Node:
    return ops.Gelu()(x)


@_reads("QuickGelu", _RUNTIME)
def quick_gelu(call: Call, x: Node, *, alpha: float = 1.702) -> Node:
    return ops.Swish()(x) if alpha == 1 else x * ops.Sigmoid()(x * alpha)


def _requantized(call: Call, y: Node, like: Node | None, scale: Node | None, zero: Node | None = None) -> Node:
    """Without a zero point, the result has the type of the input."""
    assert like
    return quantized(call, y, scale, zero or constant(0, like.dtype))


def _register_standard(name: str) -> None:
    @_reads(name, _RUNTIME)
    def namesake(call: Call, *inputs: Node | None, **attributes: Any) -> Node:
        return call.standard(name, *inputs, **attributes)


def _register_quantized(name: str, operands: int) -> None:
    """Each operand comes with its scale and its zero point, and the result's follow."""

    @_reads(f"QLinear{name}", _RUNTIME)
    def quantized_form(call: Call, *inputs: Node | None, channels_last: int = 0, **attributes: Any) -> Node:
        require(len(inputs) - 3 * operands in (1, 2), f"it cannot have {len(inputs)} inputs")
        given = [dequantized(call, inputs[start : start + 3]) for start in range(0, 3 * operands, 3)]
        rank = given[0].rank
        if channels_last:
            given = [ops.transpose(given[0], 0, rank - 1, *range(1, rank - 1))]
        y = call.standard(name, *given, **attributes)
        y = ops.transpose(y, 0, *range(2, rank), 1) if channels_last else y
        return _requantized(call, y, inputs[0], *inputs[3 * operands :])


for _name in ("QuantizeLinear", "DequantizeLinear"):
    _register_standard(_name)
for _name in ("Add", "Mul", "Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool", "Softmax"):
    _register_quantized(_name, 2 if _name in ("Add", "Mul") else 1)


@_reads("QLinearConcat", _RUNTIME)
def quantized_concat(call: Call, scale: Node, zero: Node, *inputs: Node | None, axis: int) -> Node:
    parts = [dequantized(call, inputs[start : start + 3]) for start in range(0, len(inputs), 3)]
    return quantized(call, call.standard("Concat", *parts, axis=axis), scale, zero)


@_reads("QGemm", _RUNTIME)
def quantized_gemm(
    call: Call, a: Node, a_scale: Node, a_zero: Node, b: Node, b_scale: Node, b_zero: Node, bias: Node | None = None,
    scale: Node | None = None, zero: Node | None = None, *, alpha: float = 1.0, **attributes: Any,
) -> Node:  # fmt: skip
    matrix = dequantized(call, [b, b_scale, b_zero], 0 if attributes.get("transB") else 1)
    operands = dequantized(call, [a, a_scale, a_zero]), matrix, dequantized_bias(call, bias, a_scale, b_scale)
    y = call.standard("Gemm", *operands, alpha=alpha, beta=alpha, **attributes)
    return _requantized(call, y, a, scale, zero) if scale else y
