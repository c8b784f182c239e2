"""OSNet: each block sums four streams of different depths, through one shared gate."""

from netferry import ops
from netferry.ir import Node
from netferry.readers.fastreid.modules import (
    Module,
    average_pool,
    conv,
    instance_norm,
    max_pool,
    module,
    norm,
    relu,
    spatial_mean,
)
from netferry.readers.fastreid.settings import Settings

_WIDTHS = {
    "x1_0": (64, 256, 384, 512),
    "x0_75": (48, 192, 288, 384),
    "x0_5": (32, 128, 192, 256),
    "x0_25": (16, 64, 96, 128),
}


@module("ConvLayer")
def _stem(m: Module, x: Node, width: int, with_ibn: bool) -> Node:
    return relu((instance_norm if with_ibn else norm)(m / "bn", conv(m / "conv", x, width, 7, 2)))


@module("Conv1x1")
def _pointwise(m: Module, x: Node, width: int, activated: bool = True) -> Node:
    x = norm(m / "bn", conv(m / "conv", x, width))
    return relu(x) if activated else x


@module("LightConv3x3")
def _light(m: Module, x: Node) -> Node:
    c = x.shape[1]
    return relu(norm(m / "bn", conv(m / "conv2", conv(m / "conv1", x, c), c, 3, groups=c)))


@module("ChannelGate")
def _gate(m: Module, x: Node) -> Node:
    squeezed = relu(conv(m / "fc1", spatial_mean(x), x.shape[1] // 16, bias=True))
    return x * ops.Sigmoid()(conv(m / "fc2", squeezed, x.shape[1], bias=True))


@module("OSBlock")
def _block(m: Module, x: Node, width: int, with_ibn: bool) -> Node:
    narrow = _pointwise(m / "conv1", x, width // 4)
    total = _gate(m / "gate", _light(m / "conv2a", narrow))
    for depth, name in enumerate(("conv2b", "conv2c", "conv2d"), 2):
        stream = narrow
        for index in range(depth):
            stream = _light(m / name / index, stream)
        total += _gate(m / "gate", (m / name).gives(stream))
    y = _pointwise(m / "conv3", total, width, activated=False)
    y += x if x.shape[1] == width else _pointwise(m / "downsample", x, width, activated=False)
    return relu(instance_norm(m / "IN", y) if with_ibn else y)


@module("OSNet")
def build(m: Module, x: Node, settings: Settings) -> Node:
    first, *widths = settings.backbone.choice("DEPTH", "50x", _WIDTHS)
    x = max_pool(m / "maxpool", _stem(m / "conv1", x, first, settings.with_ibn))
    for number, width in enumerate(widths, 2):
        stage = m / f"conv{number}"
        for index in range(2):
            x = _block(stage / index, x, width, settings.with_ibn and number == 2)
        if number < 4:
            x = _pointwise(stage / "2.0", x, width)
            x = (stage / 2).gives(average_pool(stage / "2.1", x, ops.Window.square(2, 2)))
        stage.gives(x)
    return _pointwise(m / "conv5", x, widths[-1])
