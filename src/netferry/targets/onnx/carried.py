"""Carried operators go back into ONNX as they came, converted to the opset that was asked for."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

from netferry.ir import Node, Size, Weights
from netferry.ops.carried import Carried
from netferry.targets.legalize import Predicate, Table
from netferry.targets.onnx.graph import Graph, element_type

CARRIED = Table()
_OPSETS = range(11, 22)
# The outputs of an operator are separate nodes for us, and one again in the file.
_written: WeakKeyDictionary[Graph, dict[object, list[str]]] = WeakKeyDictionary()


@CARRIED.emits(Carried, when=lambda op, node, options: op.at_opset(options.opset) is not None)
def carried(g: Graph, op: Carried, *inputs: str) -> str:
    model = op.at_opset(g.opset)
    assert model
    if len(model.graph.output) == 1:
        return _inline(g, model.graph, inputs)[0]
    written = _written.setdefault(g, {})
    if (op.model, inputs) not in written:
        written[op.model, inputs] = _inline(g, model.graph, inputs)
    return g.add("Identity", written[op.model, inputs][op.index])


def _fits(opset: int) -> Predicate:
    return lambda op, node, options: op.at_opset(opset) is not None


for _opset in _OPSETS:
    CARRIED.rejects(Carried, when=_fits(_opset), needs=f"--opset {_opset}")
CARRIED.rejects(Carried, needs=f"an opset outside {_OPSETS[0]} to {_OPSETS[-1]}")


def _inline(g: Graph, body: GraphProto, inputs: tuple[str, ...]) -> list[str]:
    names = {"": "", **{port.name: name for port, name in zip(body.input, inputs, strict=True)}}
    for tensor in body.initializer:
        values = numpy_helper.to_array(tensor)
        names[tensor.name] = g.stored(Weights.of(values, values.dtype))

    def rename(name: str) -> str:
        if name not in names:
            names[name] = g.fresh(g.node.op.name)
        return names[name]

    for node in body.node:
        _rename(node, rename)
        g.nodes.append(node)
    return [names[port.name] for port in body.output]


def _rename(node: NodeProto, rename: Callable[[str], str]) -> None:
    node.input[:] = map(rename, list(node.input))
    node.output[:] = map(rename, list(node.output))
    node.name = next(filter(None, node.output), "")
    for inner in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        for named in (*inner.input, *inner.output, *inner.initializer, *inner.value_info):
            named.name = rename(named.name)
        for each in inner.node:
            _rename(each, rename)


def standalone(node: Node) -> bytes:
    """A carried node as a model of its own at its source's opset: the node's inputs in order, and its one result."""
    assert isinstance(node.op, Carried)
    model = ModelProto.FromString(node.op.model)
    result = model.graph.output[node.op.index].name
    del model.graph.output[:]
    model.graph.output.add(name=result)
    for port, tensor in zip([*model.graph.input, *model.graph.output], [*node.inputs, node], strict=True):
        shape = [None if isinstance(size, Size) else int(size) for size in tensor.shape]
        port.type.CopyFrom(helper.make_tensor_type_proto(element_type(tensor.dtype), shape))
    return bytes(model.SerializeToString())
