"""What OpenCV 4 cannot judge: the original frameworks' numbers, errors, caching, threads and patching."""

import multiprocessing
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import netferry
from netferry.readers.shared import yolo

import casefile
from support import programs, tensorflow_graphs
from support.cases import case, select

YOLO, SSD = "darknet/boxes-yolo", "caffe/layer-detection-keep-top-k"
TWO_STEPS = b"""
input: "data" input_shape { dim: 1 dim: 2 dim: 3 dim: 3 }
layer { name: "relu" type: "ReLU" bottom: "data" top: "relu" }
layer { name: "first" type: "Twice" bottom: "relu" top: "a" top: "b" twice_param { by: 2 } }
layer { name: "sum" type: "Eltwise" bottom: "a" bottom: "b" bottom: "relu" top: "sum" }
layer { name: "second" type: "Twice" bottom: "sum" top: "c" top: "d" twice_param { by: 0.5 } }
layer { name: "out" type: "Eltwise" bottom: "c" bottom: "data" top: "out" }
"""


@pytest.fixture
def cv2():
    return programs.module("cv2", "opencv-python-headless")


@pytest.fixture
def dnn(cv2):
    from netferry import opencv

    return opencv


@pytest.fixture
def sessions(dnn, monkeypatch):
    """Weak references to the runtime's sessions, as they are made."""
    ort, made = programs.module("onnxruntime"), []

    class Counted(ort.InferenceSession):
        def __init__(self, *arguments, **keywords):
            super().__init__(*arguments, **keywords)
            made.append(weakref.ref(self))

    monkeypatch.setattr(ort, "InferenceSession", Counted)
    return made


@pytest.fixture
def register(cv2):
    registered = []

    def add(kind, made_by):
        registered.append((kind, made_by))
        cv2.dnn_registerLayer(kind, made_by)

    yield add
    for kind, _ in registered:
        cv2.dnn_unregisterLayer(kind)


@pytest.fixture
def refused(cv2):
    def check(words, function, *arguments):
        with pytest.raises(cv2.error, match=words) as caught:
            function(*arguments)
        assert isinstance(caught.value, netferry.Error)
        assert caught.value.msg == str(caught.value) and caught.value.code < 0

    return check


def noise(*shape):
    return np.random.RandomState(0).uniform(-1, 1, shape).astype(np.float32)


def run(net, blob, *names):
    net.setInput(blob)
    return net.forward(*names)


def python(*arguments, **keywords):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **keywords)


@pytest.mark.parametrize(
    "wrong_in_opencv",
    select(
        "darknet/layer-batchnorm-epsilon", "darknet/layer-conv-dilation", "darknet/layer-shortcut-multi",
        "darknet/layer-shortcut-sizes-pjreddie", "caffe/layer-fork-axpy", "caffe/layer-batchnorm-batch-statistics",
    ),
)  # fmt: skip
def test_the_numbers_are_the_original_frameworks(dnn, wrong_in_opencv):
    net, spec = dnn.readNet(*wrong_in_opencv.files), wrong_in_opencv.spec
    for port, array in zip(spec["inputs"], wrong_in_opencv.arrays, strict=True):
        net.setInput(array, "" if len(spec["inputs"]) == 1 else port["name"])
    results = net.forward(net.getUnconnectedOutLayersNames())[-len(spec["outputs"]) :]
    wrong_in_opencv.check({port["name"]: result for port, result in zip(spec["outputs"], results, strict=True)})


def test_a_head_that_opencv_refused_gives_darknets_boxes(dnn):
    gaussian = case("darknet/boxes-gaussian-corners")
    net = dnn.readNet(*gaussian.files)
    rows = np.concatenate(run(net, gaussian.arrays[0], net.getUnconnectedOutLayersNames()), -2)
    corners = np.concatenate([rows[..., :2] - rows[..., 2:4] / 2, rows[..., :2] + rows[..., 2:4] / 2], -1)
    spec, expected = gaussian.spec["outputs"][0], np.load(gaussian.folder / "expected.npz")["output0"]
    assert casefile.judge(spec, corners.reshape(spec["shape"]), expected)[0]


