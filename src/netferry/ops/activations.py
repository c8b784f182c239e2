"""Activation functions that some target has natively. Rarer ones are arithmetic in their readers."""

import math
from dataclasses import dataclass

import numpy as np

from netferry.errors import require
from netferry.ir import Array, Node, Shape
from netferry.ops.arithmetic import Abs, Erf, Exp, Log, Unary, maximum, minimum
from netferry.ops.axes import AlongAxis, ByImage
from netferry.ops.layout import along_channels, check_axes, check_per_channel, swap_with_last

_CACHED_VALUES = 2**16  # Several steps over a block of this size do not leave the processor's cache.


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


class Relu(Unary):
    half_safe = True

    def compute(self, x: Array) -> Array:
        return np.asarray(np.maximum(x, 0))

    def lower(self, x: Node) -> Node | None:
        """Every target has it for floats."""
        return None if x.dtype.kind == "f" else maximum(x, 0)


@dataclass(frozen=True)
class LeakyRelu(Unary):
    slope: float

    half_safe = True

    def compute(self, x: Array) -> Array:
        pick = np.maximum if self.slope <= 1 else np.minimum
        return np.asarray(pick(x, x * self.slope))

    def lower(self, x: Node) -> Node:
        return Relu()(x) + minimum(x, 0) * self.slope


class PRelu(ByImage):
    """A leaky ReLU with one slope per channel (axis 1)."""

    half_safe = True

    def infer(self, x: Node, slopes: Node) -> Shape:
        check_per_channel(x, slopes)
        return x.shape

    def compute(self, x: Array, slopes: Array) -> Array:
        return np.where(x > 0, x, x * slopes.reshape(-1, *[1] * (x.ndim - 2)))

    def lower(self, x: Node, slopes: Node) -> Node:
        return Relu()(x) + minimum(x, 0) * along_channels(slopes, x)


@dataclass(frozen=True)
class Elu(Unary):
    alpha: float = 1.0

    half_safe = True

    def compute(self, x: Array) -> Array:
        return np.where(x > 0, x, self.alpha * np.expm1(x))

    def lower(self, x: Node) -> Node:
        return Relu()(x) + (Exp()(minimum(x, 0)) - 1) * self.alpha


@dataclass(frozen=True)
class Clip(Unary):
    low: float
    high: float

    half_safe = True

    def compute(self, x: Array) -> Array:
        return np.asarray(np.clip(x, self.low, self.high))

    def lower(self, x: Node) -> Node:
        x = x if self.low == -math.inf else maximum(x, self.low)
        return x if self.high == math.inf else minimum(x, self.high)


class Sigmoid(Unary):
    function = _sigmoid
    half_safe = True


class Tanh(Unary):
    function = np.tanh
    half_safe = True


class Softplus(Unary):
    """log(1 + exp(x)), without overflow."""

    def compute(self, x: Array) -> Array:
        return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))

    def lower(self, x: Node) -> Node:
        return Relu()(x) + Log()(Exp()(-Abs()(x)) + 1)


class Swish(Unary):
    half_safe = True

    def compute(self, x: Array) -> Array:
        return np.asarray(x * _sigmoid(x))

    def lower(self, x: Node) -> Node:
        return x * Sigmoid()(x)


class Mish(Unary):
    """x * tanh(softplus(x))."""

    half_safe = True

    def compute(self, x: Array) -> Array:
        flat = x.reshape(-1)
        y = np.empty_like(flat)
        for start in range(0, len(flat), _CACHED_VALUES):
            part = slice(start, start + _CACHED_VALUES)
            e = np.exp(np.minimum(flat[part], 20))
            e *= e + 2
            e /= e + 2
            np.multiply(e, flat[part], out=y[part])
        return y.reshape(x.shape)

    def lower(self, x: Node) -> Node:
        return x * Tanh()(Softplus()(x))


class Gelu(Unary):
    """The exact form, through erf."""

    half_safe = True

    def compute(self, x: Array) -> Array:
        return np.asarray(x * 0.5 * (1 + Erf().compute(x / math.sqrt(2))))

    def lower(self, x: Node) -> Node:
        return x * (Erf()(x / math.sqrt(2)) + 1) * 0.5


@dataclass(frozen=True)
class Softmax(AlongAxis):
    def infer(self, x: Node) -> Shape:
        check_axes(x, self.axis)
        require(x.shape[self.axis], "a softmax needs at least one value")
        return x.shape

    def compute(self, x: Array) -> Array:
        e = np.exp(x - x.max(self.axis, keepdims=True))
        return np.asarray(e / e.sum(self.axis, keepdims=True))

    def lower(self, x: Node) -> Node | None:
        if self.axis == x.rank - 1:
            return None
        return swap_with_last(Softmax(x.rank - 1)(swap_with_last(x, self.axis)), self.axis)
