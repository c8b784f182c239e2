"""Proposal layers, built in or written in Python, in static shapes: rows of zeros make up the number of regions."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np

from netferry import ops
from netferry.errors import require
from netferry.ir import Array, Node, is_open, shape_text, smaller
from netferry.readers.caffe.forks import python
from netferry.readers.caffe.layer import Layer, require_fixed
from netferry.readers.shared.boxes import best_rows, moved

DROPPED = -1e4  # Below any score, and within half precision.
_MAX_ANCHORS = 4096
_TEXT_HEIGHTS = (11, 16, 23, 33, 48, 68, 97, 139, 198, 283)


@dataclass(frozen=True)
class Settings:
    """The defaults are py-faster-rcnn's. An `nms_thresh` of 1 suppresses nothing."""

    pre_nms_topn: int = 6000
    post_nms_topn: int = 300
    nms_thresh: float = 0.7
    min_size: float = 16

    def chosen(self, layer: Layer) -> "Settings":
        """With what `--proposals` changes."""
        layer.scope.proposers.append(layer.entry)
        given = asdict(self) | dict(layer.scope.options.proposals)
        return Settings(int(given["pre_nms_topn"]), int(given["post_nms_topn"]), given["nms_thresh"], given["min_size"])

    def stated(self, layer: Layer, project: str) -> "Settings":
        """For a Python layer, whose project keeps them outside the prototxt."""
        settings = self.chosen(layer)
        listed = ",".join(f"{name}={value:g}" for name, value in asdict(settings).items())
        cure = "The prototxt does not hold these settings: change any that your project changes with --proposals"
        layer.scope.warn_once(f"this Python layer is read as the proposal layer of {project}, with {listed}", cure)
        return settings


def best_regions(boxes: Node, scores: Node, settings: Settings, scale: Node | float = 1) -> list[Node]:
    """From boxes of [1, K, 4] and scores of [1, K, 1]: regions of [R, 5] and scores of [R, 1], best first."""
    if settings.min_size:
        sides = boxes[..., 2:] - boxes[..., :2] + 1
        too_small = ops.minimum(sides[..., :1], sides[..., 1:]) < scale * settings.min_size
        scores = ops.select(too_small, DROPPED, scores)
    before, after = smaller(settings.pre_nms_topn, boxes.shape[1]), settings.post_nms_topn
    if settings.nms_thresh < 1:
        boxes, scores = best_rows(boxes, scores, before)
        suppress = ops.Suppress(DROPPED, settings.nms_thresh, after)
        kept = suppress(boxes + np.array([0, 0, 1, 1]), ops.transpose(scores, 0, 2, 1))
        scores = ops.select(ops.transpose(kept, 0, 2, 1), scores, DROPPED)
        if is_open(before) or before < after:
            boxes, scores = (ops.Pad((0, 0, 0), (0, after, 0), DROPPED)(part) for part in (boxes, scores))
    else:
        after = smaller(after, before)
    boxes, scores = best_rows(boxes, scores, after)
    tops = (ops.Pad((0, 0, 1), (0, 0, 0))(boxes), scores)
    return [ops.reshape(ops.select(scores > DROPPED, top, 0), after, top.shape[2]) for top in tops]


def require_one_image(images: int) -> None:
    require_fixed(images, "the batch at one image")
    require(images == 1, f"it takes one image, not {images}")


def cell_origins(x: Node, stride: int) -> Node:
    """Of a map's cells: [1, H * W, 1, (x, y)] in pixels."""
    return ops.cell_grid(*x.shape[2:]) * stride


def clipped(boxes: Node, info: Node) -> Node:
    """To an image whose height and width begin `info`."""
    return ops.maximum(ops.minimum(boxes, ops.take(info, [1, 0, 1, 0], 0) - 1), 0)


def _by_anchor(layer: Layer, bottoms: tuple[Node, Node, Node], anchors: int, offsets: int) -> tuple[Node, Node, Node]:
    """Objects' scores as [1, K, 1], offsets as [1, H * W, A, offsets], and `im_info` as a vector."""
    scores, deltas, info = bottoms
    images, channels, height, width = ops.map_shape(deltas)
    require_one_image(images)
    require(channels == offsets * anchors, f"it has {anchors} anchors, and {channels} channels of offsets")
    fits = ops.map_shape(scores) == (1, 2 * anchors, height, width)
    require(fits, f"scores of {shape_text(scores.shape)} do not fit offsets of {shape_text(deltas.shape)}")
    require(math.prod(info.shape) >= 3, "its third bottom must hold the image's height, width and scale")
    layer.expects(info, None)
    return (
        ops.reshape(ops.transpose(scores[:, anchors:], 0, 2, 3, 1), 1, -1, 1),
        ops.reshape(ops.transpose(deltas, 0, 2, 3, 1), 1, height * width, anchors, offsets),
        ops.reshape(info, -1),
    )


