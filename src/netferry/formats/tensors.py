"""A named tensor's place in a weights file. Its values stay there until they are asked for."""

import math
from collections.abc import Sequence

import numpy as np

from netferry.ir import FLOAT, Array, Weights
from netferry.system import limits
from netferry.system.files import File

WIDTHS = {
    "float64": 8, "float32": 4, "float16": 2, "bfloat16": 2,
    "int64": 8, "int32": 4, "int16": 2, "int8": 1, "uint8": 1, "bool": 1,
}  # fmt: skip


def is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**63


def are_counts(values: object) -> bool:
    return isinstance(values, list | tuple) and len(values) <= limits.RANK and all(map(is_count, values))


def contiguous(file: File, offset: int, shape: tuple[int, ...], dtype: str) -> Weights:
    """Little-endian values that lie end to end. Floats of any width come as float32."""
    if "float" not in dtype:
        return Weights.stored(file, offset, shape, np.dtype(dtype).newbyteorder("<"))
    width = WIDTHS[dtype]

    def fetch(start: int, stop: int) -> Array:
        data = file.read(offset + start * width, (stop - start) * width)
        if dtype == "bfloat16":  # The upper half of a float32.
            return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
        with np.errstate(over="ignore"):
            return np.frombuffer(data, np.dtype(dtype).newbyteorder("<")).astype(np.float32, copy=False)

    return Weights(shape, FLOAT, fetch)


def view(storage: Weights, start: int, shape: Sequence[int], strides: Sequence[int]) -> Weights | None:
    """A tensor in a flat storage, as Torch and PyTorch keep them, or None if it does not fit there."""
    if not (is_count(start) and are_counts(shape) and are_counts(strides) and len(shape) == len(strides)):
        return None
    size = math.prod(shape)
    axes = [(count, stride) for count, stride in zip(shape, strides, strict=True) if count != 1]
    span = 1 + sum((count - 1) * stride for count, stride in axes) if size else 0
    # A tensor with more values than its span repeats them, which lets a small file claim any size.
    if size > span or start + span > storage.size:
        return None
    counts = [count for count, _ in axes]
    if not size or all(stride == math.prod(counts[axis + 1 :]) for axis, (_, stride) in enumerate(axes)):
        return Weights(tuple(shape), storage.dtype, lambda first, last: storage.fetch(start + first, start + last))
    steps = [storage.dtype.itemsize * stride for _, stride in axes]

    def gathered() -> Array:
        return np.lib.stride_tricks.as_strided(storage.fetch(start, start + span), counts, steps)

    return Weights.computed(tuple(shape), gathered, storage.dtype)
