"""A model's answers as images: boxes, the top class, a mask, or the image that the network itself gives."""

import math
import re

import numpy as np
from PIL import Image

from netferry.inference import drawing, feeds, images
from netferry.inference.predictions import Prediction
from netferry.ir import Array, InputMeaning

ANNOTATIONS = ("boxes", "label")  # The results that are drawn on the image itself.
_COARSEST = 9  # A map with less than this share of the input's side holds features, and not pixels.
_SKEW = 0.2  # How far a map's proportions may be from the input's. Unpadded convolutions trim its border.
_PALETTE = [0, 0, 0, *(part for label in range(1, 256) for part in drawing.colour(label))]


def annotated(picture: drawing.Picture, prediction: Prediction) -> drawing.Picture:
    boxes = [(each.label, f"{each.name} {each.score:.2f}", each.box) for each in prediction.detections or ()]
    if prediction.detections is None and (best := [labels[0] for labels in prediction.classes.values()]):
        caption = ", ".join(f"{each.name} {each.score:.2f}" for each in best)
        boxes = [(best[0].label, caption, (0, 0, *images.size_of(picture)))]
    return drawing.draw(picture, boxes)


def as_planes(values: Array, height: int, width: int) -> Array | None:
    """[C, H, W], if the tensor is a map of the input, with its channels first or last."""
    if values.ndim not in (2, 3) or not values.size:
        return None
    for planes in sorted([values[None]] if values.ndim == 2 else [values, values.transpose(2, 0, 1)], key=len):
        down, across = planes.shape[1] / height, planes.shape[2] / width
        if min(down, across) > 1 / _COARSEST and abs(math.log(down / across)) < _SKEW and len(planes) <= 256:
            return planes
    return None


def _inner(planes: Array, fitted: images.Fitted) -> Array:
    """Without a letterbox's bars."""
    size = np.array(planes.shape[:0:-1])
    left, top = np.floor(size * fitted.origin).astype(int).clip(0)
    right, bottom = np.ceil(size * np.add(fitted.origin, fitted.extent)).astype(int)
    return np.asarray(planes[:, top:bottom, left:right])


def _mask(labels: Array, picture: images.Pixels) -> Image.Image:
    """Each pixel's value is its class, and a palette colours it."""
    mask = Image.fromarray(labels.astype(np.uint8)).resize(images.size_of(picture), Image.Resampling.NEAREST)
    mask.putpalette(_PALETTE)
    return mask


def _image(planes: Array, meaning: InputMeaning) -> Image.Image:
    """In the first usual range that holds nearly all the values, or else stretched from the lowest to the highest."""
    planes = np.nan_to_num(planes.astype(np.float32))
    darkest, brightest = np.percentile(planes[:, ::3, ::3], (1, 99))
    usual = [(0, 1), (-1, 1), meaning.range or (0, 255), (0, 255)]
    fitting = ((low, high) for low, high in usual if max(low - darkest, brightest - high) <= 0.2 * (high - low))
    low, high = next(fitting, (darkest, brightest + 1e-6))
    pixels = np.rint(((planes - low) / (high - low)).clip(0, 1) * 255).astype(np.uint8)
    return Image.fromarray(images.of_array((pixels[::-1] if meaning.channels == "BGR" else pixels).transpose(1, 2, 0)))


def _is_image(planes: Array) -> bool:
    are_probabilities = len(planes) > 1 and np.allclose(planes.sum(0), 1, atol=0.02)
    return len(planes) in (1, 3) and not are_probabilities


def prefix_of(name: str, tensors: int) -> str:
    """What tells an output's file from those of the other tensors."""
    return re.sub(r"[^\w-]+", "_", name)[:60] + "." if tensors > 1 else ""


def rendered(
    picture: images.Pixels, fitted: images.Fitted, prediction: Prediction, meaning: InputMeaning
) -> dict[str, images.Pixels]:
    """Each by the word that goes before its file's suffix."""
    if prediction.detections is not None:
        return {"boxes": annotated(picture, prediction)}
    found: dict[str, images.Pixels] = {"label": annotated(picture, prediction)} if prediction.classes else {}
    height, width = feeds.image_size(fitted.array, meaning)
    for name, tensor in prediction.tensors.items():
        assert tensor.values is not None
        if (planes := as_planes(tensor.values, height, width)) is None:
            continue
        planes = planes.swapaxes(1, 2) if meaning.resize == "transposed" else _inner(planes, fitted)
        prefix = prefix_of(name, len(prediction.tensors))
        if len(planes) == 1 and planes.dtype.kind != "f":
            found[f"{prefix}mask"] = _mask(planes[0], picture)
        elif _is_image(planes):
            found[f"{prefix}image"] = _image(planes, meaning)
        else:
            found[f"{prefix}mask"] = _mask(planes.argmax(0), picture)
    return found
