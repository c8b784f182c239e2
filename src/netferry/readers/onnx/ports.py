"""A graph's inputs, and the meanings that netferry recorded if it wrote the file."""

from dataclasses import replace

from onnx import ModelProto, ValueInfoProto

from netferry.errors import require, warn
from netferry.ir import DType, InputMeaning, OutputMeaning, metadata
from netferry.options import ReadOptions
from netferry.readers.inputs import Declared, given_shape
from netferry.readers.onnx import tensors
from netferry.readers.shared.ports import image_layout


def _metadata(model: ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def _input_meaning(shape: tuple[int | str, ...] | None, dtype: DType, recorded: InputMeaning | None) -> InputMeaning:
    is_map = shape is not None and len(shape) == 4
    if recorded:
        return recorded if is_map else replace(recorded, layout=None)
    return InputMeaning(image_layout(shape or ()), range=(0, 255) if dtype == "uint8" else None)


def _shape(port: ValueInfoProto) -> tuple[int | str, ...] | None:
    if not port.type.tensor_type.HasField("shape"):
        return None
    return tuple(
        size.dim_value if size.dim_value > 0 else str(size.dim_param) for size in port.type.tensor_type.shape.dim
    )


def declared_inputs(model: ModelProto, options: ReadOptions) -> dict[str, Declared]:
    """Old files list their weights as inputs too."""
    graph, recorded = model.graph, metadata.input_meanings(_metadata(model))
    stored = {tensor.name for tensor in (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer))}
    declared, batches = {}, set()
    for port in graph.input:
        if port.name not in stored:
            require(port.name and port.type.HasField("tensor_type"), f"the input {port.name!r} is not a tensor")
            shape, dtype = _shape(port), tensors.element_type(port.type.tensor_type.elem_type)
            given = given_shape(options, port.name)
            meaning = _input_meaning(given or shape, dtype, recorded.get(port.name))
            declared[port.name] = Declared(shape, meaning, dtype)
            batches |= {size for size in (given or shape or ())[:1] if isinstance(size, str) and size}
    if len(batches) > 1:
        cause = f"the open sizes {' and '.join(sorted(batches))} of its inputs are taken to be one batch size"
        warn(cause, "If they can differ, fix them with --input-shape")
    return declared


def output_meanings(model: ModelProto) -> dict[str, OutputMeaning]:
    return metadata.output_meanings(_metadata(model))
