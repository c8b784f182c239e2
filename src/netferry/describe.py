"""What a network takes and gives, as results and as an artefact's metadata."""

import json
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from netferry import __version__
from netferry.errors import Error
from netferry.ir import Network, Node, Size
from netferry.options import Group, ReadOptions, WriteOptions, gather
from netferry.readers import ModelFiles
from netferry.results import Port
from netferry.sources import Loaded

METADATA_VERSION = 1
_RECORDED = {
    "input_shape", "dynamic", "head", "score_threshold", "iou_threshold", "max_detections", "outputs", "dialect",
    "l2_normalize", "mean", "std", "scale", "swap_rb", "layout", "input_type", "for_", "precision", "quantizers",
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
        layout = meaning.layout or None
        ports.append(Port(name=name, shape=shape_of(node), dtype=node.dtype.name, kind=meaning.kind, layout=layout))
    return tuple(ports)


def start_checksums(files: ModelFiles) -> Callable[[], list[dict[str, str]]]:
    """Hashes the sources in the background. The function that it gives waits for their names and checksums."""
    sources = [file for file in (files.model, files.weights) if file]
    pool = ThreadPoolExecutor(1)
    pending = {file: pool.submit(file.sha256) for file in sources}
    pool.shutdown(wait=False)
    return lambda: [{"name": os.path.basename(file.name), "sha256": job.result()} for file, job in pending.items()]


def _chosen(options: ReadOptions | WriteOptions) -> dict[str, object]:
    """The options that are not at their defaults. Paths stay out, as they belong to one machine."""
    defaults = vars(type(options)())
    chosen = {name: value for name, value in vars(options).items() if value != defaults[name]}
    return {name: value for name, value in chosen.items() if name in _RECORDED and not isinstance(value, os.PathLike)}


def metadata(loaded: Loaded, writing: WriteOptions, checksums: list[dict[str, str]]) -> dict[str, str]:
    network = loaded.network
    entries = {
        "source": {"format": loaded.files.format, "dialect": network.facts.get("dialect"), "files": checksums},
        "options": _chosen(loaded.options) | _chosen(writing),
        "inputs": [asdict(port) for port in input_ports(network)],
        "shapes": {name: list(map(int, node.shape)) for name, node in network.inputs.items()},
        "outputs": [asdict(port) for port in output_ports(network)],
    }
    versions = {"netferry.metadata_version": str(METADATA_VERSION), "netferry.version": __version__}
    return versions | {f"netferry.{key}": json.dumps(value) for key, value in entries.items()}


def recorded_entry(recorded: Mapping[str, str], key: str) -> Any:
    """One JSON entry of an artefact's metadata, or None if it has none that this release can read."""
    if recorded.get("netferry.metadata_version") != str(METADATA_VERSION):
        return None
    try:
        return json.loads(recorded[f"netferry.{key}"])
    except (KeyError, ValueError, RecursionError):
        return None


def recorded_ports(recorded: Mapping[str, str], key: str) -> tuple[Port, ...]:
    """The recorded "inputs" or "outputs", without their shapes. Nothing, if they are not as we write them."""
    try:
        return tuple(
            Port(
                **{name: str(entry[name]) for name in ("name", "dtype", "kind")},
                **{name: entry[name] and str(entry[name]) for name in ("layout", "channels", "resize")},
                shape=(),
                range=entry["range"] and (float(entry["range"][0]), float(entry["range"][1])),
            )
            for entry in recorded_entry(recorded, key)
        )
    except (TypeError, LookupError, ValueError):
        return ()


def recorded_shape(recorded: Mapping[str, str], name: str) -> tuple[int, ...] | None:
    """The shape at which an input was read, open axes included."""
    with suppress(TypeError, LookupError, Error):
        return gather(ReadOptions, {"input_shape": recorded_entry(recorded, "shapes")}).input_shape[name]
    return None


def completed(options: Group, recorded: Mapping[str, str]) -> Group:
    """The options, with those that the user left alone set as they were when the artefact was written."""
    entry = recorded_entry(recorded, "options")
    if not isinstance(entry, dict):
        return options
    # A text for --mean could name a file, and an artefact is not to pick what we read.
    known = {name: entry[name] for name in _RECORDED & entry.keys() if name != "mean" or isinstance(entry[name], list)}
    defaults = vars(type(options)())
    given = {name: value for name, value in vars(options).items() if value != defaults[name]}
    return replace(gather(type(options), known), **given)
