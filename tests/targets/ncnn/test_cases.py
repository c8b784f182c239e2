"""Conformance cases, converted by the command and run in ncnn: each is right, or refused by its layer's name."""

import re

import pytest

from support.cases import OWN, case, select

# What the manual lists under Limits.
REFUSALS = "|".join(["one image at a time", "as `eta` does", "ncnn cannot express its (TopK|Suppress|Gather)"])


def _is_right_or_refused(case, tmp_path, capsys):
    path = tmp_path / "model.param"
    if case.convert(path, "--no-verify") == 0:
        case.check_artefact(path)
        return
    assert re.search(rf"layer .+: .*({REFUSALS})", capsys.readouterr().err)
    assert not any(tmp_path.iterdir())
    batches = {spec["shape"][0] for spec in case.spec["inputs"]}
    assert batches != {1} or re.search("eta|rcnn|proposal|wild-yolov", case.name), (
        "a plain network for one image was refused"
    )


def _is_own(case):
    return OWN in case.folder.parents


@pytest.mark.parametrize("case", select(where=_is_own))
def test_a_case(case, tmp_path, capsys):
    _is_right_or_refused(case, tmp_path, capsys)


@pytest.mark.large
@pytest.mark.parametrize("case", select(large=True, where=lambda case: not _is_own(case)))
def test_a_case_of_the_full_suite(case, tmp_path, capsys):
    _is_right_or_refused(case, tmp_path, capsys)


@pytest.mark.parametrize("name", ["caffe/layer-detection-center-size", "caffe/layer-detection-batch", "nncf/ssd-float"])
def test_an_ssds_flat_boxes_keep_their_digits_beside_huge_ones(name, tmp_path):
    """Verification's rectangles make both kinds in these networks."""
    assert case(name).convert(tmp_path / "model.param", "--head", "nms", "--strict") == 0
