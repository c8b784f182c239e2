"""Convolutions and matrix products. The bias is an optional last input."""

import math
from dataclasses import dataclass, replace

import numpy as np

from netferry.errors import Error, require
from netferry.ir import Array, AxisMap, Node, Op, Shape, shape_text
from netferry.ops.arithmetic import broadcast_shapes, require_one_type
from netferry.ops.axes import ByImage
from netferry.ops.layout import transpose
from netferry.ops.windows import Window

_COLUMN_VALUES = 2**22  # A convolution unfolds a band of rows at a time, which stays in the processor's cache.


def _check_operands(outputs: int, x: Node, kernel: Node, bias: Node | None) -> None:
    require_one_type(x, kernel, *([bias] if bias else []))
    require(min(kernel.shape) > 0, f"its weights cannot have the shape {shape_text(kernel.shape)}")
    if bias and bias.shape != (outputs,):
        raise Error(f"it has {shape_text(bias.shape)} biases for {outputs} outputs")


def _biased(y: Array, bias: Array | None) -> Array:
    if bias is not None:
        y += bias.reshape(-1, *[1] * (y.ndim - 2))
    return y


@dataclass(frozen=True)
class Convolution(ByImage):
    window: Window
    groups: int = 1

    is_product = True

    def check(self, x: Node, kernel: Node, in_axis: int) -> None:
        self.window.check_rank(x.shape)
        if (
            self.groups < 1
            or kernel.shape[2:] != self.window.kernel
            or kernel.shape[0] % self.groups
            or kernel.shape[in_axis] * (self.groups if in_axis else 1) != x.shape[1]
        ):
            groups = f" in {self.groups} groups" if self.groups != 1 else ""
            raise Error(f"a kernel of {shape_text(kernel.shape)}{groups} does not fit {x.shape[1]} input channels")


class Conv(Convolution):
    """The kernel is [out, in / groups, spatial...]."""

    def infer(self, x: Node, kernel: Node, bias: Node | None = None) -> Shape:
        self.check(x, kernel, 1)
        _check_operands(kernel.shape[0], x, kernel, bias)
        return (x.shape[0], kernel.shape[0], *self.window.positions(x.shape))

    def compute(self, x: Array, kernel: Array, bias: Array | None = None) -> Array:
        positions = self.window.positions(x.shape)
        filters = kernel.reshape(self.groups, len(kernel) // self.groups, -1)
        y = np.empty((len(x), *filters.shape[:2], math.prod(positions)), x.dtype)
        row = math.prod(positions[1:])
        band = max(_COLUMN_VALUES // (self.groups * filters.shape[2] * row), 1)
        for index in range(len(x)):
            views = list(self.window.views(x[index : index + 1]))
            for top in range(0, positions[0], band):
                parts = [view[:, :, top : top + band] for view in views]
                columns = parts[0] if len(parts) == 1 else np.stack(parts, 2)
                columns = np.ascontiguousarray(columns).reshape(self.groups, filters.shape[2], -1)
                np.matmul(filters, columns, out=y[index, ..., top * row : (top + band) * row])
        return _biased(y.reshape(len(x), len(kernel), *positions), bias)

    def lower(self, x: Node, *weights: Node) -> Node | None:
        if not self.window.is_padded:
            return None
        return replace(self, window=self.window.unpadded())(self.window.pad(x), *weights)


class Deconv(Convolution):
    """Transposed convolution. The kernel is [in, out / groups, spatial...], and the padding is cut off the result."""

    def _uncut(self, shape: Shape) -> Shape:
        axes = zip(shape[2:], self.window.strides, self.window.spans, strict=True)
        return tuple((size - 1) * stride + span for size, stride, span in axes)

    def _cut(self, uncut: Shape) -> tuple[slice, ...]:
        axes = zip(self.window.before, uncut, self.window.after, strict=True)
        return (slice(None), slice(None), *(slice(before, size - after) for before, size, after in axes))

    def infer(self, x: Node, kernel: Node, bias: Node | None = None) -> Shape:
        self.check(x, kernel, 0)
        _check_operands(kernel.shape[1] * self.groups, x, kernel, bias)
        sizes = tuple(cut.stop - cut.start for cut in self._cut(self._uncut(x.shape))[2:])
        require(min(sizes) > 0, "its padding leaves nothing of the result")
        return (x.shape[0], kernel.shape[1] * self.groups, *sizes)

    def compute(self, x: Array, kernel: Array, bias: Array | None = None) -> Array:
        per_group, uncut = len(kernel) // self.groups, self._uncut(x.shape)
        y = np.zeros((len(x), kernel.shape[1] * self.groups, *uncut), x.dtype)
        filters = np.ascontiguousarray(
            kernel.reshape(self.groups, per_group, kernel.shape[1], -1).transpose(3, 0, 2, 1)
        )
        pixels = x.reshape(len(x), self.groups, per_group, -1)
        for matrix, tap in zip(filters, self.window.taps(x.shape[2:]), strict=True):
            y[tap] += (matrix @ pixels).reshape(*y.shape[:2], *x.shape[2:])
        for axis, (before, after) in enumerate(zip(self.window.before, self.window.after, strict=True), 2):
            y = np.split(y, [before, y.shape[axis] - after], axis)[1]
        return _biased(y, bias)

    def lower(self, x: Node, *weights: Node) -> Node | None:
        if not self.window.is_padded:
            return None
        return replace(self, window=self.window.unpadded())(x, *weights)[self._cut(self._uncut(x.shape))]


class Linear(ByImage):
    """A fully connected layer: [N, in] by weights of [out, in]."""

    is_product = True

    def infer(self, x: Node, matrix: Node, bias: Node | None = None) -> Shape:
        if not (x.rank == matrix.rank == 2 and x.shape[1] == matrix.shape[1]):
            raise Error(f"weights of {shape_text(matrix.shape)} do not fit an input of {shape_text(x.shape)}")
        _check_operands(matrix.shape[0], x, matrix, bias)
        return (x.shape[0], matrix.shape[0])

    def compute(self, x: Array, matrix: Array, bias: Array | None = None) -> Array:
        return _biased(x @ matrix.T, bias)

    def lower(self, x: Node, matrix: Node, bias: Node | None = None) -> Node:
        y = MatMul()(x, transpose(matrix, 1, 0))
        return y + bias if bias else y


class MatMul(Op):
    """The product over the last two axes, with the others broadcast."""

    is_product = True

    def infer(self, a: Node, b: Node) -> Shape:
        require_one_type(a, b)
        if min(a.rank, b.rank) < 2 or a.shape[-1] != b.shape[-2]:
            raise Error(f"cannot multiply matrices of {shape_text(a.shape)} and {shape_text(b.shape)}")
        return (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])

    def axis_map(self, index: int, *inputs: Node) -> AxisMap:
        rank = max(x.rank for x in inputs)
        return [None if axis == rank - 1 - index else axis for axis in range(rank - inputs[index].rank, rank)]

    def compute(self, a: Array, b: Array) -> Array:
        return np.asarray(np.ascontiguousarray(a) @ np.ascontiguousarray(b))


def flops(node: Node) -> int:
    """Two for each multiply-add of a convolution or matrix product. The rest is small beside them."""
    match node.op:
        case Conv() | Linear():
            return 2 * int(math.prod(node.shape) * math.prod(node.inputs[1].shape[1:]))
        case Deconv():
            return 2 * int(math.prod(node.inputs[0].shape) * math.prod(node.inputs[1].shape[1:]))
        case MatMul():
            return 2 * int(math.prod(node.shape) * node.inputs[0].shape[-1])
    return 0
