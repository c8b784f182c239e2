"""A layer's result: whose stamp it carries, and what it means as an output."""

from collections.abc import Callable

from netferry import ops
from netferry.errors import here
from netferry.ir import Node, OutputMeaning

CLASSES = OutputMeaning("classes", "[image, class] probabilities")
_EMBEDDINGS: dict[type, str] = {ops.L2Normalize: ", L2-normalised", ops.BatchNorm: ", not L2-normalised"}
_LONGEST_TAIL = 64  # Each link of a chain of copies may be an output, so following all of it would take square time.


def own(node: Node) -> Node:
    """The node, or a copy if another layer made it: each layer's tap carries that layer's stamp."""
    return node if node.location == here() else ops.Identity()(node)


def original(node: Node) -> Node:
    """The node that this one is a copy of, or itself."""
    while isinstance(node.op, ops.Identity):
        node = node.inputs[0]
    return node


def _maker(node: Node, only_passes_on: Callable[[Node], bool]) -> Node:
    for _ in range(_LONGEST_TAIL):
        if not only_passes_on(node):
            break
        node = node.inputs[0]
    return node


def _passes_detections_on(node: Node) -> bool:
    return isinstance(node.op, ops.Identity | ops.Reshape | ops.Cast) and node.shape[-1:] == (7,)


def _passes_vectors_on(node: Node) -> bool:
    return isinstance(node.op, ops.Identity | ops.Reshape) and node.inputs[0].shape[-1:] == node.shape[-1:]


def meaning_of(node: Node) -> OutputMeaning:
    """What an output is, going by the op that makes it."""
    if isinstance(node.op, ops.Softmax) and node.op.axis == 1 and all(size == 1 for size in node.shape[2:]):
        return CLASSES
    is_detections = isinstance(_maker(node, _passes_detections_on).op, ops.DetectionOutput)
    return ops.DETECTIONS if is_detections else OutputMeaning()


def meaning_or_embedding(node: Node) -> OutputMeaning:
    """The same, where a vector that ends in a normalisation is an embedding, as in OpenFace and ArcFace."""
    maker = _maker(node, _passes_vectors_on)
    if maker.rank == 2 and node.rank <= 2 and type(maker.op) in _EMBEDDINGS:
        axes = "[image, feature]" if node.rank == 2 else "[feature]"
        return OutputMeaning("embedding", axes + _EMBEDDINGS[type(maker.op)])
    return meaning_of(maker if maker.shape == node.shape else node)
