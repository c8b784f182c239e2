"""Our ops as TensorRT's layers."""

from typing import Any

import numpy as np

from netferry import ops
from netferry.ir import INDEX, Array, Node, Op, is_open, same
from netferry.targets.legalize import Table
from netferry.targets.shared.tensorrt_forms import LIMITS, BareSoftplus
from netferry.targets.tensorrt.definition import Definition, Tensor, axis_mask

LAYERS = Table()
for limited, (lacks, needs) in LIMITS.items():
    LAYERS.rejects(*limited, when=lacks, needs=needs)
emits = LAYERS.emits

_UNARY = {ops.Abs: "ABS", ops.Exp: "EXP", ops.Log: "LOG", ops.Sqrt: "SQRT", ops.Floor: "FLOOR", ops.Round: "ROUND",
          ops.Erf: "ERF"}  # fmt: skip
_BINARY = {ops.Add: "SUM", ops.Sub: "SUB", ops.Mul: "PROD", ops.Div: "DIV", ops.Pow: "POW", ops.Maximum: "MAX",
           ops.Minimum: "MIN", ops.Greater: "GREATER", ops.Equal: "EQUAL"}  # fmt: skip
# An op's parameters, in order, are the layer's alpha and beta.
_ACTIVATIONS = {ops.Relu: "RELU", ops.Sigmoid: "SIGMOID", ops.Tanh: "TANH", ops.LeakyRelu: "LEAKY_RELU",
                ops.Elu: "ELU", ops.Clip: "CLIP", ops.Gelu: "GELU_ERF"}  # fmt: skip
_REDUCTIONS = {ops.ReduceSum: "SUM", ops.ReduceMean: "AVG", ops.ReduceMax: "MAX"}


def _stored(node: Node | None) -> Array | None:
    return node.weights.read() if node and node.weights else None


@emits(*_UNARY)
def unary(d: Definition, op: Any, x: Node) -> Tensor:
    return d.add("unary", d[x], getattr(d.trt.UnaryOperation, _UNARY[type(op)]))


@emits(*_BINARY)
def binary(d: Definition, op: Any, a: Node, b: Node) -> Tensor:
    return d.elementwise(_BINARY[type(op)], *d.aligned(a, b))


@emits(ops.Select)
def select(d: Definition, op: Op, *inputs: Node) -> Tensor:
    return d.add("select", *d.aligned(*inputs))


@emits(ops.Cast)
def cast(d: Definition, op: ops.Cast, x: Node) -> Tensor:
    return d.cast(d[x], op.dtype)


@emits(*_ACTIVATIONS)
def activation(d: Definition, op: Any, x: Node) -> Tensor:
    largest = float(np.finfo(x.dtype).max)  # TensorRT wants finite bounds.
    parameters = dict(zip(("alpha", "beta"), np.clip([*vars(op).values()], -largest, largest).tolist(), strict=False))
    return d.add("activation", d[x], getattr(d.trt.ActivationType, _ACTIVATIONS[type(op)]), **parameters)


@emits(BareSoftplus)
def softplus(d: Definition, op: Op, x: Node) -> Tensor:
    return d.add("activation", d[x], d.trt.ActivationType.SOFTPLUS, alpha=1, beta=1)


def _per_channel(d: Definition, vector: Node) -> Tensor:
    return d.viewed(vector, (1, *vector.shape, *[1] * (d.node.rank - 2)))


@emits(ops.PRelu)
def prelu(d: Definition, op: Op, x: Node, slopes: Node) -> Tensor:
    return d.add("parametric_relu", d[x], _per_channel(d, slopes))


@emits(ops.Softmax)
def softmax(d: Definition, op: ops.Softmax, x: Node) -> Tensor:
    return d.add("softmax", d[x], axes=axis_mask([op.axis]))


def _window(window: ops.Window) -> dict[str, Any]:
    return {"stride_nd": window.strides, "pre_padding": window.before, "post_padding": window.after}


