"""What a symbol's inputs are and what they expect, neither of which it says outright."""

from collections.abc import Sequence

from netferry.ir import InputMeaning, Shape
from netferry.readers.mxnet import mathematics, weighted
from netferry.readers.mxnet.graph import Graph
from netferry.readers.mxnet.operators import OPERATORS, options_for
from netferry.readers.mxnet.store import Store, declared_shape
from netferry.readers.shared import ports

_PIXEL_MEANS = (60, 200)  # A network that subtracts a number in this range first takes 0..255.


def input_names(graph: Graph, store: Store, needed: Sequence[int], roots: Sequence[int]) -> list[str]:
    operands = {*roots, *(used for index in needed for used, _ in graph.operands(index))}
    variables = (graph.names[index] for index in needed if index in operands and graph.nodes[index].is_variable)
    return [name for name in dict.fromkeys(variables) if not store.has(name)]


def _subtracted(graph: Graph, store: Store, needed: Sequence[int], name: str) -> float:
    """The mean that the input's first layer takes off it, or 0."""
    copies = {index for index in needed if graph.names[index] == name}
    for index in needed:
        entry = graph.nodes[index]
        if not entry.inputs or entry.inputs[0][0] not in copies:
            continue
        if entry.op in mathematics.COPIES:
            copies.add(index)
            continue
        if entry.op in ("_minus_scalar", "_MinusScalar") and "scalar" in entry.options:
            return float(options_for(OPERATORS[entry.op], entry.options)["scalar"])
        position = 3 if entry.op in weighted.BATCH_NORMS else 1 if entry.op == "broadcast_sub" else len(entry.inputs)
        means = [graph.names[used] for used, _ in entry.inputs[position : position + 1]]
        return store.small_mean(means[0]) if means else 0
    return 0


def meaning(graph: Graph, store: Store, needed: Sequence[int], name: str, shape: Shape) -> InputMeaning:
    takes_pixels = _PIXEL_MEANS[0] < _subtracted(graph, store, needed, name) < _PIXEL_MEANS[1]
    return ports.input_meaning(shape, (0, 255) if takes_pixels else None)


def likely_shapes(graph: Graph, store: Store, needed: Sequence[int], name: str) -> list[Shape]:
    """Without the batch axis, and going by the first layer with a kernel or a matrix."""
    recorded = (declared_shape(graph.nodes[index]) for index in needed if graph.names[index] == name)
    likely, channels_last = [shape[1:] for shape in recorded if shape][:1], False
    for entry in (graph.nodes[index] for index in needed):
        channels_last |= entry.op == "transpose"
        if entry.op in ("Convolution", "Deconvolution", "FullyConnected") and len(entry.inputs) > 1:
            shape = store.shape(graph.names[entry.inputs[1][0]]) or (3, 3, 0, 0)
            channels = shape[:2][0 if entry.op == "Deconvolution" else -1]
            return likely + (
                [shape[1:]] if len(shape) == 2 else ports.image_shapes(channels, channels_last=channels_last)
            )
    return likely
