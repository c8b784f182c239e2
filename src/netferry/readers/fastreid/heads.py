"""The embedding head: pooling, an optional reduction, an optional neck."""

from collections.abc import Callable
from dataclasses import replace

from netferry import ops
from netferry.errors import warn
from netferry.ir import Node
from netferry.readers.fastreid.modules import Module, conv, module, norm, spatial_mean
from netferry.readers.fastreid.settings import Settings

_Pool = Callable[[Module, Node], Node]
_spatial_max = ops.ReduceMax((2, 3))


def _generalized_mean(x: Node, p: Node | float) -> Node:
    return spatial_mean(ops.maximum(x, 1e-6) ** p) ** (1 / p)


def _fixed_gem(m: Module, x: Node) -> Node:
    return _generalized_mean(x, 3.0)


def _learned_gem(m: Module, x: Node) -> Node:
    return _generalized_mean(x, m.tensor("p", 1))


# Each pooling under today's name, and its name until March 2021.
_POOLS: dict[tuple[str, str], _Pool] = {
    ("GlobalAvgPool", "avgpool"): lambda m, x: spatial_mean(x),
    ("FastGlobalAvgPool", "fastavgpool"): lambda m, x: spatial_mean(x),
    ("GlobalMaxPool", "maxpool"): lambda m, x: _spatial_max(x),
    ("AdaptiveAvgMaxPool", "avgmaxpool"): lambda m, x: spatial_mean(x) + _spatial_max(x),
    ("ClipGlobalAvgPool", "clipavgpool"): lambda m, x: ops.Clip(0.0, 1.0)(spatial_mean(x)),
    ("GeneralizedMeanPooling", "gempool"): _fixed_gem,
    ("GeneralizedMeanPoolingP", "gempoolP"): _learned_gem,
    ("Flatten", "flatten"): lambda m, x: ops.reshape(x, x.shape[0], -1, 1, 1),
    ("Identity", "identity"): lambda m, x: x,
}
_SPELLINGS = {name: (names, name == names[1]) for names in _POOLS for name in names}


def _pool(m: Module, x: Node, settings: Settings, names: tuple[str, str]) -> Node:
    pool = _POOLS[names]
    if pool is _fixed_gem:
        if settings.first_release or (settings.as_trained and m.state.peek(m.key("p"))):
            pool = _learned_gem
        elif m.state.from_zoo and m.state.drop(m.key("p")):
            cure = "Use --dialect fastreid-2020 for the network as it was trained"
            warn(f"the checkpoint's learned {m.key('p')} is dropped, as today's {names[0]} fixes p at 3", cure)
    return module(names[0])(pool)(m, x)


@module("EmbeddingHead")
def head(m: Module, x: Node, settings: Settings) -> Node:
    m = replace(m, group_norm=settings.heads.uses_group_norm())
    names, old_spelling = settings.heads.choice("POOL_LAYER", "GlobalAvgPool", _SPELLINGS)
    x = _pool(m / "pool_layer", x, settings, names)
    if settings.first_release:
        x = norm(m / "bnneck", x)
    else:
        # The neck was there by default for as long as the old spellings were in use.
        x = _neck(m, x, settings.heads.whole("EMBEDDING_DIM", 0, 0), settings.heads.flag("WITH_BNNECK", old_spelling))
    return ops.flatten(x[:, :, :1, :1])


def _neck(m: Module, x: Node, width: int, with_norm: bool) -> Node:
    neck = m / "bottleneck"
    if width:
        x = conv(neck / 0, x, width)
    if with_norm:
        last = neck / (1 if width else 0)
        m.state.rename(m.key("bnneck"), last.name)
        x = norm(last, x)
    return neck.gives(x)