def _anchor_sizes(base: int, ratios: list[float], scales: list[float], rounded: Callable[[float], int]) -> Array:
    ratios, scales = ratios or [0.5, 1, 2], scales or [8, 16, 32]
    require(len(ratios) * len(scales) <= _MAX_ANCHORS, f"it has more than {_MAX_ANCHORS} anchors for each cell")
    sizes = []
    for ratio in ratios:
        width = rounded(math.sqrt(base * base / ratio))
        sizes += [(width * scale, rounded(width * ratio) * scale) for scale in scales]
    return np.array(sizes, float)


def _propose(
    layer: Layer, bottoms: tuple[Node, Node, Node], base: int, stride: int, sizes: Array, settings: Settings
) -> list[Node]:
    scores, deltas, info = _by_anchor(layer, bottoms, len(sizes), 4)
    boxes = moved(cell_origins(bottoms[1], stride) + base / 2, sizes, deltas)
    regions = best_regions(clipped(ops.reshape(boxes, 1, -1, 4), info), scores, settings, info[2:3])
    return regions[: len(layer.entry.tops)]


def proposal(layer: Layer, scores: Node, deltas: Node, info: Node, *, drops_small: bool = True) -> list[Node]:
    params, usual = layer.params, Settings()
    base, stride = params.count("base_size", 16), params.count("feat_stride", 16)
    sizes = _anchor_sizes(base, params.positives("ratio"), params.positives("scale"), lambda size: int(size + 0.5))
    settings = Settings(
        params.count("pre_nms_topn", usual.pre_nms_topn),
        params.count("post_nms_topn", usual.post_nms_topn),
        params.number("nms_thresh", usual.nms_thresh),
        params.number("min_size", usual.min_size) * drops_small,
    )
    return _propose(layer, (scores, deltas, info), base, stride, sizes, settings.chosen(layer))


def _in_python(layer: Layer, bottoms: tuple[Node, Node, Node], settings: Settings, *, has_base: bool) -> list[Node]:
    """NumPy rounds halves to the even number, and C away from zero."""
    given = python.settings(layer)
    base = given.count("base_size", 16) if has_base else 16
    sizes = _anchor_sizes(base, given.positives("ratios"), given.positives("scales"), round)
    given.integers("num_classes")  # PVANet's, for training.
    return _propose(layer, bottoms, base, given.count("feat_stride"), sizes, settings)


def faster_rcnn(layer: Layer, scores: Node, deltas: Node, info: Node) -> list[Node]:
    return _in_python(layer, (scores, deltas, info), Settings().stated(layer, "py-faster-rcnn"), has_base=False)


def ssh(layer: Layer, scores: Node, deltas: Node, info: Node) -> list[Node]:
    best = int(layer.scope.options.proposals.get("pre_nms_topn", 1000))
    return _in_python(layer, (scores, deltas, info), Settings(best, best, 1, 0).stated(layer, "SSH"), has_base=True)


def ctpn(layer: Layer, scores: Node, deltas: Node, info: Node) -> list[Node]:
    """Every anchor's box, unsorted. Only its height and its place down the image are predicted."""
    layer.scope.warn_once("this Python layer is read as the proposal layer of CTPN")
    stride = python.settings(layer).count("feat_stride")
    chances, offsets, info = _by_anchor(layer, (scores, deltas, info), len(_TEXT_HEIGHTS), 2)
    tops, bottoms = np.trunc(7.5 + np.array([[-1], [1]]) * (np.array(_TEXT_HEIGHTS) // 2))[..., None]
    origins, heights = cell_origins(deltas, stride), bottoms - tops + 1
    middles = origins[..., 1:] + (tops + bottoms) / 2 + offsets[..., :1] * heights
    halves = ops.Exp()(offsets[..., 1:]) * (heights / 2)
    lefts = ops.Broadcast(middles.shape)(origins[..., :1])
    boxes = ops.concat([lefts, middles - halves, lefts + 15, middles + halves], 3)
    return [clipped(ops.reshape(boxes, -1, 4), info), ops.reshape(chances, -1, 1)][: len(layer.entry.tops)]
