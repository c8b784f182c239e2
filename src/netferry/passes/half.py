"""Float16 for the body of a network. Its inputs, its outputs and whatever would overflow or lose a box stay float32."""

import numpy as np

from netferry import ops
from netferry.errors import Error, Location
from netferry.ir import FLOAT, HALF, Array, Network, Node, Rebuild, Weights, constant, reachable

_LARGEST = float(np.finfo(np.float16).max)


def halved(weights: Weights, location: Location) -> Weights:
    def narrow(values: Array) -> Array:
        if np.abs(values).max(initial=0) > _LARGEST:
            raise Error("its weights are too large for float16", "Use --precision fp32", location)
        return values

    return weights.map(narrow, HALF)


def _halved(node: Node) -> Node:
    return constant(halved(node.weights, node.location)) if node.weights else ops.Cast(HALF)(node)


def _may_follow(node: Node) -> bool:
    is_square = isinstance(node.op, ops.Mul) and node.inputs[0] is node.inputs[1]
    numbers = [value for value in vars(node.op).values() if isinstance(value, float)]
    return node.op.half_safe and not is_square and all(abs(value) <= _LARGEST for value in numbers)


def to_half(network: Network) -> Network:
    """Run it after `simplify`. The body ends at the last convolution or product, so decoding is never part of it."""
    body = set(reachable(node for node in network.nodes if node.op.is_product))
    halves: dict[Node, Node] = {}
    singles: dict[Node, Node] = {}
    narrowed: set[Node] = set()  # The new nodes that were float32 and are float16.

    def as_half(node: Node) -> Node:
        if node.dtype == FLOAT and node not in halves:
            halves[node] = _halved(node)
        return halves.get(node, node)

    def as_before(node: Node) -> Node:
        if node in narrowed and node not in singles:
            singles[node] = ops.Cast(FLOAT)(node)
        return singles.get(node, node)

    def build(node: Node, inputs: list[Node]) -> Node:
        if not inputs:
            return node
        computed = [used for used in inputs if not used.weights]
        follows = computed and _may_follow(node) and all(used.dtype == HALF for used in computed)
        if node.dtype != FLOAT or node not in body or not (node.op.is_product or follows):
            return node.op(*map(as_before, inputs))
        new = node.op(*map(as_half, inputs))
        narrowed.add(new)
        return new

    result = Rebuild(build).network(network, as_before)
    return result.with_rewrite("Computed in float16.", (node.location for node in result.nodes if node in narrowed))


def with_half_weights(network: Network) -> Network:
    """The layers' weights are stored in float16, each behind a cast. Nothing may fold constants after this.

    A bias goes with its kernel, as LiteRT 1.2 and 1.3 read it in the kernel's type, whatever its own is.
    """
    widened: dict[Node, Node] = {}
    layers = []

    def stored_in_half(used: Node, location: Location) -> Node:
        assert used.weights
        return widened.setdefault(used, ops.Cast(FLOAT)(constant(halved(used.weights, location))))

    def build(node: Node, inputs: list[Node]) -> Node:
        if node.op.is_product and all(used.weights for used in inputs[1:]):
            inputs[1:] = [stored_in_half(used, node.location) for used in inputs[1:]]
            layers.append(node.location)
        return node.op(*inputs) if inputs else node

    return Rebuild(build).network(network).with_rewrite("Stored the weights in float16.", layers)
