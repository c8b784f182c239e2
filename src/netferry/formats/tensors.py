"""A named tensor's place in a weights file. Its values stay there until they are asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netferry.system import limits
from netferry.system.files import File

Values = NDArray[Any]
WIDTHS = {
    "float64": 8, "float32": 4, "float16": 2, "bfloat16": 2,
    "int64": 8, "int32": 4, "int16": 2, "int8": 1, "uint8": 1, "bool": 1,
}  # fmt: skip


@dataclass(frozen=True)
class Tensor:
    """`fetch(start, stop)` gives that run of the flattened values as float32. Both are multiples of `grain`."""

    shape: tuple[int, ...]
    dtype: str
    fetch: Callable[[int, int], Values]
    grain: int = 1
    shapeless: bool = False  # The file knows only how many values there are.

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**63


def are_counts(values: object) -> bool:
    return isinstance(values, list | tuple) and len(values) <= limits.RANK and all(map(is_count, values))


def contiguous(file: File, offset: int, shape: tuple[int, ...], dtype: str) -> Tensor:
    """Little-endian values that lie end to end."""
    width = WIDTHS[dtype]

    def fetch(start: int, stop: int) -> Values:
        data = file.read(offset + start * width, (stop - start) * width)
        if dtype == "bfloat16":  # The upper half of a float32.
            return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
        with np.errstate(over="ignore"):
            return np.frombuffer(data, np.dtype(dtype).newbyteorder("<")).astype(np.float32, copy=False)

    return Tensor(shape, dtype, fetch)
