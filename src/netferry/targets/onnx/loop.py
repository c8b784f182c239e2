"""Loops in standard ONNX."""

from onnx import helper

from netferry.ir import INDEX, Node
from netferry.ops.loop import Repeat
from netferry.options import WriteOptions
from netferry.targets.legalize import Table
from netferry.targets.onnx.emitters import STANDARD
from netferry.targets.onnx.graph import Graph, element_type, port

LOOP = Table()


@LOOP.emits(Repeat)
def repeat(g: Graph, op: Repeat, *inputs: str) -> str:
    loop, first, options = g.node, len(g.nodes), WriteOptions(opset=g.opset)
    body, carried = op.body(*loop.inputs), [g.fresh("carried") for _ in range(op.carried)]
    names: dict[Node, str] = dict(zip(body.placeholders, [*carried, *inputs[op.carried :]], strict=True))
    for g.node in body.nodes:
        if g.node.weights:
            names[g.node] = g.stored(g.node.weights)
        else:
            names[g.node] = STANDARD.emitter(g.node, options)(g, g.node.op, *map(names.__getitem__, g.node.inputs))
    g.node = loop
    given = [port(g.add("Identity", names[node]), node) for node in body.results]
    trip = helper.make_tensor_value_info(g.fresh("trip"), element_type(INDEX), [])
    graph = helper.make_graph(g.nodes[first:], g.fresh("body"), [trip, *map(port, carried, body.results)], given)
    del g.nodes[first:]
    return g.add_many("Loop", op.carried - 1, "", *inputs[: op.carried], body=graph)[0]
