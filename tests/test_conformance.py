"""Every quick case of every family, to ONNX, against what its original framework computed."""

import onnx
import pytest

from support.cases import SUITE, select
from support.programs import need

# No input that verification can find exercises all of their suppression.
UNPROVEN = {"nncf/detection-labels", "mxnet/layer-box-nms"}


def test_the_full_suite_is_at_hand():
    need(SUITE.is_dir(), "the full conformance suite", "set NETFERRY_CONFORMANCE to its cases folder")
    assert any(param.values[0].published for param in select())


@pytest.mark.parametrize("flags", [(), ("--no-optimize", "--no-verify")], ids=["verified", "unoptimized"])
@pytest.mark.parametrize("case", select())
def test_matches_the_original(case, flags, tmp_path):
    path = tmp_path / "model.onnx"
    strict = [] if flags or case.name in UNPROVEN else ["--strict"]
    assert case.convert(path, *flags, *strict) == 0
    onnx.checker.check_model(path)
    assert {node.domain for node in onnx.load(path).graph.node} <= {""}
    case.check_artefact(path)


@pytest.mark.parametrize("case", select(refused=True, large=True))
def test_bad_input_is_refused_with_its_cause(case, tmp_path, capsys):
    assert case.convert(tmp_path / "model.onnx") == 2
    message = capsys.readouterr().err.replace(str(case.folder), "").lower()
    assert any(word.lower() in message for word in case.spec["refuse"])
    assert not any(tmp_path.iterdir())
