"""Greedy suppression as a loop, for a runtime that has no operator for it.

Each trip keeps the best remaining box of every class at once, so the trips are as many as the survivors of the fullest
class. The state is each box's worst overlap with a kept one, or else one of two marks that no overlap reaches.
"""

from functools import partial

from netferry import ops
from netferry.ir import FLOAT, INDEX, LOWEST, Context, Node, constant, rule
from netferry.ops.loop import Repeat

_TOO_WEAK, _KEPT = 1e30, 2e30


def _overlaps(best: Node, *planes: Node) -> Node:
    """The IoU of each class's best box, an index of [B, C, 1], with all boxes, as corners and areas of [B, 1, K]."""
    index = ops.transpose(best, 0, 2, 1)
    x1, y1, x2, y2, area = ((plane, ops.transpose(ops.GatherAlong(2)(plane, index), 0, 2, 1)) for plane in planes)
    width, height = (ops.Relu()(ops.minimum(*high) - ops.maximum(*low)) for low, high in ((x1, x2), (y1, y2)))
    shared = width * height
    return ops.select(shared > 0, shared / (area[0] + area[1] - shared), 0)


def _trip(
    eta: float, _: Node, worst: Node, threshold: Node, room: Node, scores: Node, places: Node, *planes: Node
) -> list[Node]:
    out = worst > threshold
    waiting = ops.select(out, LOWEST, scores)
    # Places are negated indices, so the largest is the first of a tie.
    place = ops.ReduceMax((2,))(ops.select(ops.equal(waiting, ops.ReduceMax((2,))(waiting)), places, LOWEST))
    overlaps = _overlaps(ops.cast(-place, INDEX), *planes)
    worst = ops.select(out, worst, ops.select(ops.equal(places, place), _KEPT, ops.maximum(worst, overlaps)))
    if eta < 1:
        threshold = ops.select(threshold > 0.5, threshold * eta, threshold)
    room = room - 1
    proceed = ops.ReduceMax((0, 1, 2))(ops.select(worst > threshold, ops.full((1,), 0, room), room)) > 0
    return [ops.reshape(proceed), worst, threshold, room]


@rule("Rewrote non-maximum suppression as a loop.")
def suppress_in_a_loop(node: Node, context: Context) -> Node | None:
    if not isinstance(op := node.op, ops.Suppress):
        return None
    boxes, scores = (ops.cast(used, FLOAT) for used in node.inputs)
    x1, y1, x2, y2 = (ops.transpose(boxes, 0, 2, 1)[:, at : at + 1] for at in range(4))
    worst = ops.select(scores > op.score_threshold, 0, _TOO_WEAK)
    threshold, room = constant([min(op.iou_threshold, _TOO_WEAK / 2)], FLOAT), ops.Sizes((op.limit,))()
    carried = constant(True), worst, threshold, room
    fixed = scores, -ops.Range(scores.shape[2])(), x1, y1, x2, y2, (x2 - x1) * (y2 - y1)
    return Repeat(partial(_trip, op.eta), len(carried))(*carried, *fixed) > (_TOO_WEAK + _KEPT) / 2