@pytest.mark.parametrize("name", [YOLO, SSD])
def test_files_in_any_order_and_form_and_removed_after_reading(dnn, tmp_path, name):
    model, weights = (shutil.copy(file, tmp_path) for file in case(name).files)
    text, data = (file.read_bytes() for file in case(name).files)
    read = dnn.readNetFromDarknet if name == YOLO else dnn.readNetFromCaffe
    nets = [read(model, weights), read(weights, model), read(text, data), read(bytearray(data), memoryview(text))]
    nets.append(dnn.readNet(framework=name.partition("/")[0], bufferModel=data, bufferConfig=text))
    shutil.rmtree(tmp_path)
    first, *others = (run(net, noise(2, 3, 48, 32)) for net in nets)
    assert first.any() and all(np.array_equal(first, other) for other in others)


def test_errors_are_of_both_kinds_and_say_what_is_wrong(dnn, refused):
    cfg, weights = case(YOLO).files
    refused("absent.cfg: cannot be read", dnn.readNetFromDarknet, "absent.cfg")
    refused("too short", dnn.readNet, *case("darknet/refuse-truncated-weights").files)
    refused("truncated", dnn.readNet, *case("caffe/refuse-truncated-weights").files)
    refused("is darknet, not caffe", dnn.readNetFromCaffe, cfg, weights)
    refused("array of uint8", dnn.readNetFromDarknet, 7)
    refused("no weights were given", run, dnn.readNetFromDarknet(cfg), noise(1, 3, 32, 32))
    refused("empty", dnn.Net().forward)
    net = dnn.readNet(cfg, weights)
    refused("has not been set", net.forward)
    refused(r"model.cfg:\d+: layer route_8: .* different sizes", run, net, noise(1, 3, 32, 24))
    refused("nearest are yolo_5", run, net, noise(1, 3, 32, 32), "yolo5")
    refused("Give blobs of 8x3x3x3", net.setParam, "conv_0", 0, noise(3, 3))
    refused("no backend 77", net.setPreferableBackend, 77)
    refused("size is not specified", dnn.DetectionModel(cfg, weights).detect, np.zeros((8, 8, 3), np.uint8))
    assert run(net, noise(1, 3, 32, 32)).shape == (48, 8)


def test_a_declared_size_that_does_not_fit_is_ignored(dnn):
    cfg, weights = case(YOLO).files
    text = cfg.read_bytes().replace(b"[net]", b"[net]\nwidth=24\n")
    blob = noise(1, 3, 32, 32)
    assert np.array_equal(run(dnn.readNetFromDarknet(text, weights), blob), run(dnn.readNet(cfg, weights), blob))


def test_new_blobs_count_after_a_forward_too(dnn):
    net = dnn.readNet(*case("caffe/layer-inputs-named-shapes").files)
    for port in case("caffe/layer-inputs-named-shapes").spec["inputs"]:
        net.setInput(noise(*port["shape"]), port["name"])
    before = net.forward()
    layer = net.getLayer("out")
    layer.blobs = [blob * 2 for blob in layer.blobs]
    np.testing.assert_allclose(net.forward(), before * 2, atol=1e-6)


@pytest.mark.parametrize("name", [YOLO, SSD])
def test_one_program_takes_every_further_size(dnn, sessions, name):
    net, channels = dnn.readNet(*case(name).files), case(name).spec["inputs"][0]["shape"][1]
    blobs = [noise(1, channels, 32, 16 * level) for level in range(1, 9)]
    results = [run(net, blob) for blob in blobs]
    assert [session() is not None for session in sessions] == [False, True]
    for index in (2, 7):
        np.testing.assert_allclose(results[index], run(dnn.readNet(*case(name).files), blobs[index]), atol=1e-4)


