"""The ONNX target."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx import ModelProto

from netferry.errors import Error
from netferry.formats.wire import Scanner
from netferry.ir import Network, Node
from netferry.options import WriteOptions
from netferry.passes import simplify
from netferry.passes.half import to_half
from netferry.passes.speed import accelerate
from netferry.system.files import File
from netferry.system.runtimes import NotRunnable
from netferry.targets.base import Metadata, Runner, RunOptions, Target
from netferry.targets.legalize import legalize
from netferry.targets.onnx import consumers, writer
from netferry.targets.onnx.runner import OnnxRuntime

_NEWEST_OPSET = 21
_ACCELERATED = ("onnxruntime", "openvino")


def _nearest_option(node: Node, options: WriteOptions) -> str:
    table = consumers.named(options.for_).table
    for opset in range(options.opset + 1, _NEWEST_OPSET + 1):
        if table.accepts(node, replace(options, opset=opset)):
            return f"It needs opset {opset}: use --opset {opset} or later"
    others = [name for name in consumers.NAMES if consumers.named(name).table.accepts(node, options)]
    return f"It converts with --for {' or '.join(others)}" if others else ""


def prepare(network: Network, options: WriteOptions) -> Network:
    consumer = consumers.named(options.for_)
    if options.optimize:
        network = simplify(network)
    network = accelerate(network, options, options.for_ if options.for_ in _ACCELERATED else None)
    if options.precision == "fp16":
        network = to_half(network)
    name = f"{consumer.title} at opset {options.opset}"
    return legalize(
        network,
        consumer.table,
        options,
        name,
        spellings=consumer.spellings,
        cure=lambda node: _nearest_option(node, options),
    )


def write(network: Network, path: Path, options: WriteOptions, metadata: Metadata) -> None:
    writer.write(network, consumers.named(options.for_).table, path, options, metadata)


def serialize(network: Network, options: WriteOptions) -> bytes:
    """A prepared network as one model in memory."""
    return writer.serialize(network, consumers.named(options.for_).table, options)


def run_in_memory(network: Network, options: WriteOptions, run: RunOptions, providers: Sequence[str] = ()) -> Runner:
    """A prepared network in ONNX Runtime, without serialising its weights."""
    model, weights = writer.in_memory(network, consumers.named(options.for_).table, options)
    return OnnxRuntime(model, run, providers, weights)


def open_in_consumer(path: Path, options: RunOptions) -> Runner:
    """In the named consumer or, where that is missing, in ONNX Runtime."""
    runner = consumers.named(options.consumer).runner
    if runner is None:
        return OnnxRuntime(path, options)
    try:
        return runner(path, options)
    except NotRunnable as missing:
        try:
            return OnnxRuntime(path, options)
        except Error as error:
            raise missing from error


def recorded(path: Path) -> dict[str, str]:
    scanner = Scanner(File.at(path), "an ONNX model")
    fields = (field for field in scanner.fields() if field.number == ModelProto.METADATA_PROPS_FIELD_NUMBER)
    entries = ({part.number: scanner.text(part) for part in scanner.fields(field)} for field in fields)
    return {entry.get(1, ""): entry.get(2, "") for entry in entries}


TARGET = Target(
    "onnx", prepare, write, open_in_consumer, consumers.NAMES, ("fp32", "fp16", "int8"), tunable=True, recorded=recorded
)
