"""Forks' layers that are a few lines each."""

from collections.abc import Sequence

import numpy as np

from netferry import ops
from netferry.errors import require
from netferry.ir import Node
from netferry.readers.caffe import layout
from netferry.readers.caffe.forks import cascade
from netferry.readers.caffe.layer import Layer, require_fixed
from netferry.system import limits


def selu(layer: Layer, x: Node) -> Node:
    return ops.Elu(layer.params.number("alpha", 1.67326324))(x) * layer.params.number("lambda", 1.050700987)


def concat(layer: Layer, first: Node, *others: Node) -> Node:
    if layer.params.flag("per_fla_fuse"):  # Intel's fork takes in the Permute and the Flatten of SSD's heads.
        require(layer.axis(first, 1) == 1, "`per_fla_fuse` needs `axis` 1")
        joined = ops.concat([ops.flatten(ops.transpose(part, 0, 2, 3, 1)) for part in (first, *others)], 1)
        return ops.reshape(joined, *joined.shape, 1, 1)
    if cascade.joins_routes(layer) and layer.axis(first, 1) == 0:
        layer.implied["joins_routes"] = [True]
        return sum(others, first)
    return layout.concat(layer, first, *others)


def deephi_resize(layer: Layer, x: Node) -> Node:
    """Xilinx's fork resizes as OpenCV does."""
    params, old = layer.params, ops.map_shape(x)[2:]
    if params.has("new_height", "new_width"):
        new = [params.count("new_height"), params.count("new_width")]
    else:
        scales = [params.positive("scale_h"), params.positive("scale_w")]
        if any(scale % 1 for scale in scales):
            require_fixed(old, "the size of its map, as its scale is not whole")
        new = [int(size * scale) if scale % 1 else size * int(scale) for size, scale in zip(old, scales, strict=True)]
    require(0 < min(new) <= max(new) <= limits.CHANNELS, f"it cannot resize to {new[0]}x{new[1]}")
    if not params.has("resize_type"):
        cause = "DeephiResize has no `resize_type`, so it is read as NEAREST, as Xilinx's Darknet converter means it"
        layer.scope.say(cause, "Write `resize_type: BILINEAR` if it was trained so")
    if params.choice("resize_type", ("BILINEAR", "NEAREST"), "NEAREST") == "BILINEAR":
        return ops.Bilinear((new[0], new[1]), "half_pixel")(x)
    return nearest(x, new)


def nearest(x: Node, new: Sequence[int]) -> Node:
    """As OpenCV's INTER_NEAREST."""
    old = x.shape[2:]
    if not (new[0] % old[0] or new[1] % old[1]):
        return ops.Upsample((new[0] // old[0], new[1] // old[1]))(x)
    require_fixed(old, "the size of its map")
    for axis, (before, after) in enumerate(zip(old, new, strict=True), 2):
        x = ops.take(x, np.minimum(np.floor(np.arange(after) * (1 / (after / before))), before - 1), axis)
    return x
