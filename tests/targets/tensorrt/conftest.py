import pytest

from netferry.targets import tensorrt

from support.programs import module


@pytest.fixture(autouse=True)
def library():
    module("tensorrt_rtx", "tensorrt-rtx")
    return next(tensorrt.working())


@pytest.fixture
def built(monkeypatch):
    """The definitions that engines are built from during the test. The builds are real."""
    definitions, build = [], tensorrt.build

    def noting(definition, bounds):
        definitions.append(definition)
        return build(definition, bounds)

    monkeypatch.setattr(tensorrt, "build", noting)
    return definitions
