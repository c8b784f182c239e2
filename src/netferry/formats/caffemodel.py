"""Where a caffemodel keeps each layer's blobs. The scan steps over the numbers, so it costs the same at any size."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from netferry.formats.wire import BYTES, FIXED32, FIXED64, VARINT, Field, Scanner
from netferry.system import limits
from netferry.system.files import File

# The numbers of a layer's name and blobs: in the current layout, in V1, and in the V0 layer inside a V1 one.
_CURRENT, _V1, _V0 = (1, 7), (4, 6), (1, 50)
_LAYOUTS = {100: _CURRENT, 2: _V1}
_V0_INSIDE = 1
_OLD_SIZES, _SHAPE, _FLOATS, _DOUBLES = (1, 2, 3, 4), 7, 5, 8
_RAW_TYPE, _RAW = 10, 12  # NVIDIA's fork.
_RAW_TYPES = {0: "<f8", 1: "<f4", 2: "<f2"}
_WIRES = {_FLOATS: (BYTES, FIXED32), _DOUBLES: (BYTES, FIXED64), _RAW: (BYTES,)}


@dataclass(frozen=True)
class Blob:
    """`runs` are the fields that hold its values, which are of `dtype`."""

    scanner: Scanner
    shape: tuple[int, ...]
    dtype: str
    runs: tuple[Field, ...]

    @property
    def offset(self) -> int | None:
        """Where the values begin, if they lie end to end."""
        return self.runs[0].start if len(self.runs) == 1 and not self.runs[0].gap else None

    def read(self) -> NDArray[np.float32]:
        values = np.frombuffer(b"".join(map(self.scanner.read, self.runs)), self.dtype)
        with np.errstate(all="ignore"):
            return values.astype(np.float32).reshape(self.shape)


def _dimensions(scanner: Scanner, shape: Field) -> tuple[int, ...]:
    sizes = (size for field in scanner.fields(shape) if field.number == 1 for size in scanner.integers(field))
    return tuple(itertools.islice(sizes, limits.RANK + 1))


def _blob(scanner: Scanner, message: Field | None) -> Blob:
    shape: tuple[int, ...] = ()
    numbers: dict[int, int] = {}
    runs: dict[int, list[Field]] = {}
    for field in scanner.fields(message):
        if field.number in _WIRES:
            if field.wire not in _WIRES[field.number]:
                raise scanner.damaged(field.start)
            runs.setdefault(field.number, []).append(field)
        elif field.number == _SHAPE:
            shape = _dimensions(scanner, field)
        elif field.wire == VARINT:
            numbers[field.number] = field.value
    if not shape and any(number in numbers for number in _OLD_SIZES):
        shape = tuple(numbers.get(number, 0) for number in _OLD_SIZES)
    held = next((number for number in (_DOUBLES, _FLOATS, _RAW) if number in runs), _FLOATS)
    dtype = {_DOUBLES: "<f8", _FLOATS: "<f4"}.get(held) or _RAW_TYPES.get(numbers.get(_RAW_TYPE, 0))
    if dtype is None or len(shape) > limits.RANK or not all(0 <= size < 2**31 for size in shape):
        raise scanner.damaged(message.start if message else 0)
    width = np.dtype(dtype).itemsize
    count = sum((run.size + run.gap) / (width + run.gap) for run in runs.get(held, ()))
    if count != math.prod(shape) or math.prod(size or 1 for size in shape) > limits.TENSOR_ELEMENTS:
        cause = f"a blob of the shape {list(shape)} holds {int(count):,} values"
        raise scanner.file.error(cause, "The file is damaged, or compressed by a fork of Caffe")
    return Blob(scanner, shape, dtype, tuple(runs.get(held, ())))


def _layer(scanner: Scanner, message: Field, layout: tuple[int, int]) -> tuple[str, list[Blob]]:
    name, blobs = "", []
    for field in scanner.fields(message):
        if layout == _V1 and field.number == _V0_INSIDE:
            return _layer(scanner, field, _V0)
        if field.number == layout[0]:
            name = scanner.text(field)
        elif field.number == layout[1]:
            blobs.append(_blob(scanner, field))
    return name, blobs


def _layers(scanner: Scanner) -> Iterator[tuple[str, list[Blob]]]:
    for field in scanner.fields():
        if field.number in _LAYOUTS:
            yield _layer(scanner, field, _LAYOUTS[field.number])
        elif field.number == 1 and field.wire != BYTES:
            cause = "this is not a caffemodel: it looks like a solverstate, a mean image or an ONNX model"
            raise scanner.file.error(cause, "Give the .caffemodel file")


def scan(file: File) -> dict[str, list[Blob]]:
    """The blobs of each layer that has any, by its name, in the order in which Caffe would load them."""
    if file.is_text():
        raise file.error("this is text, and a caffemodel is binary", "Give the .caffemodel file")
    found: dict[str, list[Blob]] = {}
    for name, blobs in _layers(Scanner(file, "a caffemodel")):
        if blobs:
            found.pop(name, None)
            found[name] = blobs
    return found


def read_binaryproto(file: File) -> NDArray[np.float32]:
    """A lone blob, such as a mean image of 1 x C x H x W."""
    return _blob(Scanner(file, "a binaryproto"), None).read()
