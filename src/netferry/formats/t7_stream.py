"""The numbers, strings and storages of a Torch7 file, in its binary form and in its text form."""

import io
import itertools
import re
import struct
from functools import cache
from typing import BinaryIO

import numpy as np

from netferry.errors import Error
from netferry.formats import COPY_AGAIN
from netferry.formats.tensors import contiguous
from netferry.ir import FLOAT, Array, Weights
from netferry.system import limits
from netferry.system.files import File

_LONGEST_LINE = 1024  # Of those that hold no storage.
_PIECE = 2**20


class Binary:
    """Little-endian, with longs of 8 bytes or of 4."""

    def __init__(self, file: File, stream: BinaryIO, long_bytes: int = 8) -> None:
        self.file, self.stream, self._long_bytes = file, stream, long_bytes

    def damaged(self, what: str) -> Error:
        return self.file.error(f"the file is damaged near byte {self.stream.tell():,}: {what}", COPY_AGAIN)

    def truncated(self) -> Error:
        return self.file.error("the file is truncated: it ends in the middle of an object", COPY_AGAIN)

    def _take(self, count: int) -> bytes:
        data = self.stream.read(count)
        if len(data) != count:
            raise self.truncated()
        return data

    def integer(self) -> int:
        return int.from_bytes(self._take(4), "little", signed=True)

    def longs(self, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}{'q' if self._long_bytes == 8 else 'i'}", self._take(count * self._long_bytes))

    def number(self) -> float:
        return float(struct.unpack("<d", self._take(8))[0])

    def skip(self, count: int) -> int:
        """Passes over raw bytes, and gives their offset."""
        offset = self.stream.tell()
        if count < 0:
            raise self.damaged("a length is negative")
        if count > self.file.size - offset:
            raise self.truncated()
        self.stream.seek(count, io.SEEK_CUR)
        return offset

    def string(self) -> str:
        """Lua's strings are bytes, which Latin-1 keeps one for one."""
        count = self.integer()
        if not 0 <= count <= limits.TEXT_BYTES:
            raise self.damaged(f"a string claims {count:,} bytes")
        text = self._take(count).decode("latin-1")
        self.end_run(count)
        return text

    def end_run(self, count: int) -> None:
        """What follows raw bytes."""

    def values(self, count: int, dtype: str) -> Weights:
        dtype = f"int{8 * self._long_bytes}" if dtype == "int64" else dtype
        offset = self.skip(count * np.dtype(dtype).itemsize)
        self.end_run(count)
        return contiguous(self.file, offset, (count,), dtype)

    def is_at_end(self) -> bool:
        return self.stream.tell() == self.file.size


class Text(Binary):
    """Each number or run of numbers is a line. Strings and bytes are raw, and an empty run is nothing at all."""

    def _words(self, count: int) -> list[bytes]:
        line = self.stream.readline(_LONGEST_LINE) if count else b""
        words = line.removeprefix(b"\xef\xbb\xbf").split()
        if len(words) != count:
            at_end = self.stream.tell() == self.file.size
            raise self.truncated() if at_end else self.damaged(f"a line does not hold {count} numbers")
        return words

    def integer(self) -> int:
        return self.longs(1)[0]

    def longs(self, count: int) -> tuple[int, ...]:
        try:
            return tuple(map(int, self._words(count)))
        except ValueError:
            raise self.damaged("a whole number was expected") from None

    def number(self) -> float:
        try:
            return float(self._words(1)[0])
        except ValueError:
            raise self.damaged("a number was expected") from None

    def end_run(self, count: int) -> None:
        if count and self.stream.readline(2).strip():
            raise self.damaged("a string is longer than it claims")

    def values(self, count: int, dtype: str) -> Weights:
        if dtype in ("int8", "uint8") or count <= 0:
            return super().values(count, dtype)
        pieces, ended = [self.stream.tell()], False
        while not ended:
            piece = self.stream.readline(_PIECE)
            ended = len(piece) < _PIECE or piece.endswith(b"\n")
            # Pieces are cut between numbers.
            pieces.append(self.stream.tell() - (0 if ended else len(piece[-_LONGEST_LINE:].rpartition(b" ")[2])))
        if 2 * count - 1 > pieces[-1] - pieces[0]:
            raise self.truncated() if self.is_at_end() else self.damaged("a storage is shorter than it claims")
        kind = FLOAT if "float" in dtype else np.dtype(dtype)
        # Most storages are buffers that nobody asks for. The others may be shared by every layer.
        parsed = cache(lambda: _parse(self.file, pieces, count, kind))
        return Weights((count,), kind, lambda start, stop: parsed()[start:stop])

    def is_at_end(self) -> bool:
        return not self.stream.read(_PIECE).strip()


def _parse(file: File, cuts: list[int], count: int, dtype: np.dtype[np.generic]) -> Array:
    try:
        with np.errstate(over="ignore"):
            pieces = (file.read(start, stop - start).split() for start, stop in itertools.pairwise(cuts))
            number = float if dtype == FLOAT else int
            return np.concatenate([np.fromiter(map(number, words), dtype) for words in pieces]).reshape(count)
    except (ValueError, OverflowError):
        cause = f"the file is damaged: the line at byte {cuts[0]:,} does not hold {count:,} numbers"
        raise file.error(cause, COPY_AGAIN) from None


def is_text(file: File) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\d\r?\n", file.head()))
