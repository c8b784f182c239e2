"""Guesses at an input that its file does not describe: whether it is an image, and which shapes the weights fit."""

import itertools
from collections.abc import Callable, Sequence

from netferry.errors import Error, either
from netferry.ir import InputMeaning, Network, Shape, shape_text

# The sides of square images that published networks take, the likeliest first.
_SIDES = (
    224, 112, 96, 227, 299, 256, 128, 64, 32, 48, 24, 28, 12, 100, 160, 192, 231, 300, 320, 384, 448, 512,
    16, 20, 36, 40, 56, 60, 72, 80, 144, 240, 331, 416,
)  # fmt: skip
_SUGGESTIONS = 3


def image_layout(shape: Sequence[int | str]) -> str | None:
    """NCHW or NHWC, if the shape is that of a grey or colour image."""
    layouts = ("NCHW", "NHWC") if len(shape) == 4 else ()
    return next((layout for layout in layouts if shape[layout.index("C")] in (1, 3)), None)


def input_meaning(shape: Shape, values: tuple[float, float] | None = None) -> InputMeaning:
    """For a framework that loads images as RGB."""
    if not (layout := image_layout(shape)):
        return InputMeaning(range=values)
    is_colour = shape[layout.index("C")] == 3
    return InputMeaning(layout, "RGB" if is_colour else "grey", values, channels_assumed=is_colour)


def image_shapes(channels: int, *, channels_last: bool = False) -> list[Shape]:
    """Likely inputs, without the batch axis. Other channels than an image's may be a generator's code of 1x1."""
    sides = _SIDES if channels in (1, 3) else (1, *_SIDES)
    return [(side, side, channels) if channels_last else (channels, side, side) for side in sides]


def missing_shape(candidates: Sequence[Shape], build: Callable[[Shape], Network]) -> Error:
    """The refusal, which names those of the candidates that the weights fit."""

    def fits(shape: Shape) -> bool:
        try:
            outputs = build((2, *shape)).outputs.values()
        except Error:
            return False
        # A reshape can make too large an image pass for a larger batch.
        return any(node.shape[:1] == (2,) for node in outputs)

    fitting = [shape_text((1, *shape)) for shape in itertools.islice(filter(fits, candidates), _SUGGESTIONS + 1)]
    if len(fitting) > _SUGGESTIONS:
        cure = f"The weights fit many sizes, so give the one that it is meant for, as in --input-shape {fitting[0]}"
    elif fitting:
        cure = f"The weights fit --input-shape {either(fitting)}"
    else:
        example = shape_text((1, *(candidates[0] if candidates else (3, 224, 224))))
        cure = f"Give the size that it was trained at, in the form --input-shape {example}"
    return Error("the file does not say what shape its input has", cure)
