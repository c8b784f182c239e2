"""Small networks on which runtimes are known to part ways: ties, thresholds, empty boxes and faulty fusions."""

import numpy as np

from netferry import ops
from netferry.errors import Location, at
from netferry.ir import FLOAT, INDEX, Input, Network, constant
from netferry.ops import Window

from support.graphs import Maker, _fake_quantize, _ssd

_POINT = Window.square(1)


def _tied(x, k):
    return ops.cast(ops.TopK(k, 1)(ops.Floor()(x * 1.5)), FLOAT)


def _suppressed(x, iou, eta=1.0, threshold=0.25, limit=20):
    """Boxes on a coarse grid, so that many are empty, scores tie, and overlaps equal the threshold."""
    rows = ops.reshape(ops.Floor()(x * 1.2) + 3, x.shape[0], -1, 8)
    boxes = ops.concat([rows[..., :2], rows[..., :2] + rows[..., 2:4] - 1], 2) / 8
    return ops.cast(ops.Suppress(threshold, iou, limit, eta)(boxes, ops.transpose(rows[..., 4:] / 8, 0, 2, 1)), FLOAT)


def _binary_convolution(m, x):
    kernel = _fake_quantize(m.weights(8, 4, 3, 3), 2, 0, 0, -0.5, 0.5)
    return ops.Conv(Window.square(3, 1, 1))(_fake_quantize(x[:, :4], 2, -1, 1), kernel)


def _permuted(m, x):
    return m.conv(ops.take(ops.Relu()(m.conv(x, 8, _POINT)), [0, 4, 1, 5, 2, 6, 3, 7], 1), 4, _POINT)


def _strided(m, x):
    return m.conv(x, 4, Window.square(1, 2))


def _quantized(x, scale, zero, axis=None):
    return ops.QuantizeDequantize(axis)(x, constant(scale, FLOAT), constant(zero, np.uint8))


EDGES = {
    "ties-few": lambda m, x: _tied(x, 3),
    "ties-many": lambda m, x: _tied(ops.flatten(x), 40),
    "suppress-at-threshold": lambda m, x: _suppressed(x, 0.5),
    "suppress-any-overlap": lambda m, x: _suppressed(x, 0.0),
    "suppress-limit": lambda m, x: _suppressed(x, 0.25, limit=3),
    "suppress-any-score": lambda m, x: _suppressed(x, 0.5, threshold=-1.0),
    "suppress-adaptive": lambda m, x: _suppressed(x, 0.8, eta=0.9),
    "detections-adaptive": lambda m, x: _ssd(m, x, iou_threshold=0.7, eta=0.9, top_k=20, keep_top_k=30),
    "detections-no-background": lambda m, x: _ssd(m, x, background=-1, keep_top_k=50, clip_before=True),
    "detections-no-variances": lambda m, x: _ssd(m, x, variance_in_target=True, top_k=20, keep_top_k=200),
    "detections-inverted": lambda m, x: _ssd(m, x, coding="CORNER", top_k=20, keep_top_k=30, background=2),
    "detections-corner-size": lambda m, x: _ssd(m, x, coding="CORNER_SIZE", top_k=20, keep_top_k=30),
    "permutation": _permuted,
    "binary-convolution": _binary_convolution,
    "quantized-pool": lambda m, x: ops.MaxPool(Window.square(3, 2, 1))(_quantized(x, 0.02, 0)),
    "quantized-channels": lambda m, x: _quantized(x, np.linspace(0.005, 0.015, 8), np.arange(8) * 10, 1),
    "integer-division": lambda m, x: ops.cast(ops.cast(x * 20, INDEX) / 3, FLOAT),
    "endless-clip": lambda m, x: ops.Clip(0, np.inf)(x) + ops.Clip(-np.inf, 0.3)(x),
    "odd-upsample": lambda m, x: ops.Upsample((7, 41))(x),
    "resize-to-a-point": lambda m, x: ops.Bilinear((1, 1), "align_corners")(x),
    "tiny-norm": lambda m, x: ops.L2Normalize((1,))(x * 1e-7),
    "fractional-LRN-bias": lambda m, x: ops.LRN(5, 0.5, 0.75, 1.5)(x),
    "stride-after-padding": lambda m, x: m.conv(m.conv(x, 8, _POINT), 4, Window.square(1, 2, 1)),
    "stride-after-a-padded-layer": lambda m, x: _strided(m, m.conv(m.conv(x, 8, _POINT), 8, Window.square(1, 1, 1))),
    "stride-after-a-pad": lambda m, x: _strided(m, Window.square(1, 1, 1).pad(m.conv(x, 8, _POINT))),
    "gather-from-a-slice": lambda m, x: ops.GatherAlong(3)(x[:, :3], ops.TopK(2, 3)(x[:, 3:6])),
    "detections-background-last": lambda m, x: _ssd(
        m, x, coding="CORNER_SIZE", share_location=False, background=2, top_k=9
    ),
    "input-as-output": lambda m, x: x,
    "constant-output": lambda m, x: m.weights(3, 2),
}


def edge(name):
    with at(Location("edge", 1, "layer")):
        x = Input("x", (2, 8, 6, 10))()
        y = EDGES[name](Maker(0), x)
    return Network({"x": x}, {"y": y}, {"y": ops.DETECTIONS} if name.startswith("detections") else {})
