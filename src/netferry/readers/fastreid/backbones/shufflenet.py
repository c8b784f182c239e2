"""ShuffleNetV2 in Megvii's form, which shuffles by splitting each unit's input into even and odd channels."""

from netferry import ops
from netferry.ir import Node
from netferry.readers.fastreid.modules import Module, conv_norm, max_pool, module, relu
from netferry.readers.fastreid.settings import Settings

# The three stages, and the last convolution.
_WIDTHS = {
    "0.5x": (48, 96, 192, 1024),
    "1.0x": (116, 232, 464, 1024),
    "1.5x": (176, 352, 704, 1024),
    "2.0x": (244, 488, 976, 2048),
}


@module("Sequential")
def _plain(m: Module, x: Node, width: int, size: int, stride: int) -> Node:
    return relu(conv_norm(m, 0, x, width, size, stride))


@module("ShuffleV2Block")
def _unit(m: Module, x: Node, width: int, stride: int) -> Node:
    c, half = x.shape[1], width // 2
    if stride == 1:
        evens_first = ops.ChannelShuffle(half)(x)
        passed, x = evens_first[:, :half], evens_first[:, half:]
    else:
        side = m / "branch_proj"
        passed = relu(conv_norm(side, 2, conv_norm(side, 0, x, c, 3, stride, groups=c), c))
    main = m / "branch_main"
    y = conv_norm(main, 3, relu(conv_norm(main, 0, x, half)), half, 3, stride, groups=half)
    return ops.concat([passed, relu(conv_norm(main, 5, y, width - passed.shape[1]))], 1)


@module("ShuffleNetV2")
def build(m: Module, x: Node, settings: Settings) -> Node:
    *widths, last = settings.backbone.choice("DEPTH", "50x", _WIDTHS)
    x = max_pool(m / "maxpool", _plain(m / "first_conv", x, 24, 3, 2))
    units = [(width, 1 if i else 2) for width, count in zip(widths, (4, 8, 4), strict=True) for i in range(count)]
    for index, (width, stride) in enumerate(units):
        x = _unit(m / "features" / index, x, width, stride)
    return _plain(m / "conv_last", (m / "features").gives(x), last, 1, 1)
