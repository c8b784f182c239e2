"""Every case by every target, against what its original framework computed."""

import re
from dataclasses import dataclass

import onnx
import pytest

from support.cases import SUITE, select
from support.programs import module, need

# No input that verification can find exercises all of their suppression.
UNPROVEN = {"nncf/detection-labels", "mxnet/layer-box-nms", "mxnet/ssd-vgg16-300"}


@dataclass(frozen=True)
class Route:
    suffix: str
    package: str
    flags: str = "--no-verify"
    one_in: int = 1
    refusals: str = ""  # What the manual lists under Limits.
    may_refuse: str = ""  # The cases for one image that run into those.


ROUTES = {
    "onnx-strict": Route(".onnx", "onnxruntime", "--strict"),
    "onnx-unoptimized": Route(".onnx", "onnxruntime", "--no-optimize --no-verify", 2),
    "openvino": Route(".xml", "openvino", one_in=2),
    "litert": Route(".tflite", "ai_edge_litert", one_in=2),
    "litert-verified": Route(".tflite", "ai_edge_litert", "--layout source", 12),
    "ncnn": Route(
        ".param",
        "ncnn",
        one_in=2,
        refusals="one image at a time|as `eta` does|ncnn cannot express its (TopK|Suppress|Gather)",
        may_refuse="eta|rcnn|proposal|wild-yolov",
    ),
    "torch": Route(".py", "torch", one_in=2),
}


def _table():
    for name, route in ROUTES.items():
        for each in select(large=True):
            [case] = each.values
            share = pytest.mark.large if case.spec.get("large") else pytest.mark.one_in(route.one_in)
            yield pytest.param(case, route, id=f"{case.name}-{name}", marks=[*each.marks, share])


def test_the_full_suite_is_at_hand():
    need(SUITE.is_dir(), "the full conformance suite", "set NETFERRY_CONFORMANCE to its cases folder")
    assert any(param.values[0].published for param in select())


@pytest.mark.parametrize(("case", "route"), list(_table()))
def test_matches_the_original(case, route, tmp_path, capsys):
    module(route.package)
    path = tmp_path / f"model{route.suffix}"
    flags = [flag for flag in route.flags.split() if flag != "--strict" or case.name not in UNPROVEN]
    if case.convert(path, *flags):
        message = capsys.readouterr()
        assert route.refusals and re.search(rf"layer .+: .*({route.refusals})", message.err), message
        assert not any(tmp_path.iterdir())
        assert {spec["shape"][0] for spec in case.spec["inputs"]} != {1} or re.search(route.may_refuse, case.name)
        return
    if route.suffix == ".onnx":
        onnx.checker.check_model(path)
        assert {node.domain for node in onnx.load(path, load_external_data=False).graph.node} <= {""}
    case.check_artefact(path)


@pytest.mark.parametrize("case", select(refused=True, large=True))
def test_bad_input_is_refused_with_its_cause(case, tmp_path, capsys):
    assert case.convert(tmp_path / "model.onnx") == 2
    message = capsys.readouterr().err.replace(str(case.folder), "").lower()
    assert any(word.lower() in message for word in case.spec["refuse"])
    assert not any(tmp_path.iterdir())
