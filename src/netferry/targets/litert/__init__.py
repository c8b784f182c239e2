"""The LiteRT target: a `.tflite` file of builtin operators, written without TensorFlow or LiteRT."""

from pathlib import Path

from netferry import ops
from netferry.ir import Network, Node, only_where, rewrite
from netferry.ir.metadata import names as class_names
from netferry.options import WriteOptions
from netferry.passes import simplify
from netferry.passes.exact import with_exact_layers
from netferry.passes.half import with_half_weights
from netferry.passes.identities import merge_reshapes
from netferry.passes.suppression_loop import suppress_in_a_loop
from netferry.passes.vector_maths import power_through_logarithm
from netferry.targets.base import Metadata, Runtime, Target, templates
from netferry.targets.legalize import CUT_OR_CHANGE_TARGET, Table, legalize
from netferry.targets.litert import file, graph, int8, lower_tensors, lower_windows, mediapipe, ports, suppression
from netferry.targets.litert.emit_layers import LAYERS
from netferry.targets.litert.emit_tensors import MOST_AXES, TENSORS
from netferry.targets.litert.runner import LiteRT
from netferry.targets.shared.axes import transpose_in_steps

BUILTIN = Table(TENSORS, LAYERS, suppression.SUPPRESSION)
_RULES = (*lower_windows.RULES, *lower_tensors.RULES)
_ONE_SUBGRAPH = (*_RULES, suppression.best_detections, suppression.suppress_each_class)  # All that MediaPipe takes.
# A GPU refuses the loop over classes, so that is for open sizes only. The other is for Caffe's `eta`.
_WITH_LOOPS = (*_ONE_SUBGRAPH, suppression.suppress_found_classes, suppress_in_a_loop)


def _cure(node: Node) -> str:
    if isinstance(node.op, ops.Suppress):
        return "Use --head nms, whose threshold does not adapt"
    return CUT_OR_CHANGE_TARGET


def prepare(network: Network, options: WriteOptions) -> Network:
    ports.require_types(network)
    if options.for_:
        network = mediapipe.with_four_outputs(network)
    if options.optimize:
        network = rewrite(simplify(network), power_through_logarithm)
    if options.precision == "int8":
        int8.warn_of_floats(network)
        network = rewrite(network, int8.with_logistic, int8.as_table)
    name, lowerings = ("MediaPipe", _ONE_SUBGRAPH) if options.for_ else ("LiteRT", _WITH_LOOPS)
    network = legalize(with_exact_layers(network), BUILTIN, options, name, lowerings=lowerings, cure=_cure)
    if options.precision != "int8":
        network = rewrite(network, lower_windows.quantized_linear, lower_tensors.mean_in_steps)
    if options.precision == "fp16":
        network = with_half_weights(network)  # LiteRT widens them as it loads, unless a delegate computes in float16.
    # Undoing a layout takes transpositions that legalisation has not seen.
    return rewrite(
        ports.in_nhwc(network), merge_reshapes, only_where(lambda node: node.rank > MOST_AXES, transpose_in_steps)
    )


def write(network: Network, path: Path, options: WriteOptions, metadata: Metadata) -> None:
    labels = class_names(metadata()) if options.for_ else []
    others = mediapipe.described(network, bool(labels)) if options.for_ else {}
    file.write(graph.subgraphs(network, BUILTIN, options), path, metadata, others)
    if labels:
        mediapipe.attach_labels(path, labels)


def _runtime(consumer: str | None) -> Runtime:
    return Runtime(templates(__file__, consumer or "litert", ".py"), int8.STYLE)


TARGET = Target(prepare, write, LiteRT, file.recorded, _runtime, file.contents)
