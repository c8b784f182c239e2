"""Pooling, resampling and normalisation: layers with one input and no weights."""

import numpy as np

from netferry import ops
from netferry.ir import Node, Weights, constant
from netferry.readers.darknet.layer import Layer


def strides(layer: Layer, default: int) -> tuple[int, int]:
    stride = layer.count("stride", default)
    y, x = (layer.alexeyab(key) for key in ("stride_y", "stride_x"))
    return (y if y > 0 else stride, x if x > 0 else stride)


def blur(x: Node, antialiasing: int, steps: tuple[int, int]) -> Node:
    """An antialiased layer runs at stride 1, and this then applies its stride."""
    if not antialiasing:
        return x
    taps, pad = (np.array([0.5, 0.5]), 0) if antialiasing == 2 else (np.array([0.25, 0.5, 0.25]), 1)
    shape = (x.shape[1], 1, len(taps), len(taps))
    kernel = Weights.computed(shape, lambda: np.broadcast_to(np.outer(taps, taps), shape))
    return ops.Conv(ops.Window(shape[2:], steps, (pad, pad), (pad, pad), (1, 1)), x.shape[1])(x, constant(kernel))


def _pool_window(layer: Layer, steps: tuple[int, int]) -> ops.Window:
    size = layer.count("size", layer.count("stride"))
    total = layer.integer("padding", size - 1)
    return ops.Window((size, size), steps, (total // 2,) * 2, (total - total // 2,) * 2, (1, 1))


def maxpool(layer: Layer) -> Node:
    layer.refuse("maxpool_zero_nonmax")
    x, steps, antialiasing = layer.input, strides(layer, 1), layer.alexeyab("antialiasing")
    window = _pool_window(layer, (1, 1) if antialiasing else steps)
    outputs = layer.count("out_channels")
    y = _max_over_channels(x, outputs) if layer.alexeyab("maxpool_depth") else ops.MaxPool(window)(x)
    return blur(y, antialiasing, steps)


def _max_over_channels(x: Node, outputs: int) -> Node:
    n, c, h, w = x.shape
    if c % outputs:
        x = ops.Pad((0,) * 4, (0, -c % outputs, 0, 0), float(np.finfo(np.float32).min))(x)
    return ops.reshape(ops.ReduceMax((1,))(ops.reshape(x, n, x.shape[1] // outputs, outputs, h * w)), n, outputs, h, w)


def local_avgpool(layer: Layer) -> Node:
    return ops.AveragePool(_pool_window(layer, strides(layer, 1)))(layer.input)


def avgpool(layer: Layer) -> Node:
    layer.asked.update(("size", "stride"))  # It is always global.
    return ops.ReduceMean((2, 3))(layer.input)


def upsample(layer: Layer) -> Node:
    stride, scale = layer.integer("stride", 2), layer.number("scale", 1)
    if stride < 0:
        return ops.AveragePool(ops.Window.square(-stride, -stride))(layer.input) * (scale * stride * stride)
    y = ops.Upsample((stride, stride))(layer.input)
    return y if scale == 1 else y * scale


def reorg3d(layer: Layer) -> Node:
    return (ops.DepthToSpace if layer.integer("reverse") else ops.SpaceToDepth)(layer.count("stride"))(layer.input)


def reorg(layer: Layer) -> Node:
    x, stride, reverse = layer.input, layer.count("stride"), layer.integer("reverse")
    n, c, h, w = x.shape
    if layer.pjreddie and layer.integer("flatten"):
        if stride > 1 or reverse or layer.integer("extra"):
            raise layer.error("flatten", "`flatten` is not supported together with `stride`, `reverse` or `extra`")
        return ops.reshape(ops.transpose(x, 0, 2, 3, 1), n, c, h, w)
    if layer.pjreddie and layer.integer("extra"):
        return ops.Pad((0, 0), (0, layer.count("extra")))(ops.flatten(x))
    if reverse:
        return ops.DepthToSpace(stride)(x)
    # YOLOv2's famous slip: it shuffles the buffer as if it were the larger map that `reverse` would make.
    larger, smaller = ops.DepthToSpace(stride).infer(x), ops.SpaceToDepth(stride).infer(x)
    return ops.reshape(ops.SpaceToDepth(stride)(ops.reshape(x, *larger)), *smaller)


def crop(layer: Layer) -> Node:
    x, height, width = layer.input, layer.count("crop_height"), layer.count("crop_width")
    top, left = (x.shape[2] - height) // 2, (x.shape[3] - width) // 2
    if min(top, left) < 0:
        raise layer.error("crop_height", f"cannot crop {height}x{width} from {x.shape[2]}x{x.shape[3]}")
    y = x[..., top : top + height, left : left + width]
    return y if layer.integer("noadjust") else y * 2 - 1


def normalization(layer: Layer) -> Node:
    x, size = layer.input, layer.count("size", 5)
    squares = x * x
    # Darknet starts its running sum one channel short, so that channel is missing from every window.
    total = ops.average_over_channels(squares, size) * size - squares[:, size // 2 : size // 2 + 1]
    return x * (total * layer.number("alpha", 1e-4) + layer.number("kappa", 1)) ** -layer.number("beta", 0.75)
