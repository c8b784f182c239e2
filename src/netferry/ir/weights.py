"""Lazy tensors: shape and type are known at once, and the numbers are fetched in blocks when someone asks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from netferry.errors import Error, here, require
from netferry.ir.sizes import Shape, is_open, shape_text
from netferry.system import limits
from netferry.system.files import File

Array = NDArray[Any]
DType = np.dtype[Any]
FLOAT, HALF, INDEX, BOOL = np.dtype("float32"), np.dtype("float16"), np.dtype("int64"), np.dtype("bool")
LOWEST = float(np.finfo(FLOAT).min)  # For "none": finite, as some runtimes' maxima start from here.
_BLOCK_BYTES = 2**21


def check_shape(shape: Shape) -> None:
    if len(shape) > limits.RANK or (shape and min(shape) < 0):
        raise Error(f"a tensor cannot have the shape {shape_text(shape[: limits.RANK + 1])}")
    if math.prod(filter(None, map(int, shape))) > limits.TENSOR_ELEMENTS:
        cause = f"a tensor of {shape_text(shape)} is over the limit of {limits.TENSOR_ELEMENTS:,} values"
        raise Error(cause, "Check the layer's sizes and the input shape")


@dataclass(frozen=True, eq=False)
class Weights:
    """`fetch(start, stop)` gives that run of the flattened values. Both are multiples of `grain`."""

    shape: Shape
    dtype: DType
    fetch: Callable[[int, int], Array]
    grain: int = 1
    trained: bool = False  # They come from the source's weights, not from its settings.
    steps: int = 0  # The lazy calculations that each fetch runs, which `fold_constants` bounds.

    def __post_init__(self) -> None:
        cure = "Convert with that size fixed"
        require(not is_open(self.shape), "its weights fit one input size only, so that size cannot stay open", cure)
        check_shape(self.shape)

    @classmethod
    def of(cls, values: ArrayLike, dtype: DTypeLike | None = None) -> Weights:
        """Values in memory. Python's floats and float64 become float32 unless told otherwise."""
        array = np.asarray(values, dtype)
        if dtype is None and array.dtype == np.float64:
            array = array.astype(FLOAT)
        flat = array.reshape(-1)
        return cls(array.shape, array.dtype, lambda start, stop: flat[start:stop])

    @classmethod
    def filled(cls, shape: Shape, value: float, dtype: DType = FLOAT) -> Weights:
        return cls(shape, dtype, lambda start, stop: np.full(stop - start, value, dtype))

    @classmethod
    def computed(cls, shape: Shape, make: Callable[[], Array], dtype: DType = FLOAT) -> Weights:
        """Values that can only be made all at once."""
        return cls(shape, dtype, lambda start, stop: np.asarray(make(), dtype).reshape(-1), math.prod(shape) or 1)

    @classmethod
    def stored(cls, file: File, offset: int, shape: Shape, dtype: DTypeLike = "<f4") -> Weights:
        """Values that lie in a file, end to end."""
        on_disk = np.dtype(dtype)
        native, width = on_disk.newbyteorder("="), on_disk.itemsize

        def fetch(start: int, stop: int) -> Array:
            data = file.view(offset + start * width, (stop - start) * width)
            return np.frombuffer(data, on_disk).astype(native, copy=False)

        return cls(shape, native, fetch)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def read(self) -> Array:
        """All the values. Treat them as read-only."""
        return self.fetch(0, self.size).reshape(self.shape) if self.size else np.zeros(self.shape, self.dtype)

    def blocks(self) -> Iterator[memoryview]:
        """The little-endian bytes, a few megabytes at a time."""
        step = max(_BLOCK_BYTES // self.dtype.itemsize // self.grain, 1) * self.grain
        for start in range(0, self.size, step):
            block = self.fetch(start, min(start + step, self.size))
            yield np.ascontiguousarray(block, self.dtype.newbyteorder("<")).view(np.uint8).data

    def reshape(self, *shape: int) -> Weights:
        require(math.prod(shape) == self.size, f"cannot view {shape_text(self.shape)} as {shape_text(shape)}")
        return replace(self, shape=shape)

    def transpose(self, *axes: int) -> Weights:
        shape = tuple(self.shape[axis] for axis in axes)
        return replace(Weights.computed(shape, lambda: self.read().transpose(axes), self.dtype), trained=self.trained)

    def map(self, function: Callable[[Array], Array], dtype: DType | None = None) -> Weights:
        """A function of each value by itself."""
        result = self.dtype if dtype is None else dtype

        def fetch(start: int, stop: int) -> Array:
            with np.errstate(all="ignore"):
                return np.asarray(function(self.fetch(start, stop)), result)

        return Weights(self.shape, result, fetch, self.grain, self.trained, self.steps + 1)

    def map_rows(self, function: Callable[[Array, slice], Array], dtype: DType | None = None) -> Weights:
        """A function of whole rows (axis 0) that keeps their shape. It is also told which rows they are."""
        result, row = self.dtype if dtype is None else dtype, math.prod(self.shape[1:]) or 1

        def fetch(start: int, stop: int) -> Array:
            rows = self.fetch(start, stop).reshape(-1, *self.shape[1:])
            with np.errstate(all="ignore"):
                return np.asarray(function(rows, slice(start // row, stop // row)), result).reshape(-1)

        return Weights(self.shape, result, fetch, math.lcm(self.grain, row), self.trained, self.steps + 1)

    def astype(self, dtype: DType) -> Weights:
        return self if dtype == self.dtype else self.map(lambda values: values, dtype)

    def finite(self) -> Weights:
        """The same values, refused in the current layer's name if they turn out to hold NaN or infinity."""
        location = here()

        def checked(values: Array) -> Array:
            if not np.isfinite(values).all():
                cause = "its weights hold NaN or infinite values"
                raise Error(cause, "Training diverged or the file is damaged: use an earlier snapshot", location)
            return values

        return replace(self.map(checked), trained=True)
