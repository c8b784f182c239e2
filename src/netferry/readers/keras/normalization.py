"""The normalisations, and the layers that scale an image's values."""

from netferry import ops
from netferry.errors import require, require_supported
from netferry.ir import FLOAT, Node, Shape, Weights, constant, shape_text
from netferry.readers.keras.call import Call, builds
from netferry.readers.keras.operands import floats, mapped
from netferry.readers.shared.tensorflow.tensors import Tensor, folded

EPSILON = 1e-7  # Keras's own.


def _axes(call: Call, x: Tensor, default: Shape = (-1,)) -> Shape:
    """In Keras's order, counted from the front."""
    return tuple(sorted({x.order[x.axis(axis)] for axis in call.integers("axis", default=default)}))


def _spread(node: Node, x: Tensor, axes: Shape) -> Tensor:
    """Values for these axes, ready to broadcast over the others."""
    return Tensor.of(folded(ops.reshape(node, *(size if axis in axes else 1 for axis, size in enumerate(x.shape)))))


def _gain_and_shift(call: Call, *shape: int) -> tuple[Node, Node]:
    gain, shift = call.optional("gamma", "scale", *shape), call.optional("beta", "center", *shape)
    return gain or constant(Weights.filled(shape, 1)), shift or constant(Weights.filled(shape, 0))


def _with_channels(x: Tensor, axis: int) -> Tensor:
    """Held with this axis second."""
    require(axis, "it cannot normalise along the batch")
    order = x.order if x.order[:2] == (0, axis) else (0, axis, *(each for each in range(1, x.rank) if each != axis))
    return Tensor(x.view(order), order)


@builds("BatchNormalization")
def batch_normalization(call: Call, x: Tensor) -> Tensor:
    if call.layer.config.get("trainable", True) or not call.era.is_tf_keras:
        call.require_predicting()
    require_supported(call.integer("mode", 0) == 0, "its `mode` takes the statistics from each batch or sample")
    require_supported(not call.flag("renorm"), "batch renormalisation is not supported")
    axes, epsilon = _axes(call, x), call.number("epsilon", 1e-3)
    require(axes, "it has no axis")
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)] if axes[1:] else [x.shape[axes[0]]]
    scaling = _gain_and_shift(call, *shape)
    statistics = [constant(call.weights(role, *shape)) for role in ("moving_mean", "moving_variance")]
    if len(axes) == 1:
        x = _with_channels(x, axes[0])
        return x.holding(ops.BatchNorm(epsilon)(x.node, *scaling, *statistics))

    def normalized(node: Node, gain: Node, shift: Node, mean: Node, variance: Node) -> Node:
        return (node - mean) * (gain / ops.Sqrt()(variance + epsilon)) + shift

    return mapped(normalized, x, *map(Tensor.of, (*scaling, *statistics)))


@builds("LayerNormalization")
def layer_normalization(call: Call, x: Tensor) -> Tensor:
    axes, epsilon = _axes(call, x), call.number("epsilon", 1e-3)
    scaling = _gain_and_shift(call, *(x.shape[axis] for axis in axes))
    if axes == x.order[-1:]:
        return x.holding(ops.LayerNorm(epsilon)(x.node, *scaling))
    y = x.holding(ops.standardize(x.node, tuple(sorted(map(x.axis, axes))), epsilon))
    return mapped(lambda node, gain, shift: node * gain + shift, y, *(_spread(each, x, axes) for each in scaling))


@builds("GroupNormalization")
def group_normalization(call: Call, x: Tensor) -> Tensor:
    x = _with_channels(x, x.order[x.axis(call.integer("axis", -1))])
    images, channels = x.node.shape[:2]
    groups = channels if call.integer("groups", 32) == -1 else call.integer("groups", 32)
    require(groups > 0 and channels % groups == 0, f"{channels} channels do not make {groups} groups")
    grouped = ops.standardize(ops.reshape(x.node, images, groups, -1), (2,), call.number("epsilon", 1e-3))
    return x.holding(ops.Affine()(ops.reshape(grouped, *x.node.shape), *_gain_and_shift(call, channels)))


def l2_normalized(x: Tensor, axes: Shape, epsilon: float = 1e-12) -> Tensor:
    """The epsilon is a floor under the sum of squares, where `ops.L2Normalize` would add it."""
    total = ops.ReduceSum(tuple(sorted(set(map(x.axis, axes)))))(x.node * x.node)
    return x.holding(x.node / ops.Sqrt()(ops.maximum(total, epsilon)))


@builds("UnitNormalization")
def unit_normalization(call: Call, x: Tensor) -> Tensor:
    return l2_normalized(x, _axes(call, x), 1e-24 if call.era.major > 2 else 1e-12)


@builds("Normalization")
def normalization(call: Call, x: Tensor) -> Tensor:
    axes = _axes(call, x, ()) if "axis" in call.layer.config else (x.rank - 1,)
    shape = tuple(x.shape[axis] for axis in axes)

    def statistic(role: str) -> Tensor:
        if call.get("mean") is None:
            return _spread(constant(call.weights(role, *shape).read(), FLOAT), x, axes)
        stated = floats(call.get(role))
        if all(size == 1 for size in stated.shape):
            return Tensor.of(folded(ops.reshape(stated.node)))
        require(
            [n for n in stated.shape if n != 1] == [n for n in shape if n != 1],
            f"its {role} is not {shape_text(shape)}",
        )
        return _spread(stated.node, x, axes)

    call.ignore("variance")
    mean = statistic("mean")
    deviation = mapped(lambda node: folded(ops.maximum(ops.Sqrt()(node), EPSILON)), statistic("variance"))
    if call.flag("invert"):
        return mapped(lambda node, scale, shift: node * scale + shift, x, deviation, mean)
    return mapped(lambda node, scale, shift: (node - shift) / scale, x, deviation, mean)


@builds("Rescaling")
def rescaling(call: Call, x: Tensor) -> Tensor:
    scale, offset = floats(call.get("scale")), call.get("offset", 0)
    is_per_channel = scale.shape == x.shape[1:2] and scale.shape != (1,)
    if call.era.is_channels_first and x.rank == 4 and is_per_channel:
        cause = "its scales fit both the channels and the width, and a setting outside the file chose between them"
        require_supported(scale.shape != x.shape[3:], cause)
        scale = _spread(scale.node, x, (1,))
    scaled = mapped(ops.Mul(), x, scale)
    return mapped(ops.Add(), scaled, offset) if offset else scaled
