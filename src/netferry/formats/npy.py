"""NumPy's .npy files, from people we do not know."""

import math
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from netferry.system.files import File


def is_npy(file: File) -> bool:
    return file.head().startswith(npy_format.MAGIC_PREFIX)


def read_array(stream: IO[bytes], most_bytes: int) -> NDArray[Any]:
    """Not `numpy.load`, which allocates what a header claims.

    Raises `EOFError` if it claims more than `most_bytes`, and `ValueError` for anything but plain numbers.
    """
    try:
        older = npy_format.read_magic(stream) == (1, 0)
        read_header = npy_format.read_array_header_1_0 if older else npy_format.read_array_header_2_0
        shape, fortran, dtype = read_header(stream)
    except Exception as error:  # The header is Python text, and NumPy lets its parsers' many errors through.
        raise ValueError from error
    size = math.prod(shape) * dtype.itemsize
    if dtype.kind not in "fiub" or min(shape, default=0) < 0:
        raise ValueError
    if size > most_bytes:
        raise EOFError
    return np.frombuffer(stream.read(size), dtype).reshape(shape, order="F" if fortran else "C")


def read_npy(file: File) -> NDArray[np.float32]:
    with file.open() as stream, np.errstate(over="ignore"):
        try:
            return read_array(stream, file.size).astype(np.float32, order="C")
        except (ValueError, EOFError):
            raise file.error("this is not a whole .npy file of plain numbers", "Save it with numpy.save") from None
