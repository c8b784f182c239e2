"""The inputs and outputs of formats that describe neither."""

import itertools
from collections.abc import Callable, Sequence

from netferry import ops
from netferry.errors import Error, either
from netferry.ir import InputMeaning, Network, Node, OutputMeaning, Shape, shape_text
from netferry.readers.inputs import meaning_of

# The sides of square images that published networks take, the likeliest first.
_SIDES = (
    224, 112, 96, 227, 299, 256, 128, 64, 32, 48, 24, 28, 12, 100, 160, 192, 231, 300, 320, 384, 448, 512,
    16, 20, 36, 40, 56, 60, 72, 80, 144, 240, 331, 416,
)  # fmt: skip
_SUGGESTIONS = 3
_EMBEDDINGS: dict[type, str] = {ops.L2Normalize: ", L2-normalised", ops.BatchNorm: ", not L2-normalised"}


def input_meaning(shape: Shape, values: tuple[float, float] | None = None) -> InputMeaning:
    """An image, if the shape is that of one. These frameworks load images as RGB."""
    for layout, axis in (("NCHW", 1), ("NHWC", 3)):
        if len(shape) == 4 and shape[axis] in (1, 3):
            return InputMeaning(
                layout, "RGB" if shape[axis] == 3 else "grey", values, channels_assumed=shape[axis] == 3
            )
    return InputMeaning(range=values)


def output_meaning(node: Node) -> OutputMeaning:
    """A vector that ends in a normalisation is an embedding, as in OpenFace and ArcFace."""
    maker = node
    while isinstance(maker.op, ops.Identity | ops.Reshape) and maker.inputs[0].shape[-1:] == node.shape[-1:]:
        maker = maker.inputs[0]
    if maker.rank == 2 and node.rank <= 2 and type(maker.op) in _EMBEDDINGS:
        axes = "[image, feature]" if node.rank == 2 else "[feature]"
        return OutputMeaning("embedding", axes + _EMBEDDINGS[type(maker.op)])
    return meaning_of(maker if maker.shape == node.shape else node)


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
