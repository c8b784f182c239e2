"""What a user meets: the file, its names and metadata, profiles, messages, and running."""

import json
import signal
from contextlib import contextmanager

import numpy as np
import onnx
import pytest
from PIL import Image

from netferry import ops
from netferry.errors import Error, Location, at
from netferry.ir import Input, Network, constant
from netferry.options import WriteOptions
from netferry.system import progress
from netferry.system.runtimes import NotRunnable
from netferry.targets import tensorrt
from netferry.targets.base import RunOptions
from netferry.targets.tensorrt.metadata import as_name
from netferry.targets.tensorrt.runner import Cuda

from support.cases import case, netferry
from support.graphs import EXAMPLES, assert_results, assert_target_matches, example, random_network
from targets.tensorrt.harness import assert_computes, by_api, interpreter

DETECTOR = "darknet/nms-yolo"


def _has_gpu():
    try:
        Cuda()
    except NotRunnable:
        return False
    return True


@pytest.mark.skipif(not _has_gpu(), reason="needs an NVIDIA GPU and cuda-bindings")
def test_each_op_on_a_gpu(tmp_path):
    for name in EXAMPLES:
        assert_target_matches(example(name, open_axes=(0,)), tmp_path / "model.engine", [example(name, (3, 8, 6, 10))])


@pytest.mark.skipif(_has_gpu(), reason="needs a machine without a GPU")
def test_without_a_gpu_it_is_written_and_not_run(tmp_path, capsys):
    path = tmp_path / "model.plan"
    assert case(DETECTOR).convert(path) == 0
    assert "written, not run" in capsys.readouterr().out
    with pytest.raises(NotRunnable, match="GPU"):
        tensorrt.TARGET.open(path, RunOptions())


def test_the_metadata_is_in_the_engine(tmp_path):
    path = tmp_path / "model.engine"
    assert case(DETECTOR).convert(path, "--no-verify") == 0
    assert json.loads(tensorrt.recorded(path)["netferry.source"])["format"] == "darknet"


@pytest.mark.parametrize("content", [b"", b"ftrt", b'{"netferry.version": "', b'{"netferry.a": ' + b"[" * 5000])
def test_other_files_have_no_metadata(content, tmp_path):
    (tmp_path / "other.engine").write_bytes(content)
    assert tensorrt.recorded(tmp_path / "other.engine") == {}


def test_metadata_too_long_for_a_name_loses_its_longest_entry():
    assert json.loads(as_name({"netferry.a": "b", "netferry.outputs": "x" * 5000})) == {"netferry.a": "b"}


def test_layers_are_named_after_their_source_layers():
    network = random_network(1)
    names = [layer.name for layer in by_api(network, build=False, optimize=False).layers]
    assert len(set(names)) == len(names)
    assert {name.partition("/")[0] for name in names} <= {*network.taps, *network.outputs}


def test_awkward_names_and_ports():
    x, unused = Input("x", (1, 4))(), Input("unused", (2,))()
    with at(Location("model", 1, layer := 'a\0"b\n' + "é" * 5000)):
        inner = ops.Relu()(x)
        y = inner + 1
    outputs = {"y": y, "again": y, "copy": x, "stored": constant([1.0, 2.0]), "größe: 1": inner * 2}
    network = Network({"x": x, "unused": unused}, outputs, taps={layer: inner})
    assert_computes(by_api(network), network)


@pytest.mark.parametrize(
    "make, words",
    [
        (lambda x: ops.TopK(32000, 1)(ops.concat([x] * 8, 1)), "at most 3840"),
        (lambda x: ops.reshape(x, *[1] * 8, -1), "at most 8 axes"),
        (lambda x: ops.cast(x, np.dtype("float64")), "float64"),
        (lambda x: ops.Exp()(ops.cast(x, np.dtype("int64"))), "refuses it"),
    ],
)
def test_what_tensorrt_lacks_is_refused_with_its_layer(make, words):
    x = Input("x", (1, 4000))()
    with at(Location("model.cfg", 7, "culprit")):
        network = Network({"x": x}, {"y": make(x)})
    with pytest.raises(Error, match=f"^model.cfg:7: layer culprit: .*{words}"):
        by_api(network)


