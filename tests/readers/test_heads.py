"""`--head` for detectors in which each class has its own boxes."""

import numpy as np
import pytest

import netferry
from netferry import ops
from netferry.ir import constant, evaluate_nodes
from netferry.options import ReadOptions
from netferry.readers.heads import endings, nms_ending

import casefile
from support.cases import case

IMAGES, PRIORS, CLASSES = 2, 12, 4


def _head(background):
    random = np.random.default_rng(0)
    corners = random.random((PRIORS, 2)) * 0.3
    priors = np.stack([np.hstack([corners, corners + 0.5]), np.full((PRIORS, 4), 0.1)]).reshape(1, 2, -1)
    given = random.normal(size=(IMAGES, PRIORS * CLASSES * 4)), random.random((IMAGES, PRIORS * CLASSES)), priors
    op = ops.DetectionOutput("CENTER_SIZE", 0.45, 0.25, background, keep_top_k=300, share_location=False)
    return op(*(constant(array.astype(np.float32)) for array in given))


@pytest.mark.parametrize("background", [-1, 0, 2, CLASSES - 1])
def test_both_endings_give_the_layers_own_rows(background):
    head, options = _head(background), ReadOptions(head="nms")
    from_boxes = nms_ending(endings([head], ReadOptions(head="boxes")), options)
    nodes = [head, endings([head], options)["detections"][0], from_boxes["detections"][0]]
    want, *got = (rows.reshape(IMAGES, -1, 7) for rows in evaluate_nodes(nodes, {}))
    assert 0 < np.count_nonzero(want[1, :, 2]) < PRIORS * (CLASSES - 1)
    for rows in got:
        np.testing.assert_allclose(rows, want, atol=1e-6)


def test_several_such_layers_are_refused():
    with pytest.raises(netferry.Error, match="each class has its own boxes"):
        endings([_head(0), _head(0)], ReadOptions(head="nms"))


def test_tensorflows_faster_rcnn_gives_opencvs_rows():
    found = case("tensorflow/pbtxt-faster-rcnn-few-proposals")
    limits = {"score_threshold": 0.05, "iou_threshold": 0.6, "max_detections": 100}
    model = netferry.load(*found.files, input_shape="1x3x48x64", head="nms", **limits)
    want = np.load(found.folder / "expected.npz")["output0"]
    assert want.reshape(-1, 7)[:, 2].any()
    assert casefile.detections_missed(model.run(found.arrays[0])["detections"], want, 1e-4) == 0
