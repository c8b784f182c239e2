"""Writes the prototxt, and streams the caffemodel with its weights straight from their source."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from netferry.errors import require
from netferry.formats.protobuf_stream import Deferred, Piece, nested, save, size_of, stream, varint
from netferry.ir import Network, Shape, Weights
from netferry.ir.metadata import as_comments
from netferry.options import WriteOptions
from netferry.targets.base import Metadata
from netferry.targets.caffe.net import Layer, Net
from netferry.targets.legalize import Table

MODEL_BYTES = 2**31 - 1  # Protobuf's limit, and so Caffe's.
_NET_NAME = "network"
# Field numbers in caffe.proto.
_NAME, _LAYER, _TYPE, _BLOBS, _SHAPE, _DIM, _DATA = 1, 100, 2, 7, 7, 1, 5


def weights_path(model: Path) -> Path:
    return model.with_suffix(".caffemodel")


def _encoded(name: str) -> bytes:
    return name.encode(errors="backslashreplace")


def _quoted(name: str) -> str:
    plain = (chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03o}" for byte in _encoded(name))
    return f'"{"".join(plain)}"'


def _scalar(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        with np.errstate(over="ignore"):
            rounded = np.float32(value)
        # The shortest digits of the largest float32 lie above it, and some parsers read that as infinity.
        return repr(float(rounded)) if abs(rounded) > 1e38 else str(rounded)
    return str(value)


def _fields(message: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for key, given in message.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if not isinstance(value, Mapping):
                yield f"{indent}{key}: {_scalar(value)}"
            elif value or not key.endswith("_param"):
                yield from (f"{indent}{key} {{", *_fields(value, indent + "  "), f"{indent}}}")


def _described(layer: Layer) -> dict[str, Any]:
    names = {"name": [layer.name], "type": [layer.kind], "bottom": layer.bottoms, "top": layer.tops}
    return {**{key: list(map(_quoted, values)) for key, values in names.items()}, **layer.settings}


def _declared(inputs: Mapping[str, Shape]) -> dict[str, Any]:
    """The net's own fields for inputs, which are older than the Input layer."""
    names, shapes = list(map(_quoted, inputs)), inputs.values()
    if all(len(shape) == 4 for shape in shapes):
        return {"input": names, "input_dim": [size for shape in shapes for size in shape]}
    return {"input": names, "input_shape": [{"dim": shape} for shape in shapes]}


def _blob(weights: Weights) -> list[Piece]:
    dims = nested(_DIM, b"".join(map(varint, weights.shape))) if weights.shape else []
    return nested(_BLOBS, *nested(_SHAPE, *dims), *nested(_DATA, Deferred(weights.nbytes, weights.blocks)))


def _stored(layer: Layer) -> list[Piece]:
    blobs = [piece for weights in layer.weights for piece in _blob(weights)]
    return nested(_LAYER, *nested(_NAME, _encoded(layer.name)), *nested(_TYPE, _encoded(layer.kind)), *blobs)


def write(network: Network, table: Table, path: Path, options: WriteOptions, metadata: Metadata) -> None:
    net = Net(network, table, options)
    pieces = [*nested(_NAME, _encoded(_NET_NAME)), *(piece for layer in net.layers for piece in _stored(layer))]
    size = size_of(pieces)
    require(size <= MODEL_BYTES, f"a caffemodel cannot hold {size:,} bytes, only 2 GB", "Convert to ONNX instead")
    save(weights_path(path), stream(pieces), size)
    lines = [*_fields({"name": _quoted(_NET_NAME), **_declared(net.inputs), "layer": [*map(_described, net.layers)]})]
    lines += as_comments(metadata())
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
