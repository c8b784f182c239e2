"""Calibrated int8: integer weights, float heads, and an account of what it costs."""

import re

import numpy as np
import onnx
import pytest
from PIL import Image

import netferry
from netferry.commands import calibration

from support import programs
from support.darknet import NET, PICTURE, SHAPES, conv, write_model


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """The demo image, shifted, mirrored and recoloured."""
    folder, random = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    pixels = np.asarray(Image.open(PICTURE).reduce(3))
    for index in range(100):
        changed = np.roll(
            pixels[:, :: random.choice([1, -1]), random.permutation(3)], random.integers(-6, 7, 2), (0, 1)
        )
        Image.fromarray(changed if index % 3 else 255 - changed).save(folder / f"{index}.png")
    return folder


@pytest.mark.parametrize(
    ("name", "package", "options"),
    [
        ("m.onnx", "onnxruntime", {}),
        ("m.onnx", "onnxruntime", {"dynamic": "size", "head": "nms"}),
        ("m.xml", "openvino", {}),
        ("m.engine", "tensorrt_rtx", {}),
    ],
)
def test_a_detector_keeps_its_detections(name, package, options, pictures, tmp_path):
    programs.module(package)
    result = netferry.convert(SHAPES, output=tmp_path / name, precision="int8", calibrate=pictures, **options)
    assert result.verification.status != "mismatch"
    kept, confident = map(int, re.search(r"On 25 images .* kept (\d+) of .* (\d+) confident", result.notes[0]).groups())
    assert confident >= 100 and kept >= 0.9 * confident


def test_the_weights_are_integers_and_the_head_is_not(pictures, tmp_path):
    netferry.convert(SHAPES, output=tmp_path / "m.onnx", precision="int8", calibrate=pictures, verify=False)
    kernels = [
        tensor for tensor in onnx.load(tmp_path / "m.onnx").graph.initializer if tensor.dims[2:] in ([3, 3], [1, 1])
    ]
    assert [tensor.data_type for tensor in kernels] == [onnx.TensorProto.INT8] * 6 + [onnx.TensorProto.FLOAT]
    # Any larger would saturate the integer kernels of processors without VNNI.
    assert [np.abs(onnx.numpy_helper.to_array(tensor)).max() for tensor in kernels[:6]] == [64] * 6


@pytest.mark.parametrize(
    ("ending", "words"), [("[avgpool]\n[softmax]\n", r"top class 2\d of 25"), ("", r"cosine .* of (0\.99|1\.0)")]
)
def test_other_outputs_are_judged_in_their_own_way(ending, words, pictures, tmp_path):
    cfg = write_model(
        tmp_path, NET + conv(8) + conv(8) + "[shortcut]\nfrom=0\n[maxpool]\nstride=2\n" + conv(8) * 2 + ending
    )
    assert re.search(
        words, netferry.convert(cfg, output=tmp_path / "m.onnx", precision="int8", calibrate=pictures).notes[0]
    )


def test_verify_judges_an_int8_file_by_its_recorded_quantisers(pictures, tmp_path):
    path = tmp_path / "m.onnx"
    netferry.convert(SHAPES, output=path, precision="int8", calibrate=pictures, verify=False)
    assert netferry.verify(SHAPES, converted=path)
    model = onnx.load(path)
    next(node for node in model.graph.node if node.op_type == "LeakyRelu").attribute[0].f = 0.2
    onnx.save(model, path)
    assert netferry.verify(SHAPES, converted=path).divergence.layer == "convolutional_0"


def test_no_picture_both_calibrates_and_judges(pictures):
    used, held = calibration.split(pictures)
    assert (len(used), len(held), set(used) & set(held)) == (75, 25, set())


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(netferry.Error, match="no images"):
        netferry.convert(SHAPES, output=tmp_path / "m.onnx", precision="int8", calibrate=tmp_path)
