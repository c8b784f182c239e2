"""Each script runs unchanged under real OpenCV 4.14, and under OpenCV 5 with the patch."""

import json
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from netferry.formats.protobuf_stream import nested, varint

from support import programs
from support.cases import case

SCRIPTS = Path(__file__).parent / "scripts"
# OpenCV 4 has 1e-6 for the 1e-5 in Darknet's batch norm, which moves results by more than rounding does.
TOLERANCE, WITH_BATCH_NORM = 1e-4, 2e-3


def assert_alike(got, expected, tolerance, where):
    if isinstance(expected, dict) and "items" in expected:
        assert (got["type"], len(got["items"])) == (expected["type"], len(expected["items"])), where
        for index, pair in enumerate(zip(got["items"], expected["items"], strict=True)):
            assert_alike(*pair, tolerance, f"{where}[{index}]")
    elif isinstance(expected, dict):
        assert (got["dtype"], got["shape"]) == (expected["dtype"], expected["shape"]), where
        a, b = (np.reshape(side["values"], side["shape"]) for side in (got, expected))
        # In a table of boxes, a label of 20 must not hide an error in a score.
        columns = b.ndim > 1 and b.shape[-2] > b.shape[-1] > 4
        largest = np.abs(b).max(axis=tuple(range(b.ndim - columns)), initial=1e-2)
        allowed = tolerance * largest if expected["dtype"].startswith("float") else 0
        assert (np.abs(a - b) <= allowed).all(), f"{where}: off by {np.abs(a - b).max()}"
    else:
        assert type(got) is type(expected), where
        assert got == (pytest.approx(expected, abs=tolerance) if isinstance(expected, float) else expected), where


@pytest.fixture
def compare(tmp_path):
    programs.module("cv2", "opencv-python-headless")
    commands = {"4.14": [programs.opencv4_python()], "5.": [sys.executable, "-m", "netferry.opencv"]}

    def run(script, *arguments, tolerance=TOLERANCE, contrib=False):
        sides = []
        for version, command in commands.items():
            path = tmp_path / "record.json"
            environment = programs.with_opencv_contrib(version[0]) if contrib else None
            line = [*command, SCRIPTS / script, path, *arguments]
            done = subprocess.run(line, capture_output=True, text=True, env=environment)
            assert done.returncode == 0, done.stderr
            saved = json.loads(path.read_text())
            assert saved["version"].startswith(version)
            sides.append(saved["records"])
        expected, got = sides
        assert expected and list(got) == list(expected)
        for label in expected:
            assert_alike(got[label], expected[label], tolerance, label)
        return got

    return run


def test_the_usual_yolo_loop(compare):
    yolo = case("darknet/trained-yolo-fastest-1.1")
    records = compare("yolo.py", *yolo.files, yolo.folder / "photo.npy", tolerance=WITH_BATCH_NORM)
    assert records["found"]["items"] and records["detect"]["items"][0]["values"]


def test_detection_model(compare):
    *yolos, ssd = map(case, ["darknet/boxes-yolo", "darknet/boxes-region", "caffe/layer-detection-keep-top-k"])
    files = [file for each in (*yolos, ssd) for file in each.files]
    records = compare("detection_model.py", *files, tolerance=WITH_BATCH_NORM)
    for yolo in yolos:
        found = [len(records[f"{yolo.model} {way}"]["items"][0]["values"]) for way in ("all", "by class", "across")]
        assert found[0] > found[1] >= found[2] > 0


@pytest.mark.parametrize("name", ["res10-face-ssd", "mobilenet-ssd"])
def test_ssd(compare, name):
    assert compare("ssd.py", *case(f"caffe/{name}").files)["detections"]["values"][2] > 0


def blob(values):
    return [*nested(7, *nested(1, *map(varint, values.shape))), *nested(5, values.astype("<f4").tobytes())]


def test_age_and_gender(compare, tmp_path):
    """The gender net is the age net with a last layer of two classes, whose weights are appended to the file."""
    age = case("caffe/age-net")
    prototxt, caffemodel = tmp_path / "gender.prototxt", tmp_path / "gender.caffemodel"
    prototxt.write_text(
        age.model.read_text().replace('"fc8"', '"gender"').replace("num_output: 8\n", "num_output: 2\n")
    )
    random = np.random.RandomState(0)
    blobs = [blob(random.normal(0, 0.05, shape)) for shape in ((2, 512), (2,))]
    layer = nested(100, *nested(1, b"gender"), *(piece for each in blobs for piece in nested(7, *each)))
    caffemodel.write_bytes(b"".join([age.weights.read_bytes(), *layer]))
    records = compare("age_and_gender.py", *age.files, prototxt, caffemodel)
    assert [records[name]["items"][0]["shape"] for name in ("age", "gender")] == [[1, 8], [1, 2]]


def test_openpose(compare):
    compare("openpose.py", *case("caffe/openpose-coco").files)


def test_colorization(compare):
    compare("colorization.py", *case("caffe/colorization").files)


def test_hed_with_its_registered_crop(compare):
    records = compare("hed.py", *case("caffe/hed").files)
    assert not np.allclose(records["edges"]["values"], records["Caffe's crop"]["values"], atol=1e-2)


