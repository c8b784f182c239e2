"""Emitters of arithmetic, and of ops that move values. Every blob is float32, even of integers and truth values."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from netferry import ops
from netferry.ir import BOOL, Array, Node, Op, Weights, is_open, same
from netferry.options import WriteOptions
from netferry.targets.legalize import Table
from netferry.targets.ncnn.frames import Frame, frame, transposing
from netferry.targets.ncnn.net import Blob, Net
from netferry.targets.ncnn.param import Value

TABLE = Table()
emits = TABLE.emits

_SQUARE, _TRUNCATE = 4, 19
_QUOTIENT_MARGIN = 1 + 2**-21  # ncnn's division is approximate: 4 / 2 falls just short of 2.
_UNARY = {ops.Abs: 0, ops.Floor: 2, ops.Sqrt: 5, ops.Exp: 7, ops.Log: 8, ops.Round: 18}
# Each with its operands in order, and reversed.
_BINARY = {
    ops.Add: (0, 0),
    ops.Sub: (1, 7),
    ops.Mul: (2, 2),
    ops.Div: (3, 8),
    ops.Maximum: (4, 4),
    ops.Minimum: (5, 5),
}
_ACTIVATIONS: dict[type[Op], tuple[str, Callable[[Any], Mapping[int, Value]]]] = {
    ops.Relu: ("ReLU", lambda op: {}),
    ops.LeakyRelu: ("ReLU", lambda op: {0: float(op.slope)}),
    ops.Elu: ("ELU", lambda op: {0: float(op.alpha)}),
    ops.Clip: ("Clip", lambda op: {0: float(op.low), 1: float(op.high)}),
    ops.Sigmoid: ("Sigmoid", lambda op: {}),
    ops.Tanh: ("TanH", lambda op: {}),
    ops.Swish: ("Swish", lambda op: {}),
    ops.Mish: ("Mish", lambda op: {}),
    ops.Erf: ("Erf", lambda op: {}),
}  # Its Softplus overflows, and on a GPU its GELU is only an approximation.
_REDUCTIONS = {ops.ReduceSum: 0, ops.ReduceMean: 3, ops.ReduceMax: 4}


@emits(*_ACTIVATIONS)
def activation(net: Net, op: Op, node: Node) -> Blob:
    kind, settings = _ACTIVATIONS[type(op)]
    return net.add(kind, [net.blob(node.inputs[0])], settings=settings(op))


@emits(*_UNARY)
def unary(net: Net, op: ops.Unary, node: Node) -> Blob:
    return net.add("UnaryOp", [net.blob(node.inputs[0])], settings={0: _UNARY[type(op)]})


@emits(ops.Reshape, ops.Identity)
def reshape(net: Net, op: Op, node: Node) -> Blob:
    return net.blob(node.inputs[0])


@emits(ops.Cast, when=lambda op, node, options: op.dtype != BOOL or node.inputs[0].dtype == BOOL)
def cast(net: Net, op: ops.Cast, node: Node) -> Blob:
    [x] = node.inputs
    if x.dtype.kind == "f" and node.dtype.kind != "f":
        return net.add("UnaryOp", [net.blob(x)], settings={0: _TRUNCATE})
    return net.blob(x)


@emits(ops.Pow, when=lambda op, node, options: node.inputs[1].number is not None)
def power(net: Net, op: ops.Pow, node: Node) -> Blob:
    """BinaryOp's power goes through a logarithm, which fails at zero and below."""
    x, exponent = net.blob(node.inputs[0]), node.inputs[1].number
    assert exponent is not None
    if exponent == 2:
        return net.add("UnaryOp", [x], settings={0: _SQUARE})
    return net.add("Power", [x], settings={0: exponent})


def _operands_frame(node: Node) -> Frame:
    return frame([used.shape for used in node.inputs])


def reciprocal(node: Node) -> Array | None:
    """Of a float division's stored divisor, if it has one."""
    divisor = node.inputs[1].weights
    if not divisor or node.dtype.kind != "f":
        return None
    values = divisor.map(np.reciprocal).read()
    return values if np.isfinite(values).all() else None


TABLE.rejects(ops.Div, when=lambda op, node, options: reciprocal(node) is not None)


@emits(*_BINARY, when=lambda op, node, options: _operands_frame(node).has(), needs="at most four axes")
def binary(net: Net, op: ops.Binary, node: Node) -> Blob:
    (a, b), (forward, backward) = node.inputs, _BINARY[type(op)]
    if (value := b.number) is not None:
        y = net.add("BinaryOp", [net.blob(a)], settings={0: forward, 1: 1, 2: value})
    elif (value := a.number) is not None:
        y = net.add("BinaryOp", [net.blob(b)], settings={0: backward, 1: 1, 2: value})
    else:  # With equal ranks, its broadcasting is NumPy's.
        seen = _operands_frame(node)
        bottoms = [net.view(used, seen.shape(used.shape)) for used in node.inputs]
        y = net.add("BinaryOp", bottoms, seen.shape(node.shape), {0: forward})
    if isinstance(op, ops.Div) and node.dtype.kind != "f":
        y = net.add("BinaryOp", [y], settings={0: _BINARY[ops.Mul][0], 1: 1, 2: _QUOTIENT_MARGIN})
        return net.add("UnaryOp", [y], settings={0: _TRUNCATE})
    return y


