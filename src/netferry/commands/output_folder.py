"""The folder that `run` writes its results to."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from netferry.errors import Error, Location
from netferry.system.staging import staged


class OutputFolder:
    """Each file appears whole, and none replaces an input."""

    def __init__(self, folder: Path, inputs: Iterable[Path]) -> None:
        self.folder = folder
        self.files: list[Path] = []
        self._inputs = set(map(os.path.realpath, inputs))  # Staging would compare each output with each input.
        self._stems: set[str] = set()

    def free_stem(self, wanted: Path, number: int) -> Path:
        """Adds the input's number to a stem that is taken, as by a.jpg and then a.png."""
        while str(wanted).lower() in self._stems:
            wanted = wanted.with_name(f"{wanted.name}-{number}")
        self._stems.add(str(wanted).lower())
        return wanted

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        path = self.folder / name
        if os.path.realpath(path) in self._inputs:
            raise Error("writing this would overwrite an input", "Choose another folder", Location(str(path)))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause, cure = f"cannot be made ({error.strerror})", "Name a folder that can be written"
            raise Error(cause, cure, Location(str(path.parent))) from error
        with staged(path) as staging:
            yield staging.path
            self.files += staging.publish()
