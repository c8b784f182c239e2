"""The one place where a model's inputs are filled for an image."""

import math
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from netferry.errors import require
from netferry.ir import Array, DType, InputMeaning


class Spec(Protocol):
    """A network's input node, or an artefact's input. An open size of an artefact is None."""

    @property
    def shape(self) -> tuple[int | None, ...]: ...

    @property
    def dtype(self) -> DType: ...


def _is_image_info(name: str) -> bool:
    """The R-CNNs' `im_info`, whose rows hold the fitted image's height, width and scale."""
    return "info" in name.lower()


def image_size(item: Array, meaning: InputMeaning) -> tuple[int, ...]:
    """The height and width of a fitted image."""
    return tuple(item.shape[:2] if meaning.layout == "NHWC" else item.shape[1:])


def image_input(inputs: Mapping[str, Spec]) -> str:
    """The name of the input that takes the image."""
    names = [name for name in inputs if len(inputs) == 1 or not _is_image_info(name)] or list(inputs)
    require(len(names) == 1, f"images can feed a model with one input, and this has {len(names)}: {', '.join(names)}")
    return names[0]


def filled(inputs: Mapping[str, Spec], item: Array, meaning: InputMeaning) -> dict[str, Array]:
    """Every input, for one fitted image. The image is repeated to fill a fixed batch."""
    image = image_input(inputs)
    feeds = {}
    for name, spec in inputs.items():
        shape = [int(size or 1) for size in spec.shape]
        if name != image and _is_image_info(name):
            length = math.prod(shape[1:] or shape)
            row = [*image_size(item, meaning), *[1] * (length - 2)][:length]
            feeds[name] = np.resize(np.array(row, spec.dtype), shape)
        else:
            feeds[name] = item[None] if shape[0] == 1 else np.stack([item] * shape[0])
    return feeds
