"""Shapes as tensors, and slices as NumPy takes them, at sizes that may be open."""

from netferry import ops
from netferry.ir import INDEX, Node, Shape, constant, is_open, larger, same, smaller

_BEYOND = 2**31 - 1  # Exporters write "to the end" as this or more.


def size_vector(sizes: Shape) -> Node:
    return ops.Sizes(sizes, INDEX)() if is_open(sizes) else constant(sizes, INDEX)


def _clamped(index: int, size: int) -> int:
    """Where a bound falls. An open size is at least 1."""
    if abs(index) >= _BEYOND:
        return size if index > 0 else 0
    if is_open(size) and abs(index) <= 1 and not is_open(index):
        return index + size if index < 0 else index
    return larger(index + size, 0) if index < 0 else smaller(index, size)


def clamped_slice(start: int, stop: int, step: int, size: int) -> slice:
    """A slice with a positive step, with its bounds inside an axis of this size."""
    first, last = _clamped(start, size), _clamped(stop, size)
    ordered = same(first, 0) or same(last, size)
    return slice(first, last if ordered else larger(first, last), min(step, _BEYOND))
