"""Forms that no conformance case has. PyTorch inherited these kernels from Torch, so it is the oracle."""

import numpy as np
import pytest

from netferry.errors import Error

from support import programs
from support.cases import case, netferry
from support.torch7_files import cudnn, dumps, forward, nn, read

X = np.random.default_rng(0).normal(size=(2, 3, 9, 11)).astype(np.float32)


@pytest.fixture(scope="module")
def torch():
    return programs.module("torch")


def window(kernel, stride, pad=(0, 0)):
    return dict(zip(("kH", "kW", "dH", "dW", "padH", "padW"), (*kernel, *stride, *pad), strict=True))


@pytest.mark.parametrize(
    ("kernel", "pad", "ceil"), [((2, 2), (0, 0), False), ((2, 3), (0, 0), True), ((3, 3), (1, 1), True)]
)
def test_unpooling_fills_the_first_maximum(torch, kernel, pad, ceil):
    x, functional = np.round(X), torch.nn.functional  # Full of ties.
    pool = nn.SpatialMaxPooling(**window(kernel, kernel, pad), ceil_mode=ceil)
    [got] = forward(nn.Sequential(pool, nn.AddConstant(constant_scalar=9), nn.SpatialMaxUnpooling(pooling=pool)), x)
    values, indices = functional.max_pool2d(torch.tensor(x), kernel, kernel, pad, 1, ceil, True)
    want = torch.zeros(2, 3, 99).scatter(2, indices.flatten(2), values.flatten(2) + 9)
    np.testing.assert_array_equal(got, want.reshape(x.shape))


