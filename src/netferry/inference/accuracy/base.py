"""What the measures of accuracy share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from netferry.errors import Error, counted, require
from netferry.inference.predictions import Prediction
from netferry.inference.session import Ran, Runnable
from netferry.ir import Array, OutputMeaning
from netferry.options import ReadOptions

Boxes = list[tuple[int, str, Sequence[float]]]  # As `drawing.draw` takes them.
TITLES = {"ap": "AP", "ap50": "AP50", "top1": "top-1", "top5": "top-5", "rank1": "rank-1", "map": "mAP"}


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
    # The model's label for each class of the labels. Two models may number the same classes differently.
    labels: Mapping[object, int] = field(default_factory=dict)


class Measure:
    """One model's accuracy, gathered an image at a time."""

    task: str
    paths: Sequence[Path]  # The images that have labels.
    absent: Sequence[str] = ()  # The images that the labels are also for, and that were not given.

    def add(self, path: Path, picture: Image.Image, ran: Ran, prediction: Prediction) -> float | None:
        """Gives how well this image was done, from 0 to 1, if that is known by now."""
        raise NotImplementedError

    def scores(self) -> Scores:
        raise NotImplementedError

    def check_labels(self) -> None:
        """Refuses if the answers so far contradict what had to be assumed of the labels."""

    def truth(self, path: Path, picture: Image.Image) -> Boxes:
        """An image's labels, for drawing."""
        return []

    def close(self) -> None:
        """Frees any temporary file."""


@dataclass
class Side:
    """One of the models that are measured."""

    name: str
    runnable: Runnable
    measure: Measure
    images: int = 0
    by_image: dict[Path, float] = field(default_factory=dict)

    def add(self, path: Path, picture: Image.Image, ran: Ran, options: ReadOptions) -> None:
        figure = self.measure.add(path, picture, ran, self.runnable.interpret(ran, picture, options))
        self.images += 1
        if figure is not None:
            self.by_image[path] = figure

    @property
    def listed(self) -> int:
        """The images that have labels, with those that are missing or cannot be read."""
        return len(self.measure.paths) + len(self.measure.absent)


def images_text(measured: int, listed: int) -> str:
    """As in "4 images" or "1 of 4 images"."""
    return counted(listed, "image") if measured == listed else f"{measured} of {counted(listed, 'image')}"


def only_output(runnable: Runnable, candidates: Sequence[str], kind: str) -> str:
    """The output to judge: the one that is declared as of this kind, or else the only candidate."""
    names = [name for name in candidates if runnable.meanings.get(name, OutputMeaning()).kind == kind] or candidates
    require(
        len(names) == 1,
        f"the model has several outputs that could be judged: {', '.join(names)}",
        "Pick one with --outputs",
    )
    return names[0]
