"""The endings that `--head` gives a detector, whatever format it came in."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from netferry import ops
from netferry.errors import Error, at, here, require
from netferry.ir import Node, OutputMeaning
from netferry.ops.suppression import detection_rows
from netferry.options import ReadOptions
from netferry.readers.shared.results import own

Outputs = dict[str, tuple[Node, OutputMeaning]]
_MOST_CLASSES = 4096  # Where each has its own boxes, the scores grow with the square of this.
ENDING_NAMES = ("boxes", "scores", "detections")
# Of the inputs of an SSD's DetectionOutput.
RAW_MEANINGS = (
    OutputMeaning(layout="[image, prior * 4]: the offsets from each prior box"),
    OutputMeaning(layout="[image, prior * class]: scores"),
    OutputMeaning(layout="[1, 2, prior * 4]: each prior box's (x1, y1, x2, y2), then its variances"),
)


def nodes_of(outputs: Outputs) -> dict[str, Node]:
    return {name: node for name, (node, _) in outputs.items()}


def meanings_of(outputs: Outputs) -> dict[str, OutputMeaning]:
    return {name: meaning for name, (_, meaning) in outputs.items()}


def require_free_names(ending: Outputs, taken: Iterable[str], options: ReadOptions) -> None:
    if clashes := sorted(ending.keys() & taken):
        cause = f"--head {options.head} adds the output {clashes[0]!r}, and that name is taken"
        raise Error(cause, "Use --head native")


def _decoded(head: Node) -> tuple[Node, Node, int]:
    """Boxes, scores and the background's label. There are more boxes than scores if each class has its own."""
    op, (locations, scores, priors) = head.op, head.inputs
    assert isinstance(op, ops.DetectionOutput)
    with at(head.location):
        return op.decode(locations, priors), ops.reshape(scores, *op.counts(*head.inputs)), op.background


def endings(heads: Sequence[Node], options: ReadOptions) -> Outputs:
    """What `--head boxes` or `--head nms` puts in the place of these DetectionOutput nodes."""
    all_boxes, all_scores, backgrounds = zip(*map(_decoded, heads), strict=True)
    classes = all_scores[0].shape[2]
    agree = all(scores.shape[2] == classes for scores in all_scores) and len(set(backgrounds)) == 1
    require(agree, "the detection layers differ in their classes", "Use --head native")
    with at(heads[-1].location):
        background = backgrounds[0] if 0 <= backgrounds[0] < classes else None
        if all(boxes.shape[1] == scores.shape[1] for boxes, scores in zip(all_boxes, all_scores, strict=True)):
            return chosen_ending(all_boxes, all_scores, options, background)
        cause = "--head cannot join several detection layers in which each class has its own boxes"
        require(len(heads) == 1, cause, "Use --head native")
        [boxes], [scores] = all_boxes, all_scores
        boxes = _without(background, ops.reshape(boxes, *scores.shape, 4))
        return per_class_ending(boxes, scores, options, background)


def _without(background: int | None, by_class: Node) -> Node:
    """Leaves the background out of the classes, which are the third axis."""
    if background is None:
        return by_class
    parts = by_class[:, :, :background], by_class[:, :, background + 1 :]
    return ops.concat([part for part in parts if part.shape[2]], 2)


def per_class_ending(boxes: Node, scores: Node, options: ReadOptions, background: int | None) -> Outputs:
    """The same endings, where each class but the background has its own boxes. They are listed class by class.

    Scores are [N, K, classes], and boxes are [N, K, classes that have boxes, 4].
    """
    images, count, classes = scores.shape
    require(classes <= _MOST_CLASSES, f"--head cannot list {classes} classes", "Use --head native")
    labels = [label for label in range(classes) if label != background]
    boxes, by_class = ops.transpose(boxes, 0, 2, 1, 3), ops.transpose(_without(background, scores), 0, 2, 1)
    listed = ops.reshape(boxes, images, len(labels) * count, 4)
    if options.head == "boxes":
        own_column = ops.reshape(by_class, *by_class.shape, 1) * np.eye(classes)[labels, None]
        return boxes_ending([listed], [ops.reshape(own_column, images, len(labels) * count, classes)], background)
    with at(replace(here(), layer="detections")):
        suppress = ops.Suppress(options.score_threshold, options.iou_threshold, options.max_detections)
        groups = images * len(labels)
        kept = suppress(ops.reshape(boxes, groups, count, 4), ops.reshape(by_class, groups, 1, count))
        rows = detection_rows(listed, by_class, ops.reshape(kept, *by_class.shape), labels, options.max_detections)
        return {"detections": (own(rows), ops.DETECTIONS)}


def chosen_ending(
    boxes: Sequence[Node], scores: Sequence[Node], options: ReadOptions, background: int | None = None
) -> Outputs:
    """`--head boxes` or `--head nms`, whichever the options ask for."""
    outputs = boxes_ending(boxes, scores, background)
    return outputs if options.head == "boxes" else nms_ending(outputs, options)


def boxes_ending(boxes: Sequence[Node], scores: Sequence[Node], background: int | None = None) -> Outputs:
    """`--head boxes`, from each head's [N, K, 4] corners and [N, K, C] scores."""
    layout = f"{ops.SCORES.layout}, where class {background} is the background"
    meaning = ops.SCORES if background is None else replace(ops.SCORES, layout=layout, background=background)
    with at(replace(here(), layer="boxes")):
        outputs = {"boxes": (own(ops.concat(boxes, 1)), ops.BOXES)}
    with at(replace(here(), layer="scores")):
        return outputs | {"scores": (own(ops.concat(scores, 1)), meaning)}


def nms_ending(decoded: Outputs, options: ReadOptions) -> Outputs:
    """`--head nms`, from the outputs of `--head boxes`."""
    (boxes, _), (scores, meaning) = decoded["boxes"], decoded["scores"]
    with at(replace(here(), layer="detections")):
        if meaning.background is not None:
            scores = scores * (np.arange(scores.shape[2]) != meaning.background)
        limits = options.score_threshold, options.iou_threshold, options.max_detections
        return {"detections": (ops.best_detections(boxes, scores, *limits), ops.DETECTIONS)}
