"""What a network takes and gives, as results and as an artefact's metadata."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from netferry.ir import Network, Node, Size, metadata
from netferry.options import Group, ReadOptions, WriteOptions, changed, gather
from netferry.readers import ModelFiles
from netferry.readers.loading import Loaded
from netferry.results import Port
from netferry.system import checksums
from netferry.system.files import File

_RECORDED = {
    "input_shape", "dynamic", "head", "score_threshold", "iou_threshold", "max_detections", "outputs", "dialect",
    "l2_normalize", "mean", "std", "scale", "swap_rb", "layout", "input_type", "for_", "precision",
}  # fmt: skip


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


def start_checksums(files: ModelFiles, read: Iterable[Path]) -> Callable[[], list[dict[str, str]]]:
    """Hashes the model, its weights and whatever else was read for them, in the background.

    The function that it gives waits for their names and checksums.
    """
    sources = [file for file in (files.model, files.weights) if file]
    sources += map(File.at, sorted(set(read) - {file.path for file in sources}, key=lambda path: (path.name, path)))
    started = [(os.path.basename(file.name), checksums.start(file.path)) for file in sources if file.path]
    return lambda: [{"name": name, "sha256": checksum()} for name, checksum in started]


def _chosen(options: ReadOptions | WriteOptions) -> dict[str, object]:
    """The options that are not at their defaults. Paths stay out, as they belong to one machine."""
    return {
        name: value
        for name, value in changed(options).items()
        if name in _RECORDED and not isinstance(value, os.PathLike)
    }


def to_metadata(loaded: Loaded, writing: WriteOptions, files: list[dict[str, str]]) -> dict[str, str]:
    network = loaded.network
    entries = {
        "source": {"format": loaded.files.format, "dialect": network.facts.get("dialect"), "files": files},
        "options": _chosen(loaded.options) | _chosen(writing),
        "inputs": [asdict(port) for port in input_ports(network)],
        "shapes": {name: list(map(int, node.shape)) for name, node in network.inputs.items()},
        "outputs": [asdict(port) for port in output_ports(network)],
        **({"quantizers": writing.quantizers} if writing.quantizers else {}),
    }
    return metadata.written(entries)


def completed(options: Group, recorded: Mapping[str, str]) -> Group:
    """The options, with those that the user left alone set as they were when the artefact was written."""
    entry = metadata.entry(recorded, "options")
    if not isinstance(entry, dict):
        return options
    entry["quantizers"] = metadata.entry(recorded, "quantizers")
    # A text for --mean could name a file, and an artefact is not to pick what we read.
    known = {
        name: entry[name]
        for name in {*_RECORDED, "quantizers"} & entry.keys()
        if name != "mean" or isinstance(entry[name], list)
    }
    return replace(gather(type(options), known), **changed(options))
