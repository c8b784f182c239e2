"""Each op in real Caffe, and the places where Caffe's own rules lay traps."""

import itertools

import numpy as np
import pytest

from netferry import ops
from netferry.errors import Error, Location, at
from netferry.ir import Input, Network, evaluate
from netferry.ops import Window
from netferry.targets.caffe import writer

from support.graphs import EXAMPLES, Maker, example, feeds_for, random_network
from targets.caffe.harness import assert_matches, in_caffe, kinds, layers, write

LACKING = ("Gelu", "Erf", "Floor", "Round", "Select", "TopK", "integers", "FakeQuantize", "Quantize", "detections")
REFUSED = [name for name in EXAMPLES if name.startswith(LACKING) and name != "FakeQuantize-threshold"]
ANY_SIZE = [
    "Mish",
    "Conv-uneven",
    "Deconv-uneven",
    "MaxPool",
    "MaxPool-uneven",
    "InstanceNorm",
    "Upsample",
    "global-pools",
]


def network_of(build, shape=(2, 4, 6, 8)):
    with at(Location("test", 1, "layer")):
        x = Input("x", shape)()
        built = build(x)
    return Network({"x": x}, built if isinstance(built, dict) else {"y": built})


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in REFUSED])
def test_an_op_keeps_its_meaning(name, path):
    assert_matches(example(name), path)
    open_batch = example(name, (1, 8, 6, 10), open_axes=(0,))
    assert_matches(open_batch, path, [example(name, (3, 8, 6, 10))], for_="legacy", optimize=False)
    assert "global_pooling" not in path.read_text()


@pytest.mark.parametrize("name", REFUSED)
def test_what_caffe_lacks_is_refused_with_its_layer(name, path):
    with pytest.raises(Error, match="layer layer: stock Caffe cannot express"):
        write(example(name), path)


@pytest.mark.parametrize("name", ANY_SIZE)
def test_open_sizes_hold(name, path):
    others = [example(name, shape) for shape in [(3, 8, 9, 13), (1, 8, 12, 7)]]
    assert_matches(example(name, open_axes=(0, 2, 3)), path, others)


def test_a_legacy_global_pool_cannot_have_an_open_size(path):
    with pytest.raises(Error, match="without --dynamic"):
        write(example("global-pools", open_axes=(0, 2, 3)), path, for_="legacy")


def is_smooth_without_erf(seed):
    return not any(isinstance(node.op, ops.Erf | ops.Gelu) for node in random_network(seed).nodes)


@pytest.mark.parametrize("seed", list(filter(is_smooth_without_erf, range(50))))
def test_a_random_network_keeps_its_meaning(seed, path):
    assert_matches(random_network(seed, open_batch=seed % 2), path, optimize=seed % 3 > 0)


@pytest.mark.parametrize("size", [5, 6, 7])
@pytest.mark.parametrize(
    "pool",
    [ops.MaxPool, ops.AveragePool, lambda window: ops.AveragePool(window, True)],
    ids=["max", "mean", "counting"],
)
def test_every_small_pooling_window(pool, size, path):
    """On negative values, where a padding of zeros would win. The width is padded or not, which Caffe's height sees."""

    def build(x):
        outputs, x = {}, x - 3
        for kernel, stride, across in itertools.product((1, 2, 3, 4), (1, 2, 3), (0, 1)):
            for before, after in itertools.product(range(kernel), repeat=2):
                window = Window((kernel, 3), (stride, 1), (before, across), (after, across), (1, 1))
                outputs[f"k{kernel}s{stride}b{before}a{after}w{across}"] = pool(window)(x)
        return outputs

    assert_matches(network_of(build, (1, 2, size, 4)), path)


def test_padding_beyond_the_kernel_never_wins(path):
    assert_matches(
        network_of(lambda x: ops.MaxPool(Window((2, 2), (3, 3), (1, 1), (2, 2), (1, 1)))(x - 3), (1, 2, 6, 6)), path
    )


@pytest.mark.parametrize("pool", [ops.MaxPool, ops.AveragePool])
@pytest.mark.parametrize("rank", [1, 3])
def test_pooling_in_one_and_three_dimensions(pool, rank, path):
    window = Window((3,) * rank, (2,) * rank, (1,) * rank, (0,) * rank, (1,) * rank)
    assert_matches(network_of(pool(window), (2, 3, *(6, 5, 7)[:rank])), path)


def test_every_transposition(path):
    orders = itertools.permutations(range(4))
    assert_matches(network_of(lambda x: {str(o): ops.transpose(x, *o) for o in orders}, (2, 3, 4, 5)), path)
    assert set(kinds(path)) == {"Reshape", "Convolution", "Deconvolution", "Power"}


def test_every_reduction(path):
    axes = [chosen for count in (1, 2, 3, 4) for chosen in itertools.combinations(range(4), count)]
    reductions = [op(chosen) for op in (ops.ReduceSum, ops.ReduceMean, ops.ReduceMax) for chosen in axes]
    assert_matches(network_of(lambda x: {repr(op): op(x + 1) for op in reductions}), path)


