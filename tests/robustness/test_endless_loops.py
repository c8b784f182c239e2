"""An interrupt ends a Loop that never would, in each runtime."""

import os
import signal
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

import netferry
from netferry import targets
from netferry.options import WriteOptions
from netferry.targets.base import RunOptions

from support import onnx_models, programs

# Its first input value is the number of trips.
LOOP = """
    top = ReduceMax<keepdims=0>(x)
    n = Cast<to=7>(top)
    y = Loop(n, yes, x) <body = b (int64 i, bool c, float[1,4] v) => (bool d, float[1,4] w) {
        d = Identity(c) w = Neg(v)
    }>
"""


@pytest.fixture
def source(tmp_path):
    if os.name != "posix":
        pytest.skip("needs POSIX signals")
    return onnx_models.write(tmp_path, LOOP, "float[1,4] x", yes=True)


@contextmanager
def interrupted():
    timer = threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job may ignore it.
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)


def assert_stops_and_runs_again(runner):
    with interrupted():
        runner.run({"x": np.full((1, 4), 2e9, np.float32)})
    assert runner.run({"x": np.full((1, 4), 3, np.float32)})["y"].tolist() == [[-3] * 4]
    runner.close()


@pytest.mark.parametrize(("name", "consumer"), [("m.onnx", None), ("m.onnx", "openvino"), ("m.xml", "openvino")])
def test_in_a_file(name, consumer, source):
    programs.module(consumer or "onnxruntime")
    path = netferry.convert(source, output=source.with_name(name), for_=consumer, verify=False).files[0]
    assert_stops_and_runs_again(targets.open(path, RunOptions(consumer)))


@pytest.mark.parametrize(("name", "runtime"), [("onnx", "onnxruntime"), ("openvino", "openvino")])
def test_in_memory(name, runtime, source):
    programs.module(runtime)
    target, options = targets.named(name), WriteOptions()
    prepared = target.prepare(onnx_models.read(source), options)
    assert_stops_and_runs_again(target.in_memory(prepared, options, RunOptions()))


@pytest.mark.parametrize("count", [1, 8])
def test_among_the_workers_of_run(count, tmp_path):
    """An interrupt reaches the main thread alone, and each image that waits would start the loop again."""
    programs.module("onnxruntime")
    if os.name != "posix":
        pytest.skip("needs POSIX signals")
    path = onnx_models.write(tmp_path, LOOP.replace("[1,4]", "[1,3,8,8]"), "float[1,3,8,8] x", yes=True)
    black, white = (Image.new("RGB", (8, 8), colour) for colour in ("black", "white"))
    netferry.run(path, image=black, scale=1e7)  # The child has now started.
    with interrupted():
        netferry.run(path, image=[white] * count, scale=1e7)
    [prediction] = netferry.run(path, image=white, scale=1).images
    assert prediction.tensors["y"].values.tolist() == np.full((3, 8, 8), -255).tolist()


def test_an_error_among_the_workers_spares_other_sessions(tmp_path):
    """LiteRT's models share one child process."""
    programs.module("ai_edge_litert")
    source = onnx_models.write(tmp_path, "y = Neg(x)", "float[1,3,512,512] x")
    path = netferry.convert(source, output=tmp_path / "m.tflite", scale=1, verify=False).files[0]
    white = Image.new("RGB", (8, 8), "white")
    session = netferry.Session(path)
    for _ in range(5):
        with pytest.raises(netferry.Error, match="is not an image"):
            netferry.run(path, image=[white, np.zeros(3), white, white, white])
    assert (session.run(white).tensors["y"].values == -255).all()