SIDES = {"pad_l": 3, "pad_r": -2, "pad_t": -1, "pad_b": 4}
FORMS = {
    "reflect": (nn.SpatialReflectionPadding(**SIDES), lambda f, x: f.pad(x, (3, -2, -1, 4), "reflect")),
    "replicate": (nn.SpatialReplicationPadding(**SIDES), lambda f, x: f.pad(x, (3, -2, -1, 4), "replicate")),
    "adaptive max": (nn.SpatialAdaptiveMaxPooling(H=4, W=3), lambda f, x: f.adaptive_max_pool2d(x, (4, 3))),
    "adaptive mean": (nn.SpatialAdaptiveAveragePooling(H=3, W=1), lambda f, x: f.adaptive_avg_pool2d(x, (3, 1))),
    "dilated max": (
        nn.SpatialDilatedMaxPooling(**window((3, 2), (2, 3), (1, 1)), dilationH=2, dilationW=3, ceil_mode=True),
        lambda f, x: f.max_pool2d(x, (3, 2), (2, 3), 1, (2, 3), True),
    ),
    "cudnn softmax": (cudnn.SoftMax(), lambda f, x: f.softmax(x.flatten(1), 1).reshape(x.shape)),
    "cudnn spatial softmax": (cudnn.SpatialLogSoftMax(), lambda f, x: f.log_softmax(x, 1)),
    "softmin": (nn.SoftMin(), lambda f, x: f.softmin(x, 1)),
    "soft shrink": (nn.SoftShrink(**{"lambda": 0.3}), lambda f, x: f.softshrink(x, 0.3)),
    "hard shrink": (nn.HardShrink(**{"lambda": 0.3}), lambda f, x: f.hardshrink(x, 0.3)),
    "tanh shrink": (nn.TanhShrink(), lambda f, x: f.tanhshrink(x)),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_module_matches_pytorch(torch, name):
    module, function = FORMS[name]
    np.testing.assert_allclose(forward(module, X)[0], function(torch.nn.functional, torch.tensor(X)), atol=1e-6)


def test_writing_in_place_reaches_through_a_view():
    branch = nn.Sequential(nn.View(size=[-1]), nn.ReLU(inplace=True))
    shortcut, flat = forward(nn.ConcatTable(nn.Identity(), branch), X)
    np.testing.assert_array_equal(shortcut, np.maximum(X, 0))
    assert flat.shape == (X.size,)


def test_a_module_that_runs_twice_has_one_output_unless_it_is_mapped():
    double, negate = nn.MulConstant(constant_scalar=2), nn.MulConstant(constant_scalar=-1)
    np.testing.assert_array_equal(forward(nn.ConcatTable(double, nn.Sequential(negate, double)), X), [-2 * X] * 2)
    mapped = nn.Sequential(nn.ConcatTable(nn.Identity(), negate), nn.MapTable(double))
    np.testing.assert_array_equal(forward(mapped, X), [2 * X, -2 * X])


def test_reading_a_partly_overwritten_tensor_is_refused():
    branch = nn.Sequential(nn.SplitTable(dimension=2), nn.SelectTable(index=1), nn.ReLU(inplace=True))
    with pytest.raises(Error, match=r"Tanh_2: .*partly overwritten"):
        forward(nn.ConcatTable(branch, nn.Tanh()), X)


def test_taps_are_named_by_path_and_can_cut_off_an_unknown_class():
    model = nn.Sequential(nn.Tanh(), nn.ConcatTable(nn.Identity(), nn.Abs()), nn.CAddTable(), nn.Odd(), nn.Odder())
    network = read(model, input_shape="1x4", outputs="CAddTable_3")
    assert {name: node.location.kind for name, node in network.taps.items()} == {
        "Tanh_1": "nn.Tanh", "Identity_2.1": "nn.Identity", "Abs_2.2": "nn.Abs", "CAddTable_3": "nn.CAddTable",
    }  # fmt: skip
    with pytest.raises(Error, match=r"layer Odd_4: .*nn\.Odd .*nn\.Odder"):
        read(model, input_shape="1x4")


def test_a_batch_of_one_stays_fixed_where_view_changes_the_axes():
    model = nn.Sequential(nn.View(size=[4, 4]), nn.Sum(dimension=2))
    assert read(model, input_shape="2x16", dynamic="batch").outputs["output"].shape == (2, 4)
    with pytest.raises(Error, match="Sum_2: the batch cannot stay open"):
        read(model, input_shape="1x16", dynamic="batch")


def test_the_ports_say_what_they_hold():
    assert case("torch7/fast-neural-style-instance").network().input_meaning("input").channels == "BGR"
    face = case("torch7/openface-small2").network()
    assert (face.input_meaning("input").channels, face.output_meaning("output").kind) == ("RGB", "embedding")


def test_the_suggested_shape_does_not_spill_into_the_batch():
    convolution = nn.SpatialConvolution(nInputPlane=1, weight=np.ones((2, 1, 4, 4)), **window((4, 4), (4, 4)))
    model = nn.Sequential(convolution, nn.View(size=[98]), nn.Linear(weight=np.ones((5, 98))))
    with pytest.raises(Error, match=r"fit --input-shape 1x1x28x28$"):
        read(model)


@pytest.mark.parametrize(
    ("name", "dynamic"), [("openface-small2", "batch"), ("fast-neural-style-instance", "size"), ("enet", "size")]
)
def test_sizes_stay_open(name, dynamic, tmp_path):
    found = case(f"torch7/{name}")
    assert found.convert(tmp_path / "model.onnx", "--dynamic", dynamic) == 0
    found.check_artefact(tmp_path / "model.onnx")


@pytest.mark.parametrize("name", ["file-ascii-double", "openface-small2", "fast-neural-style-batchnorm"])
def test_opencv_agrees(name, tmp_path, capsys):
    flags = "--against", "opencv", "--oracle-path", programs.opencv4_python()
    assert case(f"torch7/{name}").convert(tmp_path / "model.onnx", *flags) == 0
    assert "OpenCV 4" in capsys.readouterr().out


def test_opencv_is_seen_to_ignore_writing_in_place(tmp_path, capsys):
    path = tmp_path / "model.t7"
    branches = nn.ConcatTable(nn.ReLU(inplace=True), nn.Identity())
    path.write_bytes(dumps(nn.Sequential(nn.Tanh(), branches, nn.CAddTable())))
    flags = "--input-shape", "1x3x4x4", "--against", "opencv", "--oracle-path", programs.opencv4_python()
    assert netferry("convert", path, "-o", tmp_path / "model.onnx", *flags) == 1
    assert "OpenCV departs from Torch" in "".join(capsys.readouterr())
