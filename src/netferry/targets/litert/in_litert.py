"""Runs in a Python that has LiteRT, through `child.Child`."""

from __future__ import annotations

import importlib
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np

# Its name until 2024, and still that of the package for many boards.
_PACKAGE = "ai_edge_litert" if importlib.util.find_spec("ai_edge_litert") else "tflite_runtime"
_Interpreter = importlib.import_module(f"{_PACKAGE}.interpreter").Interpreter
_loaded: dict[str, Any] = {}


def _ports(interpreter: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The inputs and the outputs, under their names in the file's signature if it has one."""
    names: list[dict[int, str]] = [{}, {}]
    for key in list(interpreter.get_signature_list())[:1]:
        runner = interpreter.get_signature_runner(key)
        sides = runner.get_input_details(), runner.get_output_details()
        names = [{port["index"]: name for name, port in side.items()} for side in sides]
    inputs = {names[0].get(port["index"], port["name"]): port for port in interpreter.get_input_details()}
    outputs = {names[1].get(port["index"], port["name"]): port for port in interpreter.get_output_details()}
    return inputs, outputs


def _is_quantized(port: dict[str, Any]) -> bool:
    """A uint8 image is fed as it is."""
    return bool(port["quantization"][0]) and port["dtype"] != np.uint8


def load(key: str, path: str, edits: list[tuple[int, list[int]]], threads: int | None) -> dict[str, Any]:
    content = bytearray(Path(path).read_bytes())
    for position, words in edits:
        content += bytes(max(position - len(content), 0))
        content[position : position + 4 * len(words)] = np.array(words, "<u4").tobytes()
    interpreter = _Interpreter(model_content=bytes(content), num_threads=threads)
    interpreter.allocate_tensors()
    inputs, outputs = _ports(interpreter)
    _loaded[key] = interpreter, inputs, outputs
    specs = {
        name: [port["shape_signature"].tolist(), "float32" if _is_quantized(port) else np.dtype(port["dtype"]).name]
        for name, port in inputs.items()
    }
    return {"package": _PACKAGE, "version": importlib.import_module(_PACKAGE).__version__, "inputs": specs}


def run(key: str, feeds: dict[str, Any]) -> dict[str, Any]:
    """Integers that stand for real numbers go in and come out as those."""
    interpreter, inputs, outputs = _loaded[key]
    for name, port in inputs.items():
        # Unless it is strict, a file of one size is resized too, and may then answer wrongly.
        interpreter.resize_tensor_input(port["index"], feeds[name].shape, strict=True)
    interpreter.allocate_tensors()
    for name, port in inputs.items():
        array = feeds[name]
        if _is_quantized(port):
            (scale, zero), limits = port["quantization"], np.iinfo(port["dtype"])
            array = np.clip(np.rint(array / scale) + zero, limits.min, limits.max)
        interpreter.set_tensor(port["index"], array.astype(port["dtype"]))
    interpreter.invoke()
    results = {}
    for name, port in outputs.items():
        array, (scale, zero) = interpreter.get_tensor(port["index"]), port["quantization"]
        results[name] = (array.astype(np.float32) - zero) * np.float32(scale) if scale else array
    return results


def close(key: str) -> None:
    _loaded.pop(key, None)
