"""netferry's metadata in an artefact: JSON entries under `netferry.` keys. What is read back is untrusted."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from netferry import __version__
from netferry.errors import Error
from netferry.ir import InputMeaning, OutputMeaning, Shape
from netferry.options import ReadOptions, gather

VERSION = 1
_KINDS = ("tensor", "classes", "embedding", "boxes", "scores", "detections")
_RESIZES = ("stretch", "letterbox", "bicubic")


def written(entries: Mapping[str, object]) -> dict[str, str]:
    versions = {"netferry.metadata_version": str(VERSION), "netferry.version": __version__}
    return versions | {f"netferry.{key}": json.dumps(value) for key, value in entries.items()}


def in_comments(text: str) -> dict[str, str]:
    """The metadata in a prototxt."""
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
    ports = [port for port in listed if isinstance(port, dict)] if isinstance(listed, list) else []
    return {port["name"]: port for port in ports if isinstance(port.get("name"), str)}


def _among(value: object, choices: tuple[str, ...]) -> str | None:
    return next((choice for choice in choices if choice == value), None)


def _range(value: object) -> tuple[float, float] | None:
    match value:
        case [int() | float() as low, int() | float() as high] if -1e38 < low <= high < 1e38:
            return low, high
    return None


def input_meanings(recorded: Mapping[str, str]) -> dict[str, InputMeaning]:
    return {
        name: InputMeaning(
            _among(port.get("layout"), ("NCHW", "NHWC")),
            _among(port.get("channels"), ("RGB", "BGR", "grey")),
            _range(port.get("range")),
            _among(port.get("resize"), _RESIZES) or "stretch",
        )
        for name, port in _ports(recorded, "inputs").items()
    }


def output_meanings(recorded: Mapping[str, str]) -> dict[str, OutputMeaning]:
    return {
        name: OutputMeaning(
            _among(port.get("kind"), _KINDS) or "tensor",
            port["layout"] if isinstance(port.get("layout"), str) else "",
            port["background"] if type(port.get("background")) is int else None,
        )
        for name, port in _ports(recorded, "outputs").items()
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
