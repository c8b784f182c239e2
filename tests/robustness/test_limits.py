"""What is over a limit is refused, and what is merely deep converts. `benchmarks/limits.py` has the time and memory."""

import re

import pytest

import netferry

from support import caffe_nets
from support.cases import netferry as command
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
