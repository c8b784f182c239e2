"""FakeQuantize becomes integers where that is exact, and ONNX Runtime's optimiser leaves the numbers alone."""

import numpy as np
import onnx
import pytest

import netferry
from netferry.ir import evaluate

from support.cases import case
from support.onnx_models import CUSTOM, assert_close, assert_converts, noise, operators, read, run, write

SIGNED = (-128 / 127, 1)
PER_CHANNEL = np.array([0.5, 1, 0.8, 0.3]).reshape(4, 1, 1)


def specified(x, low, high, out_low, out_high, levels):
    """The operator's definition, one value at a time."""

    def one(x, low, high, out_low, out_high):
        if x <= min(low, high) or x > max(low, high):
            return out_low if x <= min(low, high) else out_high
        return round((x - low) / (high - low) * (levels - 1)) / (levels - 1) * (out_high - out_low) + out_low

    return np.vectorize(one, otypes=[float])(x, low, high, out_low, out_high).astype(np.float32)


def convert(source, **options):
    netferry.convert(source, output=source.with_name("out.onnx"), verify=False, **options)
    return source.with_name("out.onnx")


def stored_types(path):
    graph = onnx.load(path).graph
    return {onnx.numpy_helper.to_array(tensor).dtype.name for tensor in graph.initializer if np.prod(tensor.dims) > 50}


@pytest.mark.parametrize("stored", [False, True], ids=["activations", "weights"])
@pytest.mark.parametrize(
    ("levels", "bounds", "integers"),
    [
        (256, SIGNED * 2, "both"),
        (256, (0, 0.9) * 2, "both"),
        (256, (-0.2, 0.82) * 2, "both"),
        (255, (-PER_CHANNEL, PER_CHANNEL) * 2, "both"),
        (16, (-8 / 7 * PER_CHANNEL, PER_CHANNEL) * 2, "both"),
        (3, (-0.5, 0.5) * 2, "both"),
        (2, (0, 0.7) * 2, "both"),
        (2, (0, 0, -PER_CHANNEL, PER_CHANNEL), "weights"),
        (2, (PER_CHANNEL - 0.5, PER_CHANNEL - 0.5, 0, 1.3), "weights"),
        (255, (0.3 - PER_CHANNEL, PER_CHANNEL - 0.3) * 2, "weights"),
        (15, (0.6, -0.4, -2, 2), "weights"),
        (256, (-0.33, 0.9) * 2, ""),
        (256, (0.1, 0.9) * 2, ""),
        (8, (-1, 1, 3, -1), ""),
        (1024, (0, 1) * 2, ""),
        (255, (-PER_CHANNEL * np.arange(1, 10), PER_CHANNEL * np.arange(1, 10)) * 2, ""),
    ],
)
def test_fake_quantize_is_exact(levels, bounds, integers, stored, tmp_path):
    x = noise(2, 4, 7, 9, low=-1.2, high=1.2)
    tensors = {name: np.float32(bound) for name, bound in zip("abcd", bounds, strict=True)}
    body = f"q = {CUSTOM}.FakeQuantize<levels={levels}>({'w' if stored else 'x'}, a, b, c, d) y = Add(q, x)"
    source, want = write(tmp_path, body, w=x, **tensors), {"y": specified(x, *tensors.values(), levels) + x}
    assert_close(evaluate(read(source), {"x": x}), want)
    assert_close(run(convert(source, opset=11), {"x": x}), want)
    assert_close(run(out := convert(source), {"x": x}), want)
    is_integer = integers == "both" or (stored and integers == "weights")
    assert ("DequantizeLinear" in operators(out)) == is_integer
    assert not stored or (stored_types(out) <= {"int8", "uint8"}) == is_integer


@pytest.mark.parametrize("name", ["resnet-int8", "resnet-qdq", "binary-xnor"])
def test_weights_are_int8_on_disk(name, tmp_path):
    assert case(f"nncf/{name}").convert(tmp_path / "out.onnx", "--no-verify") == 0
    graph = onnx.load(tmp_path / "out.onnx").graph
    types = {tensor.name: tensor.data_type for tensor in graph.initializer}
    kernels = {
        node.output[0]
        for node in graph.node
        if node.op_type == "DequantizeLinear" and types.get(node.input[0]) == onnx.TensorProto.INT8
    }
    integer = [node.input[1] in kernels for node in graph.node if node.op_type in ("Conv", "Gemm")]
    if name == "binary-xnor":
        assert sum(integer) > len(integer) / 2
    else:
        assert all(integer) and "QuantizeLinear" in operators(tmp_path / "out.onnx")


