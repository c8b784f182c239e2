"""Seeded random networks, crossed with random options and every target in the catalog.

Each conversion is verified, and then gives the source's numbers at another size too.
"""

import random
import re
from contextlib import closing

import numpy as np
import pytest

import netferry
from netferry import catalog, targets
from netferry.targets.base import RunOptions

from support import caffe_nets, darknet
from support.graphs import assert_results
from support.onnx_models import read
from support.programs import caffe_python, module

# The LRN kernels of ONNX Runtime and OpenCV lose digits beside a huge value, and verification refuses those files.
INEXACT = {seed: [pytest.mark.xfail(reason="an inexact LRN", raises=AssertionError)] for seed in (126, 1159, 1303)}
# The last ones meet faults of the oldest runtimes: a bias beside a float16 kernel in LiteRT, and ncnn's softmax.
ALWAYS = [*range(100), 195, 558, 339, 834, 1263]
ROTATING = [seed for seed in range(1500) if seed not in ALWAYS]
SEEDS = [*ALWAYS, *(pytest.param(seed, marks=[pytest.mark.one_in(30), *INEXACT.get(seed, [])]) for seed in ROTATING)]
UNFIT_FOR_FLOAT16 = "Threshold|Power"  # Rounding would cross the one, and the other overflows.
REFUSAL = r"cannot express|--dynamic|stay open"
SIZE, OTHER_SIZES = (1, 3, 16, 24), {None: (1, 3, 24, 20), "batch": (3, 3, 16, 24), "size": (1, 3, 32, 20)}
# Without its program, a consumer's file would run in ONNX Runtime and prove less.
PROGRAMS = {
    "openvino": "openvino",
    "opencv": "cv2",
    "tvm": "tvm",
    "torch": "torch",
    "ncnn": "ncnn",
    "litert": "ai_edge_litert",
}
# Engines need a GPU to run, TVM takes seconds, and the other consumers ask for detectors.
CONSUMERS = {"onnx": [None, "onnxruntime", "onnxruntime", "openvino", "opencv", "tensorrt"], "tensorrt": []}
WAYS = [
    (name, consumer)
    for name, row in catalog.TARGETS.items()
    if row.suffixes != (".cfg",)
    for consumer in CONSUMERS.get(name, [None])
]


def _window(pick, sizes=(1, 1, 2, 3)):
    size = pick(sizes)
    return f"kernel_size: {size} stride: {pick([1, 2])} pad: {pick(range(size))}"


def _convolution(pick, window):
    return f"convolution_param {{ num_output: 4 {window} bias_term: {pick(['true', 'false'])} }}"


CAFFE_WINDOWS = [
    lambda pick: ("Convolution", _convolution(pick, _window(pick))),
    lambda pick: ("Convolution", _convolution(pick, f"kernel_size: 3 pad: 2 dilation: {pick([1, 2])}")),
    lambda pick: ("Convolution", _convolution(pick, f"kernel_size: 1 stride: 2 pad: {pick([0, 0, 0, 1])}")),
    lambda pick: ("Convolution", _convolution(pick, "kernel_size: 1 stride: 2")),
    lambda pick: ("Deconvolution", _convolution(pick, "kernel_size: 4 stride: 2 pad: 1")),
    lambda pick: ("Pooling", f"pooling_param {{ pool: {pick(['MAX', 'AVE'])} {_window(pick, [2, 3])} }}"),
]
CAFFE_FUNCTIONS = [
    lambda pick: ("LRN", f"lrn_param {{ local_size: 3 alpha: 0.02 k: {pick([1, 1.5, 2])} }}"),
    lambda pick: ("ReLU", f"relu_param {{ negative_slope: {pick([0, 0.1])} }}"),
    lambda pick: (pick(["Sigmoid", "TanH", "AbsVal", "ELU", "BNLL", "PReLU", "Softmax"]), ""),
    lambda pick: (pick(["BatchNorm", "Scale", "Bias"]), ""),
    *[lambda pick: ("Threshold", "threshold_param { threshold: 0.3 }")] * 2,  # The one that passes through booleans.
    lambda pick: ("Power", "power_param { power: 2 scale: 0.5 shift: 0.25 }"),
]
DARKNET_LAYERS = [
    lambda pick: darknet.conv(4, pick([1, 3]), pick([1, 2]), pick(["leaky", "mish", "swish", "logistic", "linear"])),
    lambda pick: darknet.conv(4, 3, 1, "relu", "batch_normalize=1\n"),
    lambda pick: darknet.conv(4, 1, 2, "linear"),
    lambda pick: f"[maxpool]\nsize={pick([2, 3, 5])}\nstride={pick([1, 2])}\n",
    lambda pick: "[upsample]\nstride=2\n",
    lambda pick: darknet.conv(4, 1) + darknet.conv(4, 3) + pick(["[shortcut]\nfrom=-2\n", "[route]\nlayers=-1,-2\n"]),
]


