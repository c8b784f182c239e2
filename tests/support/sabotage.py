"""Edits to a written ONNX file: the faults that verification must find, and disguises as another tool's work."""

from contextlib import contextmanager

import numpy as np
import onnx
from onnx import helper, numpy_helper


@contextmanager
def editing(path):
    model = onnx.load(path)
    yield model
    onnx.save(model, path)


def nodes_of(model, *types):
    return [node for node in model.graph.node if node.op_type in types]


def change_weight(model, node, quantile=0.5, factor=1.05):
    """One value of the node's kernel: the one at this quantile of their magnitudes."""
    tensor = next(tensor for tensor in model.graph.initializer if tensor.name == node.input[1])
    values = numpy_helper.to_array(tensor).copy()
    values.flat[np.argsort(np.abs(values), axis=None)[int(quantile * (values.size - 1))]] *= factor
    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def change_activation(model, node):
    """To a leaky ReLU with a slope that is a little off."""
    slope = 0.11 if node.op_type == "LeakyRelu" else 0.01
    node.CopyFrom(helper.make_node("LeakyRelu", node.input[:1], node.output, node.name, alpha=slope))


def pads_of(node):
    return next((item.ints for item in node.attribute if item.name == "pads"), [0])


def change_padding(model, node):
    """One row moves from the top to the bottom, so the shapes stay."""
    pads_of(node)[0] -= 1
    pads_of(node)[2] += 1


def disguise(model):
    """No metadata, no telling names, and the outputs in the opposite order."""
    names = {"": ""}

    def renamed(name):
        return names.setdefault(name, f"t{len(names)}")

    graph = model.graph
    for item in (*graph.input, *graph.initializer, *graph.output):
        item.name = renamed(item.name)
    for node in graph.node:
        node.name = ""
        node.input[:], node.output[:] = [*map(renamed, node.input)], [*map(renamed, node.output)]
    graph.output.reverse()
    del model.metadata_props[:]
    model.producer_name = "another tool"
