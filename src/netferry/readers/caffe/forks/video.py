"""The layers of C3D 1.1, on clips of N x C x time x H x W."""

from netferry import ops
from netferry.errors import require
from netferry.ir import Node, Shape, shape_text
from netferry.readers.caffe.layer import Layer
from netferry.readers.caffe.pooling import pool, takes_max
from netferry.readers.caffe.weighted import with_bias


def _geometry(layer: Layer, x: Node) -> tuple[Shape, Shape, Shape]:
    """The kernel, the strides and the padding."""
    require(x.rank == 5, f"it needs a clip of N x C x time x H x W, not {shape_text(x.shape)}")
    params = layer.params
    size, stride, pad = params.count("kernel_size"), params.count("stride", 1), params.integer("pad", 0, least=0)
    return (
        (params.count("kernel_depth"), size, size),
        (params.count("temporal_stride", 1), stride, stride),
        (params.integer("temporal_pad", 0, least=0), pad, pad),
    )


def convolution(layer: Layer, x: Node) -> Node:
    (kernel, strides, pads), outputs = _geometry(layer, x), layer.params.count("num_output")
    window = ops.Window(kernel, strides, pads, pads, (1, 1, 1))
    return ops.Conv(window, 1)(x, *with_bias(layer, (outputs, x.shape[1], *kernel), outputs))


def pooling(layer: Layer, x: Node) -> Node:
    (kernel, strides, pads), is_max = _geometry(layer, x), takes_max(layer)
    require(not (is_max and any(pads)), "C3D pads only for AVE pooling")
    return pool(x, kernel, strides, pads, is_max=is_max, drops=False)
