"""The steps that detectors' own layers share. Coordinates lie along the last axis."""

from collections.abc import Sequence

import numpy as np

from netferry import ops
from netferry.ir import Array, Node


def prior_variances(given: Sequence[float]) -> tuple[float, ...]:
    """SSD's prior boxes state four variances, one for all, or none."""
    return tuple(given) * 4 if len(given) == 1 else tuple(given) or (0.1,) * 4


def corners_of(boxes: Node) -> Node:
    """From (x, y, width, height)."""
    centre, half = boxes[..., :2], boxes[..., 2:] * 0.5
    return ops.concat([centre - half, centre + half], -1)


def centres_of(corners: Node) -> Node:
    """To (x, y, width, height)."""
    low, high = corners[..., :2], corners[..., 2:]
    return ops.concat([(low + high) * 0.5, high - low], -1)


def moved(centres: Node, sizes: Node | Array, deltas: Node) -> Node:
    """The corners of boxes after the R-CNN family's offsets of (x, y, width, height)."""
    centres, halves = centres + deltas[..., :2] * sizes, ops.Exp()(deltas[..., 2:]) * (sizes * 0.5)
    return ops.concat([centres - halves, centres + halves], -1)


def best_rows(rows: Node, keys: Node, count: int) -> tuple[Node, Node]:
    """The rows of [N, R, K] with the highest keys of [N, R, 1], best first, and those keys."""
    order = ops.TopK(count, 1)(keys)
    spread = ops.Broadcast((rows.shape[0], count, rows.shape[2]))(order)
    return ops.GatherAlong(1)(rows, spread), ops.GatherAlong(1)(keys, order)


def just_below(threshold: float) -> float:
    """Turns "above" into "at or above"."""
    return float(np.nextafter(np.float32(threshold), np.float32(-np.inf)))
