"""Files that commits de222bb and 9d34406 wrote must keep working. Never write them again with a later netferry.

`files/tiny.cfg` has seeded random weights, and the int8 files are of `examples/shapes.cfg`. `results.json` holds what
the first printed, by command.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import netferry

from support import programs
from support.cases import netferry as command
from support.darknet import PICTURE, SHAPES

FILES = Path(__file__).with_name("files")
TINY = FILES / "tiny.cfg"
PRINTED = json.loads((FILES / "results.json").read_text(encoding="utf-8"))
STORED = {
    "tiny.onnx": (TINY, "onnxruntime"),
    "tiny.xml": (TINY, "openvino"),
    "tiny.prototxt": (TINY, "onnxruntime"),
    "tiny_module.py": (TINY, "torch"),
    "tiny_nms_module.py": (TINY, "torch"),
    "shapes-int8.onnx": (SHAPES, "onnxruntime"),
    "shapes-int8.xml": (SHAPES, "openvino"),
    "shapes-int8-v1.onnx": (SHAPES, "onnxruntime"),
    "shapes-int8-v1.tflite": (SHAPES, "ai_edge_litert"),
    "shapes-int8-v1.param": (SHAPES, "ncnn"),
}


@pytest.mark.parametrize("name", STORED)
def test_a_stored_file_verifies_with_the_options_that_it_records(name):
    source, runtime = STORED[name]
    programs.module(runtime)
    verdict = netferry.verify(source, converted=FILES / name)
    assert verdict, verdict.summary


@pytest.mark.parametrize("name", [name for name in STORED if name != "tiny.prototxt"])  # That one has no head.
def test_a_stored_file_finds_what_its_source_does(name):
    source, runtime = STORED[name]
    programs.module(runtime)
    stored, expected = (netferry.run(model, image=PICTURE).images[0].detections for model in (FILES / name, source))
    assert expected
    for wanted in expected[:3]:
        assert any(each.label == wanted.label and np.allclose(each.box, wanted.box, atol=8) for each in stored)


def test_a_stored_recording_is_compared(tmp_path):
    path = netferry.convert(TINY, output=tmp_path / "m.onnx", verify=False).files[0]
    assert netferry.verify(TINY, converted=path, against=FILES / "recorded.npz")
    with np.load(FILES / "recorded.npz") as recorded:
        np.savez(tmp_path / "other.npz", **{**recorded, "scores": recorded["scores"] * 1.1})
    assert netferry.verify(TINY, converted=path, against=tmp_path / "other.npz").status == "mismatch"


def test_stored_module_weights_are_taken_as_tuned(tmp_path):
    weights = TINY.with_suffix(".weights").read_bytes()
    (tmp_path / "other.weights").write_bytes(weights[:20] + (np.frombuffer(weights[20:], "<f4") / 2).tobytes())
    model = netferry.load(TINY, tmp_path / "other.weights", tuned=FILES / "tiny_module.safetensors")
    with np.load(FILES / "recorded.npz") as recorded:
        np.testing.assert_allclose(model.run(recorded["input"])["scores"], recorded["scores"], atol=1e-5)


def fields(value, path=""):
    """The path and type of every value. Null stands for any type."""
    if isinstance(value, dict):
        return {path}.union(*(fields(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        return {path}.union(*(fields(item, f"{path}[]") for item in value))
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return {path} if value is None else {path, f"{path}: {kind}"}


@pytest.mark.parametrize("line", PRINTED)
def test_the_json_keeps_every_field_and_the_exit_status_its_meaning(line, tmp_path, monkeypatch, capsys):
    for folder in (FILES, SHAPES.parent):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    assert command(*line.split(), "--json") == (1 if "--tolerance 0" in line else 0)
    printed = json.loads(capsys.readouterr().out)
    assert printed["format_version"] == 1
    gone = fields(PRINTED[line]) - fields(printed)
    assert {field for field in gone if ".notes[]" not in field} == set()  # Advice comes and goes.
