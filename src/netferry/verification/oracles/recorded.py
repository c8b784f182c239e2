"""Inputs and outputs that were recorded elsewhere, as a .npz file. `docs/verification.md` has the format."""

import math
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from netferry.formats.npy import read_array
from netferry.ir import Array, Network, Node, shape_text
from netferry.system import limits
from netferry.system.files import File

FORMAT_VERSION = 1


def _arrays(file: File) -> dict[str, Array]:
    arrays = {}
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            with archive.open(member) as data:
                try:
                    arrays[name] = read_array(data, min(member.file_size, 4 * limits.TENSOR_ELEMENTS))
                except ValueError:
                    raise file.error(f"{name!r} is not an array of numbers, or not whole", "Record it again") from None
    return arrays


class Recording:
    def __init__(self, path: Path) -> None:
        self._file = File.at(path)
        self._file.refuse_impostor()
        try:
            self._arrays = _arrays(self._file)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
            raise self._file.error("this is not a whole .npz file", "Write it with numpy.savez") from None
        version = self._arrays.pop("format_version", np.array(FORMAT_VERSION)).tolist()
        if version != FORMAT_VERSION:
            raise self._file.error(f"its format_version is {version}, not {FORMAT_VERSION}", "Upgrade netferry")

    def _take(self, role: str, ports: Mapping[str, Node], reserved: Mapping[str, Node]) -> dict[str, Array]:
        """By name, else as `input0` or `output0`, else the first other array of the same size."""
        found = {}
        for index, (name, node) in enumerate(ports.items()):
            spare = [key for key in self._arrays if key not in reserved]
            numbered = rf"{role}s?([:/_]{re.escape(name)}|_?{index})" + ("?" if len(ports) == 1 else "")
            keys = [name] if name in self._arrays else [key for key in spare if re.fullmatch(numbered, key)]
            if keys := keys or [key for key in spare if self._arrays[key].size == math.prod(node.shape)]:
                found[name] = self._arrays.pop(keys[0])
        return found

    def split(self, network: Network, inputs: Mapping[str, Node]) -> tuple[dict[str, Array], dict[str, Array]]:
        """What was fed, and the results by the names of outputs and layers."""
        held = ", ".join(f"{name} ({shape_text(array.shape)})" for name, array in self._arrays.items()) or "nothing"
        reserved = {**network.taps, **network.inputs, **network.outputs}
        feeds = self._take("input", inputs, reserved)
        results = self._take("output", network.outputs, reserved)
        results |= {name: self._arrays.pop(name) for name in network.taps if name in self._arrays}
        if len(feeds) < len(inputs) or not results:
            cure = f"Record {', '.join(inputs)} and {', '.join(network.outputs)} under those names"
            raise self._file.error(f"it lacks an input or an output: it holds {held}", cure)
        return {name: array.astype(inputs[name].dtype) for name, array in feeds.items()}, results

    @property
    def unused(self) -> list[str]:
        return list(self._arrays)
