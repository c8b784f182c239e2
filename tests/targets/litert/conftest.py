import pytest

from netferry.system import runtimes

from support.programs import need


@pytest.fixture(autouse=True)
def _litert():
    need(runtimes.installed("ai_edge_litert"), "LiteRT", "pip install ai-edge-litert")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tflite"
