"""Element-wise ops."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from netferry import ops
from netferry.errors import require
from netferry.ir import BOOL, FLOAT, INDEX, Node
from netferry.readers.shared.indexing import size_vector
from netferry.readers.shared.mathematics import (
    ceil,
    selu,
    sign,
    softsign,
)
from netferry.readers.shared.results import original
from netferry.readers.shared.tensorflow.call import Call, builds, computing_type, floats, numbers
from netferry.readers.shared.tensorflow.tensors import Tensor, elementwise


def _negation(x: Node) -> Node:
    return ops.cast(x, FLOAT) < 0.5


def _floor_divide(a: Node, b: Node) -> Node:
    if a.dtype.kind == "f":
        return ops.Floor()(a / b)
    truncated = a / b
    return truncated - ops.cast((a - truncated * b) * b < 0, a.dtype)


_OF_FLOATS: dict[str, Callable[[Node], Node]] = {
    **{name: getattr(ops, name)() for name in ("Elu", "Erf", "Exp", "Floor", "Log", "Relu", "Round")},
    **{name: getattr(ops, name)() for name in ("Sigmoid", "Softplus", "Sqrt", "Tanh")},
    "Ceil": ceil,
    "Erfc": lambda x: 1 - ops.Erf()(x),
    "Inv": lambda x: 1 / x,
    "Reciprocal": lambda x: 1 / x,
    "Relu6": ops.Clip(0, 6),
    "Rint": ops.Round(),
    "Rsqrt": lambda x: 1 / ops.Sqrt()(x),
    "Selu": selu,
    "Softsign": softsign,
}
_UNARY: dict[str, Callable[[Node], Node]] = {
    "Abs": ops.Abs(),
    "Neg": lambda x: -x,
    "Sign": sign,
    "Square": lambda x: x * x,
}
_BINARY: dict[str, Callable[[Node, Node], Node]] = {
    **{name: getattr(ops, name)() for name in ("Add", "Sub", "Mul", "Div", "Pow", "Minimum", "Equal", "Greater")},
    "AddV2": ops.Add(),
    "RealDiv": ops.Div(),
    "DivNoNan": lambda a, b: ops.select(ops.equal(b, 0), 0, a / b),
    "SquaredDifference": lambda a, b: (difference := a - b) * difference,
    "Less": lambda a, b: b > a,
    "GreaterEqual": lambda a, b: _negation(b > a),
    "LessEqual": lambda a, b: _negation(a > b),
    "NotEqual": lambda a, b: _negation(ops.equal(a, b)),
}
_LOGICAL: dict[str, Callable[..., Node]] = {"LogicalAnd": ops.minimum, "LogicalOr": ops.maximum}


@builds("Cast")
def cast(call: Call, x: Tensor) -> Tensor:
    dtype = FLOAT if call.in_opencv else computing_type(call.stored_type("DstT"))
    if dtype == BOOL and x.node.dtype != BOOL:
        return elementwise(lambda node: _negation(ops.equal(node, 0)), x)
    return elementwise(lambda node: ops.cast(node, dtype), x)


@builds(*_OF_FLOATS)
def function_of_floats(call: Call, x: Tensor) -> Tensor:
    floats(x)
    return elementwise(_OF_FLOATS[call.op], x)


@builds(*_UNARY)
def unary(call: Call, x: Tensor) -> Tensor:
    numbers(call, x)
    return elementwise(_UNARY[call.op], x)


@builds("LeakyRelu")
def leaky_relu(call: Call, x: Tensor) -> Tensor:
    floats(x)
    return elementwise(ops.LeakyRelu(call.number("alpha", 0.2)), x)


@builds(*_BINARY.keys() - {"Mul"})
def binary(call: Call, a: Tensor, b: Tensor) -> Tensor:
    numbers(call, a, b)
    if call.op in ("Add", "AddV2", "Mul"):
        a, b = (b, a) if a.node.weights else (a, b)  # Passes and targets look for a constant on the right.
        b = b if a.node.weights else call.trained(b)  # A bias, a slope, or what is left of a batch norm.

    def combined(first: Node, second: Node) -> Node:
        """What is left of a dropout multiplies by 1."""
        is_idle = call.op in ("Mul", "RealDiv") and not second.rank and call.scalar(Tensor.of(second)) == 1
        return first if is_idle and first.dtype == second.dtype else _BINARY[call.op](first, second)

    return elementwise(combined, a, b)


@builds("Mul")
def scale(call: Call, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """The bias comes from OpenCV's view. In a text graph a vector may name its axis, among those that OpenCV holds."""
    if call.in_opencv and call.has("axis") and b.rank == 1:
        axis = call.integer("axis")
        require(-a.rank <= axis < a.rank, f"it has no axis {axis}")
        b = Tensor.of(ops.reshape(b.node, b.shape[0], *[1] * (a.rank - 1 - a.order[axis])))
    product = binary(call, a, b)
    return elementwise(ops.Add(), product, call.trained(bias)) if bias else product


