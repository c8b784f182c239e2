"""A graph to a network: its outputs, its taps, and what they mean.

A graph with a .pbtxt is read as OpenCV 4.14 shows it. A frozen graph alone can be read that way too:

    graph = outline(files, opencv_view=True)  # Once. It needs no input size.
    listed = opencv_view.layers(graph)        # OpenCV's layers, as NodeDefs. `graph.ends` names those that none reads.
    network = build(graph, ReadOptions(input_shape={"": (1, 3, 320, 320)}))

Then every input is float32, and maps are NCHW in the inputs, the outputs and the taps. Taps are named after the
graph's nodes, and their `location.kind` is the op. A copy such as Identity has no tap, nor has a BiasAdd that OpenCV
merges into the layer before it: `graph.origin(name)` gives the layer that holds such a node's value. A listed layer
has no tap if it is a Switch or a Merge, lies on a dead branch, or only computes sizes. `ReadOptions.outputs` limits
what is built.
"""

from collections.abc import Iterable, Mapping, Sequence

from netferry import ops
from netferry.errors import Error, Location, at, require
from netferry.ir import INDEX, Facts, Layout, Network, Node, OutputMeaning, reachable
from netferry.options import ReadOptions
from netferry.readers.base import ModelFiles
from netferry.readers.heads import (
    ENDING_NAMES,
    RAW_MEANINGS,
    Outputs,
    endings,
    meanings_of,
    nodes_of,
    require_free_names,
)
from netferry.readers.inputs import require_known
from netferry.readers.shared.results import meaning_or_embedding, original
from netferry.readers.tensorflow import placeholders, randomness
from netferry.readers.tensorflow.call import Call
from netferry.readers.tensorflow.graph import COPIES, Graph, data_inputs, load, location, port
from netferry.readers.tensorflow.opencv_view import as_opencv_lists, layers
from netferry.readers.tensorflow.tensors import NCHW, Tensor, plain_order
from netferry.readers.tensorflow.walk import Walk

_RESULT_TYPES = ("DstT", "out_type", "dtype", "T", "Tparams", "Tidx")  # The first that a node has.


def read(files: ModelFiles, options: ReadOptions) -> Network:
    return build(outline(files), options)


def outline(files: ModelFiles, *, opencv_view: bool = False) -> Graph:
    with at(Location(files.model.name)):
        graph = load(files)
        return as_opencv_lists(graph) if opencv_view or graph.is_opencv_dialect else graph


def _default_outputs(graph: Graph) -> list[str]:
    """Mask R-CNN's masks read its detections, and mean nothing without them."""
    heads = [node.name for node in graph.ordered(graph.ends) if node.op == "DetectionOutput"]
    return graph.ends if not heads or heads[-1] in graph.ends else [heads[-1], *graph.ends]


def _replaced_heads(graph: Graph, options: ReadOptions) -> list[str]:
    if options.head in (None, "native"):
        return []
    heads = [name for name in _default_outputs(graph) if graph.nodes[name].op == "DetectionOutput"]
    for name in heads:
        if name not in graph.ends:
            cause = "other layers read its detections, so --head cannot replace it"
            raise Error(cause, "Use --head native", location(graph.nodes[name]))
    return heads


def _as_stated(call: Call, result: Node) -> Node:
    """Whole numbers are computed in wider types than the graph states."""
    names = ["output_type"] if call.op in ("ArgMax", "ArgMin") else _RESULT_TYPES
    name = next(filter(call.has, names), None)
    if name and (result.dtype == INDEX or call.op in COPIES) and call.stored_type(name).kind in "iu":
        return ops.cast(result, call.stored_type(name))
    return result


def _port(walk: Walk, reference: str) -> tuple[Node, OutputMeaning]:
    """A result as an output: in the source's axes, and of its type."""
    node = walk.graph.nodes[port(reference)[0]]
    with at(location(node)):
        tensor = walk.value(*port(reference))
        require(tensor is not None, "this node is on a branch that is not taken", "Name another with --outputs")
        if not isinstance(tensor, Tensor):
            raise randomness.refusal()
        is_map = tensor.order == NCHW
        result = tensor.node if is_map and walk.graph.has_opencv_view else tensor.plain
        result = result if walk.graph.is_opencv_dialect else _as_stated(Call(node, walk.scope), result)
    if walk.graph.nodes[walk.graph.origin(node.name)].op == "DetectionOutput":
        return result, ops.DETECTIONS
    return result, meaning_or_embedding(result)