def test_an_open_program_that_has_a_size_built_in_takes_no_other(dnn, sessions, monkeypatch):
    extent = yolo.extent
    monkeypatch.setattr(yolo, "extent", lambda height, width: extent(int(height), int(width)))
    net, blobs = dnn.readNet(*case(YOLO).files), [noise(1, 3, 32, 16 * level) for level in range(1, 5)]
    results = [run(net, blob) for blob in blobs]
    assert len(sessions) == len(blobs)
    for result, blob in zip(results, blobs, strict=True):
        np.testing.assert_allclose(result, run(dnn.readNet(*case(YOLO).files), blob), atol=1e-4)


def test_a_steady_size_gets_its_own_program(dnn, sessions):
    net = dnn.readNet(*case(YOLO).files)
    results = [run(net, noise(1, 3, 16, width)) for width in [16, *[32] * 40, 48, 32]]
    assert len(sessions) == 3
    np.testing.assert_allclose(results[1], results[-1], atol=1e-5)


def test_a_size_that_an_open_program_cannot_take_names_the_layer(dnn, refused):
    net = dnn.readNet(*case("darknet/trained-yolo-fastest-1.1").files)
    assert [len(run(net, noise(1, 3, side, side))) for side in (32, 64)] == [12, 48]
    refused("layer route_.*different sizes", run, net, noise(1, 3, 48, 48))


@pytest.mark.parametrize("name", [YOLO, SSD, "caffe/layer-v1", "caffe/layer-batchnorm-batch-statistics"])
def test_a_batch_that_keeps_changing_is_left_open(dnn, sessions, name):
    net, shape = dnn.readNet(*case(name).files), case(name).spec["inputs"][0]["shape"][1:]
    results = {batch: run(net, noise(batch, *shape)) for batch in (2, 3, 4, 1, 7, 5)}
    assert len(sessions) == 2
    for batch in (1, 7):
        np.testing.assert_allclose(results[batch], run(dnn.readNet(*case(name).files), noise(batch, *shape)), atol=1e-4)


def test_a_batch_that_cannot_stay_open_is_built_for_each_size(dnn, register):
    register("Twice", Twice)
    net = dnn.readNetFromCaffe(TWO_STEPS)
    assert [len(run(net, noise(batch, 2, 3, 3))) for batch in range(1, 6)] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("bound", "value", "kept"), [("MOST_PROGRAMS", 3, 3), ("MOST_BYTES", 1000, 2)])
def test_the_programs_that_are_kept_are_bounded(dnn, sessions, monkeypatch, bound, value, kept):
    monkeypatch.setattr(f"netferry.opencv._programs.{bound}", value)
    net = dnn.readNet(*case("darknet/trained-yolo-fastest-1.1").files)
    for name in net.getLayerNames()[1:6]:
        run(net, noise(1, 3, 32, 32))
        net.forward(name)
    assert len(sessions) == 6
    assert sum(session() is not None for session in sessions) == kept


def test_separate_nets_work_from_separate_threads(dnn):
    def work(job):
        name, width = job
        net = dnn.readNet(*case(name).files)
        return [run(net, noise(1, 3, 32, width) * factor) for factor in range(5)]

    jobs = [(name, width) for name in (YOLO, SSD) for width in (32, 48, 64)]
    with ThreadPoolExecutor(len(jobs)) as pool:
        together = list(pool.map(work, jobs))
    assert all(np.array_equal(result, work(job)) for result, job in zip(together, jobs, strict=True))


@pytest.mark.parametrize("name", [YOLO, SSD])
def test_openvino_runs_it_when_asked(dnn, sessions, name):
    programs.module("openvino")
    net = dnn.readNet(*case(name).files)
    expected = run(net, noise(2, 3, 32, 32))
    net.setPreferableBackend(dnn.DNN_BACKEND_INFERENCE_ENGINE)
    np.testing.assert_allclose(net.forward(), expected, atol=1e-4)
    assert len(sessions) == 1


def test_a_device_that_is_missing_gets_one_warning(dnn, caplog):
    net = dnn.readNet(*case(YOLO).files)
    net.setPreferableTarget(dnn.DNN_TARGET_MYRIAD)
    assert [run(net, noise(1, 3, 32, width)).shape for width in (32, 64)] == [(48, 8), (96, 8)]
    assert caplog.messages == ["netferry has no MYRIAD target, so this net runs on the CPU"]


