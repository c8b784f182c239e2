"""What `netferry evaluate` does: the accuracy of one model or two, on labelled images."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from netferry.commands import models
from netferry.errors import Error, Location, at, collecting_warnings, require, warn
from netferry.inference import images
from netferry.inference.accuracy.base import ClassResult, Measure, NoLabels, Scores
from netferry.inference.accuracy.classification import Classification
from netferry.inference.accuracy.detection import Detection
from netferry.inference.accuracy.identities import MARKET_NAME, Identification
from netferry.inference.predictions import interpret
from netferry.inference.session import Runnable
from netferry.options import PathLike, ReadOptions
from netferry.system import progress
from netferry.system.files import files_read
from netferry.system.staging import staged

LOW_SCORE = 0.001  # Average precision counts the unsure detections too.
TITLES = {"ap": "AP", "ap50": "AP50", "top1": "top-1", "top5": "top-5", "rank1": "rank-1", "map": "mAP"}


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    model: str
    task: str  # detection, classification or re-identification.
    images: int
    metrics: Mapping[str, float]
    classes: tuple[ClassResult, ...]
    compared: "Evaluation | None" = None
    warnings: tuple[str, ...] = ()


@dataclass
class Side:
    """One of the models that are measured."""

    name: str
    runnable: Runnable
    measure: Measure
    images: int = 0
    by_image: dict[Path, float] = field(default_factory=dict)

    def result(self, scores: Scores) -> Evaluation:
        task, metrics = self.measure.task, scores.metrics
        return Evaluation(model=self.name, task=task, images=self.images, metrics=metrics, classes=scores.classes)


def measure_for(runnable: Runnable, paths: Sequence[Path], labels: Path | None) -> Measure:
    """The measure that suits the model's outputs."""
    results = runnable.trial()
    answers = interpret(results, runnable.meanings, ReadOptions(max_detections=1))
    if answers.detections is not None:
        return Detection(runnable, paths, labels)
    vectors = {name: np.atleast_2d(results[name])[0] for name in (*answers.classes, *answers.embeddings)}
    if not vectors:
        cause = "the model gives no detections, classes or embedding, so there is no measure for it"
        raise NoLabels(cause, "For a detector, use --head boxes or --head nms")
    cure = "Leave out --labels: the names of the folders or the images are the labels"
    require(labels is None, "--labels holds boxes, and this model is no detector", cure)
    if answers.embeddings or all(MARKET_NAME.match(path.name) for path in paths):
        return Identification(runnable, paths, vectors)
    return Classification(runnable, paths, vectors)


def measure_images(sides: Sequence[Side], options: ReadOptions) -> None:
    """Each image is read once, for all the sides."""
    unread = []
    for path in progress.track(sides[0].measure.paths, "Evaluating"):
        try:
            picture = images.load(path)
        except Error as error:
            unread.append(error)
            continue
        for side in sides:
            ran = side.runnable.run(picture)
            figure = side.measure.add(path, picture, ran, side.runnable.interpret(ran, picture, options))
            side.images += 1
            if figure is not None:
                side.by_image[path] = figure
    if not sides[0].images:
        raise unread[0]
    for fault in unread:
        warn(str(fault), "It was left out")


def evaluate(
    model: PathLike,
    weights: PathLike | None,
    roots: Sequence[Path],
    options: ReadOptions,
    labels: Path | None,
    names: PathLike | Sequence[str] | None,
    compare: Path | None,
    report: Path | None,
) -> Evaluation:
    with collecting_warnings() as warnings, ExitStack() as stack:
        paths = list(dict.fromkeys(images.find(roots)))
        given = [(model, weights), (compare, None)] if compare else [(model, weights)]
        if report:
            require(report.suffix.lower() in (".html", ".htm"), f"--report cannot be {report}", "End it in .html")
            stack.enter_context(files_read())
            staging = stack.enter_context(staged(report))
        runnables = [models.load(*files, options, names, unfiltered=True) for files in given]
        known = next((runnable.names for runnable in runnables if runnable.names), ())
        sides = []
        for (path, _), runnable in zip(given, runnables, strict=True):
            stack.callback(runnable.runner.close)
            runnable = replace(runnable, names=runnable.names or known)
            with at(Location(str(path))):
                measure = stack.enter_context(closing(measure_for(runnable, paths, labels)))
            sides.append(Side(str(path), runnable, measure))
        tasks = " and ".join(side.measure.task for side in sides)
        cure = "Give --compare a model of the same kind"
        require(sides[0].measure.task == sides[-1].measure.task, f"the two models are for {tasks}", cure)
        measure_images(sides, options)
        scores = [side.measure.scores() for side in sides]
        if report:
            from netferry.commands.evaluation_page import page

            staging.path.write_bytes(page(sides, scores, options, warnings).encode())
            staging.publish()
    first, *others = map(Side.result, sides, scores)
    return replace(first, compared=others[0] if others else None, warnings=tuple(warnings))
