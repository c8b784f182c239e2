"""Suppression with ncnn's DetectionOutput layer, which is given boxes that are decoded already.

That layer has no result where it finds nothing, and a layer after it may then kill the process. So one more box, of a
class of its own, always comes out first and is cut off. The plain six-column rows need no layer after it.
"""

from dataclasses import replace

import numpy as np

from netferry import ops
from netferry.errors import Error, at, require
from netferry.ir import FLOAT, LOWEST, Context, Network, Node, OutputMeaning, constant, rewrite, rule
from netferry.targets.ncnn.forms import Detect
from netferry.targets.ncnn.lowerings import MOST_COMPARISONS
from netferry.targets.shared.best_detections import BestDetections

HEADS = ops.DetectionOutput | BestDetections
_FARTHEST = 1e4  # Of the corners that an inverted box is kept clear of.
_SIX_COLUMNS = "one row of (label, score, x1, y1, x2, y2) for each detection, where label 0 is the background"


def _candidates(node: Node, padded: bool) -> tuple[Detect, Node, Node]:
    """The layer for a head, with its boxes [K, 4] and its scores [K, C], of which the background's are lowest."""
    op = node.op
    if isinstance(op, BestDetections):
        boxes, scores = (ops.reshape(used, *used.shape[1:]) for used in node.inputs)
        return Detect(op.score_threshold, op.iou_threshold, -1, op.rows, padded), boxes, scores
    assert isinstance(op, ops.DetectionOutput)
    cure = "Use --head nms, which has one threshold, or --head boxes"
    require(op.eta >= 1 or op.iou_threshold <= 0.5, "ncnn cannot lower the IoU threshold as `eta` does", cure)
    locations, scores, priors = node.inputs
    _, count, classes = op.counts(*node.inputs)
    boxes, scores = ops.reshape(op.decode(locations, priors), -1, 4), ops.reshape(scores, count, classes)
    if op.background > 0 or not op.share_location:
        counted = np.arange(classes) != op.background
        if not op.share_location:  # Each class's box is a candidate of that class alone.
            cause = "ncnn has one box for all classes, and a candidate for each class's own would be too many"
            require(int(count) * classes**2 <= MOST_COMPARISONS, cause, "Use --head none")
            scores, counted = ops.reshape(scores, count, 1, classes), np.diag(counted)
        scores = ops.reshape(ops.minimum(scores, np.where(counted, -LOWEST, LOWEST)), -1, classes)
    return Detect(op.score_threshold, op.iou_threshold, op.top_k, op.rows(count, classes), padded), boxes, scores


def _background(head: Node) -> int:
    """The source's label for ncnn's label 0."""
    return 0 if isinstance(head.op, ops.DetectionOutput) and head.op.background == 0 else -1


def _with_background(head: Node, scores: Node, after: int) -> Node:
    """Its score must be low, as ncnn leaves a box unread where it is high."""
    return ops.Pad((0, 1), (0, after), LOWEST)(scores[:, 1 + _background(head) :])


def _is_upright(head: Node) -> bool:
    return isinstance(head.op, ops.DetectionOutput) and head.op.coding == "CENTER_SIZE"


def _inverted_moved_clear(boxes: Node) -> tuple[Node, Node]:
    """An inverted box overlaps nothing, but for ncnn only once its x1 is beyond every x2. Gives the distance too."""
    distance = (ops.minimum(ops.ReduceMax((0, 1))(ops.Abs()(boxes)), _FARTHEST) + 1) * 2
    is_inverted = ops.cast(ops.ReduceMax((1,))(boxes[:, :2] - boxes[:, 2:]) > 0, FLOAT)
    return boxes + is_inverted * (distance * np.array([1, 0, 0, 0])), distance


def _is_one_image(node: Node) -> bool:
    return isinstance(node.op, HEADS) and node.inputs[0].shape[0] == 1


@rule("Suppressed boxes with ncnn's DetectionOutput layer.")
def seven_columns(node: Node, context: Context) -> Node | None:
    if not _is_one_image(node):
        return None
    layer, boxes, scores = _candidates(node, padded=True)
    distance = None
    if not _is_upright(node):
        boxes, distance = _inverted_moved_clear(boxes)
    scores = _with_background(node, scores, 1)
    best = np.append(np.full(scores.shape[1] - 1, LOWEST), -LOWEST)
    rows = layer(ops.Pad((0, 0), (1, 0))(boxes), ops.concat([scores, constant(best[None])], 0))
    labels, corners = rows[:, :1], rows[:, 2:]
    if _background(node):
        labels = ops.Relu()(labels - 1)  # Padding stays 0.
    if distance:
        corners = corners - ops.cast(corners[:, :1] > corners[:, 2:3], FLOAT) * (distance * np.array([1, 0, 0, 0]))
    if isinstance(node.op, ops.DetectionOutput) and node.op.clip_after:
        corners = ops.Clip(0, 1)(corners)
    return ops.reshape(ops.Pad((0, 1), (0, 0))(ops.concat([labels, rows[:, 1:2], corners], 1)), *node.shape)


def _head_of(output: Node) -> Node | None:
    while isinstance(output.op, ops.Reshape | ops.Identity):
        [output] = output.inputs
    return output if _is_one_image(output) else None


def with_six_columns(network: Network, flag: str) -> Network:
    """Its detections come straight from the layer, as the programs among ncnn's examples read them."""
    heads = {name: head for name, node in network.outputs.items() if (head := _head_of(node))}
    require(heads, f"{flag} is for a detector that suppresses its boxes", f"Add --head nms, or leave out {flag}")
    outputs, meanings = dict(network.outputs), dict(network.meanings)
    for name, head in heads.items():
        if isinstance(head.op, ops.DetectionOutput) and (head.op.clip_after or not _is_upright(head)):
            cause = "its boxes are clipped after suppression or coded as corners, which takes layers after ncnn's own"
            raise Error(cause, f"Leave out {flag}", head.location)
        with at(head.location):
            layer, boxes, scores = _candidates(head, padded=False)
            outputs[name] = ops.reshape(layer(boxes, _with_background(head, scores, 0)), 1, layer.rows, 6)
        layout = _SIX_COLUMNS + (", so each class is one higher than in the source" if _background(head) else "")
        meanings[name] = OutputMeaning("detections", layout, _background(head))
    return rewrite(replace(network, outputs=outputs, meanings=meanings))