@builds("Maximum")
def maximum(call: Call, a: Tensor, b: Tensor) -> Tensor:
    """Before TensorFlow had LeakyRelu, this was its spelling."""
    numbers(call, a, b)
    for x, other in ((a, b), (b, a)):
        product = original(other.node)
        if isinstance(product.op, ops.Mul) and original(product.inputs[0]) is original(x.node):
            slope = call.scalar(Tensor.of(product.inputs[1]))
            if slope is not None and 0 < slope < 1 and (x.order, x.shape) == (other.order, other.shape):
                return x.holding(ops.LeakyRelu(slope)(x.node))
    return elementwise(ops.maximum, a, b)


@builds("FloorDiv", "FloorMod")
def floor_division(call: Call, a: Tensor, b: Tensor) -> Tensor:
    numbers(call, a, b)
    top, bottom = call.known(a), call.known(b)
    if a.node.dtype == INDEX and top is not None and bottom is not None and bottom.size in (1, top.size):
        # Python's division keeps the formula of an open size.
        require(bottom.all(), "it divides by zero")
        shape = ops.broadcast_shapes(a.shape, b.shape)
        if math.prod(shape) == top.size:
            pairs = zip(*(np.broadcast_to(side, shape).reshape(-1).tolist() for side in (top, bottom)), strict=True)
            sizes = tuple(p // q if call.op == "FloorDiv" else p - p // q * q for p, q in pairs)
            return Tensor.of(ops.reshape(size_vector(sizes), *shape))
    if call.op == "FloorDiv":
        return elementwise(_floor_divide, a, b)
    return elementwise(lambda p, q: p - _floor_divide(p, q) * q, a, b)


@builds("AddN")
def add_n(call: Call, first: Tensor, *others: Tensor) -> Tensor:
    numbers(call, first, *others)
    return elementwise(lambda *nodes: reduce(ops.Add(), nodes), first, *others)


@builds("LogicalNot")
def logical_not(call: Call, x: Tensor) -> Tensor:
    return elementwise(_negation, x)


@builds(*_LOGICAL)
def logical(call: Call, a: Tensor, b: Tensor) -> Tensor:
    return elementwise(lambda *nodes: _LOGICAL[call.op](*(ops.cast(node, FLOAT) for node in nodes)) > 0.5, a, b)


@builds("ClipByValue")
def clip(call: Call, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    numbers(call, x, low, high)
    least, most = call.scalar(low), call.scalar(high)
    if least is not None and most is not None and least <= most and x.node.dtype == FLOAT:
        return elementwise(ops.Clip(least, most), x)
    return elementwise(lambda node, least, most: ops.maximum(ops.minimum(node, most), least), x, low, high)


@builds("Select", "SelectV2")
def select(call: Call, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """The first version takes a vector to choose along the first axis."""
    if call.op == "Select" and condition.rank == 1 and a.rank > 1:
        condition = Tensor.of(ops.reshape(condition.node, condition.shape[0], *[1] * (a.rank - 1)))

    def chosen(which: Node, first: Node, second: Node) -> Node:
        known = call.scalar(Tensor.of(which))
        return ops.select(which, first, second) if known is None else first if known else second

    return elementwise(chosen, condition, a, b)
