"""QuantizeLinear and DequantizeLinear. A pair becomes one op, and stored integers stay integers."""

import math

import numpy as np
from onnx import TensorProto

from netferry import ops
from netferry.errors import require
from netferry.ir import DType, Node, Weights, constant
from netferry.readers.onnx import tensors
from netferry.readers.onnx.call import Call, lift_only, lifts


def _parameters(call: Call, x: Node, scale: Node, zero: Node | None, dtype: DType) -> tuple[int | None, Node, Node]:
    lift_only(not call["block_size"] and scale.rank <= 1 and scale.dtype.kind == "f" and dtype.kind in "iu")
    zero = zero or constant(Weights.filled(scale.shape, 0, dtype))
    require(math.prod(zero.shape) == math.prod(scale.shape), "it needs as many zero points as scales")
    if math.prod(scale.shape) == 1:
        return None, ops.reshape(scale), ops.reshape(zero)
    require(call["axis"] is not None, f"a scale for each channel needs opset 13, and the file has {call.opset}")
    return call.axis(x.rank), scale, zero


@lifts("QuantizeLinear")
def quantize(call: Call, x: Node, scale: Node, zero: Node | None = None) -> Node:
    stated = call["output_dtype"] or TensorProto.UINT8
    lift_only(x.dtype == scale.dtype and tensors.is_plain(stated) and call["precision"] in (None, 0, TensorProto.FLOAT))
    axis, scale, zero = _parameters(call, x, scale, zero, zero.dtype if zero else tensors.element_type(stated))
    op, limits = ops.QuantizeDequantize(axis), np.iinfo(zero.dtype)
    pair, shape = op(x, scale, zero), op.spread(x.rank)
    steps = ops.Round()(x / ops.reshape(scale, *shape)) + ops.reshape(ops.cast(zero, x.dtype), *shape)
    integers = ops.cast(ops.Clip(limits.min, limits.max)(steps), zero.dtype)
    if call.scope.known.varies(x):
        call.scope.round_trips[integers] = pair
    return integers


@lifts("DequantizeLinear")
def dequantize(call: Call, integers: Node, scale: Node, zero: Node | None = None) -> Node:
    lift_only(call["output_dtype"] in (None, 0, TensorProto.FLOAT, TensorProto.FLOAT16))
    axis, scale, zero = _parameters(call, integers, scale, zero, integers.dtype)
    require(zero.dtype == integers.dtype, f"its zero point is {zero.dtype}, and its values are {integers.dtype}")
    pair, value = call.scope.round_trips.get(integers), call.scope.known.value
    if pair and pair.op == ops.QuantizeDequantize(axis):
        twins = zip(pair.inputs[1:], (scale, zero), strict=True)
        if all(a is b or ((values := value(a)) is not None and np.array_equal(values, value(b))) for a, b in twins):  # type: ignore[arg-type]
            return pair.op(*pair.inputs)
    return ops.Dequantize(axis)(integers, scale, zero)