def test_mtcnn_pyramid(compare):
    proposal, refinement = case("caffe/trained-mtcnn-pnet"), case("caffe/trained-mtcnn-rnet")
    compare("mtcnn.py", *proposal.files, *refinement.files, proposal.folder / "input0.npy")


def test_every_form_of_every_call(compare):
    compare("calls.py", *case("darknet/boxes-yolo").files, tolerance=WITH_BATCH_NORM)


def listing(tmp_path, names, port=None):
    networks = {}
    for each in map(case, names):
        inputs = {port or spec["name"]: spec["shape"] for spec in each.spec["inputs"]}
        networks[each.name] = [str(file) for file in each.files], inputs
    path = tmp_path / "networks.json"
    path.write_text(json.dumps(networks))
    return path


def test_every_darknet_layer(compare, tmp_path):
    layers = ["avgpool", "reorg", "route", "sam", "shortcut-channels"]
    cases = ["boxes-new-coords", "boxes-scale-x-y", "nms-region", "nms-yolo", *(f"layer-{name}" for name in layers)]
    networks = listing(tmp_path, [f"darknet/{name}" for name in cases], "data")
    compare("every_layer.py", networks, tolerance=WITH_BATCH_NORM)


def test_every_caffe_layer(compare, tmp_path):
    layers = ["v1", "convolution-two-inputs", "split-silence", "inputs-named-shapes", "fork-shuffle-depthwise"]
    layers += ["detection-batch", "detection-nothing", "detection-keep-top-k"]
    compare("every_layer.py", listing(tmp_path, [f"caffe/layer-{name}" for name in layers]))


def test_what_only_opencv_reads(compare):
    assert compare("own_layers.py")["odd groups"]["shape"] == [1, 2, 4, 4]


def test_the_names_and_ids_of_the_published_yolos(compare):
    names = ["ab-yolov2", "ab-yolov3", "ab-yolov3-tiny", "ab-yolov4", "ab-yolov4-tiny", "ab-yolov7", "ab-enet-coco"]
    compare("names.py", *(case(f"darknet/{name}").model for name in names))


def test_shapes_memory_and_input_names(compare):
    files = [*case("caffe/trained-lenet-mnist").files, *case("darknet/boxes-yolo").files]
    assert compare("net_figures.py", *files, tolerance=WITH_BATCH_NORM)["0 work"]


def test_the_text_models(compare):
    records = compare("text.py")
    assert records["east rectangles"]["values"] and len(records["db"]["items"][0]["items"]) == 2
    assert records["CTC-greedy"]


def test_goturn(compare):
    assert len({str(box) for box in compare("goturn.py")["boxes"]["items"]}) == 5


def test_the_classes_that_took_caffe_files(compare):
    files = [file for name in ("detect", "sr") for file in case(f"caffe/trained-wechat-qr-{name}").files]
    assert compare("codes.py", *files, contrib=True)["margin 150"]["items"][0]["items"] == ["ferry"]


def test_tensorflow_and_torch_networks(compare):
    shapes = {
        "tensorflow/net-east": "1x3x64x96",
        "tensorflow/net-openpose-thin": "1x3x64x48",
        "tensorflow/op-conv-same": "2x3x9x13",
        "tensorflow/trained-opencv-face": "1x3x300x300",
        "torch7/openface-small2": "1x3x96x96",
        "torch7/fast-neural-style-instance": "1x3x64x96",
    }
    arguments = [part for name, shape in shapes.items() for part in (shape, *[*case(name).files, ""][:2])]
    assert compare("any_model.py", *arguments, tolerance=1e-3)["4 last"]["shape"] == [1, 32]


def test_tensorflow_models(compare):
    names = ("pbtxt-mask-rcnn", "trained-opencv-face", "net-east")
    records = compare("tensorflow_models.py", *(file for name in names for file in case(f"tensorflow/{name}").files))
    assert any(records["masks at 112"]["items"][0]["values"]) and records["text"]["values"]


def test_super_resolution(compare):
    files = [case(f"tensorflow/trained-{name}").model for name in ("espcn-x2", "fsrcnn-x3")]
    records = compare("super_resolution.py", *files, contrib=True, tolerance=1.5 / 255)  # It rounds to whole levels.
    assert records["fsrcnn (17, 25)"]["shape"] == [75, 51, 3]


@pytest.mark.parametrize("shape", [(5,), (2, 3), (2, 3, 4, 5)])
def test_a_torch_blob(compare, tmp_path, shape):
    def header(index, name):
        return struct.pack("<3i3si", 4, index, 3, b"V 1", len(name)) + name

    values = np.arange(np.prod(shape), dtype="<f8").reshape(shape) / 4
    layout = struct.pack(f"<i{2 * len(shape) + 1}q", len(shape), *shape, *(step // 8 for step in values.strides), 1)
    storage = header(2, b"torch.DoubleStorage") + struct.pack("<q", values.size) + values.tobytes()
    (tmp_path / "blob.t7").write_bytes(header(1, b"torch.DoubleTensor") + layout + storage)
    assert (
        np.ravel(compare("torch_blob.py", tmp_path / "blob.t7")["blob"]["values"]).tolist() == values.ravel().tolist()
    )
