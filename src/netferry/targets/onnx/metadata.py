"""An ONNX file's metadata, read without loading its graph or weights."""

from pathlib import Path

from onnx import ModelProto

from netferry.formats.files import File
from netferry.formats.wire import Scanner

_KEY, _VALUE = 1, 2


def recorded(path: Path) -> dict[str, str]:
    scanner = Scanner(File.at(path), "an ONNX model")
    entries = (field for field in scanner.fields() if field.number == ModelProto.METADATA_PROPS_FIELD_NUMBER)
    pairs = ({part.number: scanner.text(part) for part in scanner.fields(entry)} for entry in entries)
    return {pair.get(_KEY, ""): pair.get(_VALUE, "") for pair in pairs}
