"""What a network takes and gives, as results and as an artefact's metadata."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

from netferry import __version__
from netferry.ir import Network, Node, Size
from netferry.readers import ModelFiles
from netferry.results import Port
from netferry.targets.base import Metadata

METADATA_VERSION = 1


def _shape(node: Node) -> tuple[int | str, ...]:
    return tuple(repr(size) if isinstance(size, Size) else int(size) for size in node.shape)


def input_ports(network: Network) -> tuple[Port, ...]:
    ports = []
    for name, node in network.inputs.items():
        meaning = network.input_meaning(name)
        details = asdict(meaning) if meaning.layout else {"range": meaning.range}
        kind = "image" if meaning.layout else "tensor"
        ports.append(Port(name=name, shape=_shape(node), dtype=node.dtype.name, kind=kind, **details))
    return tuple(ports)


def output_ports(network: Network) -> tuple[Port, ...]:
    ports = []
    for name, node in network.outputs.items():
        meaning = network.output_meaning(name)
        layout = meaning.layout or None
        ports.append(Port(name=name, shape=_shape(node), dtype=node.dtype.name, kind=meaning.kind, layout=layout))
    return tuple(ports)


def metadata(files: ModelFiles, network: Network) -> Metadata:
    """Starts on the checksums at once, in the background."""
    sources = [file for file in (files.model, files.weights) if file]
    pool = ThreadPoolExecutor(1)
    checksums = [pool.submit(file.sha256) for file in sources]
    pool.shutdown(wait=False)

    def entries() -> dict[str, str]:
        named = zip(sources, checksums, strict=True)
        listed = [{"name": os.path.basename(file.name), "sha256": checksum.result()} for file, checksum in named]
        return {
            "netferry.metadata_version": str(METADATA_VERSION),
            "netferry.version": __version__,
            "netferry.source": json.dumps(
                {"format": files.format, "dialect": network.facts.get("dialect"), "files": listed}
            ),
            "netferry.inputs": json.dumps([asdict(port) for port in input_ports(network)]),
            "netferry.outputs": json.dumps([asdict(port) for port in output_ports(network)]),
        }

    return entries
