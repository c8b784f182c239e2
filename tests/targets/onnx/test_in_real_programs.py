"""ONNX spelt for each consumer, run in that consumer."""

import numpy as np
import onnx
import pytest

from netferry import ops
from netferry.ir import Input, Network
from netferry.targets import for_path
from netferry.targets.base import RunOptions

from support.cases import case, select
from support.edges import EDGES, edge
from support.graphs import EXAMPLES, Maker, assert_results, assert_target_matches, example, feeds_for
from support.programs import module, need

# TVM takes half a second for each, so it gets those that it has a rule for, and a few of every kind.
TVM_EXAMPLES = ["Conv-uneven", "Deconv", "AveragePool", "Mish-large", "L2Normalize", "LRN-even", "FakeQuantize-signed"]
TVM_CASES = ["darknet/layer-l2norm-pjreddie", "darknet/layer-l2norm-tiny-pjreddie"]
TVM_LARGE = ["darknet/ab-yolov3-tiny", "darknet/pj-yolov3-tiny", "darknet/ab-yolov4-tiny", "caffe/squeezenet-*"]


@pytest.fixture
def path(consumer, tmp_path):
    """Asks for the program first: without it ONNX Runtime would stand in, and prove nothing."""
    program = module(*{"opencv": ["cv2", "opencv-python"], "tvm": ["tvm", "apache-tvm"]}.get(consumer, [consumer]))
    need(consumer != "opencv" or not program.__version__.startswith("4"), "OpenCV 5", "pip install 'opencv-python>=5'")
    return tmp_path / "m.onnx"


def pairs(**names):
    return [(consumer, name) for consumer, listed in names.items() for name in listed]


def cases(consumer, found, *marks):
    return [pytest.param(consumer, *each.values, id=f"{consumer}-{each.id}", marks=marks) for each in found]


@pytest.mark.parametrize(("consumer", "name"), pairs(opencv=EXAMPLES, openvino=EXAMPLES, tvm=TVM_EXAMPLES))
def test_each_op(consumer, name, path):
    assert_target_matches(example(name), path, for_=consumer)
    onnx.checker.check_model(path)


@pytest.mark.parametrize(
    ("consumer", "name"),
    # OpenVINO's ONNX reader cannot be asked for a stable TopK.
    pairs(opencv=EDGES, openvino=[name for name in EDGES if name != "ties-many"], tvm=["resize-to-a-point"]),
)
def test_where_runtimes_part_ways(consumer, name, path):
    assert_target_matches(edge(name), path, for_=consumer, optimize=False)


SIZED = ["grid", "PriorBox", "Bilinear-half_pixel", "detections-nms", "detections-ssd"]


@pytest.mark.parametrize(("consumer", "name"), pairs(opencv=SIZED, openvino=SIZED, tvm=["Conv"]))
def test_open_sizes(consumer, name, path):
    others = [example(name, (3, 8, 12, 14))]
    assert_target_matches(example(name, (1, 8, 6, 10), (0, 2, 3)), path, others, for_=consumer)


@pytest.mark.parametrize(
    ("consumer", "source"),
    [
        *cases("opencv", select("darknet/*", "caffe/*", "nncf/*")),
        *cases("openvino", select("nncf/*", "caffe/layer-detection-*", "caffe/layer-priorbox*", "caffe/layer-argmax*")),
        *cases("tvm", select(*TVM_CASES)),
        *cases("tvm", select(*TVM_LARGE, large=True), pytest.mark.large),
        *cases(
            "opencv",
            select("darknet/*", "caffe/*", large=True, where=lambda found: found.spec.get("large")),
            pytest.mark.large,
        ),
    ],
)
def test_a_case_matches_the_original(consumer, source, path):
    assert source.convert(path, "--for", consumer, "--no-verify") == 0
    source.check_artefact(path, consumer)


@pytest.mark.parametrize("consumer", ["opencv"])
def test_opencvs_detection_model_takes_an_ssd(consumer, path):
    source = case("caffe/layer-detection-center-size")
    assert source.convert(path, "--for", consumer, "--no-verify") == 0
    cv2, [blob] = module("cv2"), source.arrays
    model = cv2.dnn.DetectionModel(cv2.dnn.readNetFromONNX(str(path)))
    model.setInputSize(*blob.shape[:1:-1])
    _, scores, _ = model.detect(blob[0].transpose(1, 2, 0).copy(), confThreshold=0.01)
    rows = np.load(source.folder / "expected.npz")["output0"]
    assert sorted(scores) == pytest.approx(sorted(score for score in rows.reshape(-1, 7)[:, 2] if score > 0), abs=1e-4)


@pytest.mark.parametrize("consumer", ["opencv", "openvino", "tvm"])
def test_inner_tensors_can_be_exposed(consumer, path):
    x = Input("x", (1, 3, 4, 4))()
    inner = Maker(0).conv(x, 4, ops.Window.square(1))
    network = Network({"x": x}, {"y": ops.Relu()(inner)}, taps={"inner": inner})
    assert_target_matches(network, path, for_=consumer)
    feeds = feeds_for(network)
    got = for_path(path).open(path, RunOptions(consumer, expose=["inner", "absent"])).run(feeds)
    assert set(got) == {"y", "inner"}
    assert_results(Network(network.inputs, {**network.outputs, **network.taps}), got, feeds)
