"""The folder that `run` writes its results to."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from netferry.errors import Error, Location, SystemFault
from netferry.system import checksums
from netferry.system.staging import staged

_LEDGER = ".netferry-results-v1"  # The fingerprint of each file that was written in the folder, one to a line.


class OutputFolder:
    """Each file appears whole. It replaces only an earlier result that is unchanged, and never an input."""

    def __init__(self, folder: Path, inputs: Iterable[Path]) -> None:
        self.folder = folder
        self.files: list[Path] = []
        self._inputs = set(map(os.path.realpath, inputs))  # Staging would compare each output with each input.
        self._stems: set[str] = set()
        self._ledger = folder / _LEDGER
        self._written: set[bytes] = set()
        with suppress(OSError):
            self._written.update(self._ledger.read_bytes().splitlines())

    def free_stem(self, wanted: Path, number: int) -> Path:
        """Adds the input's number to a stem that is taken, as by a.jpg and then a.png."""
        while str(wanted).lower() in self._stems:
            wanted = wanted.with_name(f"{wanted.name}-{number}")
        self._stems.add(str(wanted).lower())
        return wanted

    def check(self, name: str) -> None:
        path = self.folder / name
        if os.path.realpath(path) in self._inputs:
            raise Error("writing this would overwrite an input", "Choose another folder", Location(str(path)))
        if os.path.lexists(path) and not (path.is_file() and checksums.fingerprint(path).encode() in self._written):
            cause = "a result would replace this file, which netferry has no record of writing"
            raise Error(cause, "Choose another folder, or move this file away", Location(str(path)))

    def _note(self, path: Path) -> None:
        if (fingerprint := checksums.fingerprint(path).encode()) not in self._written:
            with self._ledger.open("ab") as ledger:
                ledger.write(fingerprint + b"\n")
            self._written.add(fingerprint)

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        self.check(name)
        path = self.folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause, cure = f"cannot be made ({error.strerror})", "Name a folder that can be written"
            raise SystemFault(cause, cure, Location(str(path.parent))) from error
        with staged(path) as staging:
            yield staging.path
            self._note(staging.path)
            self.files += staging.publish()

    def write(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            with self.file(name) as path:
                path.write_bytes(content)
