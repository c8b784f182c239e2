"""The ops that become expressions in `forward`. Each reads every input once, as inputs may be written inline."""

from netferry import ops
from netferry.ir import FLOAT, INDEX, Node, is_open, same
from netferry.options import WriteOptions
from netferry.targets.legalize import Table
from netferry.targets.torch.code import Code, dtype_name
from netferry.targets.torch.submodules import SUBMODULES, convolution_options, has_own_weights, is_even
from netferry.targets.torch.syntax import call, number, per_axis, sequence
from netferry.targets.torch.trained import Parameter

TABLE = Table(SUBMODULES)
_PLAIN = {
    ops.Relu: "F.relu", ops.Swish: "F.silu", ops.Mish: "F.mish", ops.Gelu: "F.gelu", ops.Softplus: "F.softplus",
    ops.Sigmoid: "torch.sigmoid", ops.Tanh: "torch.tanh", ops.Abs: "torch.abs", ops.Exp: "torch.exp",
    ops.Log: "torch.log", ops.Sqrt: "torch.sqrt", ops.Floor: "torch.floor", ops.Erf: "torch.erf",
}  # fmt: skip
_INFIX = {ops.Add: "+", ops.Sub: "-", ops.Mul: "*", ops.Div: "/", ops.Pow: "**", ops.Greater: ">", ops.Equal: "=="}
_REDUCTIONS = {ops.ReduceSum: "sum", ops.ReduceMean: "mean", ops.ReduceMax: "amax"}


def _on_floats(op: object, node: Node, options: WriteOptions) -> bool:
    return node.dtype.kind == "f"


@TABLE.emits(Parameter)
def _parameter(code: Code, op: Parameter, values: Node) -> str:
    assert values.weights
    return code.tensor(values.weights, "weight", trained=True)


@TABLE.emits(*_PLAIN)
def _plain(code: Code, op: ops.Unary, x: Node) -> str:
    return call(_PLAIN[type(op)], code(x))


@TABLE.emits(ops.Round)
def _round(code: Code, op: ops.Round, x: Node) -> str:
    return call(code.helper("round_through"), code(x))


@TABLE.emits(ops.LeakyRelu)
def _leaky_relu(code: Code, op: ops.LeakyRelu, x: Node) -> str:
    return call("F.leaky_relu", code(x), number(op.slope))


@TABLE.emits(ops.Elu)
def _elu(code: Code, op: ops.Elu, x: Node) -> str:
    return call("F.elu", code(x), number(op.alpha))


@TABLE.emits(ops.Clip, when=_on_floats)
def _clip(code: Code, op: ops.Clip, x: Node) -> str:
    if (op.low, op.high) == (0, 6):
        return call("F.relu6", code(x))
    return call(f"{code(x)}.clamp", number(op.low), number(op.high))


@TABLE.emits(ops.Softmax)
def _softmax(code: Code, op: ops.Softmax, x: Node) -> str:
    return call("F.softmax", code(x), dim=op.axis)


@TABLE.emits(ops.Cast)
def _cast(code: Code, op: ops.Cast, x: Node) -> str:
    return call(f"{code(x)}.to", dtype_name(op.dtype))


@TABLE.emits(ops.Div, when=lambda op, node, _: node.dtype.kind != "f")
def _divide_integers(code: Code, op: ops.Div, a: Node, b: Node) -> str:
    return call("torch.div", code(a), code.scalar(b, a) or code(b), rounding_mode='"trunc"')


@TABLE.emits(*_INFIX)
def _infix(code: Code, op: ops.Binary, a: Node, b: Node) -> str:
    left, right = code.operands(a, b)
    if isinstance(op, ops.Comparison) and a.weights:  # Linters want the number on the right.
        return f"{right} {_INFIX[type(op)].replace('>', '<')} {left}"
    return f"{left} {_INFIX[type(op)]} {right}"


@TABLE.emits(ops.Maximum, ops.Minimum)
def _extreme(code: Code, op: ops.Binary, a: Node, b: Node) -> str:
    a, b = (b, a) if a.weights else (a, b)
    if bound := code.scalar(b, a):
        return f"{code(a)}.clamp({'min' if isinstance(op, ops.Maximum) else 'max'}={bound})"
    return call(f"torch.{op.name.lower()}", code(a), code(b))


@TABLE.emits(ops.Select)
def _select(code: Code, op: ops.Select, condition: Node, a: Node, b: Node) -> str:
    numbers = [code.scalar(part, condition) if a.dtype in (FLOAT, INDEX) else None for part in (a, b)]
    return call("torch.where", code(condition), numbers[0] or code(a), numbers[1] or code(b))


@TABLE.emits(ops.MatMul)
def _matmul(code: Code, op: ops.MatMul, a: Node, b: Node) -> str:
    return f"{code(a)} @ {code(b)}"


@TABLE.emits(ops.Conv, ops.Deconv, when=lambda op, node, _: is_even(op) and not has_own_weights(node))
def _convolve_with_computed_weights(code: Code, op: ops.Convolution, *inputs: Node) -> str:
    function = "conv_transpose" if isinstance(op, ops.Deconv) else "conv"
    return call(f"F.{function}{op.window.rank}d", *map(code, inputs), **convolution_options(op))


