"""Layers that move, resize and merge tensors, and those that do nothing when a model predicts."""

from collections.abc import Callable
from functools import reduce

from netferry import ops
from netferry.errors import require, require_supported
from netferry.ir import Node, shape_text
from netferry.readers.keras.call import Call, builds, ranks
from netferry.readers.keras.normalization import l2_normalized
from netferry.readers.keras.operands import mapped, op
from netferry.readers.keras.plan import FOLD_TIME, UNFOLD_TIME
from netferry.readers.shared.layout import with_new_axis
from netferry.readers.shared.tensorflow.layout import expanded
from netferry.readers.shared.tensorflow.tensors import NCHW, Tensor

IDLE = (
    "Dropout", "FixedDropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", *ranks("SpatialDropout{}D"),
    "RandomFlip", "RandomRotation", "RandomZoom", "RandomTranslation", "RandomContrast", "RandomBrightness",
    "RandomHeight", "RandomWidth", "RandomShear", "RandomHue", "RandomSaturation", "RandomSharpness",
    "ActivityRegularization", "Identity",
)  # fmt: skip
_MERGES: dict[str, Callable[[Node, Node], Node]] = {
    "Add": ops.Add(),
    "Subtract": ops.Sub(),
    "Multiply": ops.Mul(),
    "Average": ops.Add(),
    "Maximum": ops.maximum,
    "Minimum": ops.minimum,
}


@builds(*IDLE)
def idle(call: Call, x: Tensor) -> Tensor:
    if call.kind not in ("ActivityRegularization", "Identity") and call.get("rate") != 0:
        call.require_predicting()
    call.ignore_the_rest()
    return x


@builds("Flatten")
def flatten(call: Call, x: Tensor) -> Tensor:
    require(x.rank, "it needs a batch")
    is_first = call.choice("data_format", "channels_last", "channels_first") == "channels_first" and x.rank > 2
    return Tensor.of(ops.flatten(x.view((0, *range(2, x.rank), 1)) if is_first else x.plain))


@builds("Reshape")
def reshape(call: Call, x: Tensor) -> Tensor:
    return op("Reshape", x, [*x.shape[:1], *call.integers("target_shape")])


@builds("Permute")
def permute(call: Call, x: Tensor) -> Tensor:
    return op("Transpose", x, [0, *call.integers("dims")])


@builds("RepeatVector")
def repeat_vector(call: Call, x: Tensor) -> Tensor:
    return Tensor.of(with_new_axis(x.view((0, 1)), 1, call.integer("n")))


@builds(FOLD_TIME)
def fold_time(call: Call, x: Tensor) -> Tensor:
    require(x.rank > 2, "it needs a batch, time steps and features")
    call.ignore("layer")
    return Tensor.of(ops.reshape(x.plain, x.shape[0] * x.shape[1], *x.shape[2:]))


@builds(UNFOLD_TIME)
def unfold_time(call: Call, y: Tensor, x: Tensor) -> Tensor:
    call.ignore("layer")
    return Tensor.of(ops.reshape(y.plain, *x.shape[:2], *y.shape[1:]))


@builds(*ranks("ZeroPadding{}D"))
def zero_padding(call: Call, x: Tensor) -> Tensor:
    before, after = call.pairs("padding", call.spatial_rank)
    return Tensor(ops.Pad((0, 0, *before), (0, 0, *after))(x.view(call.map_order)), call.map_order)


@builds(*ranks("Cropping{}D"))
def cropping(call: Call, x: Tensor) -> Tensor:
    node = x.view(call.map_order)
    for axis, (first, last) in enumerate(zip(*call.pairs("cropping", call.spatial_rank), strict=True), 2):
        require(first + last < node.shape[axis], f"it crops all of {shape_text(x.shape)}", "Use a larger input")
        node = ops.narrow(node, axis, first, node.shape[axis] - last)
    return Tensor(node, call.map_order)


