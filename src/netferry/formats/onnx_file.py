"""Parses an ONNX file but for its large tensors, whose values stay in the file."""

import math

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto

from netferry.formats.wire import BYTES, Field, Scanner
from netferry.system import limits
from netferry.system.files import File

_LAZY_BYTES = 2**12
# The ways from a model down to its tensors. Large messages on them are opened, and all else is parsed whole.
_WAYS = {
    ModelProto: {ModelProto.GRAPH_FIELD_NUMBER: "graph"},
    GraphProto: {GraphProto.NODE_FIELD_NUMBER: "node", GraphProto.INITIALIZER_FIELD_NUMBER: "initializer"},
    NodeProto: {NodeProto.ATTRIBUTE_FIELD_NUMBER: "attribute"},
    AttributeProto: {AttributeProto.T_FIELD_NUMBER: "t"},
}
_Message = ModelProto | GraphProto | NodeProto | AttributeProto | TensorProto


def outline(file: File, location: str | None = None) -> ModelProto:
    """Large tensors become external data that lies in the file itself. `location` is what they are to call the file."""
    model = ModelProto()
    _parse(Scanner(file, "an ONNX model"), None, model, location)
    return model


def _parse(scanner: Scanner, span: Field | None, message: _Message, location: str | None) -> None:
    start, ways = span.start if span else 0, _WAYS.get(type(message), {})
    values = None
    for field in scanner.fields(span):
        large = field.wire == BYTES and field.size > _LAZY_BYTES
        if large and field.number in ways:
            inner = getattr(message, ways[field.number])
            _parse(scanner, field, inner.add() if hasattr(inner, "add") else inner, location)
        elif large and isinstance(message, TensorProto) and _holds_all_values(field, message):
            values = field
        else:
            message.MergeFromString(scanner.read(Field(0, BYTES, start, field.stop)))
        start = field.stop
    if values and isinstance(message, TensorProto):  # Last, as a later field may spell out that they are not external.
        _refer_to(values, message, location)


def _holds_all_values(field: Field, tensor: TensorProto) -> bool:
    """Packed floats lie in the file just as raw data does."""
    if field.number == TensorProto.FLOAT_DATA_FIELD_NUMBER and len(tensor.dims) <= limits.RANK:
        return bool(tensor.data_type == TensorProto.FLOAT and field.size == 4 * math.prod(tensor.dims))
    return bool(field.number == TensorProto.RAW_DATA_FIELD_NUMBER)


def _refer_to(values: Field, tensor: TensorProto, location: str | None) -> None:
    if tensor.data_location == TensorProto.EXTERNAL:
        return  # Its own external data counts, and the values beside it are left over.
    tensor.data_location = TensorProto.EXTERNAL
    del tensor.external_data[:]
    for key, value in (("location", location), ("offset", values.start), ("length", values.size)):
        if value is not None:
            tensor.external_data.add(key=key, value=str(value))
