"""Forms that the conformance cases lack, and open sizes, against real Caffe."""

import itertools

import numpy as np
import pytest

import netferry
from netferry.ir import evaluate
from netferry.targets.caffe.runner import PyCaffe

from support.caffe_nets import inputs, layer, noise, read, run_onnx, with_random_weights, write
from support.cases import case, select
from support.programs import caffe_python

CONVOLUTION = "convolution_param { num_output: 3 kernel_size: 2 %s }"
RECURRENT = "recurrent_param { num_output: 4 expose_hidden: true }"
SEQUENCE = inputs(x=(4, 2, 3, 2), cont=(4, 2), static=(2, 5), h=(1, 2, 4))
MAP = inputs(x=(2, 3, 5, 6))
NETS = {
    "lstm-static-and-state": SEQUENCE
    + inputs(c=(1, 2, 4))
    + layer("LSTM", "x cont static h c", "y h_last c_last", RECURRENT),
    "rnn-static-and-state": SEQUENCE + layer("RNN", "x cont static h", "y h_last", RECURRENT),
    "convolution-axis": inputs(x=(2, 3, 4, 5, 6)) + layer("Convolution", params=CONVOLUTION % "axis: 2"),
    "deconvolution-1d": inputs(x=(2, 4, 5)) + layer("Deconvolution", params=CONVOLUTION % "stride: 3 dilation: 2"),
    "one-sided-pad": MAP + layer("Convolution", params=CONVOLUTION % "pad_w: 1"),
    "batchnorm-train-phase": MAP + layer("BatchNorm", params="phase: TRAIN"),
    "mvn-matrix": inputs(x=(2, 7)) + layer("MVN", params="mvn_param { across_channels: true }"),
    "pyramid-of-one": MAP + layer("SPP", params="spp_param { pyramid_height: 1 pool: AVE }"),
    "argmax-matrix": inputs(x=(2, 7)) + layer("ArgMax", params="argmax_param { top_k: 3 out_max_val: true }"),
    "scalar-operand": MAP + inputs(s=()) + layer("Scale", "x s", params="scale_param { bias_term: true axis: 3 }"),
    "tile-one": inputs(x=(2, 1, 3)) + layer("Tile", params="tile_param { tiles: 4 }"),
    "power-zero": MAP + layer("Power", params="power_param { power: 0 }"),
    "stages": 'state { stage: "a" }\n'
    + MAP
    + layer("ReLU", params='include { stage: "a" }')
    + layer("TanH", tops="z", params='include { not_stage: "a" }'),
    "inline-blobs": MAP + layer("Bias", params="blobs { shape { dim: 3 } data: [1, 2, 3] }"),
    "views-share-memory": MAP
    + layer("AbsVal", "x", "a")
    + layer("Flatten", "a", "flat")
    + layer("Split", "a", "b c")
    + layer("TanH", "flat", "flat", name="squash")
    + layer("Exp", "b", "y"),
}


def original(path):
    weights = path.with_suffix(".caffemodel")
    return PyCaffe(path, weights if weights.exists() else None, caffe_python())


def assert_same(results, expected):
    assert results.keys() == expected.keys()
    for name, wanted in expected.items():
        assert results[name].shape == wanted.shape, name
        np.testing.assert_allclose(results[name], wanted, rtol=1e-5, atol=1e-4 * np.abs(wanted.max()), err_msg=name)


@pytest.mark.parametrize("name", NETS)
def test_rare_forms(name, tmp_path):
    path = (write if name == "inline-blobs" else with_random_weights)(tmp_path, NETS[name])
    caffe = original(path)
    feeds = {name: noise(*slot.shape) for name, slot in caffe.inputs.items()}
    if "cont" in feeds:
        feeds["cont"] = np.float32([[1, 0], [1, 1], [0, 1], [1, 1]])
    netferry.convert(path, output=tmp_path / "net.onnx")
    assert_same(run_onnx(tmp_path / "net.onnx", feeds), caffe.run(feeds))


@pytest.mark.parametrize("method", ["MAX", "AVE"])
def test_pooling_is_exact_at_every_size(method, tmp_path):
    layers = ""
    for kernel, stride, pad_h, pad_w in itertools.product((1, 2, 3, 5), (1, 2, 3, 4), range(3), range(2)):
        gives_nan = method == "AVE" and stride > kernel and not pad_h + pad_w
        if max(pad_h, pad_w) < kernel and not gives_nan:
            window = f"pool: {method} kernel_size: {kernel} stride: {stride} pad_h: {pad_h} pad_w: {pad_w}"
            layers += layer("Pooling", tops=f"k{kernel}s{stride}p{pad_h}{pad_w}", params=f"pooling_param {{{window}}}")
    path = write(tmp_path, inputs(x=(1, 2, 8, 8)) + layers)
    netferry.convert(path, output=tmp_path / "net.onnx", dynamic="size", verify=False)
    caffe = original(path)
    for size in [(5, 12), (6, 11), (7, 10), (8, 9)]:
        feeds = {"x": noise(1, 2, *size)}
        expected = caffe.run(feeds)
        assert_same(run_onnx(tmp_path / "net.onnx", feeds), expected)
        assert_same(evaluate(read(path, input_shape=(1, 2, *size)), feeds), expected)


@pytest.mark.parametrize(
    "name", ["trained-mtcnn-pnet", "trained-wechat-qr-sr", pytest.param("openpose-coco", marks=pytest.mark.large)]
)
def test_one_file_serves_three_sizes(name, tmp_path):
    found, path = case(f"caffe/{name}"), tmp_path / "net.onnx"
    assert found.convert(path, "--dynamic", "size", "--no-verify") == 0
    found.check_artefact(path)
    caffe, [spec] = PyCaffe(found.model, found.weights, caffe_python()), found.spec["inputs"]
    for size in [(24, 24), (37, 50), (58, 33)]:
        feeds = {spec["name"]: noise(1, spec["shape"][1], *size)}
        assert_same(run_onnx(path, feeds), caffe.run(feeds))


FIXED_BATCH = {"caffe/faster-rcnn-zf": "layer proposal", "caffe/goturn": "layer abssum"}
QUICK = ("caffe/res10-face-ssd", "caffe/siamese", "caffe/trained-ultraface-rfb", "caffe/trained-mtcnn-rnet")


@pytest.mark.parametrize(
    "found",
    [
        pytest.param(*each.values, id=each.id, marks=[] if each.id in QUICK else [pytest.mark.large])
        for each in select("caffe/*", large=True, where=lambda found: found.published)
    ],
)
def test_the_batch_stays_open_unless_a_layer_fixes_it(found, tmp_path, capsys):
    status = found.convert(tmp_path / "net.onnx", "--dynamic", "batch")
    if found.name in FIXED_BATCH:
        assert status == 2
        assert FIXED_BATCH[found.name] in capsys.readouterr().err
    else:
        assert status == 0
        found.check_artefact(tmp_path / "net.onnx")
