"""The conformance cases in LiteRT, against what their original frameworks computed."""

import pytest

from support.cases import OWN, case, select
from targets.litert.harness import operators, run


def _check(found, path, *flags):
    assert found.convert(path, *flags) == 0
    found.check(run(path, {spec["name"]: x for spec, x in zip(found.spec["inputs"], found.arrays, strict=True)}))


@pytest.mark.parametrize("found", select(where=lambda found: found.folder.is_relative_to(OWN)))
def test_a_small_case_with_nhwc_ports(found, path):
    _check(found, path, "--no-verify")


@pytest.mark.large
@pytest.mark.parametrize("found", select(large=True))
def test_any_case_verified_in_the_sources_layout(found, path):
    _check(found, path, "--layout", "source")


@pytest.mark.parametrize("name", ["darknet/trained-yolo-fastest-1.1-boxes", "caffe/trained-ultraface-rfb"])
def test_a_trained_detector_has_no_transposition(name, path):
    _check(case(name), path)
    assert "TRANSPOSE" not in operators(path)


@pytest.mark.parametrize("name", ["darknet/nms-yolo", "nncf/ssd-float", "darknet/boxes-yolo"])
def test_a_detector_is_verified_at_two_sizes(name, path):
    _check(case(name), path, "--dynamic", "size", "--layout", "source")
