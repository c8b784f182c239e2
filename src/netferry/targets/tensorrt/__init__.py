"""The TensorRT target: engines through the network API, without plugins."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from netferry import ops
from netferry.errors import Error, Location, at, warn
from netferry.ir import Input, Network, Node, is_open, rewrite, shape_text
from netferry.ops.carried import Carried
from netferry.options import WriteOptions
from netferry.passes import simplify
from netferry.passes.fold_constants import fold_constants
from netferry.passes.half import to_half
from netferry.passes.suppression_loop import suppress_in_a_loop
from netferry.targets.base import Metadata, Runtime, Target, templates
from netferry.targets.legalize import Table, legalize
from netferry.targets.shared.tensorrt_forms import INT8_STYLE, LOWERINGS, batch_advice
from netferry.targets.tensorrt import profile
from netferry.targets.tensorrt.build import build
from netferry.targets.tensorrt.definition import Definition
from netferry.targets.tensorrt.emitters import LAYERS
from netferry.targets.tensorrt.library import Library, working
from netferry.targets.tensorrt.metadata import as_name, recorded
from netferry.targets.tensorrt.runner import Engine
from netferry.targets.tensorrt.suppression import SUPPRESSION

TABLE = Table(LAYERS, SUPPRESSION)


def _other_way(node: Node) -> str:
    cure = "Write ONNX with --for tensorrt and build that with trtexec, whose parser has more operators"
    return cure if isinstance(node.op, Carried) else ""


def prepare(network: Network, options: WriteOptions) -> Network:
    if options.optimize:
        network = simplify(network)
    if options.precision == "fp16":
        network = to_half(network)
    return legalize(network, TABLE, options, "TensorRT", lowerings=LOWERINGS, cure=_other_way)


@cache
def _builds_nms(library: Library) -> bool:
    """Some libraries take the layer into a network and only then find that they cannot build it."""
    with at(Location()):
        inputs = {"boxes": Input("boxes", (1, 8, 4))(), "scores": Input("scores", (1, 2, 8))()}
        network = Network(inputs, {"kept": ops.Suppress(0.25, 0.5, 4)(*inputs.values())})
    try:
        build(Definition(library, network, TABLE, WriteOptions()), {})
    except Error:
        return False
    return True


def define(network: Network, options: WriteOptions) -> Definition:
    """A prepared network, as this machine's library will build it."""
    library = next(working())
    if any(isinstance(node.op, ops.Suppress) for node in network.nodes) and not _builds_nms(library):
        network = rewrite(network, fold_constants, suppress_in_a_loop)
    return Definition(library, network, TABLE, options)


def write(network: Network, path: Path, options: WriteOptions, metadata: Metadata) -> None:
    bounds = profile.bounds(network, TABLE, options)
    for name, (least, _, most) in bounds.items():
        if not options.max_batch or is_open(network.inputs[name].shape[1:]):
            cure = "" if options.max_batch else "--max-batch sets the largest batch"
            warn(f"the engine will take {name!r} from {shape_text(least)} to {shape_text(most)}", cure)
    definition = define(network, options)
    definition.network.name = as_name(metadata())
    with path.open("wb") as file:
        file.write(build(definition, bounds))


_EXAMPLES = templates(__file__, "tensorrt", ".py")
_INT8_STYLE = replace(INT8_STYLE, metadata_bytes=2500)  # The other entries share the 4 kB of an engine's name.
TARGET = Target(
    prepare,
    write,
    Engine,
    recorded,
    lambda consumer: Runtime(_EXAMPLES, _INT8_STYLE),
    advice=batch_advice,
    is_repeatable=False,
)
