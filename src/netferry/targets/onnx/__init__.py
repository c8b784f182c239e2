"""The ONNX target."""

from pathlib import Path

from netferry.ir import Network
from netferry.options import WriteOptions
from netferry.passes import simplify
from netferry.targets.base import Metadata, Target
from netferry.targets.legalize import Table, legalize
from netferry.targets.onnx import writer
from netferry.targets.onnx.emitters import STANDARD
from netferry.targets.onnx.runner import OnnxRuntime
from netferry.targets.onnx.suppression import SUPPRESSION

PLAIN = Table(STANDARD, SUPPRESSION)


def prepare(network: Network, options: WriteOptions) -> Network:
    if options.optimize:
        network = simplify(network)
    return legalize(network, PLAIN, options, f"ONNX at opset {options.opset}")


def write(network: Network, path: Path, options: WriteOptions, metadata: Metadata) -> None:
    writer.write(network, PLAIN, path, options, metadata)


def serialize(network: Network, options: WriteOptions) -> bytes:
    """A prepared network as one model in memory."""
    return writer.serialize(network, PLAIN, options)


TARGET = Target("onnx", prepare, write, OnnxRuntime)
