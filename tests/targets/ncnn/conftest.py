import pytest

from netferry.system import runtimes

from support.programs import need


@pytest.fixture(autouse=True)
def _ncnn():
    need(runtimes.installed("ncnn"), "ncnn", "pip install ncnn")
