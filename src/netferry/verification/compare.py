"""How far one result is from another, as a share of the largest expected value."""

import math
from typing import Any

import numpy as np

from netferry.ir import Array

# Runtimes compute a sigmoid to a fixed number of decimals, so scores that are all next to zero set no scale.
_SMALLEST_SCALE = {"scores": 1e-2}
FAINT = "next to zero"
_TOP_CLASSES = 5
_ROWS_AT_ONCE = 256


def detection_rows(array: Array) -> Array:
    """Rows of (image, label, score, x1, y1, x2, y2), less the padding of any framework."""
    rows = np.nan_to_num(np.asarray(array, np.float32)).astype(np.float64).reshape(-1, 7)
    return np.asarray(rows[(rows[:, :2] >= 0).all(1) & (np.abs(rows[:, 2]) > 1e-30)])


def _distances(rows: Array, others: Array) -> Array:
    """From each row to its nearest match of the same image and label. 1 stands for none."""
    nearest = np.ones(len(rows))
    for key in np.unique(np.rint(rows[:, :2]), axis=0):
        mine, theirs = (np.flatnonzero((np.rint(side[:, :2]) == key).all(1)) for side in (rows, others))
        for start in range(0, len(mine), _ROWS_AT_ONCE):
            chosen = mine[start : start + _ROWS_AT_ONCE]
            block = rows[chosen, None, 2:]
            gaps = np.abs(others[theirs, 2:] - block) / np.maximum(1, np.abs(block))
            nearest[chosen] = gaps.max(2).min(1, initial=1)
    return nearest


def _as_sets(got: Array, want: Array) -> Array:
    got, want = detection_rows(got), detection_rows(want)
    return np.concatenate([_distances(got, want), _distances(want, got), np.ones(abs(len(got) - len(want)))])


def _by_position(got: Array, want: Array, smallest_scale: float) -> Array:
    wide: Any = np.float32 if want.dtype == np.float32 else np.float64
    got, want = np.asarray(got, wide).reshape(-1), np.asarray(want, wide).reshape(-1)
    with np.errstate(all="ignore"):
        gaps, sizes = np.abs(got - want), np.abs(want)
        if not np.isfinite(gaps).all():  # NaN and infinity must be in the same places.
            finite = np.isfinite(want)
            gaps = np.where(np.isfinite(got) != finite, np.inf, np.where(finite, gaps, 0))
            sizes = sizes[finite]
        return np.asarray(gaps / max(sizes.max(initial=0), smallest_scale))


def comparable(kind: str, got: Array, want: Array) -> bool:
    return got.size % 7 == 0 if kind == "detections" else got.shape == want.shape


def deviations(kind: str, got: Array, want: Array) -> Array:
    """The error of each value or, for detections, of each row of either side."""
    if not comparable(kind, got, want):
        return np.array([math.inf])
    return _as_sets(got, want) if kind == "detections" else _by_position(got, want, _SMALLEST_SCALE.get(kind, 1e-12))


def difference(kind: str, got: Array, want: Array) -> float:
    return float(deviations(kind, got, want).max(initial=0))


def _items(array: Array) -> Array:
    return np.nan_to_num(np.asarray(array, np.float32)).astype(np.float64).reshape(len(np.atleast_2d(array)), -1)


def least_cosine(got: Array, want: Array) -> float:
    """Over the items of the batch. Two zero vectors count as alike."""
    a, b = _items(got), _items(want)
    lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    return float(np.where(lengths > 0, (a * b).sum(1) / np.maximum(lengths, 1e-300), (a == b).all(1)).min())


def _top_classes(got: Array, want: Array) -> str:
    ours, theirs = (np.argsort(-_items(side), 1, kind="stable")[:, :_TOP_CLASSES] for side in (got, want))
    if np.array_equal(ours, theirs):
        return f"the same top {ours.shape[1]} classes"
    item = np.flatnonzero((ours != theirs).any(1))[0]
    return f"top classes {ours[item].tolist()}, expected {theirs[item].tolist()}"


def judged(kind: str, got: Array, want: Array, tolerance: float) -> tuple[float, bool, str]:
    """The error, whether it passes, and what else a reader of this kind of output wants to know."""
    error = difference(kind, got, want)
    passed, remark = error <= tolerance, ""
    if not comparable(kind, got, want):
        remark = f"its shape is {list(got.shape)}, expected {list(want.shape)}"
    elif math.isinf(error):
        remark = "NaN or infinity on one side only"
    elif kind == "detections":
        remark = f"{len(detection_rows(got))} detections, expected {len(detection_rows(want))}"
    elif kind == "classes" and want.size:
        remark = _top_classes(got, want)
    elif kind == "embedding" and want.size:
        cosine = least_cosine(got, want)
        passed, remark = passed and 1 - cosine <= tolerance + 1e-12, f"cosine {cosine:.7f}"
    return error, passed, remark


def weakness(kind: str, want: Array) -> str:
    """Why agreement on this output would prove little, or nothing."""
    if not want.size or (kind == "detections" and not len(detection_rows(want))):
        return "empty"
    values = np.asarray(want[np.isfinite(want)], np.float32)
    if 2 * values.size < want.size:
        return "mostly NaN or infinite"
    low, high = float(values.min()), float(values.max())
    margin = 1e-3 * max(abs(low), abs(high))
    if max(abs(low), abs(high)) < _SMALLEST_SCALE.get(kind, 0):
        return FAINT
    if values.size == 1:
        return "saturated" if abs(low) in (0, 1) else ""
    if high - low <= margin:
        return "constant"
    if values.size == 2:
        return "saturated" if abs(low) <= margin else ""
    between = np.count_nonzero((values > low + margin) & (values < high - margin))
    return "saturated" if kind != "detections" and between < min(3, values.size - 2) else ""
