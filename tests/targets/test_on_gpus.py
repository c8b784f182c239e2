"""The real GPU back ends of LiteRT and ncnn, on a Vulkan device in software."""

import functools
import json
import re
import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import netferry
from netferry import ops, targets
from netferry.ir import Facts, is_open
from netferry.ops import Window
from netferry.system import child, runtimes
from netferry.targets.base import RunOptions

import casefile
from support import cases, programs
from support.darknet import PICTURE, SHAPES
from support.graphs import assert_results, feeds_for
from targets.small_networks import PEAK_AT_3001, best_of_many, network_of, write

PACKAGES = {".tflite": "ai_edge_litert", ".param": "ncnn"}
# Rounding moves a value across a quantiser's step or a sign, or changes the order of candidates.
STEPPED = r"int[48]|qdq|/fq-|quant|unpool|/enet|deeplab|xnor|python-proposal"
EXTREME = "large-values|l2norm-tiny"  # Their values lie outside what float16 can hold.


def _children(variables):
    """The runtimes' processes read the variables when they start, so these tests have processes of their own."""
    started = []

    @functools.cache
    def shared(*arguments):
        started.append(child.Child(*arguments))
        return started[-1]

    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        patch.setattr(child, "shared", shared)
        yield
    for process in started:
        process.close()


@pytest.fixture(scope="module", autouse=True)
def _software_gpu():
    yield from _children(programs.software_gpu())


@pytest.fixture
def _no_gpu(tmp_path):
    yield from _children({"VK_ICD_FILENAMES": str(tmp_path / "missing.json")})


def _path(suffix, folder):
    programs.need(runtimes.installed(PACKAGES[suffix]), PACKAGES[suffix], "`make test-all` installs it")
    return folder / f"model{suffix}"


@pytest.fixture(params=PACKAGES)
def path(request, tmp_path):
    return _path(request.param, tmp_path)


def on_gpu(path, arrays, half=False):
    with closing(targets.open(path, RunOptions(device="gpu", defaults=half, threads=1))) as runner:
        return runner.run(dict(zip(runner.inputs, arrays, strict=True)))


def _loosened(output):
    outliers = max(output.get("outliers", 0), 0.1 if output.get("kind") == "detections" else 0)
    return output | {"tolerance": max(output.get("tolerance", 0), 2e-2), "outliers": outliers}


def _is_open(case):
    return any(is_open(node.shape) for node in case.network().inputs.values())


@pytest.mark.one_in(24)
@pytest.mark.parametrize("case", cases.select(where=lambda case: cases.OWN in case.folder.parents))
def test_a_case(case, path, capsys):
    if case.convert(path, "--no-verify"):  # The table in test_conformance.py says which may be refused.
        assert path.suffix == ".param" and not path.exists()
        return
    if path.suffix == ".tflite" and b"loop_1" in path.read_bytes() and _is_open(case):
        with pytest.raises(netferry.Error, match="cannot put it on a GPU"):
            on_gpu(path, case.arrays)
        return
    case.check(on_gpu(path, case.arrays))
    if not re.search(f"{STEPPED}|{EXTREME}", case.name):
        loose = replace(case, spec=case.spec | {"outputs": [*map(_loosened, case.spec["outputs"])]})
        loose.check(on_gpu(path, case.arrays, half=True))


def _positive(x):
    return ops.Abs()(x)


_AROUND = ops.Pad((0, 0, 1, 1), (0, 0, 1, 1))
BEFORE_A_CONVOLUTION = {
    "stored-divisor": lambda m, x: x / (_positive(m.weights(1, 3, 1, 1)) + 1),
    "computed-divisor": lambda m, x: x / ops.Sqrt()(ops.ReduceMean((2, 3))(x * x)),
    "logarithm": lambda m, x: ops.Log()(_positive(x)),
    "padded-average": lambda m, x: ops.AveragePool(Window.square(3, 1, 1), True)(x),
    "padded-maximum": lambda m, x: ops.MaxPool(Window.square(2))(_AROUND(x)),
    "padded-with-two": lambda m, x: replace(_AROUND, value=2.0)(x),
    "steep-leaky": lambda m, x: ops.LeakyRelu(2.0)(x),
    "uneven-deconv": lambda m, x: m.conv(x, 4, Window((3, 3), (2, 2), (0, 0), (1, 1), (1, 1)), op=ops.Deconv),
    "empty-part": lambda m, x: ops.concat([x[:, :0], x], 1),
}
ALONE = {
    "batched-constant": (lambda m, x: x * m.weights(2, 6), (2, 6)),
    "vectors": (lambda m, x: x * m.weights(6), (6,)),
    "both-repeated": (lambda m, x: x * m.weights(4, 1, 1), (5, 1)),
    "three-axes-padded": (lambda m, x: ops.pad_along(x, 2, 0, 2), (4, 5, 6)),
    "best-of-21": (lambda m, x: ops.TopK(1, 1)(ops.Relu()(x)), (1, 21, 8, 8)),
}


