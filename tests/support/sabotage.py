"""Edits to a written ONNX file: the faults that verification must find, and disguises as another tool's work."""

import json
from contextlib import contextmanager

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.cases import netferry


@contextmanager
def editing(path):
    model = onnx.load(path)
    yield model
    onnx.save(model, path)


def verify(found, path, capsys, *flags):
    """The exit status and the JSON of `netferry verify` for a case."""
    capsys.readouterr()
    status = netferry("verify", *found.arguments, "--converted", path, "--json", *flags)
    return status, json.loads(capsys.readouterr().out)


def node_named(model, name):
    return next(node for node in model.graph.node if node.name == name)


def write_onnx(path, steps, stored, inputs):
    """A source model of (operator, inputs, name, attributes). Its last step is the output."""
    nodes = [helper.make_node(op, used, [name], name, **attributes) for op, used, name, attributes in steps]
    ports = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in inputs.items()]
    weights = [numpy_helper.from_array(array, name) for name, array in stored.items()]
    graph = helper.make_graph(nodes, "source", ports, [onnx.ValueInfoProto(name=steps[-1][2])], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return path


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


def chaotic(path, activation):
    """Thirty convolutions, each of which magnifies a small change."""
    random, steps, stored = np.random.default_rng(0), [], {"step": np.float32(1 / 16)}
    gain = 16 if activation == "Round" else 1
    for index in range(30):
        stored[f"w{index}"] = random.normal(0, 0.5, (16, 16, 3, 3)).astype(np.float32) * gain
        steps.append(("Conv", [steps[-1][2] if steps else "x", f"w{index}"], f"conv{index}", {"pads": [1] * 4}))
        steps.append((activation, [f"conv{index}"], f"act{index}", {}))
        if activation == "Round":
            steps.append(("Mul", [f"act{index}", "step"], f"level{index}", {}))
            steps.append(("Tanh", [f"level{index}"], f"squash{index}", {}))
    return write_onnx(path, steps, stored, {"x": (1, 16, 48, 48)})
