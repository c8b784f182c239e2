"""The child process, and Caffe inside it."""

import sys
from pathlib import Path

import numpy as np
import pytest

from netferry.errors import Error
from netferry.system.child import Child, ChildFailed
from netferry.system.runtimes import NotRunnable
from netferry.targets.base import RunOptions
from netferry.targets.caffe import TARGET
from netferry.targets.caffe.runner import PyCaffe

from support.programs import caffe_python
from targets.caffe.harness import in_caffe

SCRIPT = """
import os, sys
print("a banner")

def echo(**given):
    print("chatter", flush=True)
    return given

def fail():
    raise ValueError("no good")

def die():
    print("last words", file=sys.stderr, flush=True)
    os._exit(3)
"""
NET = """
input: "x" input_shape { dim: 1 dim: 3 }
layer { name: "double" type: "Power" bottom: "x" top: "inner" power_param { scale: 2 } }
layer { name: "rectify" type: "ReLU" bottom: "inner" top: "inner" }
layer { name: "last" type: "Power" bottom: "inner" top: "y" power_param { shift: 1 } }  # no python_param here
"""


@pytest.fixture
def child(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with Child(Path(sys.executable), tmp_path / "script.py", "nothing") as started:
        yield started


def test_arrays_cross_unchanged(child):
    arrays = [np.arange(6, dtype=np.float32).reshape(2, 3).T, np.zeros((0, 2), np.int64), np.array(True)]
    got = child.call("echo", arrays=arrays, text="é\n", nested={"number": 1.5})
    assert (got["text"], got["nested"]) == ("é\n", {"number": 1.5})
    for mine, theirs in zip(arrays, got["arrays"], strict=True):
        np.testing.assert_array_equal(theirs, mine, strict=True)


@pytest.mark.parametrize(("function", "words"), [("fail", "ValueError: no good"), ("die", "last words")])
def test_a_failure_is_reported_and_survived(child, function, words):
    with pytest.raises(ChildFailed, match=words):
        child.call(function)
    assert child.call("echo", a=1) == {"a": 1}


def test_the_working_folder_is_not_imported_from(child, tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    assert child.call("echo") == {}


@pytest.mark.parametrize("python", [None, Path(sys.executable), Path("no-such-python")], ids=["none", "ours", "absent"])
def test_without_pycaffe_it_is_not_runnable(python, path):
    path.write_text(NET)
    with pytest.raises(NotRunnable, match="--oracle-path"):
        TARGET.open(path, RunOptions(oracle_path=python))


def test_ssd_layers_are_not_runnable_in_stock_caffe(path):
    path.write_text(NET + 'layer { name: "p" type: "Permute" bottom: "y" top: "z" }')
    with pytest.raises(NotRunnable, match="lacks SSD's Permute"):
        in_caffe(path)


def test_it_reshapes_to_the_feed_and_exposes_overwritten_layers(path):
    path.write_text(NET)
    x = np.float32([[-1, 0, 2], [3, -4, 5]])
    results = PyCaffe(path, None, caffe_python(), ["double", "inner", "absent"]).run({"x": x})
    assert results.keys() == {"double", "inner", "y"}
    for name, want in {"double": x * 2, "inner": (x * 2).clip(0), "y": (x * 2).clip(0) + 1}.items():
        np.testing.assert_array_equal(results[name], want)


def test_caffes_abort_becomes_an_error(path):
    path.write_text(NET.replace('bottom: "x"', 'bottom: "missing"'))
    with pytest.raises(Error, match=r"Caffe cannot load it: .*Unknown bottom blob 'missing'"):
        PyCaffe(path, None, caffe_python())


def test_a_python_layer_never_reaches_caffe(path):
    path.write_text(NET + 'layer { name: "#" type: "Python" bottom: "y" top: "z" python_param { module: "m" } }')
    with pytest.raises(Error, match="would make Caffe run code"):
        PyCaffe(path, None, Path("no-such-python"))
