"""ResNeSt: a deep stem, split attention in place of the 3x3, and average pooling wherever ResNet strides."""

from dataclasses import replace

from netferry import ops
from netferry.ir import Node
from netferry.readers.fastreid.modules import (
    Module,
    average_pool,
    conv,
    conv_norm,
    max_pool,
    module,
    norm,
    relu,
    spatial_mean,
)
from netferry.readers.fastreid.settings import Settings

# The stem's width, and the blocks of each stage.
_DEPTHS = {
    "50x": (32, (3, 4, 6, 3)),
    "101x": (64, (3, 4, 23, 3)),
    "200x": (64, (3, 24, 36, 3)),
    "269x": (64, (3, 30, 48, 8)),
}


@module("SplAtConv2d")
def _split_attention(m: Module, x: Node, dilation: int) -> Node:
    c = x.shape[1]
    both = relu(norm(m / "bn0", conv(m / "conv", x, 2 * c, 3, groups=2, dilation=dilation)))
    first, second = both[:, :c], both[:, c:]
    squeezed = relu(norm(m / "bn1", conv(m / "fc1", spatial_mean(first + second), max(c // 2, 32), bias=True)))
    logits = conv(m / "fc2", squeezed, 2 * c, bias=True)
    # A softmax over two values is the sigmoid of their difference.
    share = ops.Sigmoid()(logits[:, :c] - logits[:, c:])
    return first * share + second * (1 - share)


@module("Bottleneck")
def _block(m: Module, x: Node, planes: int, stride: int, dilation: int, smoothed: bool) -> Node:
    y = _split_attention(m / "conv2", relu(norm(m / "bn1", conv(m / "conv1", x, planes))), dilation)
    if smoothed:
        y = average_pool(m / "avd_layer", y, ops.Window.square(3, stride, 1), count_padding=True)
    y = norm(m / "bn3", conv(m / "conv3", y, 4 * planes))
    if stride != 1:
        rounding_up = replace(ops.Window.square(stride, stride), after=(stride - 1,) * 2)
        x = average_pool(m / "downsample.0", x, rounding_up)
    if x.shape[1] != y.shape[1]:
        x = conv_norm(m / "downsample", 1, x, 4 * planes)
    return relu(y + x)


@module("ResNeSt")
def build(m: Module, x: Node, settings: Settings) -> Node:
    width, blocks = settings.backbone.choice("DEPTH", "50x", _DEPTHS)
    stem = m / "conv1"
    x = relu(conv_norm(stem, 3, relu(conv_norm(stem, 0, x, width, 3, 2)), width, 3))
    x = max_pool(m / "maxpool", relu(norm(m / "bn1", stem.gives(conv(stem / 6, x, 2 * width, 3)))))
    for stage, count in enumerate(blocks):
        layer, dilated = m / f"layer{stage + 1}", stage == 3 and settings.last_stride == 1
        x = _block(layer / 0, x, 64 << stage, 1 if dilated or not stage else 2, 1, smoothed=stage > 0)
        for index in range(1, count):
            x = _block(layer / index, x, 64 << stage, 1, 2 if dilated else 1, smoothed=False)
        layer.gives(x)
    return x
