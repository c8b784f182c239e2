"""Output appears whole or not at all: it is written and checked in a folder beside OUT, then renamed."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from netferry.errors import Error, Source


class Staging:
    def __init__(self, output: Path, folder: Path, protected: Iterable[Path]) -> None:
        self.path = folder / output.name
        self._output = output
        self._protected = list(protected)
        self._check(output)

    def _check(self, target: Path) -> None:
        if target.is_dir():
            raise Error("this is a folder", "Name a file", Source(str(target)))
        if target.exists() and any(source.exists() and target.samefile(source) for source in self._protected):
            raise Error("writing this would overwrite an input", "Choose another name", Source(str(target)))

    def publish(self) -> tuple[Path, ...]:
        """Rename everything into place, OUT last. Gives OUT, then its companions."""
        staged = [*sorted(set(self.path.parent.iterdir()) - {self.path}), self.path]
        targets = [self._output.with_name(path.name) for path in staged]
        for target in targets:
            self._check(target)
        for path, target in zip(staged, targets, strict=True):
            os.replace(path, target)
        return (targets[-1], *targets[:-1])


@contextmanager
def staged(output: Path, protected: Iterable[Path] = ()) -> Iterator[Staging]:
    """`protected` are the inputs, which no output may replace."""
    folder = None
    try:
        folder = Path(tempfile.mkdtemp(prefix=".netferry-", dir=output.parent))
        yield Staging(output, folder, protected)
    except OSError as error:
        cure = "Check that its folder exists, is writable and has room"
        raise Error(f"cannot be written ({error.strerror or error})", cure, Source(str(output))) from error
    finally:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)
