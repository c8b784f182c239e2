"""Writes TensorFlow graphs without TensorFlow."""

import struct
from pathlib import Path

import numpy as np

from netferry.formats.protobuf_stream import varint

_TYPES = {"float32": 1, "int32": 3, "uint8": 4, "int64": 9, "bool": 10, "float16": 19}
FLOAT, INT = np.dtype("float32"), np.dtype("int32")


class Dims(tuple):
    """A shape attribute."""


def field(number, *parts):
    data = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return varint(number << 3 | 2) + varint(len(data)) + data


def whole(number, value):
    return varint(number << 3) + varint(int(value))


def _dims(shape):
    return b"".join(field(2, whole(1, size)) for size in shape)


def _value(value):
    match value:
        case bytes():
            return value
        case str():
            return field(2, value)
        case bool():
            return whole(5, value)
        case int():
            return whole(3, value)
        case float():
            return b"\x25" + struct.pack("<f", value)
        case np.dtype():
            return whole(6, _TYPES[value.name])
        case Dims():
            return field(7, _dims(value))
        case list() | tuple():
            return field(1, field(3, *map(varint, value)))
    # TensorFlow lists a lone integer, and OpenCV counts on that.
    content = field(7, varint(int(value))) if value.dtype == INT and not value.ndim else field(4, value.tobytes())
    return field(8, whole(1, _TYPES[value.dtype.name]), field(2, _dims(value.shape)), content)


class Graph:
    """`graph.Relu(x)` adds a node and gives its name. Inputs that are no names become constants."""

    def __init__(self, seed=0):
        self.nodes, self.random = [], np.random.default_rng(seed)

    def add(self, op, *inputs, name=None, **attributes):
        inputs = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        name = name or f"{op}_{len(self.nodes)}"
        entries = [field(5, field(1, key), field(2, _value(value))) for key, value in attributes.items()]
        self.nodes.append(field(1, field(1, name), field(2, op), *(field(3, each) for each in inputs), *entries))
        return name

    def __getattr__(self, op):
        return lambda *inputs, **attributes: self.add(op, *inputs, **{"T": FLOAT, **attributes})

    def constant(self, values, name=None):
        array = np.asarray(values)
        array = array.astype({"float64": FLOAT, "int64": INT}.get(array.dtype.name, array.dtype), copy=False)
        return self.add("Const", name=name, dtype=array.dtype, value=array)

    def placeholder(self, *shape, name="x", dtype=FLOAT):
        return self.add("Placeholder", name=name, dtype=np.dtype(dtype), shape=Dims(shape))

    def weights(self, *shape):
        """Scaled so that a layer keeps the size of its values."""
        spread = np.float32(np.sqrt(24 / np.prod(shape[:-1]))) if len(shape) > 1 else np.float32(0.2)
        return (self.random.random(shape, FLOAT) - np.float32(0.5)) * spread

    def conv(self, x, size, inputs, outputs, stride=1, padding="SAME", **attributes):
        kernel = self.weights(size, size, inputs, outputs)
        return self.Conv2D(x, kernel, strides=[1, stride, stride, 1], padding=padding, **attributes)

    def save(self, path):
        with open(path, "wb") as file:
            file.writelines([*self.nodes, field(4, whole(1, 27))])
        return Path(path)
