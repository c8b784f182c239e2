"""Values that are known before the network runs: constants, shapes, and arithmetic on both.

Exporters compute the shapes for Reshape and Resize in the graph. Where such a value depends on an open size, it is
worked out here on an array of objects, so that the size keeps its formula.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from netferry import ops
from netferry.ir import Array, Input, Node, is_open, larger, reachable, same, smaller
from netferry.ir.evaluate import apply
from netferry.readers.shared.resampling import is_exact

_SMALL = 2**16
_SHAPE_VALUES = 256
_MOST_HELD = 2**23  # Values in all. Past that, only tensors of a shape's size are worked out.
_LONGEST_FORMULA = 2000  # In characters. Repeated squaring would otherwise never end.


class _Unknown(Exception):
    """The result has no formula in the open sizes."""


@dataclass(frozen=True)
class _Ratio:
    top: int
    bottom: int = 1

    @classmethod
    def of(cls, value: Any) -> "_Ratio":
        if isinstance(value, float) and math.isfinite(value) and is_exact(value):
            return cls(*value.as_integer_ratio())
        if isinstance(value, int | _Ratio):
            return cls(value) if isinstance(value, int) else value
        raise _Unknown

    def truncated(self) -> int:
        return -(-self.top // self.bottom) if self.top < 0 else self.top // self.bottom


def _divide(a: _Ratio, b: _Ratio) -> _Ratio:
    if b.top <= 0:
        raise _Unknown
    return _Ratio(a.top * b.bottom, a.bottom * b.top)


def _difference(a: _Ratio, b: _Ratio) -> _Ratio:
    return _Ratio(a.top * b.bottom - b.top * a.bottom, a.bottom * b.bottom)


def _sign(a: _Ratio, b: _Ratio) -> int:
    """Of a - b, if that is the same at every size. Sizes are positive."""
    difference = _difference(a, b).top
    if is_open(difference) and not any(x.top > 0 and y.top <= 0 and not is_open(y.top) for x, y in ((a, b), (b, a))):
        raise _Unknown
    return (difference > 0) - (difference < 0)


def _extreme(pick: Callable[[int, int], int]) -> Callable[[_Ratio, _Ratio], _Ratio]:
    return lambda a, b: _Ratio(pick(a.top * b.bottom, b.top * a.bottom), a.bottom * b.bottom)


_ARITHMETIC: dict[type, Callable[..., _Ratio]] = {
    ops.Add: lambda a, b: _difference(a, _Ratio(-b.top, b.bottom)),
    ops.Sub: _difference,
    ops.Mul: lambda a, b: _Ratio(a.top * b.top, a.bottom * b.bottom),
    ops.Div: _divide,
    ops.Maximum: _extreme(larger),
    ops.Minimum: _extreme(smaller),
    ops.Floor: lambda a: _Ratio(a.top // a.bottom),
    ops.Cast: lambda a: a,
    ops.Equal: lambda a, b: _Ratio(int(_sign(a, b) == 0)),
    ops.Greater: lambda a, b: _Ratio(int(_sign(a, b) > 0)),
}


def objects(values: Any) -> Array:
    """A flat array that keeps open sizes as they are."""
    result = np.empty(len(values), object)
    result[:] = list(values)
    return result


def _with_formulas(node: Node, operands: list[Array]) -> Array:
    op = node.op
    if isinstance(op, ops.Sizes):
        return objects(op.sizes)
    if is_open(tuple(vars(op).values())) or math.prod(node.shape) > _SHAPE_VALUES:
        raise _Unknown
    has_open_indices = isinstance(op, ops.Gather) and operands[1].dtype == object
    if op.moves_values and not has_open_indices and not isinstance(op, ops.Pad | ops.GatherAlong):
        moved = op.compute(*operands)
        return moved if isinstance(moved, np.ndarray) else objects([moved]).reshape(())
    if type(op) not in _ARITHMETIC or (isinstance(op, ops.Cast) and node.dtype.itemsize < 4):
        raise _Unknown
    columns = (np.broadcast_to(operand, node.shape).reshape(-1).tolist() for operand in operands)
    results = [_ARITHMETIC[type(op)](*map(_Ratio.of, row)) for row in zip(*columns, strict=True)]
    if any(len(repr(result)) > _LONGEST_FORMULA for result in results):
        raise _Unknown
    return objects([_plain(result, node.dtype.kind == "f") for result in results]).reshape(node.shape)


def _plain(value: _Ratio, is_float: bool) -> object:
    if not is_float or same(value.truncated() * value.bottom, value.top):
        return value.truncated()
    return value if is_open((value.top, value.bottom)) else value.top / value.bottom


class Known:
    def __init__(self) -> None:
        self._varies: dict[Node, bool] = {}
        self._values: dict[Node, Array | None] = {}
        self._held = 0

    def varies(self, node: Node) -> bool:
        """Whether it depends on an input's values."""
        for each in reachable([node], self._varies.__contains__):
            self._varies[each] = isinstance(each.op, Input) or any(self._varies[used] for used in each.inputs)
        return self._varies[node]

    def value(self, node: Node) -> Array | None:
        """A small tensor's values, if they are known: an array of objects if any is open."""
        if self.varies(node) or math.prod(node.shape) > _SMALL:
            return None
        for each in reachable([node], self._values.__contains__):
            self._values[each] = self._compute(each)
        values = self._values[node]
        fractional = values is not None and values.dtype == object and any(isinstance(v, _Ratio) for v in values.flat)
        return None if fractional else values

    def _compute(self, node: Node) -> Array | None:
        operands = [values for used in node.inputs if (values := self._values[used]) is not None]
        largest = _SMALL if self._held < _MOST_HELD else _SHAPE_VALUES
        if len(operands) < len(node.inputs) or is_open(node.shape) or math.prod(node.shape) > largest:
            return None
        self._held += math.prod(node.shape)
        try:
            if not is_open(tuple(vars(node.op).values())) and all(operand.dtype != object for operand in operands):
                return apply(node, operands)
            values = _with_formulas(node, operands)
            stays_open = any(is_open(value) or isinstance(value, _Ratio) for value in values.flat)
            return values if stays_open else values.astype(node.dtype)
        except (_Unknown, OverflowError):
            return None
