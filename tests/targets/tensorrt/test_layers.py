"""Each op, by the network API and by the ONNX parser: it builds, and the interpreter gets the numbers."""

import numpy as np
import pytest

from netferry import ops
from netferry.ir import FLOAT, INDEX, constant
from netferry.ops import Window

from support.graphs import EXAMPLES, example, random_network
from targets.small_networks import network_of
from targets.tensorrt.harness import assert_computes, by_api, by_parser

FIXED_SIZE = ("broadcasting", "Linear", "MatMul", "BatchNorm-vectors", "LayerNorm")
both_ways = pytest.mark.parametrize("way", [by_api, by_parser])


def _quantized(op, x, zero, dtype):
    return op(x, constant(0.02), constant(zero, dtype))


def _line(x):
    return ops.reshape(x, *x.shape[:2], -1)


# The edges of what TensorRT takes.
FORMS = {
    "1-D": lambda m, x: ops.MaxPool(line := Window((3,), (2,), (1,), (0,), (1,)))(m.conv(_line(x), 4, line)),
    "strided-dilated-Deconv": lambda m, x: m.conv(x, 4, Window.square(3, 2, 1, 2), 2, op=ops.Deconv),
    "computed-kernel": lambda m, x: ops.Conv(Window.square(2))(x, x[:, :, :2, :2], ops.reshape(x[:, :1, :1, :1], 2)),
    "pool-in-padding": lambda m, x: ops.AveragePool(Window((2, 2), (2, 2), (1, 1), (2, 3), (1, 1)), True)(x),
    "LRN-wide": lambda m, x: ops.LRN(17, 0.5, 0.75, 1)(x),
    "Clip-unbounded": lambda m, x: ops.Clip(-np.inf, 0.5)(x),
    "integer-activations": lambda m, x: ops.cast(ops.Relu()(ops.Clip(-1, 3)(ops.cast(x * 3, INDEX))), FLOAT),
    "integer-division": lambda m, x: ops.cast(ops.cast(x * 9, INDEX) / -4, FLOAT),
    "one-pixel": lambda m, x: ops.Bilinear((1, 1), "align_corners")(x) + ops.Bilinear((1, 3), "half_pixel")(x),
    "uint8": lambda m, x: _quantized(ops.QuantizeDequantize(), x * 3, 0, np.uint8),
    "int8-with-zero-point": lambda m, x: _quantized(ops.QuantizeDequantize(), x * 2, -7, np.int8),
    "TopK-first-of-five-axes": lambda m, x: ops.cast(ops.TopK(1, 0)(ops.reshape(x, 4, 4, 3, 2, 10)), FLOAT),
    "scalars": lambda m, x: ops.Sigmoid()(ops.reshape(ops.ReduceMean((0, 1, 2, 3))(x))) * 2,
}


@both_ways
@pytest.mark.parametrize("name", EXAMPLES)
def test_each_op(name, way):
    network = example(name)
    assert_computes(way(network, optimize=False), network)


@both_ways
@pytest.mark.parametrize("name", FORMS)
def test_each_form_at_the_edge(name, way):
    network = network_of(FORMS[name])
    assert_computes(way(network), network)


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_op_with_open_sizes(name):
    axes = (0,) if name in FIXED_SIZE else (0, 2, 3)
    sizes = (2, 8, 6, 10), (3, 8, *((8, 14) if 2 in axes else (6, 10)))
    networks = [example(name, shape, axes) for shape in sizes]
    assert_computes(by_api(networks[0]), *networks)


@pytest.mark.parametrize("precision, tolerance", [("fp32", 1e-4), ("fp16", 2e-2)])
@pytest.mark.parametrize("seed", range(8))
def test_random_networks(seed, precision, tolerance):
    network = random_network(seed, open_batch=seed % 2)
    assert_computes(by_api(network, precision=precision), network, tolerance=tolerance)


@both_ways
@pytest.mark.parametrize(
    "make",
    [
        lambda m, x: _quantized(ops.QuantizeDequantize(), x * 2, 128, np.uint8),
        lambda m, x: _quantized(ops.QuantizeDequantize(), ops.Clip(0, 1.5)(x), 0, np.uint8),
        lambda m, x: x + _quantized(ops.Dequantize(), constant(np.arange(10) * 25, np.uint8), 100, np.uint8),
    ],
    ids=["zero-at-128", "few-levels", "weights"],
)
def test_unsigned_quantizers_that_fit_become_int8(make, way):
    network = network_of(make)
    made = way(network)
    assert made.of_kind("DEQUANTIZE")
    assert_computes(made, network)


@both_ways
def test_a_map_with_a_scale_for_each_channel_is_quantised_in_float(way):
    scales, zeros = constant(np.linspace(0.01, 0.02, 8)), constant(np.zeros(8), np.int8)
    network = network_of(lambda m, x: ops.QuantizeDequantize(1)(x, scales, zeros))
    made = way(network)
    assert not made.of_kind("QUANTIZE")
    assert_computes(made, network)


@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize("name", ["FakeQuantize-signed", "detections-ssd"])
def test_the_parser_at_other_opsets(name, opset):
    network = example(name, open_axes=(0,))
    assert_computes(by_parser(network, opset=opset), network)


@both_ways
@pytest.mark.parametrize(("k", "shape"), [(6000, (2, 7000)), (7700, (1, 7700, 2))])
def test_a_long_top_k_is_picked_in_rounds(k, shape, way):
    """Ties span the rounds, and the last values picked are minus infinity."""
    network = network_of(lambda m, x: ops.TopK(k, 1)(x), shape)
    values = np.random.default_rng(0).choice(np.float32([-np.inf, -1, 0, 0.5, 2]), shape)
    made = way(network)
    assert len(made.of_kind("TOPK")) == -(-k // 3840)
    assert np.array_equal(made.run({"x": values})["y"], np.argsort(-values, 1, kind="stable")[:, :k])
