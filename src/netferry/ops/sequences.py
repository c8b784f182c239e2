"""Tensors made from sizes. They fold to constants unless a size is open."""

from dataclasses import dataclass

import numpy as np

from netferry.ir import FLOAT, Array, DType, Node, Op, Shape
from netferry.ops.layout import Broadcast, concat, reshape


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


def cell_grid(height: int, width: int) -> Node:
    """The (column, row) of each cell of a map, row by row: [1, H * W, 1, 2]."""
    columns = Broadcast((height, width, 1))(reshape(Range(width)(), 1, width, 1))
    rows = Broadcast((height, width, 1))(reshape(Range(height)(), height, 1, 1))
    return reshape(concat([columns, rows], 2), 1, height * width, 1, 2)
