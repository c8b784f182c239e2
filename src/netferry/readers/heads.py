"""The endings that `--head` gives a detector, whatever format it came in."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from netferry import ops
from netferry.errors import Error, at, here, require
from netferry.ir import Node, OutputMeaning
from netferry.options import ReadOptions
from netferry.readers.shared.results import own

Outputs = dict[str, tuple[Node, OutputMeaning]]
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
    """Boxes, scores and the background's label."""
    op, (locations, scores, priors) = head.op, head.inputs
    assert isinstance(op, ops.DetectionOutput)
    with at(head.location):
        require(op.share_location, "each class has its own boxes, which only --head native or none can give")
        return op.decode(locations, priors), ops.reshape(scores, *op.counts(*head.inputs)), op.background


def endings(heads: Sequence[Node], options: ReadOptions) -> Outputs:
    """What `--head boxes` or `--head nms` puts in the place of these DetectionOutput nodes."""
    all_boxes, all_scores, backgrounds = zip(*map(_decoded, heads), strict=True)
    classes, background = all_scores[0].shape[2], backgrounds[0]
    agree = all(scores.shape[2] == classes for scores in all_scores) and len(set(backgrounds)) == 1
    require(agree, "the detection layers differ in their classes", "Use --head native")
    with at(heads[-1].location):
        return chosen_ending(all_boxes, all_scores, options, background if 0 <= background < classes else None)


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
