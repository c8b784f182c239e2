"""Every op, and the corners of ncnn's blobs, in the real runtime."""

import numpy as np
import pytest

from netferry import ops
from netferry.errors import Error
from netferry.ir import BOOL, FLOAT, INDEX, LOWEST, Input, Network, constant, evaluate, open_axis, open_sizes
from netferry.ops import Window
from netferry.options import WriteOptions
from netferry.targets.ncnn import TARGET

from support.edges import EDGES, edge
from support.graphs import EXAMPLES, assert_results, example, feeds_for, random_network
from targets.ncnn.harness import assert_matches, run
from targets.small_networks import network_of, write

ONE_SIZE = {"Linear", "MatMul", "LayerNorm", "broadcasting", "BatchNorm-vectors"}
NEEDS_A_FIXED_SIZE = {"Bilinear-asymmetric"}


@pytest.mark.parametrize("images", [1, 2])
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_op_keeps_its_meaning(name, images, tmp_path):
    assert_matches(example(name, (images, 8, 6, 10)), tmp_path / "m.param", optimize=images == 1)


@pytest.mark.parametrize("name", sorted(EXAMPLES.keys() - ONE_SIZE - NEEDS_A_FIXED_SIZE))
def test_open_sizes_hold(name, tmp_path):
    first, second = (example(name, shape, (0, 2, 3)) for shape in [(1, 8, 6, 10), (3, 8, 12, 14)])
    open_sizes.require_same_graph(*(TARGET.prepare(each, WriteOptions()) for each in (first, second)))
    assert_matches(first, tmp_path / "m.param", [second])


@pytest.mark.parametrize("name", NEEDS_A_FIXED_SIZE)
def test_what_needs_a_fixed_size_says_so(name):
    with pytest.raises(Error, match=r"layer layer: .*needs a fixed size"):
        TARGET.prepare(example(name, open_axes=(2, 3)), WriteOptions())


@pytest.mark.parametrize("name", EDGES)
def test_an_edge_is_right_or_refused(name, tmp_path):
    if name.endswith("adaptive") or name == "constant-output":
        with pytest.raises(Error, match="layer layer: ncnn"):
            write(edge(name), tmp_path / "m.param")
    else:
        assert_matches(edge(name), tmp_path / "m.param")


@pytest.mark.parametrize("seed", range(30))
def test_a_random_network(seed, tmp_path):
    assert_matches(random_network(seed, open_batch=seed % 2), tmp_path / "m.param", optimize=seed % 3 > 0)


def _six_axes(x):
    return ops.reshape(x, x.shape[0], 2, 4, 3, 4, 4, 2)


def _flat(build):
    return lambda m, x: ops.flatten(build(m, _six_axes(x)))


def _per_map(op):
    def build(m, x):
        y = m.conv(ops.reshape(x, x.shape[0] * 4, 4, 6, 8), 6, Window.square(3, 2, 1), 2, op=op)
        return ops.reshape(ops.MaxPool(Window.square(2))(y), x.shape[0], -1)

    return build


def _volume(x):
    return ops.reshape(x, x.shape[0], 4, 4, 6, 8)


