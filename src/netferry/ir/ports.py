"""What a network takes and gives, as results."""

from dataclasses import asdict
from typing import Any

from netferry.ir import Network, Node, Size
from netferry.results import Port


def shape_of(node: Node) -> tuple[int | str, ...]:
    return tuple(repr(size) if isinstance(size, Size) else int(size) for size in node.shape)


def input_ports(network: Network) -> tuple[Port, ...]:
    ports = []
    for name, node in network.inputs.items():
        meaning = network.input_meaning(name)
        details = asdict(meaning) if meaning.layout else {"range": meaning.range}
        kind = "image" if meaning.layout else "tensor"
        ports.append(Port(name=name, shape=shape_of(node), dtype=node.dtype.name, kind=kind, **details))
    return tuple(ports)


def output_ports(network: Network) -> tuple[Port, ...]:
    ports = []
    for name, node in network.outputs.items():
        meaning = network.output_meaning(name)
        details: dict[str, Any] = {**asdict(meaning), "layout": meaning.layout or None}
        ports.append(Port(name=name, shape=shape_of(node), dtype=node.dtype.name, **details))
    return tuple(ports)
