"""`--head nms` as one op, as ncnn suppresses boxes and ranks the survivors in one layer."""

from dataclasses import dataclass

import numpy as np

from netferry import ops
from netferry.ir import Array, Context, Network, Node, Op, Shape, constant, evaluate_nodes, reachable
from netferry.ops.suppression import detection_rows
from netferry.passes import simplify


@dataclass(frozen=True)
class BestDetections(Op):
    """`ops.best_detections`: boxes [N, K, 4] and scores [N, K, C] to `DETECTIONS` of [N, rows, 7]."""

    score_threshold: float
    iou_threshold: float
    rows: int
    never_inverted: bool  # No box's second corner can lie before its first.

    discontinuous = True
    foldable = False

    def infer(self, boxes: Node, scores: Node) -> Shape:
        return (boxes.shape[0], self.rows, 7)

    def compute(self, boxes: Array, scores: Array) -> Array:
        return evaluate_nodes([self.lower(constant(boxes), constant(scores))], {})[0]

    def lower(self, boxes: Node, scores: Node) -> Node:
        return ops.best_detections(boxes, scores, self.score_threshold, self.iou_threshold, self.rows)


def keeps_corners_in_order(decoding: Op) -> bool:
    return isinstance(decoding, ops.DecodeBoxes) and decoding.coding == "CENTER_SIZE" and not decoding.clip


def _is_never_inverted(boxes: Node) -> bool:
    if isinstance(boxes.op, ops.Identity) or boxes.op == ops.Concat(1):
        return all(map(_is_never_inverted, boxes.inputs))
    return keeps_corners_in_order(boxes.op)


def _is_same_formula(a: Node, b: Node) -> bool:
    if a is b or (a.shape, a.dtype, len(a.inputs)) != (b.shape, b.dtype, len(b.inputs)):
        return a is b
    if a.weights and b.weights:
        return np.array_equal(a.weights.read(), b.weights.read())
    return a.op == b.op and all(map(_is_same_formula, a.inputs, b.inputs))


def recognize_best_detections(node: Node, context: Context) -> Node | None:
    """Builds the rows anew from the last suppression before the node, and sees whether that gives the node."""
    if node.rank != 3 or node.shape[2] != 7 or not isinstance(node.op, ops.Select):
        return None
    kept = next((part for part in reversed(reachable([node])) if isinstance(part.op, ops.Suppress)), None)
    if not kept or not isinstance(op := kept.op, ops.Suppress) or op.eta < 1 or op.limit != node.shape[1]:
        return None
    boxes, by_class = kept.inputs
    if by_class.op != ops.Transpose((0, 2, 1)):
        return None
    rebuilt = detection_rows(boxes, by_class, kept, range(by_class.shape[1]), op.limit)
    if not _is_same_formula(*simplify(Network({}, {"given": node, "rebuilt": rebuilt})).outputs.values()):
        return None
    best = BestDetections(op.score_threshold, op.iou_threshold, op.limit, _is_never_inverted(boxes))
    return best(boxes, *by_class.inputs)
