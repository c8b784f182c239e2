"""The endings that `--head` gives an SSD in place of its DetectionOutput, whatever format it came in."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netferry import ops
from netferry.errors import at, require
from netferry.ir import Node, OutputMeaning
from netferry.options import ReadOptions
from netferry.readers.inputs import own

RAW_MEANINGS = (
    OutputMeaning(layout="[image, prior * 4]: the offsets from each prior box"),
    OutputMeaning(layout="[image, prior * class]: scores"),
    OutputMeaning(layout="[1, 2, prior * 4]: each prior box's (x1, y1, x2, y2), then its variances"),
)


def _decoded(head: Node) -> tuple[Node, Node, int]:
    """Boxes, scores and the background's label."""
    op, (locations, scores, priors) = head.op, head.inputs
    assert isinstance(op, ops.DetectionOutput)
    with at(head.source):
        require(op.share_location, "each class has its own boxes, which only --head native or none can give")
        return op.decode(locations, priors), ops.reshape(scores, *op.counts(*head.inputs)), op.background


def endings(heads: Sequence[Node], options: ReadOptions) -> dict[str, tuple[Node, OutputMeaning]]:
    """What `--head boxes` or `--head nms` puts in the place of these DetectionOutput nodes."""
    all_boxes, all_scores, backgrounds = zip(*map(_decoded, heads), strict=True)
    classes, background, source = all_scores[0].shape[2], backgrounds[0], heads[-1].source
    agree = all(scores.shape[2] == classes for scores in all_scores) and len(set(backgrounds)) == 1
    require(agree, "the detection layers differ in their classes", "Use --head native")
    with at(replace(source, layer="boxes")):
        boxes = own(ops.concat(all_boxes, 1))
    with at(replace(source, layer="scores")):
        scores = own(ops.concat(all_scores, 1))
    has_background = 0 <= background < classes
    if options.head == "boxes":
        layout = f"{ops.SCORES.layout}, where class {background} is the background"
        meaning = replace(ops.SCORES, layout=layout, background=background) if has_background else ops.SCORES
        return {"boxes": (boxes, ops.BOXES), "scores": (scores, meaning)}
    with at(replace(source, layer="detections")):
        scores = scores * (np.arange(classes) != background) if has_background else scores
        limits = options.score_threshold, options.iou_threshold, options.max_detections
        return {"detections": (ops.best_detections(boxes, scores, *limits), ops.DETECTIONS)}
