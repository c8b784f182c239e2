"""Quantisers in the form that OpenVINO runs in integers: FakeQuantize on activations, and integer weights."""

import numpy as np

from netferry import ops
from netferry.ir import FLOAT, Array, Node
from netferry.ops.quantization import has_stored_steps
from netferry.options import WriteOptions
from netferry.targets.legalize import Table
from netferry.targets.openvino.graph import Graph, Tensor
from netferry.targets.shared.openvino_faults import quantizes_exactly

QUANTIZATION = Table()
# Lowered, these become integers on disk.
QUANTIZATION.rejects(ops.FakeQuantize, when=lambda op, node, options: node.inputs[0].weights)


@QUANTIZATION.emits(ops.FakeQuantize, when=quantizes_exactly)
def fake_quantize(g: Graph, op: ops.FakeQuantize, *inputs: Tensor) -> Tensor:
    return g.add("FakeQuantize", *inputs, levels=op.levels)


def _has_fixed_grid(op: ops.Dequantize | ops.QuantizeDequantize, node: Node, options: WriteOptions) -> bool:
    return node.dtype == FLOAT and node.inputs[2].dtype.itemsize == 1 and has_stored_steps(node)


def _grid(op: ops.Dequantize | ops.QuantizeDequantize, node: Node) -> list[Array]:
    """The scale and the zero point, shaped to broadcast."""
    shape = () if op.axis is None else ops.with_size((1,) * node.rank, op.axis, -1)
    return [used.weights.read().reshape(shape) for used in node.inputs[1:] if used.weights]


@QUANTIZATION.emits(ops.QuantizeDequantize, when=_has_fixed_grid)
def there_and_back(g: Graph, op: ops.QuantizeDequantize, x: Tensor, *_: Tensor) -> Tensor:
    scale, zero = _grid(op, g.node)
    limits = np.iinfo(zero.dtype)
    bounds = [g.constant((limit - zero.astype(FLOAT)) * scale) for limit in (limits.min, limits.max)]
    return g.add("FakeQuantize", x, *bounds, *bounds, levels=256)


@QUANTIZATION.emits(ops.Dequantize, when=_has_fixed_grid)
def dequantize(g: Graph, op: ops.Dequantize, integers: Tensor, *_: Tensor) -> Tensor:
    scale, zero = _grid(op, g.node)
    x = g.cast(integers, FLOAT)
    if zero.any():
        x = g.add("Subtract", x, g.cast(g.constant(zero, zero.dtype), FLOAT))
    return g.add("Multiply", x, g.constant(scale))