_CUBE = Window((2, 3, 2), (1, 2, 2), (1, 0, 1), (0, 2, 0), (1, 1, 1))
_LINE = Window((3,), (2,), (2,), (1,), (1,))
# Each takes an input of N x 16 x 6 x 8.
CORNERS = {
    "six axes, transposed": _flat(lambda m, x: ops.transpose(x, 0, 6, 4, 2, 5, 3, 1)),
    "six axes, sliced": _flat(lambda m, x: x[:, 1:, ::2, 1:, 1::2, :3, 1:]),
    "six axes, padded": _flat(lambda m, x: ops.Pad((0, 1, 0, 2, 0, 1, 0), (0, 0, 1, 0, 0, 0, 2), 3.0)(x)),
    "six axes, reduced": _flat(lambda m, x: ops.ReduceMean((1, 3, 5))(x) + 1),
    "six axes, joined": _flat(lambda m, x: ops.Softmax(3)(ops.concat([x, -x], 4))),
    "six axes, broadcast": _flat(lambda m, x: x * m.weights(4, 3, 1, 1, 1)),
    "six axes, multiplied": _flat(lambda m, x: ops.MatMul()(m.weights(5, 4), x)),
    **{
        f"order {order}": lambda m, x, order=order: ops.transpose(_volume(x), 0, *order)
        for order in [(1, 2, 4, 3), (2, 1, 3, 4), (3, 1, 4, 2), (4, 3, 2, 1), (2, 4, 1, 3)]
    },
    "convolution of several maps": _per_map(ops.Conv),
    "deconvolution of several maps": _per_map(ops.Deconv),
    "3-d deconvolution": lambda m, x: m.conv(_volume(x), 3, _CUBE, op=ops.Deconv),
    "3-d pooling": lambda m, x: ops.MaxPool(_CUBE)(_volume(x)) + ops.AveragePool(_CUBE)(_volume(x)),
    "1-d pooling": lambda m, x: ops.AveragePool(_LINE)(ops.MaxPool(_LINE)(ops.reshape(x, x.shape[0], 16, -1))),
    "1-d grouped": lambda m, x: m.conv(
        m.conv(ops.reshape(x, x.shape[0], 16, -1), 8, _LINE, 2), 4, _LINE, 2, op=ops.Deconv
    ),
    "depth multiplier": lambda m, x: ops.Mish()(m.conv(x * 50, 32, Window.square(3, 1, 1), 16)),
    "powers of negatives and zero": lambda m, x: x**2 + x**3 + ops.Relu()(x) ** 0.3,
    "computed powers": lambda m, x: ops.Floor()(x * 2) ** ops.Floor()(x[:, :1] + 2),
    "a strided slice of truth values": lambda m, x: (x > 0)[..., ::2],
    "a constant first": lambda m, x: 2 / (x + 3) + (1 - x) + ops.Pow()(constant(2.0), x),
    "a blob read twice by one layer": lambda m, x: ops.concat([x * x, x, x], 1),
    "a choice beside infinity": lambda m, x: ops.select(x > 0, 1e-3 * x, ops.Relu()(x * 1e30) * 1e30 + x),
    "truth values": lambda m, x: ops.cast(ops.cast(ops.Floor()(x), BOOL), FLOAT) + ops.cast(x > x[:, :1], FLOAT),
    "ties in a top-k": lambda m, x: ops.TopK(4, 2)(ops.select(x > 1, ops.Floor()(x), LOWEST)),
    "ties in a long top-k": lambda m, x: ops.TopK(9, 1)(ops.select(x > 0, ops.Floor()(x), LOWEST)),
    "a look-up": lambda m, x: ops.Gather(0)(m.weights(9, 3), ops.cast(x * 2 + 4.5, INDEX)),
    "a long gather": lambda m, x: ops.take(
        ops.take(x, m.random.integers(0, 16, 50), 1), m.random.integers(0, 8, 50), 3
    ),
    "an empty part": lambda m, x: ops.concat([x[:, :0], x, x[:, :2]], 1),
    "a factor that rounds down": lambda m, x: ops.Upsample((41, 3))(x[:, :1]),
    "resizing one row": lambda m, x: ops.Bilinear((4, 5), "half_pixel")(x[:, :, :1]),
    "an infinite bound": lambda m, x: ops.Clip(-np.inf, 0.5)(x),
    "the input itself": lambda m, x: x,
    "the batch in the middle": lambda m, x: ops.transpose(
        ops.reshape(m.linear(ops.reshape(ops.transpose(x, 1, 0, 2, 3), -1, 48), 5), 16, x.shape[0], 5), 1, 0, 2
    ),
    "a constant for each image": lambda m, x: ops.concat([ops.Broadcast((x.shape[0], 1, 6, 8))(m.weights(6, 8)), x], 1),
}


@pytest.mark.parametrize("images", [1, 3])
@pytest.mark.parametrize("name", CORNERS)
def test_a_corner(name, images, tmp_path):
    assert_matches(network_of(CORNERS[name], (images, 16, 6, 8)), tmp_path / "m.param")


def test_a_kernel_may_be_computed(tmp_path):
    def correlate(m, x):
        kernel = ops.reshape(x[..., :3, :2], 4, 4, 3, 2)
        return ops.Conv(Window((3, 2), (1, 1), (1, 0), (0, 1), (1, 1)), 4)(x, kernel, m.weights(4))

    assert_matches(network_of(correlate, (1, 16, 6, 8)), tmp_path / "m.param")


