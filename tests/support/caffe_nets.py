"""Small Caffe networks written on the spot."""

import numpy as np

from netferry.formats.protobuf_stream import nested, varint
from netferry.options import ReadOptions, gather
from netferry.readers import loading
from netferry.system import runtimes


def field(number, *pieces):
    return b"".join(nested(number, *pieces))


def shape_field(shape):
    return field(7, field(1, b"".join(map(varint, shape))))


def blob(array):
    return shape_field(np.shape(array)) + field(5, np.asarray(array, "<f4").tobytes())


def caffemodel(layers):
    """From each layer's name to its blobs, which are arrays or encoded already."""
    return b"".join(
        field(100, field(1, name.encode()), *(field(7, b if isinstance(b, bytes) else blob(b)) for b in blobs))
        for name, blobs in layers.items()
    )


def inputs(**shapes):
    return "".join(f'input: "{name}" input_shape {{ dim: {list(shape)} }}\n' for name, shape in shapes.items())


def layer(kind, bottoms="x", tops="y", params="", name=None):
    """One line of a prototxt. The layer is named after its first top."""
    wires = f"bottom: {bottoms.split()} top: {tops.split()}"
    return f'layer {{ name: "{name or tops.split()[0]}" type: "{kind}" {wires} {params} }}\n'


def write(folder, text, weights=None):
    """The prototxt's path. Any weights lie beside it."""
    path = folder / "net.prototxt"
    path.write_text(text, encoding="utf-8")
    if weights:
        path.with_suffix(".caffemodel").write_bytes(weights if isinstance(weights, bytes) else caffemodel(weights))
    return path


def read(path, needs_weights=True, **options):
    return loading.load(path, None, gather(ReadOptions, options), needs_weights=needs_weights).network


def with_random_weights(folder, text):
    random = np.random.default_rng(0)
    weights = {
        original.location.layer: [random.uniform(0.1, 1, each.shape) for each in original.weights]
        if original.location.kind == "BatchNorm"
        else [random.normal(0, 0.5, each.shape) for each in original.weights]
        for original in read(write(folder, text), needs_weights=False).originals
        if original.weights
    }
    return write(folder, text, weights)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def run_onnx(path, feeds):
    session = runtimes.load("onnxruntime").InferenceSession(str(path))
    return dict(zip((port.name for port in session.get_outputs()), session.run(None, feeds), strict=True))