@TABLE.emits(*_REDUCTIONS, when=lambda op, node, _: node.dtype.kind == "f" or not isinstance(op, ops.ReduceMean))
def _reduce(code: Code, op: ops.Reduce, x: Node) -> str:
    widens = isinstance(op, ops.ReduceSum) and x.dtype.kind != "f"
    dtype = dtype_name(x.dtype) if widens else None
    return call(f"{code(x)}.{_REDUCTIONS[type(op)]}", per_axis(op.axes), keepdim=True, dtype=dtype)


@TABLE.emits(ops.TopK)
def _top_k(code: Code, op: ops.TopK, x: Node) -> str:
    # `torch.topk` does not say how it orders ties.
    order = call(f"{code(x)}.argsort", dim=op.axis, descending=True, stable=True)
    return call(f"{order}.narrow", op.axis, 0, code.size(op.k))


@TABLE.emits(ops.Reshape)
def _reshape(code: Code, op: ops.Reshape, x: Node) -> str:
    if len(op.shape) == 2 <= x.rank and same(op.shape[0], x.shape[0]):
        return f"{code(x)}.flatten(1)"
    sizes = [code.size(size) for size in op.shape]
    formulas = [axis for axis, size in enumerate(sizes) if is_open(op.shape[axis]) and not size.isidentifier()]
    if formulas and all(op.shape):
        sizes[formulas[-1]] = "-1"
    return call(f"{code(x)}.reshape", *sizes or ["()"])


@TABLE.emits(ops.Transpose)
def _transpose(code: Code, op: ops.Transpose, x: Node) -> str:
    return call(f"{code(x)}.permute", *op.order or ["()"])


@TABLE.emits(ops.Concat)
def _concat(code: Code, op: ops.Concat, *parts: Node) -> str:
    return call("torch.cat", f"[{', '.join(map(code, parts))}]", dim=op.axis)


@TABLE.emits(ops.Slice)
def _slice(code: Code, op: ops.Slice, x: Node) -> str:
    def cut(size: int, start: int, stop: int, step: int) -> str:
        from_end = stop - size if is_open(size) and not is_open(stop - size) else stop
        bounds = ["" if same(start, 0) else code.size(start), "" if same(stop, size) else code.size(from_end)]
        return ":".join(bounds if step == 1 else [*bounds, str(step)])

    cuts = list(map(cut, x.shape, op.starts, op.stops, op.steps))[: max(op.works_along(x), default=0) + 1]
    return f"{code(x)}[{', '.join(cuts) or '...'}]"


@TABLE.emits(ops.Pad)
def _pad(code: Code, op: ops.Pad, x: Node) -> str:
    pairs = list(zip(op.before, op.after, strict=True))
    first = next((axis for axis, pair in enumerate(pairs) if not same(pair, (0, 0))), x.rank - 1)
    widths = [code.size(width) for pair in reversed(pairs[first:]) for width in pair]
    return call("F.pad", code(x), sequence(widths), value=number(op.value) if op.value else None)


@TABLE.emits(ops.Broadcast)
def _broadcast(code: Code, op: ops.Broadcast, x: Node) -> str:
    return call(f"{code(x)}.expand", *list(map(code.size, op.shape)) or ["()"])


def _indices(code: Code, indices: Node) -> str:
    return code(indices) if indices.dtype == INDEX else f"{code(indices)}.long()"


@TABLE.emits(ops.Gather)
def _gather(code: Code, op: ops.Gather, x: Node, indices: Node) -> str:
    return f"{code(x)}[{':, ' * op.axis}{_indices(code, indices)}]"


@TABLE.emits(ops.GatherAlong)
def _gather_along(code: Code, op: ops.GatherAlong, x: Node, indices: Node) -> str:
    return call(f"{code(x)}.gather", op.axis, _indices(code, indices))


@TABLE.emits(ops.Upsample)
def _upsample(code: Code, op: ops.Upsample, x: Node) -> str:
    # The default mode multiplies by a rounded 1 / factor, which is exact for powers of two only.
    exact = all(factor.bit_count() == 1 for factor in op.factors)
    return call("F.interpolate", code(x), scale_factor=per_axis(op.factors), mode=None if exact else '"nearest-exact"')


@TABLE.emits(ops.Bilinear, when=lambda op, node, _: op.coordinates != "asymmetric", needs="a fixed height and width")
def _bilinear(code: Code, op: ops.Bilinear, x: Node) -> str:
    size = sequence(list(map(code.size, op.size)))
    return call("F.interpolate", code(x), size, mode='"bilinear"', align_corners=op.coordinates == "align_corners")


@TABLE.emits(ops.ChannelShuffle)
def _shuffle(code: Code, op: ops.ChannelShuffle, x: Node) -> str:
    return f"{code(x)}.unflatten(1, ({op.groups}, -1)).transpose(1, 2).flatten(1, 2)"


@TABLE.emits(ops.Range)
def _range(code: Code, op: ops.Range) -> str:
    return call("torch.arange", code.size(op.count), **code.placement)


@TABLE.emits(ops.Sizes)
def _sizes(code: Code, op: ops.Sizes) -> str:
    return call("torch.tensor", f"[{', '.join(map(code.size, op.sizes))}]", **code.placement)


@TABLE.emits(ops.Suppress)
def _suppress(code: Code, op: ops.Suppress, boxes: Node, scores: Node) -> str:
    return call(
        code.helper("suppress"),
        code(boxes),
        code(scores),
        score_threshold=number(op.score_threshold),
        iou_threshold=number(op.iou_threshold),
        limit=code.size(op.limit),
        eta=number(op.eta) if op.eta < 1 else None,
    )