def test_open_padding_may_come_to_nothing(tmp_path):
    def padded_to_even(height):
        shape = (1, 3, open_axis("height", height, "x", 2), 4)
        return network_of(lambda m, x: ops.Pad((0,) * 4, (0, 0, (shape[2] + 1) // 2 * 2 - shape[2], 0), 7.0)(x), shape)

    assert_matches(padded_to_even(5), tmp_path / "m.param", [padded_to_even(8)])


@pytest.mark.parametrize("value", [1e-30, -1.2345678e-5, 2.0, 16777215.0, LOWEST])
def test_a_number_survives_the_text(value, tmp_path):
    network = network_of(lambda m, x: ops.Pad((0, 1), (0, 0), value)(x), (1, 2))
    write(network, tmp_path / "m.param")
    assert run(tmp_path / "m.param", feeds_for(network))["y"][0, 0] == np.float32(value)


MIXING = {
    "a mean": lambda m, x: x - ops.ReduceMean((0,))(x),
    "a softmax": lambda m, x: ops.Softmax(0)(x),
    "a slice": lambda m, x: ops.concat([x[1:], x[:1]], 0),
    "a gather": lambda m, x: ops.take(x, [1, 0], 0),
    "a weight for each image": lambda m, x: x * m.weights(2, 1, 1, 1),
    "a reshape": lambda m, x: ops.reshape(ops.Softmax(1)(ops.reshape(x, 3, -1)), *x.shape),
    "a product of images": lambda m, x: ops.MatMul()(ops.flatten(x), ops.transpose(ops.flatten(x), 1, 0)),
    "images as channels": lambda m, x: ops.transpose(
        m.conv(ops.transpose(x, 1, 0, 2, 3), 2, Window.square(1)), 1, 0, 2, 3
    ),
    "interleaved images": lambda m, x: ops.reshape(ops.transpose(x, 1, 0, 2, 3), *x.shape),
    "several rows for each image": lambda m, x: ops.reshape(x, 6, 4, 4),
    "one result for all": lambda m, x: m.weights(1, 4),
}


@pytest.mark.parametrize("name", MIXING)
def test_a_network_that_mixes_images_is_refused(name):
    with pytest.raises(Error, match="layer layer: ncnn runs one image at a time"):
        TARGET.prepare(network_of(MIXING[name], (2, 3, 4, 4)), WriteOptions())


@pytest.mark.parametrize("name", ["Conv", "detections-nms", "detections-ssd", "detections-ssd-per-class"])
def test_the_prepared_network_means_the_same_in_numpy(name):
    network = example(name, (1, 8, 6, 10))
    feeds = feeds_for(network)
    got = evaluate(TARGET.prepare(network, WriteOptions()), {"x": feeds["x"][0]})
    assert_results(network, {"y": got["y"][None]}, feeds)


def test_a_gather_is_not_spoilt_by_an_infinity_that_it_leaves(tmp_path):
    network = network_of(lambda m, x: ops.take(x, [1] * 40, 1), (1, 2))
    write(network, tmp_path / "m.param")
    assert (run(tmp_path / "m.param", {"x": np.float32([[-np.inf, 3]])})["y"] == 3).all()


@pytest.mark.parametrize(
    "logs", [[[64, -3], [0, 0]], [[5, -40], [5, -40]]], ids=["a vast box", "two flat boxes on one line"]
)
def test_ssd_keeps_boxes_of_extreme_sizes(logs, tmp_path):
    """`logs` are the logarithms of each box's width and height."""

    def build(m, x):
        op = ops.DetectionOutput("CENTER_SIZE", 0.45, 0.3, variance_in_target=True)
        return op(x[:, :8], x[:, 8:], constant([[[0.25, 0.25, 0.75, 0.75] * 2]]))

    network = network_of(build, (1, 12), {"y": ops.DETECTIONS})
    feeds = {"x": np.float32([[0, 0, *logs[0], 0, 0, *logs[1], 0.4, 0.6, 0.1, 0.9]])}
    write(network, tmp_path / "m.param")
    results = run(tmp_path / "m.param", feeds)
    assert np.count_nonzero(results["y"][..., 2]) == 2
    assert_results(network, results, feeds)


def test_inputs_must_have_the_same_number_of_images(tmp_path):
    a, b = Input("a", (1, 3))(), Input("b", (1, 3))()
    write(Network({"a": a, "b": b}, {"y": a + b}), tmp_path / "m.param")
    with pytest.raises(Error, match="given 2 and 1 images"):
        run(tmp_path / "m.param", {"a": np.ones((2, 3)), "b": np.ones((1, 3))})
