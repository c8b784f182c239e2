"""Finding a layer's result among another tool's tensors, by value, at a cost that does not grow with their number."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from netferry.ir import Array, Shape
from netferry.verification.compare import deviations

_PROBES = 512
_BY_MEAN, _BY_ORDER = 16, 48  # How many tensors are tried on each side.
_ALIKE = 0.01  # The mean error of a match that tells how far the file has got.


def _views(array: Array, shape: Sequence[int]) -> list[Array]:
    """The ways that another tool's tensor may hold one of this shape: as it lies, or with the channels last."""
    if array.size != math.prod(shape):
        return []
    moved = [np.moveaxis(array, -1, 1)] if array.ndim > 2 else []
    return [array.reshape(shape), *(view for view in moved if view.shape == tuple(shape))]


class _OfOneShape:
    """A right tensor has nearly the same mean as ours, and a wrong one lies near the last match in the file's order."""

    def __init__(self, fitting: list[Array]) -> None:
        self._views, self._last = fitting, 0
        self._probes = np.random.default_rng(0).integers(0, fitting[0].size, _PROBES)
        self._samples = np.stack([view.flat[self._probes] for view in fitting])
        means = self._mean(self._samples)
        self._order = np.argsort(means)
        self._means = means[self._order]

    @staticmethod
    def _mean(samples: Array) -> Array:
        return np.asarray(np.nan_to_num(samples, posinf=0, neginf=0).mean(-1, np.float64))

    def nearest(self, value: Array) -> Array:
        sample = value.flat[self._probes]
        place = int(np.searchsorted(self._means, self._mean(sample)))
        by_order = np.arange(max(self._last - _BY_ORDER, 0), min(self._last + _BY_ORDER, len(self._views)))
        tried = np.union1d(self._order[max(place - _BY_MEAN, 0) : place + _BY_MEAN], by_order)
        errors = deviations("tensor", self._samples[tried], np.broadcast_to(sample, (len(tried), _PROBES)))
        errors = np.minimum(errors, 1).reshape(len(tried), _PROBES).mean(1)
        best = int(tried[errors.argmin()])
        if errors.min() < _ALIKE:
            self._last = best
        return self._views[best]


class TensorIndex:
    def __init__(self, tensors: Sequence[Array]) -> None:
        self._by_size: defaultdict[int, list[Array]] = defaultdict(list)
        self._by_shape: dict[Shape, _OfOneShape] = {}
        for tensor in tensors:
            self._by_size[tensor.size].append(tensor)

    def nearest(self, value: Array) -> Array | None:
        """The one that is most like this value, going by a sample of both."""
        if value.shape not in self._by_shape:
            fitting = [view for tensor in self._by_size[value.size] for view in _views(tensor, value.shape)]
            if len(fitting) < 2 or not value.size:
                return next(iter(fitting), None)
            self._by_shape[value.shape] = _OfOneShape(fitting)
        return self._by_shape[value.shape].nearest(value)


def nearest(value: Array, tensors: Sequence[Array]) -> Array | None:
    return TensorIndex(tensors).nearest(value)
