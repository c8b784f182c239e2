"""Each pass keeps the NumPy result of seeded random networks, and does what it is for."""

from collections import Counter

import numpy as np
import pytest

from netferry import ops
from netferry.errors import Error, Location, at
from netferry.ir import HALF, Input, Network, Weights, constant, rewrite
from netferry.ops import Window
from netferry.options import WriteOptions
from netferry.passes import fold_affine, identities, simplify
from netferry.passes.fold_constants import fold_constants
from netferry.passes.fold_permutations import fold_permutation
from netferry.passes.half import to_half
from netferry.targets.legalize import Table, legalize

from support.graphs import EXAMPLES, Maker, assert_equivalent, assert_target_matches, example, random_network

RULES = [
    fold_constants,
    fold_permutation,
    identities.drop_identity,
    identities.merge_reshapes,
    fold_affine.fold_batch_norm,
    fold_affine.recognize_affine,
    fold_affine.merge_affines,
    fold_affine.fold_affine_into_weights,
]


def count(network):
    return Counter(node.op.name for node in network.nodes if node.inputs)


def network_of(build):
    x = Input("x", (2, 4, 6, 6))()
    return Network({"x": x}, {"y": build(Maker(1), x)})


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.__name__)
def test_a_rule_keeps_the_result(rule):
    fired = 0
    for seed in range(80):
        before = random_network(seed)
        if rule is fold_constants:
            before = rewrite(before, lambda node, context: node.op.lower(*node.inputs))
        elif rule in (fold_affine.merge_affines, fold_affine.fold_affine_into_weights):
            before = rewrite(before, fold_affine.fold_batch_norm)
        after = rewrite(before, rule)
        fired += after.outputs != before.outputs
        assert_equivalent(before, after)
    assert fired


@pytest.mark.parametrize("seed", range(80))
def test_simplify_keeps_the_result_and_every_surviving_tap(seed):
    before = random_network(seed)
    after = simplify(before)
    assert_equivalent(before, after)
    assert_equivalent(
        Network(before.inputs, {name: before.taps[name] for name in after.taps}), Network(after.inputs, after.taps)
    )


@pytest.mark.parametrize("op", [ops.Conv, ops.Deconv])
def test_affine_steps_vanish_into_a_convolution(op):
    before = network_of(lambda m, x: m.batch_norm(m.conv(x, 6, Window.square(3), 2, op=op)) * m.weights(6, 1, 1) - 2)
    assert count(simplify(before)) == {op.__name__: 1}
    assert_equivalent(before, simplify(before))


@pytest.mark.parametrize(("pad", "left"), [(0, {"Conv": 1}), (1, {"Conv": 1, "Affine": 1})])
def test_a_shift_folds_forwards_only_without_padding(pad, left):
    before = network_of(lambda m, x: m.conv(m.batch_norm(x), 6, Window.square(3, 1, pad), 2))
    assert count(simplify(before)) == left
    assert_equivalent(before, simplify(before))


@pytest.mark.parametrize(("kernel", "bias"), [(1e30, 0), (1, 1e30)])
def test_a_fold_never_overflows_in_silence(kernel, bias):
    def build(m, x):
        return ops.Conv(Window.square(1))(x, ops.full((2, 4, 1, 1), kernel, x), ops.full((2,), bias, x)) * 1e20

    with pytest.raises(Error, match="overflows"):
        simplify(network_of(build)).outputs["y"].inputs[1].weights.read()


def test_a_shared_convolution_is_not_computed_twice():
    before = network_of(lambda m, x: m.batch_norm(y := m.conv(x, 4, Window.square(1))) + y)
    assert count(simplify(before)) == {"Conv": 1, "Affine": 1, "Add": 1}


def test_folding_loads_no_kernel_and_streams_it_in_blocks():
    fetched = []
    kernel = Weights((2048, 4, 12, 12), np.dtype("float32"), lambda a, b: fetched.append(b - a) or np.ones(b - a, "f"))
    after = simplify(network_of(lambda m, x: m.batch_norm(ops.Conv(Window.square(12, 1, 3))(x, constant(kernel)))))
    assert not fetched
    assert sum(map(len, after.outputs["y"].inputs[1].weights.blocks())) == kernel.nbytes
    assert len(fetched) > 1


def test_every_obstacle_is_listed_with_its_layer():
    table = Table()
    table.emits(ops.Mul, ops.Sigmoid)(print)
    table.emits(ops.Tanh, when=lambda op, node, options: options.opset > 20, needs="a later opset")(print)
    y = x = Input("x", (1, 4))()
    for line, op in enumerate([ops.Tanh(), ops.Swish(), ops.Floor()], 1):
        with at(Location("net.cfg", line, f"layer_{line}")):
            y = op(y)
    with pytest.raises(Error) as raised:
        legalize(Network({"x": x}, {"y": y}), table, WriteOptions(), "Toy")
    assert str(raised.value).splitlines() == [
        "2 obstacles:",
        "  net.cfg:1: layer layer_1: Toy cannot express its Tanh, which needs a later opset",
        "  net.cfg:3: layer layer_3: Toy cannot express its Floor",
    ]


def test_rules_that_undo_each_other_are_caught():
    with pytest.raises(RuntimeError, match="circle"):
        rewrite(example("Relu"), lambda node, context: node.op(*node.inputs) if node.op == ops.Relu() else None)


@pytest.mark.parametrize("seed", range(30))
def test_float16_stays_close(seed, tmp_path):
    before = random_network(seed)
    assert_equivalent(before, to_half(simplify(before)), tolerance=1e-2)
    assert_target_matches(before, tmp_path / "m.onnx", tolerance=1e-2, precision="fp16")


def test_float16_leaves_squares_powers_and_decoding_in_float32():
    def build(m, x):
        x = m.conv(ops.L2Normalize((1,))(m.conv(x, 4, Window.square(1)) * 300) ** 2, 8, Window.square(1))
        return EXAMPLES["detections-ssd"](m, ops.Relu()(x))

    halved = {node.op.name for node in to_half(simplify(network_of(build))).nodes if node.dtype == HALF}
    assert halved == {"Conv", "Relu", "Cast", "Constant"}