@pytest.mark.parametrize("name", [*BEFORE_A_CONVOLUTION, *ALONE])
def test_what_literts_gpu_gets_wrong_is_avoided(name, tmp_path):
    def before(m, x):
        return m.conv(BEFORE_A_CONVOLUTION[name](m, x), 4, Window.square(1))

    network = replace(network_of(*ALONE.get(name, (before, (1, 3, 6, 6)))), facts=Facts(layout="source"))
    path, feeds = _path(".tflite", tmp_path), feeds_for(network)
    write(network, path)
    assert_results(network, on_gpu(path, feeds.values()), feeds, 1e-4)


def test_an_index_is_exact_in_float16(path):
    write(best_of_many(), path)
    assert on_gpu(path, PEAK_AT_3001.values(), half=True)["y"].item() == 3001


@pytest.mark.one_in(2)
def test_a_detector_is_verified_run_and_evaluated_there(path, tmp_path, capsys):
    flags = "--head", "nms", "--image", PICTURE, "--device", "gpu", "--json"
    assert cases.netferry("convert", SHAPES, "-o", path, *flags) == 0
    verdict = json.loads(capsys.readouterr().out)["verification"]
    assert verdict["status"] == "verified" and "on the GPU (llvmpipe)" in verdict["summary"]
    left, total = map(int, re.search(r"(\d+) of its (\d+) \w+ stayed on the CPU", verdict["summary"]).groups())
    assert total - left >= SHAPES.read_text().count("[convolutional]") and "answer changes" not in verdict["summary"]

    there, here = (netferry.run(path, image=PICTURE, device=device).images[0].detections for device in ("gpu", "cpu"))
    rows = [np.array([[0, each.label, each.score, *each.box] for each in side]) for side in (there, here)]
    assert len(there) == 6 and 0 < casefile.tensor_error(*(np.sort(side, 0) for side in rows)) < 1e-2

    shutil.copy(PICTURE, tmp_path / "shapes.png")
    width, height = Image.open(PICTURE).size
    corners = rows[1][:, 3:] / [width, height, width, height]
    middles, sides = (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]
    np.savetxt(tmp_path / "shapes.txt", np.column_stack([rows[1][:, 1], middles, sides]), "%d %f %f %f %f")
    measured = netferry.evaluate(path, image=tmp_path, compare=SHAPES, device="gpu")
    assert measured.metrics == pytest.approx(measured.compared.metrics, abs=0.1)


def test_the_verdict_says_when_float16_changes_the_answer(path):
    """The difference of two large numbers is right in float32 only."""
    layer = 'layer {{ name: "{0}" type: "Power" bottom: "{1}" top: "{0}" power_param {{ {2} }} }}\n'
    model = path.with_name("net.prototxt")
    model.write_text(
        'input: "data" input_shape { dim: 1 dim: 4 dim: 4 dim: 4 }\n'
        + layer.format("up", "data", "scale: 0.01 shift: 100")
        + 'layer { name: "same" type: "AbsVal" bottom: "up" top: "same" }\n'
        + layer.format("down", "same", "shift: -100")
    )
    verdict = netferry.convert(model, output=path, device="gpu", tolerance=5e-3).verification
    assert re.search(r"In float16, the runtime's default here, its answer changes: .* down is off by", verdict.summary)


@pytest.mark.usefixtures("_no_gpu")
def test_without_a_device_it_is_not_run(path):
    verdict = netferry.convert(SHAPES, output=path, device="gpu").verification
    assert verdict.status == "not run" and "finds no GPU" in verdict.summary and "lavapipe" in verdict.summary
    assert cases.netferry("run", path, "--image", PICTURE, "--device", "gpu") == 2


def test_suppression_of_open_size_is_refused_with_a_cure_that_works(tmp_path, capsys):
    path = _path(".tflite", tmp_path)
    detector = cases.case("nncf/ssd-float-batch2")
    assert detector.convert(path, "--device", "gpu") == 2
    assert "with an --input-shape and no --dynamic" in capsys.readouterr().err
    assert detector.convert(path, "--input-shape", "2x3x48x48", "--no-verify") == 0
    detector.check(on_gpu(path, detector.arrays))


@pytest.mark.parametrize("words", [("convert", SHAPES, "-o", "model.onnx"), ("run", SHAPES, "--image", PICTURE)])
def test_what_has_no_gpu_refuses_the_option(words, capsys):
    assert cases.netferry(*words, "--device", "gpu") == 2
    assert "convert to .engine, .tflite, .param or .py" in capsys.readouterr().err