def test_every_broadcast(path):
    def build(x):
        outputs, maker = {}, Maker(0)
        for kept in itertools.product((None, 1), repeat=4):
            part = ops.Abs()(x[tuple(map(slice, kept))]) + 1
            for op in (ops.Add(), ops.Sub(), ops.Mul(), ops.Div(), ops.Maximum(), ops.Minimum()):
                outputs[f"{op.name}{kept}"] = op(x, part)
                outputs[f"{op.name}{kept} stored"] = op(maker.positive(*part.shape), x + 3)
        return outputs

    assert_matches(network_of(build), path)


def test_a_long_gather(path):
    order = np.random.default_rng(0).permutation(1500)
    assert_matches(network_of(lambda x: ops.take(x, order, 1), (2, 1500, 3)), path)


@pytest.mark.parametrize(
    "op",
    [ops.Mish(), ops.Swish(), ops.Softplus(), ops.Clip(0, 6), ops.Clip(-3e38, 1e30), ops.Clip(1e-6, np.inf), ops.Elu()],
    ids=repr,
)
def test_activations_hold_at_every_magnitude(op, path):
    """Value by value: beside 1e30, any error in a small one would pass for rounding."""
    magnitudes = np.float32([0, 1e-8, 1e-3, 0.5, 3, 17, 50, 89, 200, 1e5, 1e30])
    feeds = {"x": np.concatenate([magnitudes, -magnitudes]).reshape(1, -1)}
    network = network_of(op, feeds["x"].shape)
    write(network, path)
    np.testing.assert_allclose(in_caffe(path).run(feeds)["y"], evaluate(network, feeds)["y"], rtol=1e-5, atol=5e-7)


def test_whole_powers_of_negatives(path):
    assert_matches(
        network_of(lambda x: {"cube": x**3, "inverse": 2 / (x - 3), "both": (1 - x * 2) ** 2 / (x - 3) ** 3}), path
    )


def test_a_comparison_becomes_a_threshold(path):
    assert_matches(network_of(lambda x: ops.select(x > 0.3, 2, -1) + ops.cast(x > x * x, x.dtype)), path)


def test_usual_layers_stay_single(path):
    def build(x):
        maker = Maker(0)
        x = ops.LeakyRelu(0.1)(maker.batch_norm(maker.conv(x, 4, Window.square(3, 1, 1))))
        x = ops.MaxPool(Window((2, 2), (2, 2), (0, 0), (1, 1), (1, 1)))(x)
        return ops.Softmax(1)(maker.linear(ops.ReduceMean((2, 3))(ops.Upsample((2, 2))(x)), 5))

    assert_matches(network_of(build), path)
    assert kinds(path) == ["Convolution", "ReLU", "Pooling", "Deconvolution", "Pooling", "InnerProduct", "Softmax"]


def test_slices_side_by_side_share_a_layer(path):
    assert_matches(network_of(lambda x: ops.concat([ops.Relu()(x[:, 1:]), x[:, :1]], 1)), path)
    assert kinds(path) == ["Slice", "ReLU", "Concat"]


def test_a_fixed_batch_can_be_reshaped(path):
    def build(x):
        return ops.ChannelShuffle(2)(Maker(0).per_channel(ops.InstanceNorm(1e-5), x))

    assert_matches(network_of(build, (1, 4, 6, 8)), path, [network_of(build, (3, 4, 6, 8))])


def test_outputs_that_are_read_shared_constant_or_inputs(path):
    def build(x):
        y = ops.Relu()(x)
        return {"read": y, "again": y, "later": ops.Tanh()(y), "input": x, "constant": Maker(0).weights(2, 3)}

    assert_matches(network_of(build), path)


def test_an_unread_input_is_no_output(path):
    x, idle = Input("x", (1, 3))(), Input("idle", (2,))()
    assert_matches(Network({"x": x, "idle": idle}, {"y": x * 2}), path, for_="legacy")


def test_names_stay_text(path):
    name = 'a" }\nlayer { type: "Python\\ é #\x1b'
    x = Input(name, (1, 2, 3, 3))()
    y = Maker(0).conv(x, 2, Window.square(1))
    assert_matches(Network({name: x}, {name + "!": ops.Relu()(y)}, taps={name + "?": y}), path)
    assert path.read_text().isascii()
    assert len(layers(path)) >= 3 and path.read_text().count("\nlayer {") == 3


def test_layers_can_be_found_by_their_source_names(path):
    network = random_network(3)
    write(network, path, optimize=False)
    feeds = feeds_for(network)
    results = in_caffe(path, list(network.taps)).run(feeds)
    found = {name: node for name, node in network.taps.items() if name in results}
    assert len(found) >= 5
    for name, want in evaluate(Network(network.inputs, found), feeds).items():
        np.testing.assert_allclose(results[name], want, atol=1e-4 * np.abs(want).max())


def test_weights_over_protobufs_limit_are_refused(path, monkeypatch):
    monkeypatch.setattr(writer, "MODEL_BYTES", 1000)
    with pytest.raises(Error, match="a caffemodel cannot hold"):
        write(example("Conv"), path)
