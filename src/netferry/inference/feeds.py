"""The one place where a model's inputs are filled for an image."""

import math
from collections.abc import Callable, Mapping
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


# Inputs beside the image, by a word in their names: one row's values, from the fitted height and width.
_SIDE_INPUTS: dict[str, Callable[[int, int, int], list[int]]] = {
    "info": lambda height, width, length: [height, width, *[1] * (length - 2)][:length],  # The R-CNNs' `im_info`.
}


def _side_input(name: str) -> Callable[[int, int, int], list[int]] | None:
    return next((row for word, row in _SIDE_INPUTS.items() if word in name.lower()), None)


def image_input(inputs: Mapping[str, Spec]) -> str:
    """The name of the input that takes the image."""
    names = [name for name in inputs if len(inputs) == 1 or not _side_input(name)] or list(inputs)
    require(len(names) == 1, f"images can feed a model with one input, and this has {len(names)}: {', '.join(names)}")
    return names[0]


def filled(inputs: Mapping[str, Spec], item: Array, meaning: InputMeaning) -> dict[str, Array]:
    """Every input, for one fitted image. The image is repeated to fill a fixed batch."""
    image = image_input(inputs)
    height, width = item.shape[:2] if meaning.layout == "NHWC" else item.shape[1:]
    feeds = {}
    for name, spec in inputs.items():
        shape = [int(size or 1) for size in spec.shape]
        if name != image and (row := _side_input(name)):
            values = row(height, width, math.prod(shape[1:] or shape))
            feeds[name] = np.resize(np.array(values, spec.dtype), shape)
        else:
            feeds[name] = item[None] if shape[0] == 1 else np.stack([item] * shape[0])
    return feeds
