"""The ops that become submodules: whatever has weights, and pooling."""

from collections.abc import Sequence

from netferry import ops
from netferry.ir import FLOAT, Node, is_open
from netferry.options import WriteOptions
from netferry.targets.legalize import Table
from netferry.targets.torch.code import Code
from netferry.targets.torch.syntax import call, number, per_axis

SUBMODULES = Table()
_EVEN = "one to three spatial axes"


def has_own_weights(node: Node) -> bool:
    return node.dtype == FLOAT and node.has_stored_weights


def _weighted(op: object, node: Node, options: WriteOptions) -> bool:
    return has_own_weights(node)


def is_even(op: ops.Convolution | ops.Pool) -> bool:
    return op.window.rank <= 3 and op.window.before == op.window.after


def _state(tensors: Sequence[Node]) -> dict[str, Node]:
    return dict(zip(("weight", "bias", "running_mean", "running_var"), tensors, strict=False))


def _unless(default: int, sizes: Sequence[int]) -> str | None:
    return None if set(sizes) == {default} else per_axis(sizes)


def convolution_options(op: ops.Convolution) -> dict[str, str | None]:
    return {
        "stride": _unless(1, op.window.strides),
        "padding": _unless(0, op.window.before),
        "dilation": _unless(1, op.window.dilations),
        "groups": _unless(1, [op.groups]),
    }


@SUBMODULES.emits(ops.Conv, ops.Deconv, when=lambda op, node, _: is_even(op) and has_own_weights(node), needs=_EVEN)
def _convolution(code: Code, op: ops.Convolution, x: Node, *weights: Node) -> str:
    kind = f"nn.Conv{'Transpose' if isinstance(op, ops.Deconv) else ''}{op.window.rank}d"
    sizes = x.shape[1], code.node.shape[1], per_axis(op.window.kernel)
    constructor = call(kind, *sizes, **convolution_options(op), bias=None if weights[1:] else False)
    return code.apply(x, "conv", constructor, _state(weights))


@SUBMODULES.emits(ops.Linear, when=_weighted)
def _linear(code: Code, op: ops.Linear, x: Node, *weights: Node) -> str:
    constructor = call("nn.Linear", *weights[0].shape[::-1], bias=None if weights[1:] else False)
    return code.apply(x, "linear", constructor, _state(weights))


@SUBMODULES.emits(ops.Affine, when=_weighted)
def _scale(code: Code, op: ops.Affine, x: Node, *weights: Node) -> str:
    return code.apply(x, "scale", call(code.helper("Scale"), *weights[0].shape), _state(weights))


@SUBMODULES.emits(ops.PRelu, when=_weighted)
def _prelu(code: Code, op: ops.PRelu, x: Node, slopes: Node) -> str:
    return code.apply(x, "prelu", call("nn.PReLU", *slopes.shape), _state([slopes]))


def _epsilon(epsilon: float) -> str | None:
    return None if number(epsilon) == "1e-05" else number(epsilon)


def _norm_state(tensors: Sequence[Node]) -> dict[str, Node]:
    """Without its scale and shift, where those are stand-ins for what the source does not have."""
    scale, shift = (node.weights for node in tensors[:2])
    assert scale and shift
    state = _state(tensors)
    if not scale.trained and not shift.trained and (scale.read() == 1).all() and not shift.read().any():
        del state["weight"], state["bias"]
    return state


@SUBMODULES.emits(ops.BatchNorm, when=lambda op, node, _: has_own_weights(node) and node.rank <= 5 and op.epsilon > 0)
def _batch_norm(code: Code, op: ops.BatchNorm, x: Node, *tensors: Node) -> str:
    kind, state = f"nn.BatchNorm{max(x.rank - 2, 1)}d", _norm_state(tensors)
    constructor = call(kind, x.shape[1], eps=_epsilon(op.epsilon), affine=None if "weight" in state else False)
    return code.apply(x, "norm", constructor, state)


def _fits_instance_norm(op: object, node: Node, options: WriteOptions) -> bool:
    """PyTorch refuses a map of one position."""
    return has_own_weights(node) and node.rank <= 5 and (is_open(node.shape[2:]) or max(node.shape[2:]) > 1)


@SUBMODULES.emits(ops.InstanceNorm, when=_fits_instance_norm)
def _instance_norm(code: Code, op: ops.InstanceNorm, x: Node, *tensors: Node) -> str:
    kind, state = f"nn.InstanceNorm{x.rank - 2}d", _norm_state(tensors)
    return code.apply(x, "norm", call(kind, x.shape[1], eps=_epsilon(op.epsilon), affine=bool(state) or None), state)


@SUBMODULES.emits(ops.LayerNorm, when=_weighted)
def _layer_norm(code: Code, op: ops.LayerNorm, x: Node, *tensors: Node) -> str:
    return code.apply(x, "norm", call("nn.LayerNorm", x.shape[-1], eps=_epsilon(op.epsilon)), _state(tensors))


@SUBMODULES.emits(ops.LRN, when=lambda op, node, _: op.size % 2 and node.rank > 2)
def _lrn(code: Code, op: ops.LRN, x: Node) -> str:
    options = {"alpha": number(op.alpha), "beta": number(op.beta), "k": number(op.bias)}
    return code.apply(x, "norm", call("nn.LocalResponseNorm", op.size, **options))


def _rounds_up(op: ops.Pool) -> bool:
    """Whether the padding after the map is what `ceil_mode` adds, at every size."""
    window = op.window
    axes = zip(window.before, window.after, window.strides, window.kernel, strict=True)
    return all(after == before + stride - 1 < size for before, after, stride, size in axes)


def _fits_pool(op: ops.Pool, node: Node, options: WriteOptions) -> bool:
    window, counts_padding = op.window, isinstance(op, ops.AveragePool) and op.count_padding
    within_half = all(2 * pad <= size for pad, size in zip(window.before, window.kernel, strict=True))
    return window.rank <= 3 and within_half and (is_even(op) or (_rounds_up(op) and not counts_padding))


@SUBMODULES.emits(ops.MaxPool, ops.AveragePool, when=_fits_pool, needs=_EVEN)
def _pool(code: Code, op: ops.Pool, x: Node) -> str:
    window, is_average = op.window, isinstance(op, ops.AveragePool)
    skips_padding = isinstance(op, ops.AveragePool) and window.is_padded and not op.count_padding
    constructor = call(
        f"nn.{'Avg' if is_average else 'Max'}Pool{window.rank}d",
        per_axis(window.kernel),
        stride=per_axis(window.strides),
        padding=_unless(0, window.before),
        ceil_mode=None if is_even(op) else True,
        count_include_pad=False if skips_padding else None,
    )
    return code.apply(x, "pool", constructor)
