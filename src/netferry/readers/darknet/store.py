"""Hands out a weights file's values in order, and accounts for every one of them at the end."""

import math
from collections.abc import Callable

from netferry.errors import Location, here
from netferry.formats.darknet_weights import Header, read_header
from netferry.ir import Weights
from netferry.system.files import File


class Store:
    """Without a file it hands out zeros, which is enough to inspect a network."""

    def __init__(self, file: File | None, *, pjreddie: bool) -> None:
        self._file = file
        if file and file.is_text():
            raise file.error("this is text, and Darknet's weights are binary", "Give the .weights file")
        self.header = read_header(file, pjreddie=pjreddie) if file else Header(20, False)
        self.needed = self.header.length
        self._ran_out: Location | None = None
        self.taken: list[tuple[Location, Weights]] = []
        self.ways_back: dict[Weights, tuple[Weights, Callable[[Weights], Weights]]] = {}

    def take(self, *shape: int) -> Weights:
        self.taken.append((here(), self._next(*shape)))
        return self.taken[-1][1]

    def derived(self, stored: Weights, weights: Weights, way_back: Callable[[Weights], Weights]) -> Weights:
        """Notes how tuned values of `weights` are to be stored."""
        self.ways_back[weights] = stored, way_back
        return weights

    def _next(self, *shape: int) -> Weights:
        zeros = Weights.filled(shape, 0)
        offset, self.needed = self.needed, self.needed + 4 * math.prod(shape)
        if self._file is None:
            return zeros
        if self.needed > self._file.size:
            self._ran_out = self._ran_out or here()
        return Weights.stored(self._file, offset, shape).finite()

    def finish(self, classes: int, values_per_class: int) -> None:
        """Darknet never checks the length, which is how wrong weights come to run and give rubbish."""
        if self._file is None or self._file.size == self.needed:
            return
        surplus = self._file.size - self.needed
        cause = f"it has {self._file.size:,} bytes where the cfg needs {self.needed:,}"
        if self._ran_out:
            cause = f"the file is too short: {cause}, and runs out in {self._ran_out.layer} (line {self._ran_out.line})"
            cure = "It is truncated or belongs to another cfg: download it again"
        else:
            cause = f"the file is too long: {cause}, which leaves {surplus:,} unused"
            cure = "Use the cfg that it was trained with, and check --dialect"
        if values_per_class and surplus % (4 * values_per_class) == 0:
            fitting = classes + surplus // (4 * values_per_class)
            if fitting > 0:
                cure = (
                    f"It would fit classes={fitting}, not {classes}: set that, and `filters` before each head to match"
                )
        raise self._file.error(cause, cure)
