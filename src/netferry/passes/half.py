"""Float16 for the body of a network. Its inputs, its outputs and whatever would overflow or lose a box stay float32."""

from dataclasses import replace

import numpy as np

from netferry import ops
from netferry.errors import Error, at
from netferry.ir import FLOAT, HALF, Array, Network, Node, Rewrite, constant, reachable

_HEAVY = (ops.Convolution, ops.Linear, ops.MatMul)
# These follow their inputs into float16. Sums, squares, powers, exponentials and quantisers are not among them.
_SAFE = (
    ops.Relu, ops.LeakyRelu, ops.PRelu, ops.Elu, ops.Clip, ops.Sigmoid, ops.Tanh, ops.Swish, ops.Mish, ops.Gelu,
    ops.Add, ops.Sub, ops.Mul, ops.Maximum, ops.Minimum, ops.Affine, ops.Identity, ops.MaxPool, ops.AveragePool,
    ops.ReduceMax, ops.Reshape, ops.Transpose, ops.Concat, ops.Slice, ops.Pad, ops.Upsample, ops.Bilinear,
    ops.SpaceToDepth, ops.DepthToSpace, ops.ChannelShuffle,
)  # fmt: skip
_LARGEST = float(np.finfo(np.float16).max)


def _halved(node: Node) -> Node:
    if node.weights is None:
        return ops.Cast(HALF)(node)

    def narrow(values: Array) -> Array:
        if np.abs(values).max(initial=0) > _LARGEST:
            raise Error("its weights are too large for float16", "Use --precision fp32", node.source)
        return values

    return constant(node.weights.map(narrow, HALF))


def _may_follow(node: Node) -> bool:
    is_square = isinstance(node.op, ops.Mul) and node.inputs[0] is node.inputs[1]
    numbers = [value for value in vars(node.op).values() if isinstance(value, float)]
    return isinstance(node.op, _SAFE) and not is_square and all(abs(value) <= _LARGEST for value in numbers)


def to_half(network: Network) -> Network:
    """Run it after `simplify`. The body ends at the last convolution or product, so decoding is never part of it."""
    body = set(reachable(node for node in network.nodes if isinstance(node.op, _HEAVY)))
    rebuilt: dict[Node, Node] = {}
    converted: dict[Node, Node] = {}

    def typed(node: Node, half: bool) -> Node:
        current = rebuilt[node]
        if node.dtype != FLOAT or (current.dtype == HALF) == half:
            return current
        if node not in converted:
            converted[node] = _halved(current) if half else ops.Cast(FLOAT)(current)
        return converted[node]

    for node in network.nodes:
        half = node.dtype == FLOAT and node in body
        if half and not isinstance(node.op, _HEAVY):
            half = _may_follow(node) and all(used.weights or rebuilt[used].dtype == HALF for used in node.inputs)
            half = half and not all(used.weights for used in node.inputs)
        with at(node.source):
            rebuilt[node] = node.op(*(typed(used, half) for used in node.inputs)) if node.inputs else node
    outputs = {}
    for name, node in network.outputs.items():
        with at(node.source):
            outputs[name] = typed(node, False)
    halved = dict.fromkeys(node.source for node, new in rebuilt.items() if new.dtype != node.dtype)
    return replace(
        network,
        outputs=outputs,
        taps={name: rebuilt[node] for name, node in network.taps.items() if node in rebuilt},
        aliases={name: rebuilt[node] for name, node in network.aliases.items() if node in rebuilt},
        rewrites=(*network.rewrites, *(Rewrite("to_half", "Computed in float16.", source) for source in halved)),
    )
