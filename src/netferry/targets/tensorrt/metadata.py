"""Our metadata, kept as the engine's name so that the file stays a plain engine."""

import json
import mmap
from collections.abc import Mapping
from pathlib import Path

from netferry.errors import warn
from netferry.system.files import File

_LONGEST = 4095  # Bytes in a name.
_START = b'{"netferry.'


def as_name(entries: Mapping[str, str]) -> str:
    """One JSON object. If it is too long for a name, the longest entries are left out."""
    kept = dict(entries)
    if len(json.dumps(kept)) > _LONGEST and kept.pop("netferry.names", ""):
        warn("the names do not fit the 4 kB of metadata that an engine holds", "Give --names when you run it")
    while len(name := json.dumps(kept)) > _LONGEST:
        del kept[max(kept, key=lambda key: len(kept[key]))]
    return name


def recorded(path: Path) -> dict[str, str]:
    """Found by search: loading an engine takes a GPU, and runs the code in it."""
    file = File.at(path)
    if not file.size:
        return {}
    with file.open() as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(_START)
        text = data[start : start + _LONGEST].decode("latin-1") if start >= 0 else "{}"
    try:
        entries, _ = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return {}
    return {key: value for key, value in entries.items() if isinstance(value, str)}
