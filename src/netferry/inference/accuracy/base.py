"""What the measures of accuracy share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from netferry.errors import Error, require
from netferry.inference.predictions import Prediction
from netferry.inference.session import Ran, Runnable
from netferry.ir import Array, OutputMeaning

Boxes = list[tuple[int, str, Sequence[float]]]  # As `drawing.draw` takes them.


class NoLabels(Error):
    """The images have no labels that suit the model, as opposed to bad ones."""


@dataclass(frozen=True, kw_only=True)
class ClassResult:
    label: int
    name: str
    count: int  # Of labelled objects or images.
    metrics: Mapping[str, float]


@dataclass(frozen=True)
class Scores:
    metrics: Mapping[str, float]
    classes: tuple[ClassResult, ...] = ()
    # Precision at even steps of recall from 0 to 1, by label. The key None has the mean of all.
    curves: Mapping[int | None, Array] = field(default_factory=dict)
    # How well each image was done, from 0 to 1, where that is known only at the end.
    by_image: Mapping[Path, float] = field(default_factory=dict)


class Measure:
    """One model's accuracy, gathered an image at a time."""

    task: str
    paths: Sequence[Path]  # The images that have labels.

    def add(self, path: Path, picture: Image.Image, ran: Ran, prediction: Prediction) -> float | None:
        """Gives how well this image was done, from 0 to 1, if that is known by now."""
        raise NotImplementedError

    def scores(self) -> Scores:
        raise NotImplementedError

    def truth(self, path: Path, picture: Image.Image) -> Boxes:
        """An image's labels, for drawing."""
        return []

    def close(self) -> None:
        """Frees any temporary file."""


def only_output(runnable: Runnable, candidates: Sequence[str], kind: str) -> str:
    """The output to judge: the one that is declared as of this kind, or else the only candidate."""
    names = [name for name in candidates if runnable.meanings.get(name, OutputMeaning()).kind == kind] or candidates
    require(
        len(names) == 1,
        f"the model has several outputs that could be judged: {', '.join(names)}",
        "Pick one with --outputs",
    )
    return names[0]


def plain(name: str) -> str:
    """A class's name, whatever its case and spacing: "Traffic_light" is "traffic light"."""
    return "".join(letter for letter in name.casefold() if letter.isalnum())


def labels_by_name(names: Sequence[str]) -> dict[str, int]:
    """A line such as "n01440764 tench, Tinca tinca" also answers to its first word and to "tench"."""
    found: dict[str, int] = {}
    for label, name in enumerate(names):
        first, _, rest = name.partition(" ")
        if any(letter.isdigit() for letter in first):
            found |= {plain(first): label, plain(rest.partition(",")[0]): label}
    found |= {plain(name): label for label, name in enumerate(names)}
    found.pop("", None)
    return found
