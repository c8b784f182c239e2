"""RepVGG. A block's 3x3, 1x1 and identity branches, each with its batch norm, add up to one 3x3 convolution."""

import numpy as np

from netferry import ops
from netferry.ir import Array, Node, Shape, Weights, constant
from netferry.readers.fastreid.modules import BATCH_NORM_KEYS, EPSILON, Module, conv, module, norm, relu
from netferry.readers.fastreid.settings import Settings

_A, _B = (2, 4, 14, 1), (4, 6, 16, 1)
# Blocks per stage, the width multipliers of the first three stages and of the last, and every other block's groups.
_DEPTHS = {
    "A0": (_A, 0.75, 2.5, 1),
    "A1": (_A, 1, 2.5, 1),
    "A2": (_A, 1.5, 2.75, 1),
    "B0": (_B, 1, 2.5, 1),
    **{
        name + suffix: (_B, early, last, groups)
        for name, early, last in (("B1", 2, 4), ("B2", 2.5, 5), ("B3", 3, 5))
        for suffix, groups in (("", 1), ("g2", 2), ("g4", 4))
    },
}
_SIZES = {"rbr_dense": 3, "rbr_1x1": 1}


def _merged(m: Module, shape: Shape, with_identity: bool) -> tuple[Node, Node]:
    width, depth = shape[:2]
    dense, pointwise = (m.values(f"{name}.conv.weight", width, depth, size, size) for name, size in _SIZES.items())
    names = [f"{name}.bn" for name in _SIZES] + ["rbr_identity"] * with_identity
    norms = [[m.values(f"{name}.{key}", width) for key in BATCH_NORM_KEYS] for name in names]

    def gains() -> list[Array]:
        with np.errstate(all="ignore"):
            return [scale.read() / np.sqrt(variance.read() + EPSILON) for scale, _, _, variance in norms]

    def kernel() -> Array:
        dense_gain, pointwise_gain, *identity_gain = gains()
        total: Array = dense.read() * dense_gain.reshape(-1, 1, 1, 1)
        total[:, :, 1, 1] += pointwise.read()[:, :, 0, 0] * pointwise_gain[:, None]
        if with_identity:
            total[np.arange(width), np.arange(width) % depth, 1, 1] += identity_gain[0]
        return total

    def bias() -> Array:
        shifts = [shift.read() - mean.read() * gain for (_, shift, mean, _), gain in zip(norms, gains(), strict=True)]
        return np.asarray(np.sum(shifts, 0))

    return constant(Weights.computed(shape, kernel).finite()), constant(Weights.computed((width,), bias).finite())


@module("RepVGGBlock")
def _block(m: Module, x: Node, width: int, stride: int, groups: int) -> Node:
    shape, with_identity = (width, x.shape[1] // groups, 3, 3), stride == 1 and x.shape[1] == width
    convolve = ops.Conv(ops.Window.square(3, stride, 1), groups)
    if m.state.peek(m.key("fused_weight")):  # Saved after fast-reid's own `deploy`.
        return relu(convolve(x, m.tensor("fused_weight", *shape), m.tensor("fused_bias", width)))
    if not m.group_norm:
        return relu(convolve(x, *_merged(m, shape, with_identity)))
    # A group norm depends on its input, so nothing can be merged.
    dense, pointwise = (
        norm(m / name / "bn", conv(m / name / "conv", x, width, size, stride, groups)) for name, size in _SIZES.items()
    )
    return relu(dense + pointwise + norm(m / "rbr_identity", x) if with_identity else dense + pointwise)


@module("RepVGG")
def build(m: Module, x: Node, settings: Settings) -> Node:
    blocks, early, last, groups = settings.backbone.choice("DEPTH", "50x", _DEPTHS)
    x = _block(m / "stage0", x, min(64, int(64 * early)), 2, 1)
    for stage, count in enumerate(blocks):
        multiplier, stride = (last, settings.last_stride) if stage == 3 else (early, 2)
        layer, width = m / f"stage{stage + 1}", int((64 << stage) * multiplier)
        for index in range(count):
            is_grouped = (sum(blocks[:stage]) + index) % 2
            x = _block(layer / index, x, width, 1 if index else stride, groups if is_grouped else 1)
        layer.gives(x)
    return x
