"""The docs are true: their commands and snippets run, their links lead somewhere, and the table of layers is current.

`console` and `python` blocks run as they are, in order, beside a copy of `examples/`. `sh` blocks need files that are
not ours: the recipes run on the conformance suite's models, and for the rest the options are checked.
"""

import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

from netferry.cli.arguments import parser
from netferry.readers.caffe.table import LAYERS as CAFFE
from netferry.readers.darknet.sections import LAYERS as DARKNET

from docs import layer_table
from support import programs
from support.cases import case, netferry
from support.programs import ROOT

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
NEEDS = {
    "litert.md": "ai_edge_litert",
    "ncnn.md": "ncnn",
    "opencv.md": "cv2",
    "README.md": "cv2",
    "openvino.md": "openvino",
    "pytorch.md": "torch",
    "tensorrt.md": "tensorrt_rtx",
}
# The model that stands behind each file name of the recipes.
RECIPES = {
    "yolov4-tiny.cfg": "darknet/ab-yolov4-tiny",
    "yolov3-tiny.cfg": "darknet/pj-yolov3-tiny",
    "deploy.prototxt": "caffe/res10-face-ssd",
    "MobileNetSSD_deploy.prototxt": "caffe/mobilenet-ssd",
    "age_deploy.prototxt": "caffe/age-net",
    "pose_deploy_linevec.prototxt": "caffe/openpose-coco",
    "colorization_deploy_v2.prototxt": "caffe/colorization",
    "faster_rcnn_test.pt": "caffe/wild-python-proposal",
    "segnet_model_driving_webdemo.prototxt": "caffe/wild-unpool",
    "hed.prototxt": "caffe/hed",
    "det1.prototxt": "caffe/trained-mtcnn-pnet",
    "detect.prototxt": "caffe/trained-wechat-qr-detect",
    "sr.prototxt": "caffe/trained-wechat-qr-sr",
    "opencv_face_detector.pbtxt": "tensorflow/trained-opencv-face",
    "ssd_mobilenet_v2_coco_2018_03_29.pbtxt": "tensorflow/od-ssd-mobilenet-v2",
    "mask_rcnn_inception_v2_coco_2018_01_28.pbtxt": "tensorflow/od-mask-rcnn-inception-v2",
    "frozen_east_text_detection.pb": "tensorflow/net-east",
    "sbs_R50-ibn.yml": "fastreid/sbs-r50-ibn",
    "model-symbol.json": "mxnet/insightface-mobilefacenet",
    "mnet.25-symbol.json": "mxnet/retinaface-mnet25",
    "model_algo_1-symbol.json": "mxnet/ssd-resnet50-training",
    "nn4.small2.v1.t7": "torch7/openface-small2",
    "candy.t7": "torch7/fast-neural-style-instance",
}


def blocks(name, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[name].read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def commands(text):
    lines = (line.removeprefix("$ ") for line in text.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("netferry ")]


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "console", "python")])
def test_the_examples_run(name, tmp_path, monkeypatch):
    programs.module(NEEDS.get(name, "numpy"))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for language, text in blocks(name, "console", "python"):
        if language == "python":
            silence = "import netferry.system.runtimes as _; _.silence_telemetry()\n"
            assert subprocess.run([sys.executable, "-c", silence + text]).returncode == 0, text
        else:
            assert [netferry(*arguments) for arguments in commands(text)] == [0] * text.count("$ "), text


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "sh", "py")])
def test_the_other_examples_are_well_formed(name):
    for language, text in blocks(name, "sh", "py"):
        if language == "py":
            assert compile(text, name, "exec")
        for arguments in commands(text):
            assert parser().parse_args(arguments).model


@pytest.mark.parametrize(
    "arguments", [each for _, text in blocks("recipes.md", "sh") for each in commands(text)], ids=lambda each: each[1]
)
def test_a_recipe(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("pts_in_hull.npy", np.ones((313, 2)))
    np.save("rebalance.npy", np.full(313, 2.606))
    flags = arguments[arguments.index("-o") :]
    assert netferry("convert", *case(RECIPES[arguments[1]]).files, *flags, "--no-verify") == 0


@pytest.mark.parametrize("name", PAGES)
def test_the_links_lead_somewhere(name):
    prose = re.sub(r"(?ms)^```.*?^```", "", PAGES[name].read_text(encoding="utf-8"))
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose):
        path, _, anchor = link.partition("#")
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], link
    assert name == "README.md" or f"docs/{name}" in PAGES["README.md"].read_text(encoding="utf-8")


def test_the_table_of_layers_is_true_and_whole():
    programs.module("openvino")
    found = layer_table.outcomes()
    assert {("darknet", name.lower()) for name in DARKNET} | {("caffe", name) for name in CAFFE} <= found.keys()
    assert layer_table.PAGE.read_text(encoding="utf-8") == layer_table.page(found)
