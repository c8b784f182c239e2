"""The dialects that netferry infers, the PyTorch projects' cfgs, and files in unusual places and forms."""

import gzip
import pickle
import struct
from pathlib import PurePosixPath

import numpy as np
import pytest

import netferry

from support.caffe_nets import noise
from support.cases import case
from support.darknet import NET, conv, write_model, yolo
from support.programs import module

X = noise(1, 3, 32, 32)


def test_the_heads_of_pytorch_yolov4_are_new_coords_without_saying_so(tmp_path):
    plain = netferry.load(write_model(tmp_path, NET + yolo(more="scale_x_y=1.05")), dialect="pytorch-yolov4")
    spelt = NET + yolo(more="scale_x_y=2\nnew_coords=1").replace("linear", "logistic")
    for name, expected in netferry.load(write_model(tmp_path, spelt, "spelt")).run(X).items():
        np.testing.assert_allclose(plain.run(X)[name], expected, atol=1e-6)
    assert not plain.warnings


def test_route_lhalf_and_the_pooling_of_tiny_yolo(tmp_path):
    text = NET + conv() + "[maxpool]\nsize=2\nstride=1\n[route_lhalf]\nlayers=-1,-2\n"
    model = netferry.load(write_model(tmp_path, text), outputs="convolutional_0,route_lhalf_2")
    first, joined = model.run(X).values()
    padded = np.pad(first, [(0, 0), (0, 0), (0, 1), (0, 1)])
    pooled = np.lib.stride_tricks.sliding_window_view(padded, (2, 2), (2, 3)).max((4, 5))
    np.testing.assert_array_equal(joined, np.concatenate([pooled[:, :2], first[:, :2]], 1))
    assert "[route_lhalf]" in model.warnings[0]


@pytest.mark.parametrize(
    ("activation", "dialect", "told"),
    [("leaky", None, "pjreddie's"), ("mish", None, "2019"), ("leaky", "alexeyab", "2019")],
)
def test_a_sampling_shortcut_tells_the_dialect(activation, dialect, told, tmp_path):
    cfg = write_model(tmp_path, NET + conv() + conv(stride=2, activation=activation) + "[shortcut]\nfrom=0\n")
    model = netferry.load(cfg, dialect=dialect, outputs="convolutional_0,convolutional_1,shortcut_2")
    large, small, total = model.run(X).values()
    np.testing.assert_allclose(total, small + large[..., ::2, ::2], atol=1e-6)
    [warning] = model.warnings
    assert told in warning


def test_weights_of_mid_2017_have_a_long_counter(tmp_path):
    cfg = write_model(tmp_path, NET + conv())
    weights, expected = cfg.with_suffix(".weights"), netferry.load(cfg).run(X)
    values = weights.read_bytes()[20:]
    weights.write_bytes(struct.pack("<3iq", 0, 1, 0, 64_000) + values)
    model = netferry.load(cfg)
    np.testing.assert_equal(model.run(X), expected)
    assert "mid-2017" in model.warnings[0]
    weights.write_bytes(struct.pack("<4i", 0, 1, 0, 64_000) + values + bytes(4))
    with pytest.raises(netferry.Error, match="too long"):
        netferry.load(cfg)


@pytest.mark.parametrize(
    ("folder", "tree", "found"),
    [("cfg", "data/a.tree", True), ("mine", "data/a.tree", False), ("cfg", "data/../a.tree", False)],
)
def test_a_tree_in_a_checkouts_data_folder(folder, tree, found, tmp_path):
    for name in ("data", folder):
        (tmp_path / name).mkdir()
    for place in (tmp_path, tmp_path / "data"):
        (place / "a.tree").write_text("a -1\nb 0\nc 0\n")
    text = NET + f"[avgpool]\n[softmax]\ntree={tree}\n"
    if found:
        assert netferry.load(write_model(tmp_path / folder, text)).run(X)["softmax_1"].sum() == pytest.approx(2)
    else:
        with pytest.raises(netferry.Error, match=r"is missing|leaves the model's folder"):
            write_model(tmp_path / folder, text)


def test_checkpoints_with_extras_and_with_faults(tmp_path):
    torch, found, path = module("torch"), case("darknet/wild-ultralytics-checkpoint"), tmp_path / "net.pt"
    state = torch.load(found.weights, weights_only=False)["model"]
    extras = {"dtype": torch.float16, "folder": tmp_path, "pure": PurePosixPath("a"), "fitness": np.ones(3)}
    torch.save({"model": {f"module.{key}": value for key, value in state.items()}, **extras}, path, pickle_protocol=5)
    found.check(netferry.load(found.model, path).run(found.arrays[0]))
    first = "module_list.0.Conv2d.weight"
    faults = {
        "has no module_list.0.Conv2d.weight": {key: value for key, value in state.items() if key != first},
        "needs 4x3x3x3": state | {first: state[first][:2]},
        "no use for 1 tensor": state | {"module_list.99.Conv2d.weight": state[first]},
        "not made from a cfg": {"conv1.weight": state[first]},
    }
    for cause, tensors in faults.items():
        torch.save({"model": tensors}, path)
        with pytest.raises(netferry.Error, match=cause):
            netferry.load(found.model, path)


@pytest.mark.parametrize(
    ("model", "weights", "named"),
    [
        ("darknet/wild-yolor", "caffe/wild-mish", "a caffemodel"),
        ("caffe/wild-mish", "darknet/wild-depthwise-se", "a Darknet weights file"),
        ("caffe/wild-mish", "darknet/wild-yolor", "a PyTorch checkpoint"),
        ("caffe/wild-mish", pickle.dumps({"blobs": 1}, 2), "a Python pickle"),
        ("darknet/wild-depthwise-se", gzip.compress(bytes(99)), "a compressed archive"),
        ("darknet/wild-depthwise-se", b"\x89HDF\r\n\x1a\n" + bytes(99), "an HDF5 file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_weights_of_another_format_are_named(model, weights, named, tmp_path):
    path = tmp_path / "weights"
    path.write_bytes(weights if isinstance(weights, bytes) else case(weights).weights.read_bytes())
    with pytest.raises(netferry.Error, match=f"this is {named}"):
        netferry.load(case(model).model, path)


def test_a_file_beside_a_model_in_a_hugging_face_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    (blobs / "a.tree").write_text("a -1\nb 0\nc 0\n")
    cfg = write_model(blobs, NET + "[avgpool]\n[softmax]\ntree=a.tree\n")
    for path in blobs.iterdir():
        (snapshot / path.name).symlink_to(f"../../blobs/{path.name}")
    assert netferry.load(snapshot / cfg.name).outputs[0].shape == (1, 3)
    (blobs / "a.tree").rename(tmp_path / "elsewhere")
    (blobs / "a.tree").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(netferry.Error, match="leaves the model's folder"):
        netferry.load(snapshot / cfg.name)
