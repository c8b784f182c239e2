"""The conformance cases as engines, against what their original frameworks computed."""

import pytest
from tensorrt_target.harness import assert_matches_case, interpreter, parsed

from support.cases import select

# docs/tensorrt.md lists these, with the same reasons.
REFUSED = {}


@pytest.mark.parametrize("case", select())
def test_builds_and_matches_the_original(case, built, tmp_path, capsys):
    path = tmp_path / "model.engine"
    status = case.convert(path, "--no-verify")
    message = capsys.readouterr().err
    if case.name in REFUSED:
        assert status == 2
        assert not case.spec.get("trained")
        assert "layer " in message
        assert REFUSED[case.name] in message
    else:
        assert status == 0, message
        assert path.stat().st_size
        assert_matches_case(interpreter(built[-1]), case)


@pytest.mark.parametrize("case", select(where=lambda case: case.name not in REFUSED))
def test_onnx_for_tensorrt_parses_builds_and_matches(case, tmp_path):
    path = tmp_path / "model.onnx"
    assert case.convert(path, "--for", "tensorrt", "--no-verify") == 0
    assert_matches_case(parsed(path.read_bytes(), True, [array.shape for array in case.arrays]), case)
