"""netferry's metadata in an artefact: JSON entries under `netferry.` keys. What is read back is untrusted."""

import json
import operator
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from netferry import __version__
from netferry.errors import Error
from netferry.ir import Classes, InputMeaning, Layout, Network, OutputMeaning, Shape, ports
from netferry.ir.meanings import RESIZES, PerChannel
from netferry.options import OPTIONS, Group, ReadOptions, WriteOptions, changed, gather
from netferry.system import limits

VERSION = 1
_KINDS = ("tensor", "classes", "embedding", "boxes", "scores", "detections", "landmarks")


def _is_recorded(name: str) -> bool:
    return name in OPTIONS and bool(OPTIONS[name].metadata["recorded"])


def written(
    source: Network,
    prepared: Network,
    origin: Mapping[str, object],
    options: Iterable[ReadOptions | WriteOptions],
    classes: Classes | None = None,
    names: Sequence[str] = (),
    int8: Mapping[str, object] | None = None,
) -> dict[str, str]:
    """`origin` has the source's format and files. Paths among the options stay out, as they belong to one machine."""
    given = {name: value for group in options for name, value in changed(group).items()}
    entries: dict[str, object] = {
        "source": {**origin, "dialect": source.facts.dialect},
        "options": {name: value for name, value in given.items() if _is_recorded(name) and not isinstance(value, Path)},
        "inputs": [asdict(port) for port in ports.input_ports(prepared)],
        "shapes": {
            name: list(map(int, node.shape)) for name, node in zip(prepared.inputs, source.inputs.values(), strict=True)
        },
        "outputs": [asdict(port) for port in ports.output_ports(prepared)],
    }
    if replaced := [asdict(port) for port in ports.output_ports(source) if port.name not in prepared.outputs]:
        entries["replaced_outputs"] = replaced  # A runner gives these in place of those that were made from them.
    entries |= int8 or {}
    if classes:
        entries["classes"] = asdict(classes)
    if names:
        entries["names"] = names
    if prepared.layouts:
        entries["layouts"] = {name: [layout.order, layout.batch] for name, layout in prepared.layouts.items()}
    versions = {"netferry.metadata_version": str(VERSION), "netferry.version": __version__}
    return versions | {f"netferry.{key}": json.dumps(value) for key, value in entries.items()}


def as_comments(entries: Mapping[str, str]) -> list[str]:
    """Lines for a text format whose comments start with #."""
    return [f"# {key}: {value}" for key, value in entries.items()]


def in_comments(text: str) -> dict[str, str]:
    """The inverse of `as_comments`, from a whole file."""
    entries = (line[2:].partition(": ") for line in text.split("\n") if line.startswith("# netferry."))
    return {key: value for key, _, value in entries}


def entry(recorded: Mapping[str, str], key: str) -> Any:
    """None if there is none that this release can read."""
    if recorded.get("netferry.metadata_version") == str(VERSION):
        with suppress(KeyError, ValueError, RecursionError):
            return json.loads(recorded[f"netferry.{key}"])
    return None


def _ports(recorded: Mapping[str, str], key: str) -> dict[str, dict[str, Any]]:
    listed = entry(recorded, key)
    entries = [port for port in listed if isinstance(port, dict)] if isinstance(listed, list) else []
    return {port["name"]: port for port in entries if isinstance(port.get("name"), str)}


def _among(value: object, choices: Iterable[str]) -> str | None:
    return next((choice for choice in choices if choice == value), None)


def _range(value: object) -> tuple[float, float] | None:
    match value:
        case [int() | float() as low, int() | float() as high] if -1e38 < low <= high < 1e38:
            return low, high
    return None


def _per_channel(value: object) -> PerChannel | None:
    if not isinstance(value, list) or len(value) not in (1, 3):
        return None
    return tuple(value) if all(isinstance(each, int | float) and abs(each) < 1e38 for each in value) else None


