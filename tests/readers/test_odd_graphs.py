"""Graphs that no framework writes, and that once gave a traceback or took square time."""

import pytest

import netferry

from support import torch7_files
from support.mxnet_files import Symbol
from support.tensorflow_graphs import Graph
from support.torch7_files import Module, nn


def test_an_unread_end_of_a_loop_may_lack_its_input(tmp_path):
    graph = Graph()
    graph.Relu(graph.placeholder(1, 4), name="y")
    graph.NextIteration("absent")
    assert [port.name for port in netferry.load(graph.save(tmp_path / "graph.pb")).outputs] == ["y"]


def test_each_copy_in_a_chain_may_be_an_output(tmp_path):
    symbol = Symbol()
    heads = [symbol.add("softmax", "data")]
    for _ in range(100):
        heads.append(symbol.add("_copy", heads[-1]))
    outputs = netferry.load(symbol.save(tmp_path, *heads), input_shape=(1, 4)).outputs
    assert (len(outputs), outputs[3].kind) == (101, "classes")


def test_nodes_that_share_their_parents_count_towards_the_limit():
    first = {}
    parents = [first] * 1000
    nodes = [Module("nngraph.Node", data=data) for data in [first, *({"mapindex": parents} for _ in range(600))]]
    graph = nn.gModule(forwardnodes=nodes, innode=nodes[0], outnode=nodes[0])
    with pytest.raises(netferry.Error, match="absurdly many modules"):
        torch7_files.read(graph, input_shape=(1, 4))


def test_a_transposition_has_few_swaps():
    with pytest.raises(netferry.Error, match="more than 32 `permutations`"):
        torch7_files.read(nn.Transpose(permutations=[[1, 2]] * 33), input_shape=(1, 4))
