"""MobileNetV2."""

from netferry import ops
from netferry.ir import Node
from netferry.readers.fastreid.modules import Module, batch_norm, conv, conv_norm, module
from netferry.readers.fastreid.settings import Settings

_MULTIPLIERS = {f"{multiplier}x": multiplier for multiplier in (1.0, 0.75, 0.5, 0.35, 0.25, 0.1)}
# Expansion, width, blocks, and the first block's stride.
_STAGES = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))
_relu6 = ops.Clip(0.0, 6.0)


def _scaled(width: int, multiplier: float) -> int:
    """The nearest multiple of the unit that loses no more than a tenth."""
    unit, exact = 4 if multiplier == 0.1 else 8, width * multiplier
    nearest = max(int(exact / unit + 0.5), 1) * unit
    return nearest + unit * (nearest < 0.9 * exact)


@module("Sequential")
def _plain(m: Module, x: Node, width: int, size: int, stride: int) -> Node:
    return _relu6(conv_norm(m, 0, x, width, size, stride))


@module("InvertedResidual")
def _block(m: Module, x: Node, width: int, stride: int, expansion: int) -> Node:
    steps, wide = m / "conv", x.shape[1] * expansion
    if expansion == 1:
        y = conv_norm(steps, 3, _relu6(conv_norm(steps, 0, x, wide, 3, stride, groups=wide)), width)
    else:
        y = _relu6(conv_norm(steps, 3, _relu6(conv_norm(steps, 0, x, wide)), wide, 3, stride, groups=wide))
        y = batch_norm(steps / 7, conv(steps / 6, y, width))  # Whatever NORM says.
    return x + y if stride == 1 and x.shape[1] == width else y


@module("MobileNetV2")
def build(m: Module, x: Node, settings: Settings) -> Node:
    multiplier, features = settings.backbone.choice("DEPTH", "50x", _MULTIPLIERS), m / "features"
    x = _plain(features / 0, x, _scaled(32, multiplier), 3, 2)
    blocks = [(width, 1 if i else stride, factor) for factor, width, count, stride in _STAGES for i in range(count)]
    for index, (width, stride, expansion) in enumerate(blocks, 1):
        x = _block(features / index, x, _scaled(width, multiplier), stride, expansion)
    return _plain(m / "conv", features.gives(x), 1280, 1, 1)
