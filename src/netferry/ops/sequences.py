"""Tensors made from sizes. They fold to constants unless a size is open."""

from dataclasses import dataclass

import numpy as np

from netferry.ir import FLOAT, Array, DType, Node, Op, Shape


@dataclass(frozen=True)
class Range(Op):
    """0, 1, ..., count - 1."""

    count: int
    dtype: DType = FLOAT

    takes_open_sizes = True

    def infer(self) -> Shape:
        return (self.count,)

    def result_type(self, *inputs: Node) -> DType:
        return self.dtype

    def compute(self) -> Array:
        return np.arange(self.count)


@dataclass(frozen=True)
class Sizes(Op):
    """A vector of sizes, for computing with."""

    sizes: Shape
    dtype: DType = FLOAT

    takes_open_sizes = True

    def infer(self) -> Shape:
        return (len(self.sizes),)

    def result_type(self, *inputs: Node) -> DType:
        return self.dtype

    def compute(self) -> Array:
        return np.array(self.sizes)
