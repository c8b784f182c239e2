"""Protobuf messages written in pieces. The library would hold every weight in memory, twice."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from netferry.system import progress

Bytes = bytes | memoryview
_BATCH_BYTES = 2**21


@dataclass(frozen=True)
class Deferred:
    """Bytes whose count is known before they are made."""

    size: int
    produce: Callable[[], Iterable[Bytes]]


Piece = bytes | Deferred


def varint(number: int) -> bytes:
    number &= 2**64 - 1
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def size_of(pieces: Iterable[Piece]) -> int:
    return sum(piece.size if isinstance(piece, Deferred) else len(piece) for piece in pieces)


def nested(field: int, *pieces: Piece) -> list[Piece]:
    """A length-delimited field: a message, a string or packed numbers."""
    return [varint(field << 3 | 2) + varint(size_of(pieces)), *pieces]


def stream(pieces: Iterable[Piece]) -> Iterator[Bytes]:
    for piece in pieces:
        yield from piece.produce() if isinstance(piece, Deferred) else [piece]


def _batches(chunks: Iterable[Bytes]) -> Iterator[list[Bytes]]:
    batch: list[Bytes] = []
    size = 0
    for chunk in chunks:
        batch.append(chunk)
        size += len(chunk)
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def save(path: Path, chunks: Iterable[Bytes], size: int) -> None:
    """One batch is written while the next is made. `size` is for the progress bar."""
    with path.open("wb") as file, ThreadPoolExecutor(1) as writer, progress.bar("Writing", size) as update:
        written = writer.submit(file.flush)
        for batch in _batches(chunks):
            written.result()
            update(file.tell())
            written = writer.submit(file.writelines, batch)
        written.result()