@pytest.mark.parametrize(
    "flags, told",
    [
        (["--dynamic", "batch"], "from 1x3x32x48 to 8x3x32x48. --max-batch"),
        (["--dynamic", "batch", "--max-batch", "3"], None),
        (["--dynamic", "size", "--max-batch", "2"], "to 2x3x160x176"),
    ],
)
def test_a_profile_that_was_chosen_for_the_user_is_told(flags, told, tmp_path, capsys):
    assert case(DETECTOR).convert(tmp_path / "model.engine", "--no-verify", *flags) == 0
    message = capsys.readouterr().err
    assert told in message if told else not message


def test_the_profile_keeps_to_sizes_that_the_network_takes():
    def bounds(**options):
        network = tensorrt.prepare(example("SpaceToDepth", (4, 8, 34, 70), (0, 2, 3)), WriteOptions())
        return tensorrt.profile.bounds(network, tensorrt.TABLE, WriteOptions(**options))["x"]

    assert bounds() == ((1, 8, 18, 38), (4, 8, 34, 70), (8, 8, 162, 198))
    assert [shape[0] for shape in bounds(max_batch=2)] == [1, 2, 2]


def test_max_batch_needs_an_open_batch(tmp_path, capsys):
    assert case(DETECTOR).convert(tmp_path / "model.engine", "--max-batch", "4") == 2
    assert "--dynamic batch" in capsys.readouterr().err


def test_preprocessing_from_bytes(built, tmp_path):
    flags = "--input-type", "uint8", "--layout", "nhwc", "--scale", "1/255", "--swap-rb", "--head", "boxes"
    assert case(DETECTOR).convert(tmp_path / "model.engine", "--no-verify", *flags) == 0
    assert_computes(interpreter(built[-1]), case(DETECTOR).network(*flags))


def _watching(monkeypatch, update):
    monkeypatch.setattr(progress, "bar", contextmanager(lambda label, total: (yield update)))


def test_progress_rises_to_the_end(monkeypatch):
    _watching(monkeypatch, (shares := []).append)
    by_api(random_network(0))
    assert shares == sorted(shares)
    assert 0 < shares[0] < 0.2
    assert 0.8 < shares[-1] <= 1


def test_ctrl_c_stops_a_build(monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    steps = []
    _watching(monkeypatch, lambda share: steps.append(share) or signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        by_api(random_network(0))
    assert steps[-1] < 0.5
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def _model_of(operator, path):
    signature = "(float[3, 3] x) => (float[3, 3] y)"
    text = f'<ir_version: 8, opset_import: ["": 17]> g {signature} {{ t = {operator}(x) y = Add(x, t) }}'
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def test_an_operator_that_only_the_parser_has_points_there(tmp_path, capsys):
    source = _model_of("Trilu", tmp_path / "source.onnx")
    assert netferry("convert", source, "-o", tmp_path / "model.engine") == 2
    assert "--for tensorrt" in capsys.readouterr().err
    assert netferry("convert", source, "-o", tmp_path / "model.onnx", "--for", "tensorrt") == 0


def test_onnx_that_the_parser_refuses_is_not_written(tmp_path, capsys):
    source = _model_of("Det", tmp_path / "source.onnx")
    assert netferry("convert", source, "-o", tmp_path / "model.onnx", "--for", "tensorrt") == 2
    assert "cannot parse" in capsys.readouterr().err
    assert not (tmp_path / "model.onnx").exists()


def test_calibrated_int8_reaches_the_engine_as_quantize_layers(built, tmp_path):
    pictures = tmp_path / "images"
    pictures.mkdir()
    for seed in range(4):
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (32, 48, 3), np.uint8)).save(
            pictures / f"{seed}.png"
        )
    flags = "--precision", "int8", "--calibrate", pictures, "--head", "none", "--no-verify"
    assert case(DETECTOR).convert(tmp_path / "model.engine", *flags) == 0
    made = interpreter(built[-1])
    integer = [layer for layer in made.of_kind("CONVOLUTION") if layer.num_inputs > 1]
    assert integer
    assert {made.kinds[made.makers[layer.get_input(index)]] for layer in integer for index in (0, 1)} == {"DEQUANTIZE"}
    network = case(DETECTOR).network("--head", "none")
    feeds = dict(zip(network.inputs, case(DETECTOR).arrays, strict=True))
    assert_results(network, made.run(feeds), feeds, 0.1)
