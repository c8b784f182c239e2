"""COCO's average precision, by pycocotools. It is given one image at a time, as it would hold every detection."""

import os
import types
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from netferry.errors import require, warn
from netferry.inference.accuracy.base import Boxes, ClassResult, Measure, Scores
from netferry.inference.accuracy.boxes import Box, LabelFiles, Truth, Vocabulary
from netferry.inference.accuracy.coco import CocoFile
from netferry.inference.predictions import Prediction, name_of
from netferry.inference.session import Ran, Runnable
from netferry.ir import Array
from netferry.ir.metadata import Classes
from netferry.system import runtimes

_OVERLAPS = 10  # COCO's thresholds, from 0.5 to 0.95.
_PER_CLASS = 100  # COCO's limit on an image's detections of one class.
_ANY_AREA = [-np.inf, np.inf]
# All that is kept of a detection: its score, and at each threshold whether it matched and whether it is ignored.
_KEPT = np.dtype([("score", "f4"), ("bits", "u1", 3)])
_CONFIDENT = 0.25
_UNKNOWN = Classes(2**12)  # For a file that does not say.


def _in_pixels(truth: Truth, picture: Image.Image) -> list[Box]:
    """Labels that were made for another size of the same image are scaled."""
    scale = np.divide(picture.size, truth.frame or picture.size)
    if truth.frame != (1, 1) and not np.isclose(scale[0], scale[1], rtol=0.02):
        scale = np.ones(2)
    return [replace(box, corners=tuple(box.corners * np.tile(scale, 2))) for box in truth.boxes]


def _entry(index: int, corners: Sequence[float], **more: object) -> dict[str, object]:
    x1, y1, x2, y2 = corners
    return {"id": index + 1, "bbox": [x1, y1, x2 - x1, y2 - y1], "area": 1, **more}


def _quietly(method: Any) -> None:
    """Calls a method that prints. Redirecting `sys.stdout` would silence the process's other threads."""
    function = method.__func__
    names = {**function.__globals__, "print": lambda *_: None}
    types.FunctionType(function.__code__, names, argdefs=function.__defaults__)(method.__self__)


class Detection(Measure):
    task = "detection"

    def __init__(self, runnable: Runnable, paths: Sequence[Path], labels: Path | None) -> None:
        classes = runnable.classes()
        if classes is None:
            warn("the file does not list its classes, so none was taken as the background", "Convert it again")
        vocabulary = Vocabulary((classes or _UNKNOWN).objects, runnable.names)
        self._labels: CocoFile | LabelFiles
        if labels and not os.path.isdir(labels):
            self._labels = CocoFile(paths, labels, vocabulary)
        else:
            self._labels = LabelFiles(paths, labels, vocabulary)
        self.paths = self._labels.paths
        self._judge = runtimes.load("pycocotools.cocoeval").COCOeval(iouType="bbox")
        self._kept: dict[int, bytearray] = defaultdict(bytearray)
        self._objects: Counter[int] = Counter()

    def truth(self, path: Path, picture: Image.Image) -> Boxes:
        boxes = _in_pixels(self._labels.truth(path), picture)
        return [(box.label, name_of(box.label, self._labels.names), box.corners) for box in boxes]

    def add(self, path: Path, picture: Image.Image, ran: Ran, prediction: Prediction) -> float:
        """An image's own figure is the F1 score of its confident detections, over COCO's thresholds."""
        judge = self._judge
        judge._gts, judge._dts = defaultdict(list), defaultdict(list)
        for index, box in enumerate(_in_pixels(self._labels.truth(path), picture)):
            flags = {"iscrowd": box.is_crowd, "ignore": box.is_crowd or box.is_difficult}
            judge._gts[0, box.label].append(_entry(index, box.corners, **flags))
        for index, found in enumerate(prediction.detections or ()):
            judge._dts[0, found.label].append(_entry(index, found.box, score=found.score))
        right, attempts = 0.0, 0
        for _, label in {*judge._gts, *judge._dts}:
            judge.ious = {(0, label): judge.computeIoU(0, label)}
            result = judge.evaluateImg(0, label, _ANY_AREA, _PER_CLASS)
            kept = np.zeros(len(result["dtScores"]), _KEPT)
            kept["score"] = result["dtScores"]
            kept["bits"] = np.packbits(np.concatenate([result["dtMatches"] > 0, result["dtIgnore"]]), 0).T
            self._kept[label] += kept.tobytes()
            objects = int((result["gtIgnore"] == 0).sum())
            self._objects[label] += objects
            confident = (kept["score"] >= _CONFIDENT) & ~result["dtIgnore"][0]
            right += (result["dtMatches"][:, confident] > 0).sum() / _OVERLAPS
            attempts += objects + int(confident.sum())
        return float(2 * right / attempts) if attempts else 1.0

    def _precision(self, label: int) -> Array:
        """[threshold, recall], from all the class's detections as those of one image."""
        kept, judge = np.frombuffer(self._kept[label], _KEPT), self._judge
        matches, ignored = np.unpackbits(kept["bits"].T, 0, 2 * _OVERLAPS).reshape(2, _OVERLAPS, len(kept))
        objects = np.zeros(self._objects[label])
        judge.evalImgs = [{"dtScores": kept["score"], "dtMatches": matches, "dtIgnore": ignored, "gtIgnore": objects}]
        judge._paramsEval = settings = judge.params
        settings.imgIds, settings.catIds, settings.areaRng, settings.maxDets = [0], [label], [_ANY_AREA], [len(kept)]
        _quietly(judge.accumulate)
        return np.asarray(judge.eval["precision"][:, :, 0, 0, 0])

    def scores(self) -> Scores:
        precisions = {label: self._precision(label) for label, count in sorted(self._objects.items()) if count}
        require(precisions, "the labels hold no object to find", "Check --labels")

        def metrics(precision: Array) -> dict[str, float]:
            return {"ap": float(precision.mean()), "ap50": float(precision[0].mean())}

        names, mean = self._labels.names, np.mean(list(precisions.values()), 0)
        classes = tuple(
            ClassResult(label=label, name=name_of(label, names), count=self._objects[label], metrics=metrics(precision))
            for label, precision in precisions.items()
        )
        return Scores(metrics(mean), classes, {None: mean[0], **{label: each[0] for label, each in precisions.items()}})
