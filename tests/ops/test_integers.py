"""Ops on integers, whose negation wraps round and which hold no infinity."""

import numpy as np
import pytest

from netferry import ops
from netferry.errors import Error
from netferry.ir import FLOAT, INDEX, constant, evaluate_nodes
from netferry.ops import Window

from support.graphs import assert_target_matches
from targets.small_networks import network_of, write


def value_of(node):
    return evaluate_nodes([node], {})[0].tolist()


@pytest.mark.parametrize(("values", "dtype"), [([0, 7, 255], np.uint8), ([-128, 7, 127], np.int8)])
def test_the_lowest_integer_comes_last_in_a_top_k(values, dtype):
    assert value_of(ops.TopK(3, 0)(constant(values, dtype))) == [2, 1, 0]


def test_padding_never_wins_a_maximum():
    op, x = ops.MaxPool(Window((2,), (1,), (1,), (1,), (1,))), constant([[[-100, -5]]], np.int8)
    assert value_of(op(x)) == value_of(op.lower(x)) == [[[-100, -5, -5]]]


def test_a_number_that_the_type_cannot_hold_is_refused():
    with pytest.raises(Error, match="a number that uint8 cannot hold"):
        -constant([1], np.uint8)


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("op", [ops.Relu(), ops.Clip(-1, np.inf)], ids=repr)
def test_onnx_clips_indices(op, opset, tmp_path):
    network = network_of(lambda m, x: ops.cast(op(ops.cast(x * 5, INDEX)), FLOAT))
    assert_target_matches(network, tmp_path / "m.onnx", opset=opset)


def test_onnx_refuses_to_pool_indices(tmp_path):
    network = network_of(lambda m, x: ops.MaxPool(Window.square(3, 2, 1))(ops.cast(x, INDEX)))
    with pytest.raises(Error, match=r"layer layer: .* needs floats"):
        write(network, tmp_path / "m.onnx")