def _axis_letters(letters: object, layout: Layout | None) -> str | None:
    if layout and isinstance(letters, str) and layout.fits(len(letters)):
        letters = "".join(layout.source_axes(letters, "N"))
    return _among(letters, ("NCHW", "NHWC"))


def input_meanings(recorded: Mapping[str, str]) -> dict[str, InputMeaning]:
    """In the source's layout, as a `Runner` shows them."""
    stored = layouts(recorded)
    return {
        name: InputMeaning(
            _axis_letters(port.get("layout"), stored.get(name)),
            _among(port.get("channels"), ("RGB", "BGR", "grey")),
            _range(port.get("range")),
            _among(port.get("resize"), RESIZES) or "stretch",
            port.get("channels_assumed") is True,
            _per_channel(port.get("mean")),
            _per_channel(port.get("std")),
        )
        for name, port in _ports(recorded, "inputs").items()
    }


def has_fixed_size(recorded: Mapping[str, str]) -> bool:
    """Whether it records inputs, of which at most the batch is open."""
    shapes = [port.get("shape") for port in _ports(recorded, "inputs").values()]
    are_fixed = (isinstance(shape, list) and all(isinstance(size, int) for size in shape[1:]) for shape in shapes)
    return bool(shapes) and all(are_fixed)


def output_meanings(recorded: Mapping[str, str]) -> dict[str, OutputMeaning]:
    return {
        name: OutputMeaning(
            _among(port.get("kind"), _KINDS) or "tensor",
            port["layout"] if isinstance(port.get("layout"), str) else "",
            port["background"] if type(port.get("background")) is int else None,
        )
        for name, port in (_ports(recorded, "outputs") | _ports(recorded, "replaced_outputs")).items()
    }


def source_files(recorded: Mapping[str, str]) -> dict[str, str]:
    """The names of the files that it was made from, by their SHA-256."""
    match entry(recorded, "source"):
        case {"files": list() as files}:
            return {str(file.get("sha256")): str(file.get("name")) for file in files if isinstance(file, dict)}
    return {}


def input_shape(recorded: Mapping[str, str], name: str) -> Shape | None:
    """The shape at which an input was read, open axes included."""
    with suppress(KeyError, Error):
        return gather(ReadOptions, {"input_shape": entry(recorded, "shapes")}).input_shape[name]
    return None


def classes(recorded: Mapping[str, str]) -> Classes | None:
    match entry(recorded, "classes"):
        case {"count": int(count), "background": int() | None as background, "threshold": float(threshold)}:
            return Classes(count, background, threshold) if 0 < count <= limits.CHANNELS else None
    return None


def names(recorded: Mapping[str, str]) -> list[str]:
    stored = entry(recorded, "names")
    return list(map(str, stored)) if isinstance(stored, list) else []


def layouts(recorded: Mapping[str, str]) -> dict[str, Layout]:
    """Without those of replaced outputs: a layer may have that name, but a runner gives them as the source does."""
    stored, replaced = entry(recorded, "layouts") or {}, _ports(recorded, "replaced_outputs")
    with suppress(AttributeError, TypeError, ValueError):
        found = {name: Layout(tuple(order), bool(batch)) for name, (order, batch) in stored.items()}
        if all(sorted(map(operator.index, each.order)) == list(range(len(each.order))) for each in found.values()):
            return {name: layout for name, layout in found.items() if name not in replaced}
    raise Error("the layouts in the file's metadata are damaged", "Convert the model again")


def completed(options: Group, recorded: Mapping[str, str]) -> Group:
    """The options, with those that the user left alone set as they were when the artefact was written."""
    stored = entry(recorded, "options")
    if not isinstance(stored, dict):
        return options
    known = {name: value for name, value in stored.items() if _is_recorded(name)}
    if not isinstance(known.get("mean"), list):  # A text names a file, and an artefact may not choose what is read.
        known.pop("mean", None)
    return replace(gather(type(options), known), **changed(options))
