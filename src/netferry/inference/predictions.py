"""A network's outputs as answers: boxes, top classes or an embedding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from netferry import ops
from netferry.ir import Array, Input, OutputMeaning, evaluate_nodes
from netferry.options import ReadOptions

_TOP = 5


@dataclass(frozen=True, kw_only=True)
class Label:
    label: int
    name: str
    score: float


@dataclass(frozen=True, kw_only=True)
class Detection(Label):
    box: tuple[float, ...]  # x1, y1, x2, y2.


@dataclass(frozen=True, kw_only=True)
class Summary:
    shape: tuple[int, ...]
    min: float
    max: float


@dataclass(kw_only=True)
class Prediction:
    """For one image. All but the detections are by output."""

    image: str = ""
    detections: list[Detection] | None = None
    classes: dict[str, list[Label]] = field(default_factory=dict)
    embeddings: dict[str, list[float]] = field(default_factory=dict)
    tensors: dict[str, Summary] = field(default_factory=dict)


def _detection_rows(
    results: Mapping[str, Array], meanings: Mapping[str, OutputMeaning], options: ReadOptions
) -> Array | None:
    """The first image's rows of (image, label, score, x1, y1, x2, y2), best first, or None if it is no detector."""
    by_kind = {meaning.kind: results[name] for name, meaning in meanings.items() if name in results}
    if "detections" in by_kind:
        rows = by_kind["detections"].reshape(-1, 7)
    elif "boxes" in by_kind and "scores" in by_kind:
        given = {Input(kind, by_kind[kind][:1].shape)(): by_kind[kind][:1] for kind in ("boxes", "scores")}
        boxes, scores = given
        backgrounds = [meaning.background for meaning in meanings.values() if meaning.background is not None]
        scores = scores * ~np.isin(np.arange(scores.shape[-1]), backgrounds)
        best = ops.best_detections(
            boxes, scores, options.score_threshold, options.iou_threshold, options.max_detections
        )
        rows = evaluate_nodes([best], given)[0][0]
    else:
        return None
    rows = rows[(rows[:, 0] == 0) & (rows[:, 2] > options.score_threshold)]
    return np.asarray(rows[np.argsort(-rows[:, 2], kind="stable")][: options.max_detections])


def interpret(
    results: Mapping[str, Array], meanings: Mapping[str, OutputMeaning], options: ReadOptions, names: Sequence[str] = ()
) -> Prediction:
    """The answers for the first image of a batch. Boxes are fractions of the input."""

    def name_of(label: int) -> str:
        return names[label] if 0 <= label < len(names) else str(label)

    prediction = Prediction()
    if (rows := _detection_rows(results, meanings, options)) is not None:
        prediction.detections = [
            Detection(label=int(row[1]), name=name_of(int(row[1])), score=row[2], box=tuple(row[3:]))
            for row in rows.tolist()
        ]
    for name, result in results.items():
        kind, values = meanings.get(name, OutputMeaning()).kind, np.atleast_2d(result)[0]
        if kind == "embedding":
            prediction.embeddings[name] = values.reshape(-1).tolist()
        elif kind in ("classes", "tensor") and values.size == len(values) > 1:
            best = np.argsort(-values.reshape(-1), kind="stable")[:_TOP].tolist()
            prediction.classes[name] = [Label(label=i, name=name_of(i), score=float(values.flat[i])) for i in best]
        elif kind in ("classes", "tensor") or prediction.detections is None:
            low, high = (float(pick(values)) if values.size else 0.0 for pick in (np.min, np.max))
            prediction.tensors[name] = Summary(shape=values.shape, min=low, max=high)
    return prediction
