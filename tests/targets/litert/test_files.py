"""The `.tflite` file as its users meet it: its ports, its metadata, and what happens when it is wrong."""

import gc
import random
import struct
import zipfile

import numpy as np
import pytest

import netferry
from netferry import ops
from netferry.ir import constant
from netferry.system import runtimes
from netferry.targets.litert import file, schema

from support import programs
from support.cases import case
from support.darknet import NET, PICTURE, SHAPES, conv, write_model
from targets.litert.harness import interpreter, operators, parsed
from targets.small_networks import network_of, write


def _ports(path):
    runner = interpreter(path).get_signature_runner()
    sides = runner.get_input_details(), runner.get_output_details()
    return [{name: tuple(port["shape"]) for name, port in side.items()} for side in sides]


def _answers(model, **options):
    [image] = netferry.run(model, image=PICTURE, **options).images
    assert image.detections
    return [value for found in image.detections for value in (found.label, found.score, *found.box)]


def test_the_schema_is_litert_s_own():
    generated = programs.module("ai_edge_litert.schema_py_generated")
    for name, builtin in schema.BUILTINS.items():
        assert getattr(generated.BuiltinOperator, name) == builtin.code
    assert all(getattr(generated.TensorType, name.upper()) == code for name, code in schema.TYPES.items())


@pytest.mark.parametrize(
    ("layout", "given", "result"),
    [
        (None, (1, 32, 32, 3), (1, 16, 16, 5)),
        ("nchw", (1, 3, 32, 32), (1, 16, 16, 5)),
        ("nhwc", (1, 32, 32, 3), (1, 16, 16, 5)),
        ("source", (1, 3, 32, 32), (1, 5, 16, 16)),
    ],
)
def test_maps_are_nhwc_unless_the_sources_layout_is_asked_for(layout, given, result, path, tmp_path):
    converted = netferry.convert(write_model(tmp_path, NET + conv(5, stride=2)), output=path, layout=layout)
    assert converted.verification
    assert (converted.inputs[0].shape, converted.outputs[0].shape) == (given, result)
    assert _ports(path) == [{port.name: port.shape for port in side} for side in (converted.inputs, converted.outputs)]
    assert operators(path).count("TRANSPOSE") == {"source": 2, "nchw": 1}.get(layout, 0)


@pytest.mark.parametrize("name", ["tensorflow/op-conv-same", "caffe/layer-detection-defaults"])
def test_an_output_that_is_no_nchw_map_keeps_its_axes(name, path):
    found = case(name)
    assert found.convert(path, "--no-verify") == 0
    assert _ports(path)[1] == {name: node.shape for name, node in found.network().outputs.items()}


def test_the_weights_are_aligned_vectors_of_the_flatbuffer(path):
    netferry.convert(SHAPES, output=path, verify=False)
    content = path.read_bytes()
    start = np.frombuffer(content, np.uint8).ctypes.data
    model = programs.module("ai_edge_litert.schema_py_generated").Model.GetRootAs(content)
    buffers = [model.Buffers(index) for index in range(1, model.BuffersLength())]
    assert {(buffer.DataAsNumpy().ctypes.data - start) % 16 for buffer in buffers} == {0}
    assert not any(code.customCode for code in parsed(path).operatorCodes)


def test_float16_halves_the_file(path):
    sizes = []
    for precision in ("fp32", "fp16"):
        assert netferry.convert(SHAPES, output=path, precision=precision).verification
        sizes.append(path.stat().st_size)
    assert sizes[1] < 0.6 * sizes[0]
    assert netferry.verify(SHAPES, converted=path)


def test_weights_that_overflow_float16_are_refused(path):
    network = network_of(lambda m, x: ops.Linear()(x, constant(np.full((2, 3), 1e5))), (1, 3))
    with pytest.raises(netferry.Error, match="too large for float16"):
        write(network, path, precision="fp16")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"head": "nms"},
        {"layout": "source"},
        {"input_type": "uint8", "scale": 1 / 255},
        {"head": "nms", "for_": "mediapipe"},
    ],
    ids=str,
)
def test_run_and_verify_take_the_file(options, path):
    assert netferry.convert(SHAPES, output=path, **options).verification
    assert netferry.verify(SHAPES, converted=path)
    assert _answers(path) == pytest.approx(_answers(SHAPES), abs=1e-2)


@pytest.mark.parametrize("layer", [0, 2, 4])
def test_a_damaged_weight_is_traced_to_its_layer(layer, path):
    netferry.convert(SHAPES, output=path, verify=False)
    model, content = parsed(path), path.read_bytes()
    convolution = [operator for operator in model.operators if operator.name == "CONV_2D"][layer]
    kernel = model.buffers[convolution.tensors[1].buffer].data.tobytes()
    path.write_bytes(content.replace(kernel, np.float32(9).tobytes() + kernel[4:]))
    assert netferry.verify(SHAPES, converted=path).divergence.layer == f"convolutional_{layer}"


def test_a_layer_whose_activation_is_fused_lends_its_name_to_no_tensor(path):
    found = case("caffe/layer-in-place")
    assert found.convert(path, "--layout", "source", "--no-verify") == 0
    assert netferry.verify(*found.files, converted=path)


def test_without_litert_the_file_is_written_and_not_run(path, monkeypatch):
    monkeypatch.setattr(runtimes, "installed", lambda package: False)
    verification = netferry.convert(SHAPES, output=path).verification
    assert verification.status == "not run" and "pip install ai-edge-litert" in verification.summary
    assert path.exists()


