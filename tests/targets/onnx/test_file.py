"""What is in the file besides the graph."""

import hashlib
import json
import os
import shutil

import numpy as np
import onnx
import pytest

import netferry
from netferry import targets
from netferry.targets.base import RunOptions
from netferry.targets.onnx import writer

from support.cases import case
from support.darknet import SHAPES


def test_the_metadata_tells_the_sources_and_how_to_use_the_model(tmp_path):
    netferry.convert(SHAPES, output=tmp_path / "m.onnx", verify=False, dynamic="batch")
    entries = {entry.key: entry.value for entry in onnx.load(tmp_path / "m.onnx").metadata_props}
    assert (entries["netferry.metadata_version"], entries["netferry.version"]) == ("1", netferry.__version__)
    files = [SHAPES, SHAPES.with_suffix(".weights")]
    listed = [{"name": file.name, "sha256": hashlib.sha256(file.read_bytes()).hexdigest()} for file in files]
    assert json.loads(entries["netferry.source"]) == {"format": "darknet", "dialect": "alexeyab", "files": listed}
    [image] = json.loads(entries["netferry.inputs"])
    assert (image["shape"], image["layout"]) == (["batch", 3, 160, 160], "NCHW")
    assert (image["channels"], image["range"]) == ("RGB", [0, 1])
    boxes, scores = json.loads(entries["netferry.outputs"])
    assert (boxes["kind"], scores["kind"]) == ("boxes", "scores")
    assert "x1, y1, x2, y2" in boxes["layout"]


def test_every_file_that_shaped_the_network_is_listed(tmp_path):
    found = case("darknet/layer-softmax-tree")
    netferry.convert(*found.files, tmp_path / "m.onnx", verify=False)
    entries = {entry.key: entry.value for entry in onnx.load(tmp_path / "m.onnx").metadata_props}
    names = [file["name"] for file in json.loads(entries["netferry.source"])["files"]]
    assert names == [*(file.name for file in found.files), next(found.folder.rglob("*.tree")).name]


def test_the_same_input_gives_the_same_bytes_wherever_it_lies(tmp_path):
    copy = shutil.copytree(SHAPES.parent, tmp_path / "elsewhere") / SHAPES.name
    for index, model in enumerate((SHAPES, copy)):
        netferry.convert(model, output=tmp_path / f"{index}.onnx", head="nms", dynamic="size", verify=False)
    assert (tmp_path / "0.onnx").read_bytes() == (tmp_path / "1.onnx").read_bytes()


def test_a_model_past_the_size_limit_gets_external_data(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SINGLE_FILE_BYTES", 100_000)
    result = netferry.convert(SHAPES, output=tmp_path / "m.onnx")
    assert result.verification
    assert [file.name for file in result.files] == ["m.onnx", "m.onnx.data"]
    assert result.files[0].stat().st_size < 30_000
    onnx.checker.check_model(result.files[0], full_check=True)


@pytest.mark.parametrize("name", ["m.onnx", "a..b é.onnx", "~ %1.onnx", "link.onnx", "hard link.onnx"])
def test_inner_tensors_are_shown_whatever_the_file_is_called(name, tmp_path):
    """The weights are not read for that: the exposing model refers to the file."""
    (tmp_path / "store").mkdir()
    original, path = tmp_path / "store" / "m.onnx", tmp_path / "store" / "folder" / name
    netferry.convert(SHAPES, output=original, verify=False)
    path.parent.mkdir()
    {"link.onnx": os.symlink, "hard link.onnx": os.link}.get(name, shutil.copy)(original, path)
    feeds = {"input": np.random.default_rng(0).random((1, 3, 160, 160), np.float32)}
    plain = targets.open(original, RunOptions()).run(feeds)
    exposed = targets.open(path, RunOptions(expose=["convolutional_2"])).run(feeds)
    assert exposed.keys() == {*plain, "convolutional_2"}
    np.testing.assert_allclose(exposed["scores"], plain["scores"], atol=1e-5)
