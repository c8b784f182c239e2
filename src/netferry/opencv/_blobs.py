"""Arrays as OpenCV 4 takes and gives them."""

from typing import Any

import numpy as np

from netferry.ir import FLOAT, Array
from netferry.opencv._cv import BAD_ARGUMENT, cv2, failure

_SCALAR_LENGTH = 4


def as_blob(given: Any, what: str) -> Array:
    """A float32 copy, so that the caller may reuse its array."""
    array = given.get() if isinstance(given, cv2.UMat) else given
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "buif" or not array.size:
        raise failure(f"{what} must be a NumPy array of numbers, and not empty", code=BAD_ARGUMENT)
    return np.array(array, FLOAT, order="C", ndmin=1)


def as_mat(array: Array) -> Array:
    """OpenCV 4 has no array of fewer than two axes."""
    return array if array.ndim > 1 else array.reshape(-1, 1)


def normalize(blob: Array, scale: float, mean: Any) -> None:
    """The mean is OpenCV's Scalar: what it leaves out is 0, so a lone number counts for the first channel only."""
    try:
        means, factor = np.zeros(_SCALAR_LENGTH, FLOAT), np.float32(float(scale))
        given = np.ravel(() if mean is None else mean)
        means[: len(given)] = given
    except (TypeError, ValueError):
        raise failure("`scalefactor` takes a number, and `mean` up to four", code=BAD_ARGUMENT) from None
    means = means[: blob.shape[1] if blob.ndim > 1 else 1]
    if (means != means[0]).any():
        if len(means) != blob.shape[1]:
            raise failure("a mean for each channel needs a blob of at most four channels", code=BAD_ARGUMENT)
        blob -= means.reshape(-1, *[1] * (blob.ndim - 2))
    elif means[0]:
        blob -= means[0]
    if factor != 1:
        blob *= factor


class AsyncArray:
    """What `Net.forwardAsync` gives. Its result is always ready."""

    def __init__(self, result: Array) -> None:
        self._result: Array | None = result

    def valid(self) -> bool:
        return self._result is not None

    def wait_for(self, timeoutNs: float) -> bool:
        return self.valid()

    def release(self) -> None:
        self._result = None

    def get(self, timeoutNs: float | None = None) -> Any:
        result, self._result = self._result, None
        if result is None:
            raise failure("this result has been fetched already", code=BAD_ARGUMENT)
        return result if timeoutNs is None else (True, result)
