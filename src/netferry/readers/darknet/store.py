"""Hands out a weights file's values in order, and accounts for every one of them at the end."""

import math
from collections.abc import Callable
from dataclasses import replace

from netferry.errors import Location, here, warn
from netferry.formats.darknet_weights import Header, may_have_long_counter, read_header
from netferry.ir import Weights
from netferry.readers.darknet.checkpoint import Checkpoint
from netferry.readers.darknet.dialects import PJREDDIE, Dialect, OtherDialect
from netferry.system.files import File


class Store:
    """Without a file it hands out zeros, which is enough to inspect a network."""

    def __init__(self, file: File | None, dialect: Dialect, tensors: dict[str, Weights]) -> None:
        """`tensors` are the file's, if it is a checkpoint."""
        self._checkpoint = Checkpoint(file, tensors) if file and tensors else None
        self._file, self.dialect = None if tensors else file, dialect
        self.header = Header(20, False)
        if self._file and self._file.is_text():
            raise self._file.error("this is text, and Darknet's weights are binary", "Give the .weights file")
        if self._file and not dialect.has_long_counter:
            self.header = read_header(self._file, pjreddie=dialect.name == PJREDDIE.name)
        self.needed = self.header.length
        self._ran_out: Location | None = None
        self.taken: list[tuple[Location, Weights]] = []
        self.ways_back: dict[Weights, tuple[Weights, Callable[[Weights], Weights]]] = {}

    @property
    def is_flat(self) -> bool:
        """Whether it has a file in Darknet's own format."""
        return self._file is not None

    def take(self, shape: tuple[int, ...], index: int, name: str) -> Weights:
        self.taken.append((here(), self._next(shape, index, name)))
        return self.taken[-1][1]

    def derived(self, stored: Weights, weights: Weights, way_back: Callable[[Weights], Weights]) -> Weights:
        """Notes how tuned values of `weights` are to be stored."""
        self.ways_back[weights] = stored, way_back
        return weights

    def _next(self, shape: tuple[int, ...], index: int, name: str) -> Weights:
        zeros = Weights.filled(shape, 0)
        offset, self.needed = self.needed, self.needed + 4 * math.prod(shape)
        if self._checkpoint:
            return self._checkpoint.take(index, name, shape)
        if self._file is None:
            return zeros
        if self.needed > self._file.size:
            self._ran_out = self._ran_out or here()
        return Weights.stored(self._file, offset, shape).finite()

    def finish(self, classes: int, values_per_class: int) -> None:
        """Darknet never checks the length, which is how wrong weights come to run and give rubbish."""
        if self._checkpoint:
            self._checkpoint.finish()
        if self._file is None or self._file.size == self.needed:
            return
        surplus = self._file.size - self.needed
        if surplus == 4 and self.header.length == 16 and may_have_long_counter(self._file):
            raise OtherDialect(replace(self.dialect, has_long_counter=True))
        cause = f"it has {self._file.size:,} bytes where the cfg needs {self.needed:,}"
        if self._ran_out:
            cause = f"the file is too short: {cause}, and runs out in {self._ran_out.layer} (line {self._ran_out.line})"
            cure = "It is truncated or belongs to another cfg: download it again"
        else:
            cause = f"the file is too long: {cause}, which leaves {surplus:,} unused"
            cure = "Use the cfg that it was trained with, and check --dialect"
        more, rest = divmod(surplus, 4 * values_per_class) if values_per_class else (0, surplus)
        if not rest and classes + more > 0:
            fitting = f"It would fit classes={classes + more}, not {classes}"
            cure = f"{fitting}: set that, and `filters` before each head to match"
        elif surplus > 0 and self.dialect.in_opencv:
            warn(cause, "That is harmless if the cfg was cut short on purpose", Location(self._file.name))
            return
        raise self._file.error(cause, cure)
