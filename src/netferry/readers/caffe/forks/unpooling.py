"""SegNet's and ENet's unpooling.

Caffe's indices count the pixels of a whole plane, which float16 cannot do. So Upsample does not read them: it finds the
Pooling that made them, and takes from it the winner's small number within each window.
"""

import numpy as np

from netferry import ops
from netferry.errors import Error, require, warn
from netferry.ir import FLOAT, INDEX, Node, Shape, constant, is_open, shape_text
from netferry.readers.caffe import pooling as stock
from netferry.readers.caffe.layer import Layer, Winners
from netferry.readers.shared.results import original
from netferry.readers.shared.unpooling import resized, scattered, winning_elements


def pooling(layer: Layer, x: Node) -> list[Node]:
    y = stock.pooling(layer, x)
    if len(layer.entry.tops) < 2:
        return [y]
    if not isinstance(y.op, ops.MaxPool) or x.rank != 4:
        raise Error("only MAX pooling of a 2-D map by a window gives indices as a second top")
    window, width = y.op.window, ops.Sizes(x.shape[3:])()
    elements = winning_elements(x, window)
    rows, columns = (
        ops.Range(count)() * stride - pad
        for count, stride, pad in zip(y.shape[2:], window.strides, window.before, strict=True)
    )
    down, across = (constant(steps.ravel(), FLOAT) for steps in np.indices(window.kernel))
    indices = ops.Gather(0)(down * width + across, ops.cast(elements, INDEX)) + (
        ops.reshape(rows, -1, 1) * width + columns
    )
    layer.scope.winners[indices] = Winners(elements, window, x.shape[2:])
    return [y, indices]


def _size(layer: Layer, x: Node) -> Shape:
    params = layer.params
    scales = [params.count(f"scale_{axis}", params.count("scale", 2)) for axis in "hw"]
    shorter = [params.flag(f"pad_out_{axis}") for axis in "hw"]
    if params.has("upsample_h", "upsample_w"):
        return params.count("upsample_h"), params.count("upsample_w")
    return tuple(size * scale - int(less) for size, scale, less in zip(x.shape[2:], scales, shorter, strict=True))


def upsample(layer: Layer, x: Node, indices: Node | None = None) -> Node:
    if indices is None:
        return stock.upsample(layer, x)
    indices = original(indices)
    if indices not in layer.scope.winners:
        raise Error("SegNet's Upsample needs the second top of a Pooling layer as its second bottom")
    require(x.shape == indices.shape, f"values of {shape_text(x.shape)} have indices of {shape_text(indices.shape)}")
    winners, size = layer.scope.winners[indices], _size(layer, x)
    misfit = f"it unpools to {shape_text(size)}, and its indices come from a map of {shape_text(winners.size)}"
    cure = "Use the input size that the file was written for, or set `upsample_h` and `upsample_w` to that map's"
    require(size[0] * size[1] >= winners.size[0] * winners.size[1], misfit, cure)
    if size[1] == winners.size[1]:
        return resized(scattered(x, winners.elements, winners.window), size)
    require(not is_open(winners.size), misfit, cure)
    warn(f"{misfit}, so its rows are sheared, as they are in Caffe", cure)
    flat = ops.reshape(resized(scattered(x, winners.elements, winners.window), winners.size), *x.shape[:2], -1)
    return ops.reshape(resized(flat, (size[0] * size[1],)), *x.shape[:2], *size)