@builds("CenterCrop")
def centre_crop(call: Call, x: Tensor) -> Tensor:
    node = x.view(call.map_order)
    for axis, size in enumerate((call.integer("height"), call.integer("width")), 2):
        require_supported(0 < size <= node.shape[axis], "it enlarges an image that is smaller than its crop")
        start = (node.shape[axis] - size) // 2
        node = ops.narrow(node, axis, start, start + size)
    return Tensor(node, call.map_order)


def _resized(call: Call, node: Node, name: str, size: list[int], *, by_centres: bool) -> Tensor:
    return Tensor(op(name, Tensor(node, NCHW), size, half_pixel_centers=by_centres).view(NCHW), call.map_order)


@builds(*ranks("UpSampling{}D"))
def upsampling(call: Call, x: Tensor) -> Tensor:
    node, factors = x.view(call.map_order), call.integers("size", call.spatial_rank)
    require(min(factors) > 0, "its `size` must be positive")
    methods = ("nearest", "bilinear") if len(factors) == 2 else ("nearest",)
    if call.choice("interpolation", *methods) == "bilinear":
        size = [old * factor for old, factor in zip(node.shape[2:], factors, strict=True)]
        return _resized(call, node, "ResizeBilinear", size, by_centres=call.era.upsamples_by_centres())
    if len(factors) == 2:
        return Tensor(ops.Upsample((factors[0], factors[1]))(node), call.map_order)
    for axis, factor in enumerate(factors, 2):
        copies = with_new_axis(ops.reshape(node, *ops.around(node.shape, axis)), 2, factor)
        node = ops.reshape(copies, *ops.with_size(node.shape, axis, node.shape[axis] * factor))
    return Tensor(node, call.map_order)


@builds("Resizing")
def resizing(call: Call, x: Tensor) -> Tensor:
    call.ignore("fill_mode", "fill_value")  # They are for `pad_to_aspect_ratio`, which is refused.
    is_nearest = call.choice("interpolation", "bilinear", "nearest") == "nearest"
    name = "ResizeNearestNeighbor" if is_nearest else "ResizeBilinear"
    size = [call.integer("height"), call.integer("width")]
    return _resized(call, x.view(call.map_order), name, size, by_centres=True)


@builds(*_MERGES)
def merge(call: Call, first: Tensor, *others: Tensor) -> Tensor:
    """A tensor of lower rank gains its axes right after the batch."""
    parts = [first, *others]
    for index in range(len(parts)):
        while parts[index].rank < max(part.rank for part in parts):
            parts[index] = expanded(parts[index], 1)
    merged = mapped(lambda *nodes: reduce(_MERGES[call.kind], nodes), *parts)
    return mapped(ops.Div(), merged, len(parts)) if call.kind == "Average" else merged


@builds("Concatenate")
def concatenate(call: Call, first: Tensor, *others: Tensor) -> Tensor:
    axis = call.integer("axis", -1)
    return op("ConcatV2", first, *others, axis) if others else first


@builds("Dot")
def dot(call: Call, a: Tensor, b: Tensor) -> Tensor:
    """For each image, the result has the other axes of the first tensor and then those of the second."""
    matrices, kept = [], []
    for x, stated in zip((a, b), call.integers("axes", 2), strict=True):
        axis = x.order[x.axis(stated)]
        require(axis, "it cannot multiply along the batch")
        x = l2_normalized(x, (axis,)) if call.flag("normalize") else x
        others = [each for each in range(1, x.rank) if each != axis]
        kept += [x.shape[each] for each in others]
        matrices.append(ops.reshape(x.view((0, *others, axis)), x.shape[0], -1, x.shape[axis]))
    require_supported(
        call.era.is_tf_keras or max(a.rank, b.rank) < 4, "Dot of maps differs among old versions of Keras"
    )
    product = ops.MatMul()(matrices[0], ops.transpose(matrices[1], 0, 2, 1))
    return Tensor.of(ops.reshape(product, a.shape[0], *(kept or [1])))
