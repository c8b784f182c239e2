"""The speed passes keep the numbers. How much they gain is for the benchmarks to show."""

import numpy as np
import onnx
import pytest

import netferry
from netferry import ops
from netferry.commands import tuning
from netferry.errors import Location, at
from netferry.ir import Input, Network, constant, open_axis, rewrite
from netferry.ops import Window
from netferry.passes import simplify, split_concats, vector_maths, winograd
from netferry.passes.hoist_strides import hoist_strides
from netferry.passes.pad_channels import pad_channels
from netferry.passes.winograd import Tiling

from support import programs
from support.cases import case, select
from support.darknet import NET, conv, write_model
from support.graphs import Maker, assert_equivalent, assert_target_matches, random_network


def seeded(seed, build, channels=6, batch=2):
    m = Maker(seed)
    x = Input("x", (batch, channels, m.pick(5, 8, 13), m.pick(4, 7, 12)))()
    return Network({"x": x}, {"y": build(m, x)})


def rewritten(before, rule):
    after = rewrite(before, rule)
    assert after.rewrites
    assert_equivalent(before, after, 2e-5)
    return after


@pytest.mark.parametrize("gathered", [False, True])
@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize("tile", winograd.TILES)
def test_winograd_keeps_the_result_at_any_size_and_padding(tile, separate, gathered, tmp_path):
    def build(m, x):
        before, after = ((m.pick(0, 1, 2), m.pick(0, 1, 2)) for _ in range(2))
        return m.conv(x, 5, Window((3, 3), (1, 1), before, after, (1, 1)), bias=m.pick(0, 1))

    rule = winograd.winograd(lambda node: Tiling(tile, separate, gathered))
    for seed in range(6):
        after = rewritten(seeded(seed, build, batch=open_axis("batch", 1, "x", 0)), rule)
    assert_target_matches(after, tmp_path / "m.onnx", [seeded(seed, build, batch=3)])


def _joined(m, x):
    return ops.concat([m.conv(x, m.pick(16, 32), Window.square(1)) for _ in range(m.pick(2, 3))], 1)


def _bottleneck(m, x):
    channels = m.pick(24, 58)
    y = m.pick(ops.Relu(), ops.Sigmoid())(m.conv(x, channels, Window.square(1), bias=m.pick(0, 1)))
    return m.conv(m.conv(y, channels, Window.square(3, 1, 1), m.pick(1, channels)), 5, Window.square(1))


RULES = {
    pad_channels: _bottleneck,
    vector_maths.mish_through_sigmoid: lambda m, x: ops.Mish()(x * m.pick(1, 5, 100)),
    vector_maths.mish_through_exponential: lambda m, x: ops.Mish()(x * m.pick(1, 5, 100)),
    vector_maths.lrn_through_slices: lambda m, x: ops.LRN(m.pick(2, 3, 4, 5), 0.4, m.pick(0.75, 0.6), 1.5)(
        m.conv(x, m.pick(7, 300), Window.square(1))
    ),
    vector_maths.power_through_logarithm: lambda m, x: ops.maximum(x, 1e-6) ** m.pick(3.0, 2.7),
    vector_maths.prelu_through_relus: lambda m, x: ops.PRelu()(
        m.conv(x, 32, Window.square(1)), constant(np.linspace(-1, m.pick(0.5, 3), 32))
    ),
    split_concats.pool_before_concat: lambda m, x: ops.MaxPool(Window.square(3, 2, m.pick(0, 1)))(_joined(m, x)),
    split_concats.sum_instead_of_concat: lambda m, x: m.conv(_joined(m, x), 16, Window.square(1), bias=m.pick(0, 1)),
}


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.__name__)
def test_a_rule_keeps_the_result(rule, seed):
    rewritten(seeded(seed, RULES[rule]), rule)


@pytest.mark.parametrize("seed", range(20))
def test_a_hoisted_stride_keeps_the_result_and_saves_work(seed):
    def build(m, x):
        y, last = x, Window.square(1, m.pick(2, 3))
        for line, window in enumerate([Window.square(1), Window.square(3, 1, 1), Window.square(1)]):
            with at(Location("net", line)):
                y = ops.Relu()(m.conv(y, 6, window))
        y = ops.Tanh()(y + x)
        return m.conv(y, 4, last) * m.conv(y, 4, last)

    before = seeded(seed, build)
    after = hoist_strides(before)
    assert_equivalent(before, after)
    assert sum(map(ops.flops, after.nodes)) < 0.6 * sum(map(ops.flops, before.nodes))


@pytest.mark.parametrize("seed", range(60))
def test_everything_together_keeps_a_random_network(seed, tmp_path):
    network = simplify(random_network(seed))
    network = rewrite(hoist_strides(network), winograd.winograd(lambda node: Tiling(4)))
    assert_equivalent(random_network(seed), network)
    assert_target_matches(network, tmp_path / "m.onnx", for_="onnxruntime")


@pytest.mark.parametrize("found", select("darknet/ab-*", "darknet/trained-*", "caffe/*", where=lambda c: c.published))
def test_the_rewrites_for_onnx_runtime_match_the_original(found, tmp_path):
    assert found.convert(tmp_path / "m.onnx", "--for", "onnxruntime", "--no-verify") == 0
    found.check_artefact(tmp_path / "m.onnx")


@pytest.mark.parametrize(("name", "package"), [("m.onnx", "onnxruntime"), ("m.xml", "openvino")])
def test_a_tuned_model_stays_inside_the_conformance_tolerance(name, package, tmp_path, capsys):
    programs.module(package)
    found = case("darknet/boxes-ab-yolov4-tiny")
    assert found.convert(tmp_path / name, "--tune") == 0
    assert " times" in next(line for line in capsys.readouterr().out.splitlines() if line.startswith("Tuned for"))
    found.check_artefact(tmp_path / name)


@pytest.mark.parametrize("drift", [1, 0])
def test_tuning_keeps_a_winner_only_if_the_outputs_hold(drift, tmp_path, monkeypatch):
    # The clock is the one thing that a test cannot rely on: here each later candidate is faster.
    monkeypatch.setattr(
        tuning, "race", lambda runners, *_: dict(zip(runners, np.linspace(2, 1, len(runners)), strict=True))
    )
    monkeypatch.setattr(tuning, "_DRIFT", tuning._DRIFT * drift)
    cfg = write_model(tmp_path, NET + conv(128) + conv(128))
    assert netferry.convert(cfg, output=tmp_path / "m.onnx", tune=True, dynamic="batch").verification
    assert any(node.op_type == "MatMul" for node in onnx.load(tmp_path / "m.onnx").graph.node) == bool(drift)
