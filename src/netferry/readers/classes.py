"""`--classes`: the layers that score the classes, built again with another count and fresh weights.

From the scores, the graph is followed back to the last layers with weights. Every size on the way that counts classes
grows by the same factor.
"""

import math
import zlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from netferry import ops
from netferry.errors import Error, at, here, require
from netferry.ir import FLOAT, Network, Node, Op, Rebuild, Shape, Weights, constant, reachable
from netferry.options import ReadOptions
from netferry.readers.heads import (
    RAW_MEANINGS,
    meanings_of,
    nms_ending,
    nodes_of,
)

_IN_PYTORCH = "Leave out --classes, and replace the last layers in the PyTorch module that -o NAME.py writes"
_SPREAD = 0.01  # Small weights leave the first answers to the bias.
RARE = math.log(0.01 / 0.99)  # The logit of the share of boxes that hold an object.


def fresh_kernel(layer: str, shape: Shape) -> Weights:
    """Seeded by the layer's name, so that every conversion gives the same."""
    seed = zlib.crc32(layer.encode(errors="replace"))
    values = Weights.computed(shape, lambda: np.random.default_rng(seed).normal(0, _SPREAD, shape))
    return replace(values, trained=True)


def _scores(network: Network) -> tuple[list[Node], int, int | None]:
    """The tensors that score the classes, how many they have, and which one is the background."""
    meanings = {name: network.output_meaning(name) for name in network.outputs}
    for name, meaning in meanings.items():
        if meaning.kind == "scores":
            return [network.outputs[name]], network.outputs[name].shape[-1], meaning.background
    for node in network.nodes:
        if isinstance(node.op, ops.DetectionOutput):
            require(node.op.share_location, "--classes cannot serve a detector in which each class has its own boxes")
            classes = node.op.counts(*node.inputs)[2]
            return [node.inputs[1]], classes, node.op.background if 0 <= node.op.background < classes else None
    raw = {meaning: network.outputs[name] for name, meaning in meanings.items()}
    if all(meaning in raw for meaning in RAW_MEANINGS[:2]):
        offsets, scores = (math.prod(raw[meaning].shape[1:]) for meaning in RAW_MEANINGS[:2])
        return [raw[RAW_MEANINGS[1]]], int(scores) * 4 // int(offsets), 0
    vectors = list(network.outputs.values())
    counts = {math.prod(node.shape[1:]) for node in vectors}
    is_classifier = len(counts) == 1 and all(max(node.shape[1:], default=0) == min(counts) > 1 for node in vectors)
    cause = "--classes needs a classifier or an SSD: outputs that are all class scores, or a DetectionOutput layer"
    require(is_classifier and "embedding" not in {each.kind for each in meanings.values()}, cause, _IN_PYTORCH)
    return vectors, counts.pop(), None


def _keeps_classes(op: Op) -> bool:
    """Whether it would do the same with another count of classes. A slice, for one, would cut in the wrong place."""
    if op.discontinuous:
        return False
    return not op.moves_values or isinstance(op, ops.Identity | ops.Reshape | ops.Transpose | ops.Concat)


class _Resizer:
    def __init__(self, scores: list[Node], old: int, new: int, background: int | None) -> None:
        self._old, self._new, self._background = old, new, background
        after = reachable(scores, lambda node: node.op.is_product or bool(node.weights))
        self._products = {used for used in [*scores, *(u for node in after for u in node.inputs)] if used.op.is_product}
        self._path = set(self._products)
        for node in after:
            if not self._path.isdisjoint(node.inputs):
                self._path.add(node)
        require(self._products, "--classes finds no layer with weights that gives the scores")
        for node in after:
            if node in self._path and not _keeps_classes(node.op):
                cause = f"--classes cannot follow the scores back through this layer's {node.op.name}"
                raise Error(cause, _IN_PYTORCH, node.location)
        self._fresh: dict[Node, Node] = {}

    def _resized(self, shape: Shape) -> Shape:
        """The axis of the classes is the last one of just that size, or else the last one that is a multiple of it."""
        axes = [axis for axis, size in enumerate(shape) if size % self._old == 0]
        require(axes, "--classes cannot tell which axis of this layer holds the classes")
        axis = max(axes, key=lambda axis: (shape[axis] == self._old and axis > 0, axis))
        return ops.with_size(shape, axis, shape[axis] // self._old * self._new)

    def _bias(self, shape: Shape) -> Weights:
        """An SSD starts by seeing background nearly everywhere."""
        per_class = np.zeros(self._new, FLOAT)
        if self._background is not None:
            per_class[np.arange(self._new) != self._background] = RARE - math.log(self._new - 1)
        return replace(Weights.of(np.resize(per_class, shape)), trained=True)

    def _operand(self, old: Node, make: Callable[[], Weights]) -> Node:
        if old not in self._fresh:  # Heads may share their weights.
            self._fresh[old] = constant(make())
        return self._fresh[old]

    def _vector(self, node: Node, index: int) -> Node:
        """A new bias, scale or statistic."""
        old = node.inputs[index]
        if math.prod(old.shape) == 1:
            return old
        shape = self._resized(old.shape)
        is_shift = isinstance(node.op, ops.Add) or index == 2
        is_mean = isinstance(node.op, ops.Sub) or index == 3
        neutral = replace(Weights.filled(shape, 0 if is_mean else 1), trained=True)
        return self._operand(old, lambda: self._bias(shape) if is_shift else neutral)

    def _kernel(self, node: Node) -> Node:
        old = node.inputs[1]
        is_plain = isinstance(node.op, ops.Linear | ops.MatMul) or getattr(node.op, "groups", 0) == 1
        axis = old.rank - 1 if isinstance(node.op, ops.MatMul) else int(isinstance(node.op, ops.Deconv))
        require(is_plain and old.shape[axis] % self._old == 0, "--classes cannot resize this layer", _IN_PYTORCH)
        shape = ops.with_size(old.shape, axis, old.shape[axis] // self._old * self._new)
        return self._operand(old, lambda: fresh_kernel(here().layer, shape))

    def build(self, node: Node, inputs: list[Node]) -> Node:
        if node not in self._path:
            return node.op(*inputs) if inputs else node
        if node in self._products:
            return node.op(inputs[0], self._kernel(node), *([self._vector(node, 2)] if inputs[2:] else []))
        if isinstance(node.op, ops.Reshape):
            return ops.reshape(inputs[0], *self._resized(node.shape))
        own = enumerate(node.inputs)
        return node.op(*(inputs[index] if used in self._path else self._vector(node, index) for index, used in own))


def read_with_classes(read: Callable[[ReadOptions], Network], options: ReadOptions) -> Network:
    """The background, where there is one, comes on top of `options.classes`."""
    assert options.classes
    network = read(replace(options, head="boxes") if options.head == "nms" else options)
    scores, old, background = _scores(network)
    new = options.classes + (background is not None)
    require(background is None or background < new, f"the background is class {background}, beyond --classes")
    network = Rebuild(_Resizer(scores, old, new, background).build).with_originals(network, {})
    if options.head != "nms" or "boxes" not in network.outputs:
        return network
    decoded = {name: (node, network.output_meaning(name)) for name, node in network.outputs.items()}
    with at(network.outputs["boxes"].location):
        ended = nms_ending(decoded, options)
    ended |= {name: each for name, each in decoded.items() if name not in ("boxes", "scores")}
    outputs = nodes_of(ended)
    meanings = meanings_of(ended)
    return replace(
        network, outputs=outputs, meanings=meanings, taps={**network.taps, "detections": outputs["detections"]}
    )