@emits(ops.Greater, when=lambda op, node, options: node.inputs[1].number is not None)
def threshold(net: Net, op: ops.Greater, node: Node) -> Blob:
    return net.add("Threshold", [net.blob(node.inputs[0])], settings={0: node.inputs[1].number or 0.0})


@emits(ops.Softmax)
def softmax(net: Net, op: ops.Softmax, node: Node) -> Blob:
    seen = frame([node.shape], [op.axis], 3)
    shape, axis = seen.shape(node.shape), seen.axis(op.axis)
    # Along the outermost axis, ncnn's releases of 2025 skip the positions that do not divide among their threads.
    if axis == 0 and not same(math.prod(shape[1:]), 1):
        shape, axis = (1, shape[0], math.prod(shape[1:])), 1
    return net.add("Softmax", [net.view(node.inputs[0], shape)], settings={0: axis, 1: 1})


def _is_global_pool(op: ops.Reduce, node: Node, options: WriteOptions) -> bool:
    return op.is_global_pool(node.inputs[0]) and same(node.shape[0], 1)


@emits(ops.ReduceMean, ops.ReduceMax, when=_is_global_pool)
def global_pool(net: Net, op: ops.Reduce, node: Node) -> Blob:
    [x] = node.inputs
    return net.add("Pooling", [net.view(x, x.shape[1:])], x.shape[1:2], {0: isinstance(op, ops.ReduceMean), 4: 1})


@emits(*_REDUCTIONS, when=lambda op, node, options: frame([node.inputs[0].shape], op.axes).has())
def reduction(net: Net, op: ops.Reduce, node: Node) -> Blob:
    [x] = node.inputs
    seen = frame([x.shape], op.axes)
    settings: dict[int, Value] = {0: _REDUCTIONS[type(op)], 1: 0, 3: sorted(map(seen.axis, op.axes)), 4: 1, 5: 1}
    return net.add("Reduction", [net.view(x, seen.shape(x.shape))], seen.shape(node.shape), settings)


@emits(ops.Concat, when=lambda op, node, options: all(all(used.shape) for used in node.inputs))
def concat(net: Net, op: ops.Concat, node: Node) -> Blob:
    seen = frame([node.shape], [op.axis])
    bottoms = [net.view(used, seen.shape(used.shape)) for used in node.inputs]
    return net.add("Concat", bottoms, seen.shape(node.shape), {0: seen.axis(op.axis)})


def _is_crop(op: ops.Slice, node: Node, options: WriteOptions) -> bool:
    [x] = node.inputs
    return set(op.steps) <= {1} and frame([x.shape], op.works_along(x)).has()


@emits(ops.Slice, when=_is_crop)
def crop(net: Net, op: ops.Slice, node: Node) -> Blob:
    [x] = node.inputs
    if not (axes := op.works_along(x)):
        return net.blob(x)
    seen = frame([x.shape], axes)
    blob, shape = net.view(x, seen.shape(x.shape)), seen.shape(node.shape)
    starts, stops = (tuple(bounds[axis] for axis in axes) for bounds in (op.starts, op.stops))
    along = tuple(map(seen.axis, axes))
    if is_open(starts + stops):
        return net.add_sized("Crop", blob, shape, {19: starts, 20: stops, 21: along})
    return net.add("Crop", [blob], shape, {9: starts, 10: stops, 11: along})


def _is_padding(op: ops.Pad, node: Node, options: WriteOptions) -> bool:
    return not is_open(op.before + op.after) and frame([node.shape], op.axes, 3).has(3)


@emits(ops.Pad, when=_is_padding)
def padding(net: Net, op: ops.Pad, node: Node) -> Blob:
    [x], axes = node.inputs, op.axes
    seen = frame([node.shape], axes, 3)
    keys = [(7, 8), (0, 1), (2, 3)][-len(seen.runs) :]
    settings: dict[int, Value] = {5: float(op.value)}
    for axis in axes:
        settings |= zip(keys[seen.axis(axis)], (op.before[axis], op.after[axis]), strict=True)
    return net.add("Padding", [net.view(x, seen.shape(x.shape))], seen.shape(node.shape), settings)


@emits(ops.Transpose, when=lambda op, node, options: transposing(node.inputs[0].shape, op.order)[0].has())
def permute(net: Net, op: ops.Transpose, node: Node) -> Blob:
    """ncnn numbers the orders as a dictionary would list them."""
    [x] = node.inputs
    moved = [axis for axis in op.order if not same(x.shape[axis], 1)]
    if moved == sorted(moved):
        return net.blob(x)
    seen, order = transposing(x.shape, op.order)
    blob, number = net.view(x, seen.shape(x.shape)), list(itertools.permutations(sorted(order))).index(order)
    return net.add("Permute", [blob], tuple(blob.shape[axis] for axis in order), {0: number})


@emits(ops.Range)
def counting(net: Net, op: ops.Range, node: Node) -> Blob:
    """Interp is the one layer that can grow a blob to an open size."""
    one = net.constant(Weights.of(1.0), (1, 1, 1))
    ones = net.add_sized("Interp", one, (1, 1, op.count), {9: (op.count, 1)}, {0: 1})
    return net.add("BinaryOp", [net.add("CumulativeSum", [ones], settings={0: 2})], settings={0: 1, 1: 1, 2: 1.0})
