"""What a reader is, and the files that it is given."""

import importlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, TypeVar

from netferry import catalog
from netferry.errors import Error, either
from netferry.formats import signatures
from netferry.ir import Network
from netferry.options import ReadOptions
from netferry.system.files import File

T = TypeVar("T")


@dataclass(frozen=True)
class ModelFiles:
    format: str
    model: File
    weights: File | None = None
    needs_weights: bool = True  # If not, zeros stand in for missing ones, which is enough to inspect a network.
    # Puts `--tuned` weights into the network. The command gives it, as only a target knows their names.
    retrain: Callable[[Network], Network] | None = None
    keeps_batch: bool = False  # The network cannot take a batch, so `--dynamic size` leaves that axis fixed.
    in_opencv: bool = False  # They are read for `netferry.opencv`, which takes all that OpenCV 4 took.
    _parsed: dict[object, Any] = field(default_factory=dict, compare=False, repr=False)

    def parsed(self, parse: Callable[["ModelFiles"], T]) -> T:
        """For a parser that needs no option. A network is often read several times, as at a second size."""
        if parse not in self._parsed:
            self._parsed[parse] = parse(self)
        result: T = self._parsed[parse]
        return result

    def require_weights(self) -> File:
        if self.weights is None:
            suffix = catalog.SOURCES[self.format].weights[0]
            cure = f"Name the weights file after the model, or put it beside it with the suffix {suffix}"
            raise self.model.error("no weights were given or found", cure)
        return self.weights

    def needed_weights(self) -> File | None:
        return self.require_weights() if self.needs_weights else self.weights


@dataclass(frozen=True)
class Opening:
    """The start of a file. `text` has no comments or runs of blanks, and is empty for a binary file."""

    head: bytes
    text: str

    @classmethod
    def of(cls, file: File) -> "Opening":
        return cls.cleaned(file.head(), file.opening(2**20) if file.is_text() else "")

    @classmethod
    def cleaned(cls, head: bytes, text: str) -> "Opening":
        text = re.sub(r"(?m)^[ \t]*[#;].*", "", text)
        return cls(head, re.sub(r"\s{2,}", lambda blank: "\n" if "\n" in blank[0] else " ", text))


def beside(model: File, suffixes: tuple[str, ...]) -> File | None:
    """The weights with the model's stem. Suffixes may be upper-case or doubled, as in `net.CFG.txt`."""
    if model.path is None:
        return None
    stems = [model.path.stem]
    if model.path.suffix.lower() in (".txt", os.path.splitext(stems[0])[1].lower()):
        stems.append(os.path.splitext(stems[0])[0])
    folder = os.path.dirname(model.name)
    endings = [ending for suffix in suffixes for ending in (suffix, suffix.upper(), suffix * 2)]
    candidates = (os.path.join(folder, stem + ending) for stem in stems for ending in endings)
    return next((File.at(path) for path in candidates if os.path.isfile(path)), None)


def _refuse_foreign_weights(files: ModelFiles) -> None:
    """Whatever a reader made of a file of another format, that format is the cause."""
    row = catalog.SOURCES[files.format]
    if files.weights and (kind := signatures.kind_of(files.weights)) and set(kind.suffixes).isdisjoint(row.weights):
        cause = f"this is {kind.title}, and not the weights for {row.model}"
        raise files.weights.error(cause, f"Give its {either(row.weights)} file") from None


@dataclass(frozen=True)
class Reader:
    """Every reader is asked about every file, so its package imports only this until `read` is called."""

    recognise: Callable[[Opening], object]  # True for a model of this format, and not for its weights.
    module: str  # The one that defines `read(files, options)`.
    find_weights: Callable[[File, tuple[str, ...]], File | None] = beside  # Given the catalog's suffixes.
    # For a model of many files: the one to read, given the path of another. None if that is not of this format.
    main_file: Callable[[str], str | None] = lambda path: None

    def imported(self) -> ModuleType:
        return importlib.import_module(self.module)

    def read(self, files: ModelFiles, options: ReadOptions) -> Network:
        try:
            network: Network = self.imported().read(files, options)
        except Error:
            _refuse_foreign_weights(files)
            raise
        return network
