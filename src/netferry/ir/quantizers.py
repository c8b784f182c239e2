"""What calibration decides. An artefact records it, and with the source it gives the same int8 network again."""

import base64
import operator
import zlib
from dataclasses import dataclass
from typing import Any

from netferry.system import limits

VERSION = 1
GAINS_PER_OCTAVE = 8


@dataclass(frozen=True)
class Refinements:
    """Each is by position in the simplified network. The first release had none of them."""

    floats: tuple[int, ...] = ()  # The layers that stay in float, among all that could be int8.
    gains: bytes = b""  # For each group of channels: its gain, as a signed number of eighths of an octave.
    means: bytes = b""  # For each input channel of each int8 layer: its mean, in steps from the lowest integer.

    def as_entry(self) -> dict[str, object]:
        return {"floats": self.floats, "gains": _packed(self.gains), "means": _packed(self.means)}

    @classmethod
    def of_entry(cls, entry: Any) -> "Refinements":
        """Raises `ValueError`, `TypeError` or `KeyError` for a damaged one."""
        return cls(tuple(map(operator.index, entry["floats"])), _unpacked(entry["gains"]), _unpacked(entry["means"]))


@dataclass(frozen=True)
class Quantizers:
    """False if there are none."""

    steps: tuple[tuple[float, int], ...] = ()  # The step and zero point of each calibrated tensor.
    refinements: Refinements | None = None

    def __bool__(self) -> bool:
        return bool(self.steps)


def _packed(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 9)).decode() if data else ""


def _unpacked(text: str) -> bytes:
    try:
        return zlib.decompressobj().decompress(base64.b64decode(text, validate=True), limits.TEXT_BYTES)
    except zlib.error as error:
        raise ValueError from error
