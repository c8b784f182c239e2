"""The vision transformer, with patches that may overlap. Its result is the class token, as a 1x1 map."""

from dataclasses import dataclass, replace

from netferry import ops
from netferry.errors import at, here, require
from netferry.ir import Node, same, shape_text
from netferry.readers.fastreid.modules import Module, linear, module, weight_and_bias
from netferry.readers.fastreid.settings import Settings

_WIDTH, _PATCH = 768, 16


@dataclass(frozen=True)
class _Plan:
    blocks: int
    heads: int
    hidden: int
    qkv_bias: bool
    scale: float


_DEPTHS = {"small": _Plan(8, 8, 3 * _WIDTH, False, _WIDTH**-0.5), "base": _Plan(12, 12, 4 * _WIDTH, True, 64**-0.5)}


@module("LayerNorm")
def _layer_norm(m: Module, x: Node) -> Node:
    return ops.LayerNorm(1e-6)(x, *weight_and_bias(m, (_WIDTH,)))


@module("Conv2d")
def _project(m: Module, x: Node, strides: tuple[int, int]) -> Node:
    window = ops.Window((_PATCH, _PATCH), strides, (0, 0), (0, 0), (1, 1))
    return ops.Conv(window)(x, *weight_and_bias(m, (_WIDTH, x.shape[1], _PATCH, _PATCH)))


@module("PatchEmbed")
def _patches(m: Module, x: Node, settings: Settings) -> Node:
    size, strides = settings.input.sizes("SIZE_TRAIN", (256, 128)), settings.backbone.sizes("STRIDE_SIZE", (16, 16))
    trained = (size[0], size[-1])
    cause = f"its position embedding fits only INPUT.SIZE_TRAIN, {shape_text(trained)}"
    require(same(x.shape[2:], trained), cause, "Convert with that height and width fixed")
    patches = _project(m / "proj", x, (strides[0], strides[-1]))
    return ops.transpose(ops.reshape(patches, x.shape[0], _WIDTH, -1), 0, 2, 1)


@module("Attention")
def _attention(m: Module, x: Node, plan: _Plan) -> Node:
    n, tokens, _ = x.shape
    qkv = ops.reshape(linear(m / "qkv", x, 3 * _WIDTH, plan.qkv_bias), n, tokens, 3 * plan.heads, -1)
    by_head = ops.transpose(qkv, 0, 2, 1, 3)
    q, k, v = (by_head[:, part * plan.heads : (part + 1) * plan.heads] for part in range(3))
    shares = ops.Softmax(3)(ops.MatMul()(q * plan.scale, ops.transpose(k, 0, 1, 3, 2)))
    return linear(m / "proj", ops.reshape(ops.transpose(ops.MatMul()(shares, v), 0, 2, 1, 3), *x.shape), _WIDTH)


@module("Mlp")
def _mlp(m: Module, x: Node, hidden: int) -> Node:
    return linear(m / "fc2", ops.Gelu()(linear(m / "fc1", x, hidden)), _WIDTH)


@module("Block")
def _block(m: Module, x: Node, plan: _Plan) -> Node:
    x += _attention(m / "attn", _layer_norm(m / "norm1", x), plan)
    return x + _mlp(m / "mlp", _layer_norm(m / "norm2", x), plan.hidden)


def _tokens(m: Module, count: int) -> Node:
    """A parameter that belongs to no module, stamped with its own name."""
    with at(replace(here(), layer=m.name, kind="Parameter")):
        return m.state.take(m.name, (1, count, _WIDTH))


@module("VisionTransformer")
def build(m: Module, x: Node, settings: Settings) -> Node:
    plan, n = settings.backbone.choice("DEPTH", "50x", _DEPTHS), x.shape[0]
    patches = _patches(m / "patch_embed", x, settings)
    x = ops.concat([ops.Broadcast((n, 1, _WIDTH))(_tokens(m / "cls_token", 1)), patches], 1)
    x += _tokens(m / "pos_embed", x.shape[1])
    for index in range(plan.blocks):
        x = _block(m / "blocks" / index, x, plan)
    return ops.reshape(_layer_norm(m / "norm", x)[:, :1], n, _WIDTH, 1, 1)
