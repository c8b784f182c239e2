"""Spellings that avoid the functions which ONNX Runtime computes one value at a time: Softplus, Pow and LRN."""

import numpy as np

from netferry import ops
from netferry.ir import FLOAT, Context, Node, Weights, constant, rule

_BANDED_CHANNELS = 256  # The matrix grows with their square.


@rule("Rewrote Mish as x (1 - s^2) / (1 + s^2) with s = sigmoid(-x), which needs no logarithm.")
def mish_through_sigmoid(node: Node, context: Context) -> Node | None:
    if not isinstance(node.op, ops.Mish) or node.dtype != FLOAT:
        return None
    x = node.inputs[0]
    s = ops.Sigmoid()(-x)
    return x * (2 / (s * s + 1) - 1)


def _inverse_power(x: Node, base: Node, beta: float) -> Node:
    """x * base ** -beta."""
    if beta != 0.75:
        return x * ops.Exp()(ops.Log()(base) * -beta)
    root = ops.Sqrt()(base)
    return x / (root * ops.Sqrt()(root))


@rule("Rewrote LRN with a banded convolution and square roots.")
def lrn_through_convolution(node: Node, context: Context) -> Node | None:
    op = node.op
    if not isinstance(op, ops.LRN) or node.rank != 4 or node.dtype != FLOAT or op.bias <= 0 or op.alpha < 0:
        return None
    x, channels = node.inputs[0], node.shape[1]
    if channels > _BANDED_CHANNELS:
        return _inverse_power(x, ops.average_over_channels(x * x, op.size) * op.alpha + op.bias, op.beta)
    band = np.tri(channels, k=op.size // 2) - np.tri(channels, k=-((op.size + 1) // 2))
    kernel, bias = band[..., None, None] * op.alpha / op.size, Weights.filled((channels,), op.bias)
    return _inverse_power(x, ops.Conv(ops.Window.square(1))(x * x, constant(kernel), constant(bias)), op.beta)


@rule("Rewrote the power of a positive number as exp(p log x).")
def power_through_logarithm(node: Node, context: Context) -> Node | None:
    if not isinstance(node.op, ops.Pow) or node.dtype != FLOAT:
        return None
    base, exponent = node.inputs
    floor = base.inputs[1].weights if isinstance(base.op, ops.Maximum) else None
    return ops.Exp()(ops.Log()(base) * exponent) if floor and (floor.read() > 0).all() else None