@emits(ops.Conv, ops.Deconv)
def convolution(d: Definition, op: ops.Convolution, x: Node, kernel: Node, bias: Node | None = None) -> Tensor:
    return d.add(
        "convolution_nd" if isinstance(op, ops.Conv) else "deconvolution_nd",
        *(d[x], d.node.shape[1], op.window.kernel, d.weights(_stored(kernel)), d.weights(_stored(bias))),
        inputs={index: d[used] for index, used in ((1, kernel), (2, bias)) if used and not used.weights},
        num_groups=op.groups,
        dilation_nd=op.window.dilations,
        **_window(op.window),
    )


@emits(ops.MatMul)
def matmul(d: Definition, op: Op, *inputs: Node) -> Tensor:
    (a, b), plain = d.aligned(*inputs), d.trt.MatrixOperation.NONE
    return d.add("matrix_multiply", a, plain, b, plain)


@emits(ops.Linear)
def linear(d: Definition, op: Op, x: Node, matrix: Node, bias: Node | None = None) -> Tensor:
    y = d.add("matrix_multiply", d[x], d.trt.MatrixOperation.NONE, d[matrix], d.trt.MatrixOperation.TRANSPOSE)
    return d.elementwise("SUM", y, *d.aligned(bias)) if bias else y


@emits(ops.MaxPool)
def max_pool(d: Definition, op: ops.MaxPool, x: Node) -> Tensor:
    return d.add("pooling_nd", d[x], d.trt.PoolingType.MAX, op.window.kernel, **_window(op.window))


@emits(ops.AveragePool)
def average_pool(d: Definition, op: ops.AveragePool, x: Node) -> Tensor:
    settings = {**_window(op.window), "average_count_excludes_padding": not op.count_padding}
    return d.add("pooling_nd", d[x], d.trt.PoolingType.AVERAGE, op.window.kernel, **settings)


@emits(*_REDUCTIONS)
def reduce(d: Definition, op: Any, x: Node) -> Tensor:
    return d.add("reduce", d[x], getattr(d.trt.ReduceOperation, _REDUCTIONS[type(op)]), axis_mask(op.axes), True)


@emits(ops.TopK)
def top_k(d: Definition, op: ops.TopK, x: Node) -> Tensor:
    k = {1: d.count(op.k)} if is_open(op.k) else {}
    best = d.add("topk", d[x], d.trt.TopKOperation.MAX, 1 if k else op.k, axis_mask([op.axis]), inputs=k, output=1)
    return d.cast(best, INDEX)


@emits(ops.Affine, when=lambda op, node, options: node.rank in (4, 5) and node.has_stored_weights)
def affine(d: Definition, op: Op, x: Node, scale: Node, shift: Node) -> Tensor:
    weights = d.weights(_stored(shift)), d.weights(_stored(scale)), d.weights(None)
    return d.add("scale_nd", d[x], d.trt.ScaleMode.CHANNEL, *weights, 1)


@emits(ops.InstanceNorm, when=lambda op, node, options: node.rank in (4, 5))
def instance_norm(d: Definition, op: ops.InstanceNorm, x: Node, *vectors: Node) -> Tensor:
    scale, shift = (_per_channel(d, vector) for vector in vectors)
    return d.add("normalization", d[x], scale, shift, axis_mask(range(2, x.rank)), epsilon=op.epsilon)


@emits(ops.LayerNorm)
def layer_norm(d: Definition, op: ops.LayerNorm, *inputs: Node) -> Tensor:
    return d.add("normalization", *d.aligned(*inputs), axis_mask([d.node.rank - 1]), epsilon=op.epsilon)


@emits(ops.LRN)
def lrn(d: Definition, op: ops.LRN, x: Node) -> Tensor:
    return d.add("lrn", d[x], op.size, op.alpha, op.beta, op.bias)


