"""Suppression as a loop and as the NMS layer, on the boxes that tell implementations apart."""

import numpy as np
import pytest

from netferry import ops
from netferry.errors import Error
from netferry.ir import Input, Network, evaluate, open_axis, rewrite
from netferry.options import WriteOptions
from netferry.passes.suppression_loop import suppress_in_a_loop
from netferry.targets import tensorrt

from support.graphs import example
from targets.tensorrt.harness import assert_computes, by_api, by_parser

SETTINGS = {
    "plain": ops.Suppress(0.25, 0.45, 30),
    "overlap-at-the-threshold": ops.Suppress(0.25, 0.5, 30),
    "limited": ops.Suppress(0.0, 0.7, 3),
    "nothing": ops.Suppress(2.0, 0.45, 30),
    "everything": ops.Suppress(float(np.finfo(np.float32).min), 1.0, 30),
    "shrinking-threshold": ops.Suppress(0.1, 0.9, 30, 0.8),
}


def network_of(op):
    batch = open_axis("batch", 2, "boxes", 0)
    inputs = {"boxes": Input("boxes", (batch, 30, 4))(), "scores": Input("scores", (batch, 3, 30))()}
    return Network(inputs, {"kept": op(*inputs.values())})


def assert_keeps_the_same(run, network):
    for seed in range(4):
        # On a coarse grid, scores tie, overlaps meet the threshold, and some boxes are empty or inverted.
        random = np.random.default_rng(seed)
        low = random.integers(0, 3, (2, 30, 2))
        boxes = np.concatenate([low, low + random.integers(-1, 5, low.shape)], 2).astype(np.float32)
        feeds = {"boxes": boxes, "scores": random.integers(-1, 8, (2, 3, 30)).astype(np.float32) / 8}
        np.testing.assert_array_equal(run(feeds)["kept"], evaluate(network, feeds)["kept"])


@pytest.mark.parametrize("name", SETTINGS)
def test_the_loop_in_numpy(name):
    network = network_of(SETTINGS[name])
    assert_keeps_the_same(lambda feeds: evaluate(rewrite(network, suppress_in_a_loop), feeds), network)


@pytest.mark.parametrize("way", [by_api, by_parser])
@pytest.mark.parametrize("name", SETTINGS)
def test_what_this_library_builds(name, way):
    network = network_of(SETTINGS[name])
    assert_keeps_the_same(way(network).run, network)


@pytest.fixture
def with_the_layer(monkeypatch):
    """TensorRT for RTX takes the NMS layer into a definition, and checks its inputs, but cannot build it."""
    monkeypatch.setattr(tensorrt, "_builds_nms", lambda library: True)


@pytest.mark.parametrize("name", SETTINGS)
def test_the_layer(name, with_the_layer):
    network = network_of(SETTINGS[name])
    made = by_api(network, build=False)
    assert bool(made.of_kind("NMS")) == (SETTINGS[name].eta == 1)
    assert_keeps_the_same(made.run, network)


@pytest.mark.parametrize("name", ["detections-nms", "detections-ssd"])
def test_the_layer_in_a_detector_with_open_sizes(name, with_the_layer):
    networks = [example(name, shape, (0, 2, 3)) for shape in ((2, 8, 6, 10), (1, 8, 8, 4))]
    assert_computes(by_api(networks[0], build=False), *networks)


def test_a_failed_build_gives_the_first_error_and_the_source_layer(library, with_the_layer):
    if library.trt.__name__ != "tensorrt_rtx":
        pytest.skip("mainline TensorRT builds the NMS layer")
    network = tensorrt.prepare(example("detections-nms"), WriteOptions())
    with pytest.raises(Error, match=r"^example:1: layer layer: .* cannot build the engine: .*no runners"):
        tensorrt.build(tensorrt.define(network, WriteOptions()), {})
