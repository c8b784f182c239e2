"""A graph's inputs, and the meanings that netferry recorded if it wrote the file."""

import json
from contextlib import suppress
from typing import Any

from onnx import ModelProto, ValueInfoProto

from netferry.errors import require, warn
from netferry.ir import DType, InputMeaning, OutputMeaning
from netferry.options import ReadOptions
from netferry.readers.inputs import Declared
from netferry.readers.onnx import tensors

_KINDS = ("tensor", "classes", "embedding", "boxes", "scores", "detections")


def _recorded(model: ModelProto, key: str) -> dict[str, dict[str, Any]]:
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    with suppress(LookupError, TypeError, ValueError, RecursionError):
        if metadata["netferry.metadata_version"] == "1":
            return {port["name"]: port for port in json.loads(metadata[f"netferry.{key}"])}
    return {}


def _input_meaning(shape: tuple[int | str, ...] | None, dtype: DType, recorded: dict[str, Any]) -> InputMeaning:
    is_map = shape is not None and len(shape) == 4
    match recorded:
        case {"layout": "NCHW" | "NHWC" | None as layout, "channels": "RGB" | "BGR" | "grey" | None as channels}:
            values, resize = recorded.get("range"), recorded.get("resize")
            ranged = isinstance(values, list) and len(values) == 2
            ranged = ranged and all(isinstance(v, int | float) and abs(v) < 1e30 for v in recorded["range"])
            limits = (float(min(recorded["range"])), float(max(recorded["range"]))) if ranged else None
            fitting = resize if resize in ("letterbox", "bicubic") else "stretch"
            return InputMeaning(layout if is_map else None, channels, limits, fitting)
    layouts = [name for name, axis in (("NCHW", 1), ("NHWC", 3)) if is_map and shape and shape[axis] in (1, 3)]
    return InputMeaning(layouts[0] if layouts else None, range=(0, 255) if dtype == "uint8" else None)


def _shape(port: ValueInfoProto) -> tuple[int | str, ...] | None:
    if not port.type.tensor_type.HasField("shape"):
        return None
    return tuple(
        size.dim_value if size.dim_value > 0 else str(size.dim_param) for size in port.type.tensor_type.shape.dim
    )


def declared_inputs(model: ModelProto, options: ReadOptions) -> dict[str, Declared]:
    """Old files list their weights as inputs too."""
    graph, recorded = model.graph, _recorded(model, "inputs")
    stored = {tensor.name for tensor in (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer))}
    declared, batches = {}, set()
    for port in graph.input:
        if port.name not in stored:
            require(port.name and port.type.HasField("tensor_type"), f"the input {port.name!r} is not a tensor")
            shape, dtype = _shape(port), tensors.element_type(port.type.tensor_type.elem_type)
            given = options.input_shape.get(port.name, options.input_shape.get(""))
            meaning = _input_meaning(given or shape, dtype, recorded.get(port.name, {}))
            declared[port.name] = Declared(shape, meaning, dtype)
            batches |= {size for size in (given or shape or ())[:1] if isinstance(size, str) and size}
    if len(batches) > 1:
        cause = f"the open sizes {' and '.join(sorted(batches))} of its inputs are taken to be one batch size"
        warn(cause, "If they can differ, fix them with --input-shape")
    return declared


def output_meanings(model: ModelProto) -> dict[str, OutputMeaning]:
    ports = _recorded(model, "outputs").items()
    return {name: OutputMeaning(p["kind"], str(p.get("layout") or "")) for name, p in ports if p.get("kind") in _KINDS}
