"""Cutting, heads, input shapes, and weights that stay in their file."""

import tracemalloc

import numpy as np
import onnx
import pytest

import netferry
from netferry.ir import evaluate

from support.cases import case
from support.onnx_models import CUSTOM, assert_converts, noise, read, write

SSD = "nncf/ssd-float-batch2"


def test_the_heads_of_an_ssd_agree(tmp_path):
    ssd = case(SSD)
    results = {}
    for head in ("native", "none", "boxes", "nms"):
        assert ssd.convert(tmp_path / "out.onnx", "--head", head, "--score-threshold", "0.3") == 0
        network = ssd.network("--head", head, "--input-shape", "2x3x48x48", "--score-threshold", "0.3")
        results[head] = evaluate(network, dict(zip(network.inputs, ssd.arrays, strict=True)))
    boxes, scores = results["boxes"]["boxes"], results["boxes"]["scores"]
    assert list(results["none"]) == list(onnx.load(ssd.model).graph.node[-1].input)
    assert np.array_equal(list(results["none"].values())[1].reshape(scores.shape), scores)
    for head in ("native", "nms"):
        rows = next(iter(results[head].values())).reshape(-1, 7)
        assert rows[:, 2].any()
        for image, label, score, *box in rows[rows[:, 2] > 0]:
            found = scores[int(image), :, int(label)] == score
            assert np.isclose(boxes[int(image), found], box, atol=1e-6).all(1).any()


def test_an_ssd_takes_any_size(tmp_path):
    assert case(SSD).convert(tmp_path / "out.onnx", "--dynamic", "size") == 0


def test_outputs_are_named_by_tensor_or_node_and_cut_off_the_unknown(tmp_path):
    source = write(tmp_path, "[first] a = Relu(x) b = Sigmoid(a) y = acme.Warp(b)")
    network = read(source, outputs="first,b")
    assert [node.op.name for node in network.outputs.values()] == ["Relu", "Sigmoid"]
    assert list(network.taps) == ["first", "b"]
    with pytest.raises(netferry.Error, match="nearest are first"):
        read(source, outputs="frist")


def test_preprocessing_meets_a_carried_operator(tmp_path):
    source = write(tmp_path, "y = Sin(x)", "float[N,3,7,9] x")
    options = {"layout": "nhwc", "input_type": "uint8", "scale": 0.01, "dynamic": "size"}
    assert netferry.convert(source, output=tmp_path / "out.onnx", **options).verification.status == "verified"


def test_a_symbolic_batch_stays_open_unless_fixed(tmp_path):
    source = write(tmp_path, "y = Add(x, z)", "float[N,3] x, float[M,3] z")
    result = netferry.convert(source, output=tmp_path / "out.onnx")
    assert result.outputs[0].shape == ("batch", 3)
    assert "M and N" in result.warnings[0]
    assert repr(read(source, input_shape=["x=4x3", "z=4x3"]).outputs["y"].shape) == "(4, 3)"


@pytest.mark.parametrize("op", ["Conv", "MaxPool"])
def test_same_padding_follows_an_open_size(op, tmp_path):
    body = f'y = {op}<kernel_shape=[3,3], strides=[2,2], auto_pad="SAME_UPPER">(x{", w" * (op == "Conv")})'
    source = write(tmp_path, body, "float[N,4,H,W] x", w=noise(2, 4, 3, 3))
    assert_converts(source, (2, 4, 7, 10), (1, 4, 10, 7), input_shape="1x4x8x8", dynamic="size")


@pytest.mark.parametrize("storage", ["raw", "floats", "constant", "external", "once external"])
def test_weights_stay_in_their_file(storage, tmp_path):
    values = noise(1000, 1000)
    source = write(tmp_path, "y = Gemm<transB=1>(x, w)", "float[1,1000] x", w=values)
    model = onnx.load(source)
    if storage == "floats":
        model.graph.initializer[0].ClearField("raw_data")
        model.graph.initializer[0].float_data.extend(values.ravel().tolist())
    if storage == "constant":
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["w"], value=model.graph.initializer.pop()))
    onnx.save(model, source, save_as_external_data="external" in storage, location="weights.bin")
    if storage == "once external":  # Each tensor then states, after its values, that they are not external.
        onnx.save(onnx.load(source), source)
    assert_converts(source)
    tracemalloc.start()
    read(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 4


def test_sparse_weights(tmp_path):
    source = write(tmp_path, "y = Add(x, w)", "float[2,3] x")
    model, tensor = onnx.load(source), onnx.numpy_helper.from_array
    sparse = onnx.helper.make_sparse_tensor(tensor(noise(2), "w"), tensor(np.array([[0, 2], [1, 0]])), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    onnx.save(model, source)
    assert_converts(source)


def test_an_unknown_attribute_of_a_custom_operator_is_reported(tmp_path, caplog):
    read(write(tmp_path, f"y = {CUSTOM}.Normalize<novel=1>(x, w)", w=noise(4)))
    assert "'novel' of Normalize is unknown" in caplog.text
