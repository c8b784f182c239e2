"""The SSD fork's PriorBox and DetectionOutput, and the other endings that `--head` gives a detector."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from netferry import ops
from netferry.errors import at, require
from netferry.ir import Node, OutputMeaning
from netferry.options import ReadOptions
from netferry.readers.caffe.fields import Fields
from netferry.readers.caffe.layer import Layer
from netferry.readers.inputs import own

_MAX_RATIOS = 256
RAW_MEANINGS = (
    OutputMeaning(layout="[image, prior * 4]: the offsets from each prior box"),
    OutputMeaning(layout="[image, prior * class]: scores"),
    OutputMeaning(layout="[1, 2, prior * 4]: each prior box's (x1, y1, x2, y2), then its variances"),
)


def _ratios(params: Fields) -> tuple[float, ...]:
    ratios, given, flip = [1.0], params.positives("aspect_ratio"), params.flag("flip", True)
    require(len(given) <= _MAX_RATIOS, f"it has more than {_MAX_RATIOS} aspect ratios")
    for ratio in given:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    return tuple(ratios[1:])


def _pair(params: Fields, both: str, stem: str) -> tuple[float, float] | None:
    if not params.has(f"{stem}_h", f"{stem}_w"):
        return (params.positive(both),) * 2 if params.has(both) else None
    if params.has(both):
        raise params.error(both, f"it has both `{both}` and `{stem}_h` or `{stem}_w`", "Keep one form")
    return params.positive(f"{stem}_h"), params.positive(f"{stem}_w")


def prior_box(layer: Layer, features: Node, image: Node | None = None) -> Node:
    params = layer.params
    size, variances = _pair(params, "img_size", "img"), params.positives("variance") or [0.1]
    require(image or size, "it needs the image as its second bottom")
    # The fork keeps these in integers.
    least, most = (tuple(float(int(size)) for size in params.positives(name)) for name in ("min_size", "max_size"))
    op = ops.PriorBox(
        min_sizes=least,
        max_sizes=most,
        ratios=_ratios(params),
        image_size=size and (int(size[0]), int(size[1])),
        steps=_pair(params, "step", "step"),
        offset=params.number("offset", 0.5),
        clip=params.flag("clip"),
        variances=tuple(variances * 4 if len(variances) == 1 else variances),
    )
    return op(features, image or features)


def detection_output(layer: Layer, locations: Node, scores: Node, priors: Node, image: Node | None = None) -> Node:
    """The image, if given, is only for the fork's own display."""
    params, suppression = layer.params, layer.params.child("nms_param")
    require(not image or image.rank == 4, "a fourth bottom, as RefineDet's fork has, is not supported")
    if not params.flag("normalized_bbox", True):
        raise params.error("normalized_bbox", "boxes in pixels, as OpenCV's `normalized_bbox` asks, are not supported")
    coding: Any = params.choice("code_type", ("CORNER", "CENTER_SIZE", "CORNER_SIZE"), "CORNER", first=1)
    op = ops.DetectionOutput(
        coding=coding,
        iou_threshold=suppression.number("nms_threshold", 0.3),
        score_threshold=params.number("confidence_threshold", ops.DetectionOutput.score_threshold),
        background=params.integer("background_label_id", 0),
        top_k=max(suppression.integer("top_k", -1), -1),
        keep_top_k=max(params.integer("keep_top_k", -1), -1),
        share_location=params.flag("share_location", True),
        variance_in_target=params.flag("variance_encoded_in_target"),
        eta=suppression.positive("eta", 1),
        clip_before=params.flag("clip"),  # From the fork that trained OpenCV's face detector.
    )
    require(op.iou_threshold >= 0 and op.eta <= 1, "`nms_threshold` cannot be negative, nor `eta` above 1")
    (_, count, classes), declared = op.counts(locations, scores, priors), params.count("num_classes")
    if classes != declared:
        cause = f"{count} prior boxes of {declared} classes do not fit {math.prod(scores.shape[1:])} scores"
        raise params.error("num_classes", cause, "Check `num_classes`, and the prior boxes' sizes and ratios")
    return op(locations, scores, priors)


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
        layout = ops.SCORES.layout + f", where class {background} is the background" * has_background
        return {"boxes": (boxes, ops.BOXES), "scores": (scores, replace(ops.SCORES, layout=layout))}
    with at(replace(source, layer="detections")):
        scores = scores * (np.arange(classes) != background) if has_background else scores
        limits = options.score_threshold, options.iou_threshold, options.max_detections
        return {"detections": (ops.best_detections(boxes, scores, *limits), ops.DETECTIONS)}
