"""How a layer sees a tensor. An ncnn blob has at most four axes, and none for the batch."""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from netferry.ir import Shape, same

MOST_AXES = 4


@dataclass(frozen=True)
class Frame:
    """Each axis of the blob is a run of the tensor's axes. Those that are left out have size 1."""

    rank: int
    runs: Sequence[Sequence[int]]

    def shape(self, shape: Shape) -> Shape:
        shape = (1,) * (self.rank - len(shape)) + shape
        return tuple(math.prod(shape[axis] for axis in run) for run in self.runs) or (1,)

    def axis(self, axis: int) -> int:
        return next(index for index, run in enumerate(self.runs) if axis in run)

    def has(self, most: int = MOST_AXES) -> bool:
        return len(self.runs) <= most


def frame(shapes: Sequence[Shape], busy: Collection[int] = (), most: int = MOST_AXES) -> Frame:
    """For tensors that broadcast together, and a layer that works along the `busy` axes.

    It is the plain one if that has at most `most` axes. Otherwise neighbours that the layer treats alike are merged.
    """
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    ones = [tuple(same(size, 1) for size in column) for column in columns]
    needed = [axis for axis in range(rank) if axis in busy or not all(ones[axis])]
    plain = Frame(rank, [[axis] for axis in range(rank) if axis or axis in needed])
    if plain.has(most):
        return plain
    runs = itertools.groupby(needed, lambda axis: axis if axis in busy else ones[axis])
    return Frame(rank, [list(run) for _, run in runs])


def blob_shape(shape: Shape) -> Shape:
    return frame([shape]).shape(shape)


def transposing(shape: Shape, order: Sequence[int]) -> tuple[Frame, tuple[int, ...]]:
    """The frame of a transposition's input, and the order of that frame's axes in the result."""
    seen = frame([shape], range(1, len(shape)), len(shape))
    if not seen.has():
        kept = [axis for axis in range(len(shape)) if not same(shape[axis], 1)]
        moved = enumerate(axis for axis in order if axis in kept)
        runs = itertools.groupby(moved, lambda pair: kept.index(pair[1]) - pair[0])
        seen = Frame(len(shape), sorted([axis for _, axis in run] for _, run in runs))
    return seen, tuple(sorted(range(len(seen.runs)), key=lambda index: order.index(seen.runs[index][0])))
