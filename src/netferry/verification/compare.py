"""How far one result is from another, as a share of the largest expected value."""

import math

import numpy as np

from netferry.ir import Array


def tensor_error(got: Array, want: Array) -> float:
    """By position. NaN and infinity must be in the same places."""
    finite = np.isfinite(want)
    if got.shape != want.shape or not np.array_equal(np.isfinite(got), finite):
        return math.inf
    expected = want[finite].astype(np.float64)
    return float(np.abs(got[finite] - expected).max(initial=0) / max(np.abs(expected).max(initial=0), 1e-12))


def detections_error(got: Array, want: Array) -> float:
    """As sets of rows: the distance from the worst-placed row to its nearest twin. Padding is left out."""
    got, want = (rows[(rows[:, 0] >= 0) & (rows[:, 2] > 0)] for rows in (got.reshape(-1, 7), want.reshape(-1, 7)))
    if len(got) != len(want):
        return math.inf
    sides = ((got, want), (want, got))
    distances = (
        (np.abs(others - row) / np.maximum(1, np.abs(row))).max(1).min() for rows, others in sides for row in rows
    )
    return float(max(distances, default=0))


def difference(kind: str, got: Array, want: Array) -> float:
    return detections_error(got, want) if kind == "detections" else tensor_error(got, want)