def _nhwc_ports(walk: Walk, names: Iterable[str]) -> frozenset[str]:
    """OpenCV's maps are NCHW. Of TensorFlow's, those are NHWC that are not held in their own order."""
    values = {} if walk.graph.has_opencv_view else {name: walk.value(*port(name)) for name in names}
    maps = {name: value for name, value in values.items() if isinstance(value, Tensor) and value.rank == 4}
    is_nhwc = any(tensor.order == NCHW for tensor in maps.values())
    made_anew = {name for name in maps if walk.graph.nodes[walk.graph.origin(port(name)[0])].op == "Reshape"}
    return frozenset(name for name, tensor in maps.items() if tensor.order == NCHW or (is_nhwc and name in made_anew))


def _is_switch_side(graph: Graph, name: str) -> bool:
    origin = graph.nodes[graph.origin(name)]
    if origin.op == "Identity":  # A copy of a second result is its own origin.
        return [graph.nodes[each].op for each, _ in data_inputs(origin)] == ["Switch"]
    return origin.op == "Switch"


def _references(walk: Walk, names: Sequence[str]) -> list[str]:
    """Every result of these unread nodes, less the dead ones and the unused side of a Switch."""
    references = []
    for name in names:
        results = walk.results[name]
        if isinstance(results, Sequence) and not _is_switch_side(walk.graph, name):
            references += [f"{name}:{index}" if index else name for index in range(len(results))]
    return references


def _ending(walk: Walk, heads: Sequence[str], options: ReadOptions) -> Outputs:
    """The outputs that take the place of the detection layers."""
    built = [original(_port(walk, name)[0]) for name in heads]
    if options.head != "none":
        return endings(built, options) if built else {}
    outputs: Outputs = {}
    for name, head in zip(heads, built, strict=True):
        for (read, _), node, meaning in zip(
            data_inputs(walk.graph.nodes[name]), head.inputs, RAW_MEANINGS, strict=True
        ):
            outputs[read if node.location.layer == read else f"{name}/{read}"] = node, meaning
    return outputs


def _taps(walk: Walk, outputs: Mapping[str, Node]) -> dict[str, Tensor]:
    """Of the layers that the outputs still depend on: a dilated convolution leaves its parts behind."""
    graph, alive = walk.graph, set(reachable(outputs.values()))
    listed = {node.name for node in layers(graph)} if graph.has_opencv_view else graph.nodes
    taps = {}
    for name, results in walk.results.items():
        for index, tensor in enumerate(results if isinstance(results, Sequence) and name in listed else ()):
            if not isinstance(tensor, Tensor) or graph.nodes[name].op in ("Placeholder", "Switch", "Merge"):
                continue
            if walk.scope.known.varies(tensor.node) and (graph.has_opencv_view or tensor.node in alive):
                taps[f"{name}:{index}" if index else name] = tensor
    return taps


def build(graph: Graph, options: ReadOptions) -> Network:
    heads = _replaced_heads(graph, options)
    asked = [name for name in options.outputs if not (heads and name in ENDING_NAMES)]
    require_known("--outputs", (port(name)[0] for name in asked), "node", graph.nodes)
    if len(asked) == len(options.outputs) > 0:
        heads = []
    wanted = [port(name)[0] for name in asked] if options.outputs else _default_outputs(graph)
    inputs, fed = placeholders.declare(graph, graph.ordered([*wanted, *heads], controls=False), options)
    walk = Walk(graph, fed)
    walk.run(graph.needed([*wanted, *heads]))
    walk.raise_obstacles([*wanted, *heads])
    references = asked or _references(walk, [name for name in wanted if name not in heads])
    ended = _ending(walk, heads, options)
    require_free_names(ended, [*references, *inputs], options)
    ports = ended | {name: _port(walk, name) for name in references}
    used = set(walk.sources([*heads, *(port(name)[0] for name in references)]))
    require(not ports or used & inputs.keys(), "its outputs depend on no input", "Name others with --outputs")
    outputs = nodes_of(ports)
    taps = {name: tensor for name, tensor in _taps(walk, outputs).items() if name not in (*heads, *ended)}
    reordered = {name: tensor.order for name, tensor in taps.items() if tensor.order != plain_order(tensor.rank)}
    if graph.has_opencv_view:
        reordered = {name: order for name, order in reordered.items() if order != NCHW}
    inputs = {name: node for name, node in inputs.items() if name in used}
    facts = Facts(
        dialect="opencv" if graph.is_opencv_dialect else None,
        nhwc_ports=_nhwc_ports(walk, [*inputs, *references]),
        tap_layouts={name: Layout(order) for name, order in reordered.items() if name not in outputs},
    )
    return Network(
        inputs,
        outputs,
        meanings_of(ports),
        taps={name: tensor.node for name, tensor in taps.items()} | {name: outputs[name] for name in ended},
        facts=facts,
    )