def caffe_source(pick, folder):
    text, top = caffe_nets.inputs(x=SIZE), "x"
    for index in range(12):
        # A new branch leaves the last one as an output.
        bottom, top = top if index % 4 else "x", f"layer{index}"
        usual, other = (CAFFE_WINDOWS, CAFFE_FUNCTIONS) if index % 2 else (CAFFE_FUNCTIONS, CAFFE_WINDOWS)
        layers = pick([usual] * 5 + [other])
        kind, settings = pick(layers)(pick)
        text += caffe_nets.layer(kind, bottom, top, settings)
        if layers is CAFFE_FUNCTIONS and pick([False, False, False, True]):
            text += caffe_nets.layer(pick(["Eltwise", "Concat"]), f"{bottom} {top}", top := f"joined{index}")
    return caffe_nets.with_random_weights(folder, text)


def darknet_source(pick, folder):
    text = "[net]\nchannels={1}\nheight={2}\nwidth={3}\n".format(*SIZE)
    return darknet.write_model(folder, text + "".join(pick(DARKNET_LAYERS)(pick) for _ in range(3)), low=0.01)


def drawn(seed, folder):
    """A source that can be read at every size, the output, and the options for reading and for writing."""
    pick = random.Random(seed).choice
    while True:
        try:
            source = pick([caffe_source, caffe_source, caffe_source, darknet_source])(pick, folder)
            for shape in OTHER_SIZES.values():
                read(source, input_shape=shape)
            break
        except netferry.Error:  # Too many strides for so small a map.
            (folder / "net.caffemodel").unlink(missing_ok=True)
    preprocessing = pick([{}, {}, {"mean": (0.1, 0.2, 0.3), "swap_rb": True}, {"scale": 0.5, "layout": "nhwc"}])
    reading = {"dynamic": pick(list(OTHER_SIZES)), **preprocessing}
    optimize, opset, half = pick([True, True, True, False]), pick([11, 13, 17, 21]), pick([False, False, True])
    name, consumer = WAYS[seed % len(WAYS)]
    row, writing = catalog.TARGETS[name], {"for_": consumer, "optimize": optimize}
    if "opset" in row.options:
        writing["opset"] = opset
    if half and "fp16" in row.precisions and not re.search(UNFIT_FOR_FLOAT16, source.read_text()):
        writing["precision"] = "fp16"
    for program in {PROGRAMS.get(name), PROGRAMS.get(consumer)} - {None}:
        module(program)
    return source, folder / f"out{row.suffixes[0]}", reading, writing


@pytest.mark.parametrize("seed", SEEDS, ids=lambda seed: "{}-{}-{}".format(seed, *WAYS[seed % len(WAYS)]))
def test_a_random_conversion(seed, tmp_path):
    source, output, reading, writing = drawn(seed, tmp_path)
    shape = OTHER_SIZES[reading["dynamic"]]
    print(source.read_text(), output.name, reading, writing)
    try:
        result = netferry.convert(source, output=output, **reading, **writing)
    except netferry.Error as error:
        # Every target has these layers at a fixed size, so only an open one may be refused.
        assert reading["dynamic"] and re.search(REFUSAL, str(error)), error
        reading["dynamic"] = None
        result = netferry.convert(source, output=output, **reading, **writing)
    assert result.verification.status in ("verified", "unproven")
    if not reading["dynamic"]:
        netferry.convert(source, output=output, input_shape=shape, verify=False, **reading, **writing)
    network = read(source, **{**reading, "dynamic": None, "input_shape": shape})
    [(name, node)] = network.inputs.items()
    feeds = {name: np.random.default_rng(seed).uniform(0, 1, node.shape).astype(np.float32)}
    python = caffe_python() if output.suffix == ".prototxt" else None
    with closing(targets.open(output, RunOptions(writing["for_"], oracle_path=python))) as runner:
        assert_results(network, runner.run(feeds), feeds, 2e-2 if "precision" in writing else 1e-4)