class Twice:
    def __init__(self, params, blobs):
        self.by = params["by"]

    def getMemoryShapes(self, inputs):
        return [inputs[0], inputs[0]]

    def forward(self, inputs):
        return [inputs[0] * self.by, inputs[0] + 1]


def test_any_registered_layer_runs_without_the_patch(dnn, register, refused):
    x = noise(2, 2, 4, 5)
    refused("Twice", run, dnn.readNetFromCaffe(TWO_STEPS), x)
    register("Twice", Twice)
    net, total = dnn.readNetFromCaffe(TWO_STEPS), np.maximum(x, 0) * 4 + 1
    np.testing.assert_allclose(run(net, x), total / 2 + x, atol=1e-6)
    np.testing.assert_allclose(net.forward(None, "second"), [total / 2, total + 1], atol=1e-6)


class Lying(Twice):
    def forward(self, inputs):
        return [inputs[0], inputs[0][0]]


class Failing(Twice):
    def forward(self, inputs):
        raise KeyError("oops")


@pytest.mark.parametrize(
    ("made_by", "words"),
    [(Lying, "getMemoryShapes said"), (Failing, "layer first: .*KeyError: 'oops'"), (lambda *_: None, "plain class")],
)
def test_a_registered_layer_that_misbehaves_is_named(dnn, register, refused, made_by, words):
    register("Twice", made_by)
    refused(words, run, dnn.readNetFromCaffe(TWO_STEPS), noise(1, 2, 3, 3))


def test_a_registered_layer_is_refused_in_darknet(dnn, register, refused):
    register("Region", Twice)
    refused("registered for Region", run, dnn.readNet(*case(YOLO).files), noise(1, 3, 32, 32))


def test_other_formats_go_on_to_opencv(cv2, dnn, tmp_path):
    path = tmp_path / "model.onnx"
    assert case("darknet/layer-avgpool").convert(path, "--no-verify", "--quiet") == 0
    net = dnn.readNet(str(path))
    assert type(net) is cv2.dnn.Net
    assert type(dnn.readNet("onnx", np.fromfile(path, np.uint8))) is cv2.dnn.Net
    for model in (dnn.ClassificationModel(net), dnn.ClassificationModel(str(path))):
        assert type(model) is cv2.dnn.ClassificationModel and isinstance(model, dnn.Model)


def test_the_module_stands_in_for_all_of_dnn_and_patches_nothing(cv2, dnn):
    assert dnn.blobFromImage is cv2.dnn.blobFromImage and {"NMSBoxes", "patch"} <= set(dir(dnn))
    assert not hasattr(cv2.dnn, "readNetFromCaffe") and not hasattr(dnn, "cv2")


def test_patching_twice_and_both_spellings(cv2):
    code = """if True:
        import cv2, netferry.opencv as ours
        ours.patch(), ours.patch()
        from cv2.dnn import readNet, readNetFromCaffe, readNetFromDarknet, DNN_BACKEND_HALIDE
        assert cv2.dnn_DetectionModel is cv2.dnn.DetectionModel is ours.DetectionModel
        assert cv2.dnn_ClassificationModel is cv2.dnn.ClassificationModel is ours.ClassificationModel
        readNet("absent.onnx")
    """
    assert python("-c", code).stderr.strip().splitlines()[-1].startswith("cv2.error")


def test_the_launcher_runs_a_script_as_python_would(cv2, tmp_path):
    (tmp_path / "job.py").write_text(
        "import sys, cv2\nprint(__name__, sys.argv[1:], cv2.dnn.readNetFromCaffe.__name__)\nsys.exit(3)"
    )
    for program in (["job.py"], ["-m", "job"]):
        done = python("-m", "netferry.opencv", *program, "--help", "a b", cwd=tmp_path)
        assert (done.returncode, done.stdout.strip()) == (3, "__main__ ['--help', 'a b'] readNetFromCaffe")
    done = python("-m", "netferry.opencv", "absent.py", cwd=tmp_path)
    assert done.returncode == 2 and "no script 'absent.py'" in done.stderr


