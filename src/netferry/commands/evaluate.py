"""What `netferry evaluate` does: the accuracy of one model or two, on labelled images."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from netferry.commands import models
from netferry.commands.evaluation_page import page
from netferry.errors import Location, at, collecting_warnings, require
from netferry.inference import images
from netferry.inference.accuracy.base import ClassResult, Scores, Side
from netferry.inference.accuracy.detection import Detection
from netferry.inference.accuracy.measuring import common_limits, measure_for, measure_images
from netferry.inference.session import Runnable, for_images
from netferry.options import PathLike, ReadOptions
from netferry.system.files import files_read
from netferry.system.staging import staged
from netferry.targets.base import RunOptions
from netferry.verification.report.markup import without_folders


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    model: str
    task: str  # detection, classification or re-identification.
    images: int
    listed: int  # The images that have labels, with those that are missing or cannot be read.
    score_threshold: float | None  # Of a detector.
    metrics: Mapping[str, float]
    classes: tuple[ClassResult, ...]
    compared: "Evaluation | None" = None
    warnings: tuple[str, ...] = ()


def _result(side: Side, scores: Scores, options: ReadOptions) -> Evaluation:
    return Evaluation(
        model=side.name,
        task=side.measure.task,
        images=side.images,
        listed=side.listed,
        score_threshold=options.score_threshold if isinstance(side.measure, Detection) else None,
        metrics=scores.metrics,
        classes=scores.classes,
    )


def _with_names(runnable: Runnable, other: Runnable) -> Runnable:
    """A model without names takes those of the one that it is compared with, if it has the same labels."""
    if runnable.names or not other.names:
        return runnable
    own, others = runnable.classes(), other.classes()
    is_alike = own is not None and others is not None and own.objects == others.objects
    return replace(runnable, names=other.names) if is_alike else runnable


def evaluate(
    model: PathLike,
    weights: PathLike | None,
    roots: Sequence[Path],
    options: ReadOptions,
    labels: Path | None,
    names: PathLike | Sequence[str] | None,
    compare: Path | None,
    report: Path | None,
    how: RunOptions,
) -> Evaluation:
    with collecting_warnings() as warnings, ExitStack() as stack:
        paths = list({os.path.abspath(path): path for path in images.find(roots)}.values())
        given = [(model, weights), (compare, None)] if compare else [(model, weights)]
        if report:
            require(report.suffix.lower() in (".html", ".htm"), f"--report cannot be {report}", "End it in .html")
            read = stack.enter_context(files_read())
            staging = stack.enter_context(staged(report))
        how = for_images(how, len(paths))
        # A file on the GPU may be compared with a model that has only the CPU, such as its source.
        able = [path for path, _ in given if models.has_gpu(path)] or [model]
        runnables = [
            models.load(
                path,
                own,
                options,
                names,
                how if path in able else replace(how, device="cpu"),
                unfiltered=True,
                pictures=paths,
            )
            for path, own in given
        ]
        for runnable in runnables:
            stack.callback(runnable.runner.close)
        options = common_limits(runnables, options)
        sides: list[Side] = []
        for (path, _), runnable, other in zip(given, runnables, reversed(runnables), strict=True):
            runnable = _with_names(runnable, other)
            with at(Location(str(path))):
                measure = measure_for(runnable, paths, labels, sides[0].measure if sides else None)
            sides.append(Side(str(path), runnable, stack.enter_context(closing(measure))))
        tasks = " and ".join(side.measure.task for side in sides)
        cure = "Give --compare a model of the same kind"
        require(sides[0].measure.task == sides[-1].measure.task, f"the two models are for {tasks}", cure)
        measure_images(sides, options)
        sides[0].measure.check_labels()  # Not by the second model, whose faults are what is being measured.
        scores = [side.measure.scores() for side in sides]
        cause, cure = "the two models know different classes of the labels", "Give labels of the classes that both have"
        require(scores[0].labels.keys() == scores[-1].labels.keys(), cause, cure)
        if report:
            files = [*read, *paths, *(Path(side.name) for side in sides), *filter(None, [labels])]
            shared = [without_folders(warning, files) for warning in warnings]
            staging.path.write_bytes(page(sides, scores, options, shared).encode())
            staging.publish()
    first, *others = (_result(side, each, options) for side, each in zip(sides, scores, strict=True))
    return replace(first, compared=others[0] if others else None, warnings=tuple(warnings))
