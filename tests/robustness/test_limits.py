"""What is over a limit is refused, and what is merely deep converts. `benchmarks/limits.py` has the time and memory."""

import re

import numpy as np
import pytest

import netferry

from support import caffe_nets, onnx_models
from support.cases import netferry as command
from support.costly import CALCULATIONS, ENDLESS, HUGE_CONSTANTS
from support.darknet import NET, conv, write_model
from support.oversized import OVERSIZED


@pytest.mark.parametrize("name", OVERSIZED)
def test_over_a_limit(name, tmp_path, capsys):
    write, words = OVERSIZED[name]
    assert command("convert", *write(tmp_path), "-o", tmp_path / "m.onnx") == 2
    assert re.search(words, capsys.readouterr().err.replace(str(tmp_path), ""))


def test_depth_needs_no_recursion(tmp_path):
    cfg = write_model(
        tmp_path, NET + conv(2, stride=16) + "[batchnorm]\n" * 1200 + "[activation]\nactivation=tanh\n" * 1200, low=0.2
    )
    assert netferry.convert(cfg, output=tmp_path / "m.onnx", dynamic="size", for_="onnxruntime").verification
    model = caffe_nets.write(
        tmp_path, caffe_nets.inputs(x=(1, 2)) + caffe_nets.layer("TanH", "x", "x", name="t") * 2400
    )
    assert netferry.convert(model, output=tmp_path / "m.prototxt").verification


@pytest.mark.parametrize("name", CALCULATIONS)
def test_a_long_calculation_on_constants(name, tmp_path):
    write, added = CALCULATIONS[name]
    netferry.convert(write(tmp_path), output=tmp_path / "m.onnx", verify=False)
    got = onnx_models.run(tmp_path / "m.onnx", {"x": np.zeros((1, 4), np.float32)}, optimized=False)["y"]
    assert got.shape == (17_000, 4) and (got == added).all()


@pytest.mark.parametrize("name", HUGE_CONSTANTS)
def test_a_huge_constant_is_left_to_the_runtime(name, tmp_path):
    netferry.convert(HUGE_CONSTANTS[name](tmp_path), output=tmp_path / "m.onnx", verify=False)
    assert "ReduceMax" in onnx_models.operators(tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").stat().st_size < 5000


@pytest.mark.parametrize("name", ENDLESS)
def test_endless_work_is_refused(name, tmp_path):
    write, words = ENDLESS[name]
    with pytest.raises(netferry.Error, match=words):
        netferry.convert(write(tmp_path), output=tmp_path / "m.onnx")


def test_a_loop_without_a_condition_makes_its_trips(tmp_path):
    body = 'y = Loop(n, "", x) <body = trip (int64 i, bool more, float[4] s) => (bool again, float[4] r)'
    source = onnx_models.write(tmp_path, body + "{ again = Identity(more) r = Add(s, s) }>", "float[4] x", n=3)
    onnx_models.assert_converts(source)


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
def test_a_large_window_that_hardly_slides(operator, tmp_path):
    source = onnx_models.write(tmp_path, f"y = {operator}<kernel_shape=[600,500]>(x)", "float[1,2,601,500] x")
    onnx_models.assert_converts(source, tolerance=1e-3)
