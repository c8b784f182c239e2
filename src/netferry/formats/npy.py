"""NumPy's .npy files, from people we do not know."""

import math

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from netferry.formats.files import File


def is_npy(file: File) -> bool:
    return file.head().startswith(npy_format.MAGIC_PREFIX)


def read_npy(file: File) -> NDArray[np.float32]:
    """Numbers only: never a pickle, and never more than the file holds, whatever its header claims."""
    with file.open() as stream:
        try:
            older = npy_format.read_magic(stream) == (1, 0)
            shape, fortran, dtype = (npy_format.read_array_header_1_0 if older else npy_format.read_array_header_2_0)(
                stream
            )
        except Exception as error:  # The header is Python text, and NumPy lets its parsers' many errors through.
            raise file.error("this is not a .npy file", "Save the array with numpy.save") from error
        start = stream.tell()
    if dtype.kind not in "fiub" or min(shape, default=1) < 1 or len(shape) > 32:
        raise file.error("this .npy file does not hold an array of plain numbers")
    values = np.frombuffer(file.read(start, math.prod(shape) * dtype.itemsize), dtype)
    return np.ascontiguousarray(values.reshape(shape, order="F" if fortran else "C"), np.float32).reshape(shape)