@emits(ops.Dequantize, ops.QuantizeDequantize)
def quantizer(d: Definition, op: ops.Dequantize | ops.QuantizeDequantize, x: Node, scale: Node, zero: Node) -> Tensor:
    integers = d[x]
    along: dict[str, Any] = {} if op.axis is None else {"axis": op.axis}
    if isinstance(op, ops.QuantizeDequantize):
        integers = d.add("quantize", integers, d[scale], d.trt.int8, **along)
    return d.add("dequantize", integers, d[scale], d.type(scale.dtype), **along)


@emits(ops.Reshape)
def reshape(d: Definition, op: ops.Reshape, x: Node) -> Tensor:
    return d.reshape(d[x], op.shape)


@emits(ops.Transpose)
def transpose(d: Definition, op: ops.Transpose, x: Node) -> Tensor:
    return d.add("shuffle", d[x], first_transpose=op.order) if op.order else d[x]


@emits(ops.Concat)
def concat(d: Definition, op: ops.Concat, *parts: Node) -> Tensor:
    return d.add("concatenation", [d[part] for part in parts], axis=op.axis)


@emits(ops.Gather)
def gather(d: Definition, op: ops.Gather, x: Node, indices: Node) -> Tensor:
    return d.add("gather", d[x], d[indices], op.axis)


@emits(ops.GatherAlong)
def gather_along(d: Definition, op: ops.GatherAlong, x: Node, indices: Node) -> Tensor:
    return d.add("gather_v2", d[x], d[indices], d.trt.GatherMode.ELEMENT, axis=op.axis)


@emits(ops.Slice)
def slice_(d: Definition, op: ops.Slice, x: Node) -> Tensor:
    return d.slice(d[x], op.starts, d.node.shape, op.steps)


@emits(ops.Pad)
def pad(d: Definition, op: ops.Pad, x: Node) -> Tensor:
    return d.slice(d[x], tuple(-size for size in op.before), d.node.shape, (1,) * x.rank, op.value)


@emits(ops.Broadcast)
def broadcast(d: Definition, op: ops.Broadcast, x: Node) -> Tensor:
    given = (1,) * (len(op.shape) - x.rank) + x.shape
    steps = tuple(int(not same(size, 1)) for size in given)
    return d.slice(d.aligned(x)[0], (0,) * len(given), op.shape, steps)


@emits(ops.Upsample)
def upsample(d: Definition, op: ops.Upsample, x: Node) -> Tensor:
    return d.add(
        "resize",
        d[x],
        scales=(1, 1, *op.factors),
        resize_mode=d.trt.InterpolationMode.NEAREST,
        # Sampling at the centres leaves every position well clear of a pixel's edge, whatever the factor.
        coordinate_transformation=d.trt.ResizeCoordinateTransformation.HALF_PIXEL,
        nearest_rounding=d.trt.ResizeRoundMode.HALF_UP,
    )


@emits(ops.Bilinear)
def bilinear(d: Definition, op: ops.Bilinear, x: Node) -> Tensor:
    size: dict[str, Any] = {"inputs": {1: d.sizes(d.node.shape)}} if is_open(d.node.shape) else {"shape": d.node.shape}
    return d.add(
        "resize",
        d[x],
        resize_mode=d.trt.InterpolationMode.LINEAR,
        coordinate_transformation=getattr(d.trt.ResizeCoordinateTransformation, op.coordinates.upper()),
        **size,
    )


@emits(ops.Range)
def range_(d: Definition, op: ops.Range) -> Tensor:
    inputs = {0: d.sizes((op.count,)), 1: d.constant(0, INDEX), 2: d.constant([1], INDEX)}
    counted = d.add("fill", (1,), d.trt.FillOperation.LINSPACE, d.trt.int64, inputs=inputs)
    return d.cast(counted, op.dtype)


@emits(ops.Sizes)
def sizes(d: Definition, op: ops.Sizes) -> Tensor:
    return d.cast(d.sizes(op.sizes), op.dtype)
