"""The targets, each in a package that defines `TARGET`. OUT's suffix picks one."""

import importlib
from pathlib import Path

from netferry.errors import Error, Source
from netferry.targets.base import Target

SUFFIXES = {
    ".onnx": "onnx",
    ".xml": "openvino",
    ".engine": "tensorrt",
    ".plan": "tensorrt",
    ".prototxt": "caffe",
    ".py": "torch",
}


def named(name: str) -> Target:
    if name not in SUFFIXES.values():
        raise Error(f"there is no target {name!r}", f"Choose from {', '.join(dict.fromkeys(SUFFIXES.values()))}")
    target: Target = importlib.import_module(f"{__name__}.{name}").TARGET
    return target


def for_path(path: Path) -> Target:
    if path.suffix.lower() not in SUFFIXES:
        raise Error("its suffix names no target", f"End it in one of {', '.join(SUFFIXES)}", Source(str(path)))
    return named(SUFFIXES[path.suffix.lower()])
