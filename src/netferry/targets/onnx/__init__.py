"""The ONNX target."""

from dataclasses import replace
from pathlib import Path

from netferry.errors import Error
from netferry.ir import Network, Node
from netferry.options import WriteOptions
from netferry.passes import simplify
from netferry.runtimes import NotRunnable
from netferry.targets.base import Metadata, Runner, RunOptions, Target
from netferry.targets.legalize import legalize
from netferry.targets.onnx import consumers, writer
from netferry.targets.onnx.runner import OnnxRuntime

_NEWEST_OPSET = 21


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


TARGET = Target("onnx", prepare, write, open_in_consumer, consumers.NAMES, ("fp32", "fp16", "int8"), tunable=True)
