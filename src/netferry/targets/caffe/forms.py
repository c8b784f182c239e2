"""Ops in the shapes of Caffe's own layers. The lowerings make them, and only this target's table takes them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from netferry import ops
from netferry.ir import FLOAT, Array, DType, Node, Op, Shape, Weights


@dataclass(frozen=True)
class Power(ops.Unary):
    """(shift + scale * x) ** power. With a scale of 0 it fills x's shape, whatever x holds."""

    power: float = 1.0
    scale: float = 1.0
    shift: float = 0.0

    def compute(self, x: Array) -> Array:
        return np.asarray((self.shift + (self.scale * x if self.scale else np.zeros_like(x))) ** self.power)


def power(x: Node, exponent: float = 1.0, scale: float = 1.0, shift: float = 0.0) -> Node:
    """A `Power`, merged with one that made x where a single layer can do both."""
    inner = x.op
    if isinstance(inner, Power) and inner.power == 1:
        x, scale, shift = x.inputs[0], scale * inner.scale, scale * inner.shift + shift
    elif isinstance(inner, Power) and (exponent, scale, shift) == (-1, 1, 0):
        x, exponent, scale, shift = x.inputs[0], -inner.power, inner.scale, inner.shift
    return x if (exponent, scale, shift) == (1, 1, 0) else Power(exponent, scale, shift)(x)


@dataclass(frozen=True)
class Threshold(ops.Unary):
    """1 where x is above the threshold, else 0."""

    threshold: float

    discontinuous = True

    def compute(self, x: Array) -> Array:
        return np.asarray(x > self.threshold, x.dtype)


@dataclass(frozen=True)
class Aligned(Op):
    """x times (Scale) or plus (Bias) an operand whose axes line up with x's from `axis` on."""

    kind: str
    axis: int

    def infer(self, x: Node, operand: Node) -> Shape:
        assert operand.shape == x.shape[self.axis : self.axis + operand.rank]
        return x.shape

    def compute(self, x: Array, operand: Array) -> Array:
        operand = operand.reshape(operand.shape + (1,) * (x.ndim - self.axis - operand.ndim))
        return np.asarray(x * operand if self.kind == "Scale" else x + operand)


@dataclass(frozen=True)
class Tile(Op):
    axis: int
    tiles: int

    def infer(self, x: Node) -> Shape:
        return ops.with_size(x.shape, self.axis, x.shape[self.axis] * self.tiles)

    def compute(self, x: Array) -> Array:
        return np.concatenate([x] * self.tiles, self.axis)


@dataclass(frozen=True)
class InnerProduct(Op):
    """`Linear` over all of x's axes from `axis` on."""

    axis: int

    def infer(self, x: Node, matrix: Node, bias: Node | None = None) -> Shape:
        assert math.prod(x.shape[self.axis :]) == matrix.shape[1]
        return (*x.shape[: self.axis], matrix.shape[0])

    def compute(self, x: Array, *weights: Array) -> Array:
        return ops.Linear().compute(x.reshape(-1, weights[0].shape[1]), *weights).reshape(*x.shape[: self.axis], -1)


@dataclass(frozen=True)
class BatchReindex(Op):
    """Rows of x, picked by whole numbers held as floats."""

    def infer(self, x: Node, rows: Node) -> Shape:
        return (*rows.shape, *x.shape[1:])

    def compute(self, x: Array, rows: Array) -> Array:
        return np.asarray(x[rows.astype(int)])


@dataclass(frozen=True)
class Whole(Op):
    """A layer of a Caffe source, handed through as it was. Its results are the `Top`s that read it."""

    kind: str
    tops: tuple[str, ...]
    in_place: bool
    settings: Mapping[str, Any] = field(repr=False)
    weights: tuple[Weights, ...] = field(repr=False)

    foldable = False

    def infer(self, *bottoms: Node) -> Shape:
        return ()

    def result_type(self, *inputs: Node) -> DType:
        return FLOAT


@dataclass(frozen=True)
class Top(Op):
    index: int
    shape: Shape

    takes_open_sizes = True
    foldable = False

    def infer(self, layer: Node) -> Shape:
        return self.shape
