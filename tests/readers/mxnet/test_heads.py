"""Our endings give the detections that MXNet's own layers give."""

import numpy as np
import pytest

from netferry.errors import Error
from netferry.ir import evaluate

import casefile
from support.cases import case, netferry
from support.programs import ROOT


def run(found, *flags):
    network = found.network(*flags)
    return evaluate(network, dict(zip(network.inputs, found.arrays, strict=True)))


@pytest.mark.parametrize(
    ("name", "size"), [("gluoncv-ssd-mobilenet", (160, 128)), ("gluoncv-yolo3-mobilenet", (128, 96))]
)
def test_nms_finds_gluoncvs_own_detections(name, size):
    found = case(f"mxnet/{name}")
    labels, scores, boxes = (array[0] for array in run(found).values())
    own = np.column_stack([np.zeros(100), labels, scores, boxes / np.tile(size, 2)])[labels[:, 0] >= 0]
    ours = run(found, "--head", "nms", "--score-threshold", "0.01", "--max-detections", str(len(own)))
    assert len(own) > 20
    assert casefile.detections_missed(ours["detections"], own, 1e-5) == 0


def test_boxes_holds_every_multibox_detection_under_its_own_class():
    found = case("mxnet/layer-multibox-detection-topk")
    own, ours = run(found)["detection"], run(found, "--head", "boxes")
    for rows, boxes, scores in zip(own, ours["boxes"], ours["scores"], strict=True):
        kept = rows[rows[:, 1] > 0]
        assert len(kept) > 5
        for label, score, *box in kept:
            [anchor] = np.flatnonzero(scores[:, int(label)] == score)
            np.testing.assert_allclose(boxes[anchor], box)


def test_run_shows_boxes_without_being_asked(capsys):
    assert (
        netferry(
            "run",
            *case("mxnet/gluoncv-yolo3-mobilenet").arguments,
            "--image",
            ROOT / "examples" / "shapes.png",
            "--json",
        )
        == 0
    )
    assert '"box"' in capsys.readouterr().out


def test_none_ends_before_the_layer():
    shapes = [array.shape for array in run(case("mxnet/layer-multibox-detection-topk"), "--head", "none").values()]
    assert shapes == [(2, 4, 108), (2, 432), (1, 108, 4)]


def test_rows_of_unknown_classes_get_no_ending():
    with pytest.raises(Error, match="--head native"):
        case("mxnet/layer-box-nms").network("--head", "boxes")