@pytest.mark.parametrize(
    "layer",
    [
        "Conv(p, k, bias)",
        "Conv(p, k)",
        "Conv(p, w, bias)",
        "ConvTranspose(p, k, bias)",
        "Conv(p, w) v = BatchNormalization(u, bias, bias, bias, ones)",
        "Conv(p, k, bias) r = Relu(u) v = MaxPool<kernel_shape=[2,2]>(r)",
        "MatMul(p, m) v = Add(u, bias)",
        "Flatten<axis=3>(p) v = Gemm<transB=1>(u, m, bias)",
        "Flatten<axis=3>(p) v = MatMul(u, m)",
        "Identity(p)",
        "Transpose(p)",
    ],
)
@pytest.mark.parametrize(
    "ending", ["FQ<levels=16>(?, zero, two, zero, two)", "FQ<levels=256>(?, zero, two, zero, two)", "Identity(?)"]
)
def test_the_optimizer_does_not_round_again(layer, ending, tmp_path):
    body = f"""p = FQ<levels=256>(x, zero, one, zero, one) k = FQ<levels=255>(w, less, one, less, one)
        m = FQ<levels=255>(matrix, less, one, less, one) u = {layer} y = {ending.replace("?", "uv"["v =" in layer])}"""
    weights = {"w": noise(8, 8, 1, 1), "matrix": noise(8, 8), "bias": noise(8), "ones": np.ones(8)}
    bounds = {"zero": 0.0, "one": 1.0, "two": 2.17, "less": -1.0}
    source = write(tmp_path, body.replace("FQ", f"{CUSTOM}.FakeQuantize"), "float[1,8,5,8] x", **weights, **bounds)
    feeds = {"x": noise(1, 8, 5, 8, low=0)}
    assert_close(run(convert(source), feeds), evaluate(read(source), feeds))


def test_integer_weights_and_biases_stay_as_they_are(tmp_path):
    body = """q = QuantizeLinear(x, s, z) p = DequantizeLinear(q, s, z) k = DequantizeLinear<axis=0>(w, ws)
        c = DequantizeLinear<axis=0>(b, bs) t = Conv(p, k, c)
        r = QuantizeLinear(t, s, z) y = DequantizeLinear(r, s, z)"""
    steps = np.float32([0.004, 0.002, 0.003])
    integers = {"w": np.int8(noise(3, 4, 3, 3) * 60), "b": np.int32([900, -4000, 7]), "z": np.uint8(128)}
    source = write(tmp_path, body, s=0.02, ws=steps, bs=steps * 0.02, **integers)
    assert_converts(source)
    assert sorted(operators(tmp_path / "converted.onnx")) == sorted(operators(source))
    assert stored_types(tmp_path / "converted.onnx") == {"int8"}


@pytest.mark.parametrize("axis", ["", "<axis=0>"], ids=["per tensor", "per channel"])
@pytest.mark.parametrize("activations", [np.uint8(0), np.int8(-128)], ids=["uint8", "int8"])
@pytest.mark.parametrize(
    ("layer", "shape", "stored"),
    [
        ("t = Conv(p, k, c)", (16, 16, 3, 3), "uint8"),
        ("t = Conv<group=2>(p, k, c)", (16, 8, 3, 3), "uint8"),
        ("t = Conv<group=16>(p, k, c)", (16, 1, 3, 3), "int8"),
        ("t = Conv(p, k)", (16, 16, 3, 3), "int8"),
        ("f = Flatten<axis=3>(p) t = Gemm<transB=1>(f, k, c)", (16, 16), "uint8"),
        ("f = Flatten<axis=3>(p) t = Gemm(f, k)", (16, 16), "uint8"),
        ("t = MatMul(p, k)", (16, 16), "uint8"),
        ("m = Transpose(k) t = MatMul(p, m)", (16, 16), "uint8"),
        ("t = MatMul(k, p)", (16, 16), "int8"),
    ],
)
def test_integer_kernels_do_not_saturate(layer, shape, stored, activations, axis, tmp_path):
    """On x86 without VNNI they would, with int8 weights this large."""
    body = f"""q = QuantizeLinear(x, s, z) p = DequantizeLinear(q, s, z) k = DequantizeLinear{axis}(w, ws)
        c = DequantizeLinear{axis}(b, bs) {layer} r = QuantizeLinear(t, ys, z) y = DequantizeLinear(r, ys, z)"""
    step = np.full(16 if axis else (), 2**-7, np.float32)
    integers = {"w": np.int8(noise(*shape, low=70, high=127)), "b": np.arange(16, dtype=np.int32), "z": activations}
    scales = {"s": 2**-8, "ws": step, "bs": step * 2**-8, "ys": np.prod(shape[1:]) / 255}
    source, feeds = (
        write(tmp_path, body, "float[1,16,16,16] x", **scales, **integers),
        {"x": noise(1, 16, 16, 16, low=0.7)},
    )
    assert_close(run(out := convert(source), feeds), run(source, feeds, optimized=False))
    assert stored_types(out) == {stored}


def test_weights_are_found_behind_any_number_of_moves(tmp_path):
    moves = " ".join(f"k{index + 1} = Transpose(k{index})" for index in range(1500))
    body = f"k0 = DequantizeLinear(w, s) {moves} y = MatMul(x, k1500)"
    source = write(tmp_path, body, "float[1,8] x", w=np.full((8, 8), 100, np.int8), s=0.01)
    assert stored_types(convert(source, optimize=False)) == {"uint8"}


@pytest.mark.parametrize(("weight", "high"), [(np.nan, 1), (0.5, np.inf)])
def test_nan_never_becomes_an_integer(weight, high, tmp_path):
    body = f"q = {CUSTOM}.FakeQuantize<levels=255>(w, a, b, a, c) y = Add(q, x)"
    values = {"w": np.full(4, weight), "a": -1, "b": high, "c": 1}
    source = write(tmp_path, body, "float[4] x", **{name: np.float32(value) for name, value in values.items()})
    with pytest.raises(netferry.Error, match="NaN or infinite"):
        convert(source)
