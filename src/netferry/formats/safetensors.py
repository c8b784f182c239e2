"""The safetensors format: the length of a JSON header, the header, then each tensor's bytes.

The library is not used: it gives no offsets to stream from, and its NumPy interface has no bfloat16.
"""

import json
import math
from collections.abc import Iterable, Mapping

from netferry.formats import COPY_AGAIN
from netferry.formats.tensors import WIDTHS, are_counts, contiguous
from netferry.ir import Weights
from netferry.system import limits
from netferry.system.files import File

_DTYPES = {
    "F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16",
    "I64": "int64", "I32": "int32", "I16": "int16", "I8": "int8", "U8": "uint8", "BOOL": "bool",
}  # fmt: skip
_CODES = {dtype: code for code, dtype in _DTYPES.items()}


def _entries(file: File) -> tuple[dict[str, object], int]:
    """The header, and where the data starts."""
    length = int.from_bytes(file.read(0, 8), "little")
    if length > limits.TEXT_BYTES:
        raise file.error(f"its header claims {length:,} bytes, over the limit of {limits.TEXT_BYTES:,}", COPY_AGAIN)
    try:
        entries = json.loads(file.read(8, length))
    except (ValueError, RecursionError):
        entries = None
    if not isinstance(entries, dict):
        raise file.error("the file is damaged: its header is not a JSON object", COPY_AGAIN)
    return entries, 8 + length


def read(file: File) -> dict[str, Weights]:
    entries, data = _entries(file)
    return {name: _tensor(file, data, name, entry) for name, entry in entries.items() if name != "__metadata__"}


def read_metadata(file: File) -> dict[str, str]:
    metadata = _entries(file)[0].get("__metadata__")
    return {key: text for key, text in metadata.items() if isinstance(text, str)} if isinstance(metadata, dict) else {}


def _tensor(file: File, data: int, name: str, entry: object) -> Weights:
    match entry:
        case {"dtype": str(code), "shape": shape, "data_offsets": [start, stop] as run} if all(
            map(are_counts, (shape, run))
        ):
            if code not in _DTYPES:
                raise file.error(f"{name} has the type {code}, which cannot be read", "Save the model in float32")
            if data + stop > file.size:
                raise file.error(f"the file is truncated: it ends before {name} does", COPY_AGAIN)
            if stop - start == math.prod(shape) * WIDTHS[_DTYPES[code]]:
                return contiguous(file, data + start, tuple(shape), _DTYPES[code])
    raise file.error(f"the file is damaged: its header's entry for {name} makes no sense", COPY_AGAIN)


def header(tensors: Iterable[tuple[str, str, tuple[int, ...]]], metadata: Mapping[str, str]) -> bytes:
    """What goes before the bytes of these tensors, each given as its name, type and shape."""
    entries: dict[str, object] = {"__metadata__": dict(metadata)}
    start = 0
    for name, dtype, shape in tensors:
        stop = start + math.prod(shape) * WIDTHS[dtype]
        entries[name] = {"dtype": _CODES[dtype], "shape": shape, "data_offsets": [start, stop]}
        start = stop
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text
