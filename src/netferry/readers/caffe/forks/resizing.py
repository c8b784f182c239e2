"""Xilinx's DeephiResize, and the nearest-neighbour rule that it shares with OpenCV."""

from collections.abc import Sequence

import numpy as np

from netferry import ops
from netferry.errors import require
from netferry.ir import Node
from netferry.readers.caffe.layer import Layer, require_fixed
from netferry.system import limits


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
        layer.scope.warn_once(cause, "Write `resize_type: BILINEAR` if it was trained so")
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
