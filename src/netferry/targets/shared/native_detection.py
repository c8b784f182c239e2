"""SSD's detection layer, as OpenVINO and OpenCV have inherited it from Caffe."""

from typing import Any

from netferry import ops
from netferry.ir import Context, Node


def is_expressible(op: ops.DetectionOutput) -> bool:
    return op.coding != "CORNER_SIZE" and not op.is_adaptive


def _operands(op: ops.DetectionOutput, node: Node) -> tuple[Node, ...]:
    locations, scores, priors = node.inputs
    priors = ops.reshape(priors, *priors.shape[:3])[:, : 1 if op.variance_in_target else 2]
    return ops.flatten(locations), ops.flatten(scores), priors


def is_ready(op: ops.DetectionOutput, node: Node) -> bool:
    return is_expressible(op) and _operands(op, node) == node.inputs


def flatten_operands(node: Node, context: Context) -> Node | None:
    op = node.op
    if isinstance(op, ops.DetectionOutput) and is_expressible(op) and not is_ready(op, node):
        return op(*_operands(op, node))
    return None


def settings(op: ops.DetectionOutput, node: Node) -> dict[str, Any]:
    return {
        "num_classes": op.counts(*node.inputs)[2],
        "background_label_id": op.background,
        "top_k": max(op.top_k, -1),
        "keep_top_k": max(op.keep_top_k, -1),
        "code_type": op.coding,
        "share_location": op.share_location,
        "variance_encoded_in_target": op.variance_in_target,
        "nms_threshold": float(op.iou_threshold),
        "confidence_threshold": float(op.score_threshold),
        "clip_before_nms": op.clip_before,
        "clip_after_nms": op.clip_after,
        "normalized": True,
    }
