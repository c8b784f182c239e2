"""A graph as OpenCV 4.14 lists it: it merges some nodes into the convolution next to them, which keeps its name."""

from dataclasses import replace

from netferry.errors import Error, at
from netferry.formats.graphdef import NodeDef
from netferry.readers.tensorflow.graph import COPIES, Graph, data_inputs, location

_TAKE_A_BIAS = {"Conv2D": 2, "DepthwiseConv2dNative": 2, "Conv2DBackpropInput": 3, "MatMul": 2}  # After so many inputs.


def _readers(graph: Graph) -> dict[str, list[NodeDef]]:
    readers: dict[str, list[NodeDef]] = {}
    for node in graph.nodes.values():
        if graph.origin(node.name) == node.name:
            for name, _ in data_inputs(node):
                readers.setdefault(graph.origin(name), []).append(node)
    return readers


def _copy(node: NodeDef) -> NodeDef:
    return replace(node, op="Identity", inputs=node.inputs[:1], load=dict)


def _is_bias(graph: Graph, layer: NodeDef, node: NodeDef) -> bool:
    read = [graph.origin(name) for name, _ in data_inputs(node)]
    if len(read) != 2 or read[0] != layer.name or len(data_inputs(layer)) != _TAKE_A_BIAS.get(layer.op):
        return False
    is_stored = read[1] in graph.nodes and graph.nodes[read[1]].op in ("Const", "Dequantize")
    with at(location(node)):
        if not is_stored or node.attributes.get("data_format", "NHWC") != layer.attributes.get("data_format", "NHWC"):
            return False
        return node.op == "BiasAdd" or (node.op == "Add" and bool(layer.attributes.get("loc_pred_transposed")))


def _with_biases(graph: Graph) -> Graph:
    """A layer that only a BiasAdd reads takes that bias as its last input."""
    nodes = dict(graph.nodes)
    for name, readers in _readers(graph).items():
        if name in nodes and len(readers) == 1 and _is_bias(graph, nodes[name], readers[0]):
            nodes[name] = replace(nodes[name], inputs=(*nodes[name].inputs, readers[0].inputs[1]))
            nodes[readers[0].name] = _copy(readers[0])
    return replace(graph, nodes=nodes)


def _without_batching(graph: Graph) -> Graph:
    """In a text graph SpaceToBatchND only holds the dilation and padding of the convolution after it."""
    nodes, readers = dict(graph.nodes), _readers(graph)
    for node in graph.nodes.values():
        if node.op != "SpaceToBatchND":
            continue
        for layer in readers.get(node.name, [node]):
            after = readers.get(layer.name, [])
            is_convolution = layer.op in ("Conv2D", "DepthwiseConv2dNative")
            if not is_convolution or [each.op for each in after] != ["BatchToSpaceND"]:
                cause = "in a text graph, a convolution and then a BatchToSpaceND must follow it"
                raise Error(cause, "Use Pad, or the convolution's `dilations`", location(node))
            nodes[after[0].name] = _copy(after[0])
    return replace(graph, nodes=nodes)


def as_opencv_lists(graph: Graph) -> Graph:
    graph = _with_biases(replace(graph, has_opencv_view=True))
    return _without_batching(graph) if graph.is_opencv_dialect else graph


def layers(graph: Graph) -> list[NodeDef]:
    """The nodes that an input leads to, less those that OpenCV takes out, in an order that can be run."""
    fed = {node.name for node in graph.nodes.values() if node.op == "Placeholder"}
    unlisted = (*COPIES, *(["SpaceToBatchND"] if graph.is_opencv_dialect else []))
    listed = []
    for node in graph.ordered(graph.nodes, controls=False):
        if not fed.isdisjoint(dict(data_inputs(node))):
            fed.add(node.name)
            if node.op not in unlisted:
                listed.append(node)
    return listed
