"""The older OpenCV that a script is told it has, and the shapes that this version gave."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from netferry.opencv._cv import BAD_ARGUMENT, NATIVE, cv2, failure

_FIRST_WITH_FLAT_VECTORS = (4, 5, 4)
_claimed: tuple[int, ...] = _FIRST_WITH_FLAT_VECTORS


def gives_columns() -> bool:
    return _claimed < _FIRST_WITH_FLAT_VECTORS


def vector(values: Any) -> Any:
    """Ids, indices or scores: flat, or as the column that older versions gave."""
    return values[:, None] if gives_columns() and isinstance(values, np.ndarray) else values


def sequence(values: Any) -> Any:
    """A tuple, or the list that older versions gave."""
    return list(values) if gives_columns() else tuple(values)


def _giving_vector(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(function)(lambda *arguments, **keywords: vector(function(*arguments, **keywords)))


def claim(version: str) -> None:
    global _claimed
    if not isinstance(version, str) or not re.fullmatch(r"\d{1,3}\.\d{1,3}\.\d{1,3}(\.\d{1,3})?", version):
        raise failure(f"the version cannot be {version!r}", "Give one such as 4.14.0 or 4.5.3", BAD_ARGUMENT)
    major, minor, revision = _claimed = tuple(map(int, version.split(".")[:3]))
    cv2.__version__ = version
    cv2.getVersionString = lambda: version
    cv2.getVersionMajor, cv2.getVersionMinor, cv2.getVersionRevision = lambda: major, lambda: minor, lambda: revision
    for name in ("NMSBoxes", "NMSBoxesRotated"):
        setattr(cv2.dnn, name, _giving_vector(NATIVE[name]))
