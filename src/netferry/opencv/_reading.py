"""The `readNet` functions."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from netferry.errors import collecting_warnings
from netferry.formats import t7
from netferry.opencv._blobs import as_mat
from netferry.opencv._caffe import CaffeOrigin
from netferry.opencv._cv import BAD_ARGUMENT, NATIVE, as_cv_errors, failure
from netferry.opencv._darknet import DarknetOrigin
from netferry.opencv._net import Net
from netferry.opencv._origin import Origin
from netferry.opencv._program import collector_paused
from netferry.opencv._tensorflow import TensorFlowOrigin
from netferry.opencv._torch import TorchOrigin
from netferry.readers.base import ModelFiles
from netferry.readers.detect import identify
from netferry.system.files import File

_ORIGINS: dict[str, Callable[[ModelFiles], Origin]] = {
    "caffe": CaffeOrigin,
    "darknet": DarknetOrigin,
    "tensorflow": TensorFlowOrigin,
    "torch7": TorchOrigin,
}
_SUFFIXES = {
    "caffe": {".caffemodel", ".prototxt"},
    "tensorflow": {".pb", ".pbtxt"},
    "torch7": {".t7", ".net"},
    "darknet": {".weights", ".cfg"},
}
_LONGEST_PATH = 4096


def _is_path(given: Any) -> bool:
    if isinstance(given, bytes):
        return len(given) < _LONGEST_PATH and os.path.isfile(given)
    return isinstance(given, str | os.PathLike)


def _file(given: Any) -> File | None:
    """None for OpenCV's ways of leaving a file out."""
    if _is_path(given):
        # Sizes are built later, and by then a script may have removed the file.
        return File.at(os.fsdecode(given)).loaded() if os.fspath(given) else None
    try:
        if given is None or not len(given):
            return None
        if isinstance(given, np.ndarray) and given.itemsize != 1:
            raise TypeError
        return File.holding(bytes(given))
    except (TypeError, ValueError):
        raise failure("a model file is given as a path, as bytes or as an array of uint8", code=BAD_ARGUMENT) from None


def _read(framework: str, *given: Any) -> Net:
    with as_cv_errors(), collecting_warnings() as warnings, collector_paused():
        files = [file for file in map(_file, given) if file]
        if not files:
            raise failure("no model file was given", code=BAD_ARGUMENT)
        found = identify(*files)
        if found.format != framework:
            raise found.model.error(f"this model's format is {found.format}, not {framework}", "Check the paths")
        # As in OpenCV, weights that were not named are not looked for.
        weights = found.weights if files[1:] else None
        found = replace(found, weights=weights, needs_weights=framework != "darknet", in_opencv=True)
        net = Net(_ORIGINS[framework](found))
    net._warnings = warnings
    return net


def _either(path: Any, buffer: Any) -> Any:
    return buffer if path is None else path


def readNetFromDarknet(
    cfgFile: Any = None, darknetModel: Any = None, *, bufferCfg: Any = None, bufferModel: Any = None
) -> Net:
    """A network from a cfg and its weights: paths or buffers, in either order."""
    return _read("darknet", _either(cfgFile, bufferCfg), _either(darknetModel, bufferModel))


def readNetFromCaffe(
    prototxt: Any = None, caffeModel: Any = None, *, bufferProto: Any = None, bufferModel: Any = None
) -> Net:
    """A network from a prototxt and its caffemodel: paths or buffers, in either order."""
    return _read("caffe", _either(prototxt, bufferProto), _either(caffeModel, bufferModel))


def readNetFromTensorflow(
    model: Any = None, config: Any = None, *, bufferModel: Any = None, bufferConfig: Any = None
) -> Net:
    """A network from a frozen graph, with or without OpenCV's text graph: paths or buffers, in either order."""
    return _read("tensorflow", _either(model, bufferModel), _either(config, bufferConfig))


def readNetFromTorch(model: Any, isBinary: bool = True, evaluate: bool = True) -> Net:
    """A network from a Torch7 file. Whether that is binary is told from its content."""
    if not evaluate:
        raise failure("netferry runs a Torch7 network only as it is after evaluate()", "Leave out `evaluate`")
    return _read("torch7", model)


def readTorchBlob(filename: Any, isBinary: bool = True) -> Any:
    """The one tensor in a Torch7 file, as float32."""
    with as_cv_errors():
        file = _file(filename)
        stored = t7.read(file) if file else None
        if not isinstance(stored, t7.Tensor):
            raise failure("the file does not hold a lone tensor", "Read a network with readNetFromTorch", BAD_ARGUMENT)
        return as_mat(stored.weights().read().astype(np.float32))


def framework_of(*files: Any) -> str:
    """The format that a path's suffix names, if it is one of those that OpenCV 5 dropped."""
    suffixes = {os.path.splitext(os.fsdecode(file))[1].lower() for file in files if _is_path(file)}
    return next((framework for framework, own in _SUFFIXES.items() if own & suffixes), "")


def readNet(*arguments: Any, **keywords: Any) -> Any:
    """`readNet(model[, config[, framework]])` or `readNet(framework, bufferModel[, bufferConfig])`.

    The formats that OpenCV still reads go on to it.
    """
    in_memory = "bufferModel" in keywords or (
        len(arguments) > 1 and isinstance(arguments[0], str) and not (arguments[1] is None or _is_path(arguments[1]))
    )
    names = ("framework", "bufferModel", "bufferConfig") if in_memory else ("model", "config", "framework")
    given = dict(zip(names, arguments, strict=False)) | keywords
    files = [given.get(name) for name in names if name != "framework"]
    framework = str(given.get("framework") or "").lower()
    framework = {"torch": "torch7"}.get(framework, framework)
    framework = framework if framework in _ORIGINS else framework_of(*files)
    return _read(framework, *files) if framework else NATIVE["readNet"](*arguments, **keywords)


FUNCTIONS = (readNet, readNetFromCaffe, readNetFromDarknet, readNetFromTensorflow, readNetFromTorch, readTorchBlob)