OLD_SCRIPT = """
import sys, cv2, numpy as np
net = cv2.dnn.readNet(*sys.argv[1:])
heads = [net.getLayerNames()[i[0] - 1] for i in net.getUnconnectedOutLayers()]
kept = [int(i[0]) for i in cv2.dnn.NMSBoxes([[0, 0, 9, 9], [1, 1, 9, 9], [30, 30, 5, 5]], [0.6, 0.9, 0.7], 0.5, 0.4)]
model = cv2.dnn_DetectionModel(net)
model.setInputSize(32, 32)
labels, scores, boxes = model.detect(np.zeros((40, 40, 3), np.uint8), 0.01, 0.4)
print(cv2.__version__, heads == net.getUnconnectedOutLayersNames(), kept, labels.shape[1:], scores.shape[1:])
"""


@pytest.mark.parametrize("installed", [4, 5])
def test_a_script_for_old_shapes_runs_as_that_version(cv2, installed, tmp_path):
    (tmp_path / "old.py").write_text(OLD_SCRIPT)
    environment = programs.with_opencv_contrib(installed)
    done = python("-m", "netferry.opencv", "--as", "4.5.3", tmp_path / "old.py", *case(YOLO).files, env=environment)
    assert (done.stdout.strip(), done.stderr) == ("4.5.3 True [1, 2] (1,) (1,)", "")


def test_a_version_that_is_none_is_refused(dnn, refused):
    refused("such as 4.14.0", lambda: dnn.patch(version="four"))


WORKERS = """
import multiprocessing, sys
import cv2, numpy as np

cv2.setNumThreads(2)
net = cv2.dnn.readNet(*sys.argv[2:])


def detect(_):
    net.setInput(np.zeros((1, 3, 64, 64), np.float32))
    return cv2.__version__, float(net.forward().sum())


if __name__ == "__main__":
    own = detect(0)
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        print(own[0], pool.map_async(detect, range(2)).get(60) == [own] * 2)
"""


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_are_patched_and_can_use_the_net(cv2, method, tmp_path):
    (tmp_path / "job.py").write_text(WORKERS)
    done = python("-m", "netferry.opencv", "--as=4.14.0", tmp_path / "job.py", method, *case(YOLO).files)
    assert done.stdout.strip() == "4.14.0 True", done.stderr


def test_a_forward_that_is_fetched_later(dnn, refused):
    net = dnn.readNet(*case(YOLO).files)
    expected, later = run(net, noise(1, 3, 16, 16)), net.forwardAsync()
    assert later.wait_for(0) and np.array_equal(later.get(), expected)
    refused("fetched already", later.get)


def test_a_graph_may_end_in_a_later_part_of_a_split(dnn, tmp_path):
    graph = tensorflow_graphs.Graph()
    graph.Identity(graph.Split(3, graph.placeholder(1, 1, 1, 4), num_split=2) + ":1", name="y")
    net = dnn.readNetFromTensorflow(str(graph.save(tmp_path / "m.pb")))
    net.setInput(np.arange(4, dtype="f4").reshape(1, 4, 1, 1))
    assert (net.getUnconnectedOutLayersNames(), net.forward().ravel().tolist()) == (("y",), [2, 3])


def test_updates_for_training_are_no_outputs(dnn, tmp_path):
    graph = tensorflow_graphs.Graph()
    training = graph.constant(False)
    x = graph.Switch(graph.placeholder(1, 1, 1, 2), training)
    update = graph.AssignSub(graph.RefSwitch([0.0, 0.0], training) + ":1", graph.Square(x + ":1"))
    graph.Relu(graph.Merge(x, graph.Identity(x + ":1", "^" + update), N=2), name="y")
    net = dnn.readNetFromTensorflow(str(graph.save(tmp_path / "m.pb")))
    net.setInput(np.array([-1, 2], "f4").reshape(1, 2, 1, 1))
    assert (net.getUnconnectedOutLayersNames(), net.forward().ravel().tolist()) == (("y",), [0, 2])
