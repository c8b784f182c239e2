"""Pooling. Nothing rounds up: a reader spells that as more padding after the map, which holds at every size."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from netferry.errors import require
from netferry.ir import LOWEST, Array, Node, Op, Shape
from netferry.ops.layout import full
from netferry.ops.windows import Window


@dataclass(frozen=True)
class Pool(Op):
    window: Window

    half_safe = True

    def infer(self, x: Node) -> Shape:
        require(set(self.window.dilations) == {1}, "pooling cannot be dilated")
        return (*x.shape[:2], *self.window.positions(x.shape))

    @property
    def pads_within_kernel(self) -> bool:
        """Whether every window meets the map, which most runtimes demand."""
        window = self.window
        return all(pad < size for pad, size in zip(window.before + window.after, window.kernel * 2, strict=True))


class MaxPool(Pool):
    """Padding never wins. A window that holds nothing else gives the lowest float32."""

    def compute(self, x: Array) -> Array:
        lowest = np.finfo(np.float16 if x.itemsize == 2 else np.float32).min
        return reduce(np.maximum, self.window.views(x, float(lowest)))

    def lower(self, x: Node) -> Node | None:
        if not self.window.is_padded:
            return None
        return MaxPool(self.window.unpadded())(self.window.pad(x, _lowest(x.dtype.itemsize)))


def _lowest(itemsize: int) -> float:
    return float(np.finfo(np.float16).min) if itemsize == 2 else LOWEST


@dataclass(frozen=True)
class AveragePool(Pool):
    count_padding: bool = False

    def compute(self, x: Array) -> Array:
        total = reduce(np.add, self.window.views(x))
        if self.count_padding:
            return total / math.prod(self.window.kernel)
        return np.asarray(total / reduce(np.add, self.window.views(np.ones_like(x[:1, :1]))))

    def lower(self, x: Node) -> Node | None:
        if not self.window.is_padded:
            return None
        if self.count_padding:
            return AveragePool(self.window.unpadded())(self.window.pad(x))
        counting = replace(self, count_padding=True)
        return counting(x) / counting(full((1, 1, *x.shape[2:]), 1, x))