def test_a_damaged_file_gives_an_error(path):
    netferry.convert(SHAPES, output=path, verify=False)
    content, draw = path.read_bytes(), random.Random(0)
    for damaged, words in [(content[: len(content) // 2], "truncated"), (b"no model at all", "not a LiteRT model")]:
        path.write_bytes(damaged)
        with pytest.raises(netferry.Error, match=words):
            netferry.verify(SHAPES, converted=path)
    refused = 0
    for _ in range(200):
        place = draw.randrange(8, 2000)
        path.write_bytes(content[:place] + draw.randbytes(4) + content[place + 4 :])
        try:
            file.recorded(path), file.contents(path), file.exposing(path, ["convolutional_0"])
        except netferry.Error:
            refused += 1
    assert refused


class _Table:
    """Reads MediaPipe's metadata by the positions of the fields in its schema."""

    def __init__(self, data, link=0):
        self.data, self.at = data, link + struct.unpack_from("<I", data, link)[0]

    def field(self, slot):
        fields = self.at - struct.unpack_from("<i", self.data, self.at)[0]
        return self.at + struct.unpack_from("<H", self.data, fields + 4 + 2 * slot)[0]

    def table(self, slot):
        return _Table(self.data, self.field(slot))

    def vector(self, slot, code):
        start = self.table(slot).at
        return struct.unpack_from(f"<{struct.unpack_from('<I', self.data, start)[0]}{code}", self.data, start + 4)

    def tables(self, slot):
        return [_Table(self.data, self.table(slot).at + 4 + 4 * index) for index in range(len(self.vector(slot, "I")))]


def test_an_ssd_for_mediapipe_verifies_and_runs_as_its_source(path):
    """The file keeps a transposed layer under the name of the output that MediaPipe's four replace."""
    files, options = case("caffe/layer-detection-defaults").files, {"head": "nms", "swap_rb": True, "scale": 1 / 255}
    assert netferry.convert(*files, output=path, for_="mediapipe", **options).verification
    assert _answers(path) == pytest.approx(_answers(files[0], weights=files[1], **options), abs=1e-2)


def test_for_mediapipe(path):
    names = SHAPES.with_suffix(".names")
    netferry.convert(SHAPES, output=path, head="nms", for_="mediapipe", names=names, max_detections=20)
    model, loaded = parsed(path), interpreter(path)
    assert len(model.subgraphs) == 1
    outputs = loaded.get_output_details()
    assert [port["shape"].tolist() for port in outputs] == [[1, 20, 4], [1, 20], [1, 20], [1]]

    def detect(pixels):
        loaded.set_tensor(loaded.get_input_details()[0]["index"], np.float32(pixels)[None] / 255)
        loaded.invoke()
        return [loaded.get_tensor(port["index"])[0] for port in outputs]

    pixels = np.asarray(programs.module("PIL.Image").open(PICTURE).convert("RGB").resize((160, 160)))
    location, category, score, count = detect(pixels)
    feed = np.float32(pixels).transpose(2, 0, 1)[None] / 255
    rows = netferry.load(SHAPES, head="nms", max_detections=20).run(feed)["detections"][0]
    assert count == np.count_nonzero(rows[:, 2]) > 0
    assert np.allclose(np.column_stack([category, score, location]), rows[:, [1, 2, 4, 3, 6, 5]], atol=1e-4)
    assert not any(result.any() for result in detect(pixels * 0 + 128))

    [entry] = [entry for entry in model.metadata if entry.name == b"TFLITE_METADATA"]
    data = model.buffers[entry.buffer].data.tobytes()
    assert data[4:8] == b"M001"
    [graph] = _Table(data).tables(3)
    [image], results = graph.tables(2), graph.tables(3)
    assert [each.vector(0, "s")[0] for each in results] == [b"location", b"category", b"score", b"number of detections"]
    normalization = image.tables(4)[0].table(1)
    assert (normalization.vector(0, "f"), normalization.vector(1, "f")) == ((0,), (255,))
    assert results[0].table(3).table(1).vector(0, "I") == (1, 0, 3, 2)
    labels = results[1].tables(6)[0].vector(0, "s")[0].decode()
    with zipfile.ZipFile(path) as archive:
        assert archive.read(labels).decode().split() == names.read_text().split()


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"head": "boxes"}, "Add --head nms"),
        ({"layout": "source"}, "Leave out --layout"),
        ({"dynamic": "size"}, "Leave out --dynamic"),
        ({"input_shape": "2x3x160x160"}, "starts with 1"),
        ({"swap_rb": True}, "--swap-rb"),
    ],
)
def test_what_mediapipe_cannot_take_is_refused(options, cure, path):
    with pytest.raises(netferry.Error, match=cure):
        netferry.convert(SHAPES, output=path, for_="mediapipe", **{"head": "nms", **options})
    assert not path.exists()


def test_a_session_that_is_dropped_frees_its_model(tmp_path):
    path = netferry.convert(SHAPES, output=tmp_path / "m.tflite", verify=False).files[0]
    kept, dropped = netferry.Session(path), netferry.Session(path)
    runner = dropped._runnable.runner._runner
    process, key, feeds = runner._process, runner._key, {"input": np.zeros((1, 160, 160, 3), np.float32)}
    assert process.call("run", key=key, feeds=feeds)
    del dropped, runner
    gc.collect()
    netferry.Session(path)
    with pytest.raises(netferry.Error, match=key):
        process.call("run", key=key, feeds=feeds)
    assert kept.run(PICTURE).detections
