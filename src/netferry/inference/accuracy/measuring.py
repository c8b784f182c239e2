"""Runs models over labelled images, with the measure that suits them."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from netferry.errors import Error, Location, require, warn
from netferry.inference import images
from netferry.inference.accuracy import readings
from netferry.inference.accuracy.base import Measure, NoLabels, Side, images_text
from netferry.inference.accuracy.classification import Classification
from netferry.inference.accuracy.coco import CocoFile
from netferry.inference.accuracy.detection import Detection
from netferry.inference.accuracy.identities import MARKET_NAME, Identification
from netferry.inference.accuracy.label_files import read_label_files
from netferry.inference.predictions import interpret
from netferry.inference.session import Ran, Runnable
from netferry.options import ReadOptions
from netferry.system import progress, threads


def measure_for(runnable: Runnable, paths: Sequence[Path], labels: Path | None, like: Measure | None = None) -> Measure:
    """The measure that suits the model's outputs. It takes the labels as `like` read them, to compare with that."""
    results = runnable.trial()
    answers = interpret(results, runnable.meanings, ReadOptions(max_detections=1))
    if answers.detections is not None:
        if isinstance(like, Detection):
            return Detection(runnable, like.labels)
        if labels and not os.path.isdir(labels):
            as_written = CocoFile(labels).labels(paths)
        else:
            as_written = read_label_files(paths, labels)
        return Detection(runnable, readings.settled(as_written, runnable))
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

    def answered(path: Path) -> tuple[Image.Image, list[Ran]] | Error:
        try:
            picture = images.load(path)
        except Error as error:
            return error
        return picture, [side.runnable.run(picture) for side in sides]

    unread = []
    paths = sides[0].measure.paths
    jobs = (partial(answered, path) for path in paths)
    with closing(threads.results(jobs, sides[0].runnable.workers)) as answers:
        for path, answer in zip(progress.track(paths, "Evaluating"), answers, strict=True):
            if isinstance(answer, Error):
                unread.append(answer)
                continue
            picture, runs = answer
            for side, ran in zip(sides, runs, strict=True):
                side.add(path, picture, ran, options)
    if not sides[0].images:
        raise unread[0]
    for fault in unread:
        warn(str(fault), "It was left out")
    if absent := sides[0].measure.absent:
        cause = f"{images_text(sides[0].images, sides[0].listed)} that the labels list were measured"
        warn(cause, f"The first that is missing is {absent[0]}", Location())


def common_limits(runnables: Sequence[Runnable], options: ReadOptions) -> ReadOptions:
    """The options that hold every model to the limits that any has built in, so that only the networks differ."""

    def built_in(name: str) -> list[float]:
        return [round(each.limits[name], 6) for each in runnables if name in each.limits]  # Some are float32.

    floors = [round(each.head.threshold, 6) for each in runnables if each.head]
    overlaps = built_in("iou_threshold")
    if len(set(overlaps)) > 1:
        cause = f"the models suppress boxes at overlaps of {overlaps[0]:g} and {overlaps[1]:g}, and each kept its own"
        warn(cause, "To compare the networks alone, convert with the same --iou-threshold", Location())
    return replace(
        options,
        score_threshold=max([options.score_threshold, *floors, *built_in("score_threshold")]),
        iou_threshold=overlaps[0] if overlaps else options.iou_threshold,
        max_detections=int(min([options.max_detections, *built_in("max_detections")])),
    )
