"""Pooling, padding and resizing."""

import math

from netferry import ops
from netferry.errors import Error, require
from netferry.formats import t7
from netferry.ir import Node, shape_text
from netferry.readers.shared import layout, unpooling, windows
from netferry.readers.torch7.module import Layer, Module, batched


def _pooling_window(module: Module, x: Node) -> ops.Window:
    stated = module.window()
    fits = all(2 * pad <= size for pad, size in zip(stated.before, stated.kernel, strict=True))
    require(fits, f"its padding of {shape_text(stated.before)} is over half its window of {shape_text(stated.kernel)}")
    if not module.flag("ceil_mode"):
        return stated
    return windows.rounded_up(x, stated, must_meet_map=stated.is_padded and not module.is_cudnn)


@batched(4)
def max_pooling(module: Module, x: Node) -> Node:
    module.ran[module.saved] = x
    return windows.max_pool(x, _pooling_window(module, x))


@batched(4)
def average_pooling(module: Module, x: Node) -> Node:
    stated = module.window()
    counts = module.flag("count_include_pad", module["mode"] != "CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING")
    y = windows.average_or_zero(x, stated, _pooling_window(module, x), count_padding=counts)
    return y if module.flag("divide", True) else y * math.prod(stated.kernel)


def adaptive_pooling(*, is_max: bool) -> Layer:
    return batched(4)(lambda module, x: windows.adaptive_pool(x, module.pair(""), is_max=is_max))


@batched(4)
def max_unpooling(module: Module, x: Node) -> Node:
    """Each value goes where its window of the pooling module's input first has its maximum."""
    pooling = module["pooling"]
    if not (isinstance(pooling, t7.Instance) and pooling in module.ran):
        raise Error("its `pooling` is not a max pooling module that runs before it")
    pooled = module.ran[pooling]
    window = _pooling_window(Module(pooling, module.ran, module.constants), pooled)
    require(window.kernel == window.strides == window.spans, "its pooling's windows overlap or leave gaps")
    winners = unpooling.winning_elements(pooled, window)
    require(x.shape == winners.shape, f"it is given {shape_text(x.shape)} to put back into {shape_text(pooled.shape)}")
    return unpooling.resized(unpooling.scattered(x, winners, window), pooled.shape[2:])


def _cropped(x: Node, top: int, bottom: int, left: int, right: int) -> Node:
    fits = min(top, bottom, left, right) >= 0 and top + bottom < x.shape[2] and left + right < x.shape[3]
    require(fits, f"its cropping leaves nothing of {shape_text(x.shape)}", "Use a larger input")
    return x[:, :, top : x.shape[2] - bottom, left : x.shape[3] - right]


def padding(mode: str) -> Layer:
    """Negative amounts crop."""

    @batched(4)
    def layer(module: Module, x: Node) -> Node:
        amounts = [module.whole(f"pad_{side}") for side in "tblr"]
        top, bottom, left, right = (max(amount, 0) for amount in amounts)
        before, after = (0, 0, top, left), (0, 0, bottom, right)
        if mode != "zeros":
            x = layout.padded_from_itself(x, before, after, mode)
        elif any(before + after):
            x = ops.Pad(before, after)(x)
        return _cropped(x, *(max(-amount, 0) for amount in amounts))

    return layer


@batched(4)
def shave(module: Module, x: Node) -> Node:
    return _cropped(x, *[module.whole("size")] * 4)


@batched(4)
def nearest(module: Module, x: Node) -> Node:
    factor = module.whole("scale_factor")
    return ops.Upsample((factor, factor))(x)


@batched(4)
def bilinear(module: Module, x: Node) -> Node:
    if not module.has("scale_factor"):
        return ops.Bilinear((module.whole("oheight"), module.whole("owidth")), "align_corners")(x)
    factor = module.whole("scale_factor")
    return ops.Bilinear((x.shape[2] * factor, x.shape[3] * factor), "align_corners")(x)


@batched(4)
def pixel_shuffle(module: Module, x: Node) -> Node:
    return layout.pixel_shuffle(x, module.whole("upscaleFactor"))


@batched(4)
def lrn(module: Module, x: Node) -> Node:
    size = module.whole("size")
    require(size % 2, "its `size` must be odd")
    return ops.LRN(size, module.number("alpha", 1e-4), module.number("beta", 0.75), module.number("k", 1))(x)
