"""The ONNX graph under construction: what an emitter is handed."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import AttributeProto, NodeProto, TensorProto, ValueInfoProto, helper

from netferry.ir import INDEX, DType, Input, Names, Network, Node, Size, Weights, is_open, spell
from netferry.options import WriteOptions
from netferry.targets.legalize import Table


@cache
def element_type(dtype: DType) -> int:
    return int(helper.np_dtype_to_tensor_dtype(dtype))


def port(name: str, node: Node) -> ValueInfoProto:
    shape = [repr(size) if isinstance(size, Size) else int(size) for size in node.shape]
    return helper.make_tensor_value_info(name, element_type(node.dtype), shape)


def _attribute(name: str, value: Any) -> AttributeProto:
    # The library's way is slow at telling a list's type, and these are most of a network's attributes.
    if type(value) is tuple and set(map(type, value)) == {int}:
        return AttributeProto(name=name, ints=value, type=AttributeProto.INTS)
    return helper.make_attribute(name, value)


class Graph:
    """An emitter is called as `emit(graph, op, *input_names)` and returns the name of its result.

    `graph.node` is the node being emitted.
    """

    node: Node

    def __init__(self, network: Network, table: Table, options: WriteOptions) -> None:
        self.opset = options.opset
        self.nodes: list[NodeProto] = []
        self.initializers: dict[str, Weights] = {}
        self.names = Names(network)
        self._made: dict[object, str] = {}
        self._constants: dict[Weights, str] = {}
        for node in network.nodes:
            if node.weights is None and not isinstance(node.op, Input):
                self.node = node
                first = len(self.nodes)
                self._call_it(self.names[node], table.emitter(node, options)(self, node.op, *self._inputs()), first)
        for name, self.node in network.outputs.items():
            if self.node.weights:
                self._call_it(name, self.stored(self.node.weights), len(self.nodes))
            elif self.names[self.node] != name:
                self._call_it(name, self.names[self.node], len(self.nodes))
        # An emitter may have respelt a constant input and left the original unused.
        read = {name for node in self.nodes for name in _names_read(node)}
        self.initializers = {name: weights for name, weights in self.initializers.items() if name in read}

    def _inputs(self) -> list[str]:
        return [self.stored(used.weights) if used.weights else self.names[used] for used in self.node.inputs]

    def _call_it(self, name: str, result: str, first: int) -> None:
        if len(self.nodes) == first or self.nodes[-1].output != [result] or result in self._made.values():
            self.add("Identity", result)
        self.nodes[-1].name = self.nodes[-1].output[0] = name

    def fresh(self, hint: str) -> str:
        return self.names.within(self.node.location.layer, hint)

    def add_many(self, op_type: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        """A node with several outputs. `domain=` names a custom domain."""
        outputs = [self.fresh(op_type) for _ in range(count)]
        node = NodeProto(
            op_type=op_type, input=inputs, output=outputs, name=outputs[0], domain=attributes.pop("domain", None)
        )
        node.attribute.extend(_attribute(key, value) for key, value in sorted(attributes.items()) if value is not None)
        self.nodes.append(node)
        return outputs

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        return self.add_many(op_type, 1, *inputs, **attributes)[0]

    def stored(self, weights: Weights) -> str:
        if weights not in self._constants:
            self._constants[weights] = self.fresh("constant")
            self.initializers[self._constants[weights]] = weights
        return self._constants[weights]

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = None) -> str:
        """In the type of the node being emitted, unless told otherwise."""
        return self.stored(Weights.of(values, self.node.dtype if dtype is None else dtype))

    def cast(self, name: str, dtype: DType) -> str:
        return self.add("Cast", name, to=element_type(dtype))

    def sizes(self, sizes: Sequence[int]) -> str:
        """An int64 vector. Open sizes are computed from the inputs' shapes."""
        if not is_open(tuple(sizes)):
            return self.constant(np.array(sizes), INDEX)
        parts = [spell(size, lambda number: self.sizes([number]), self._axis, self._binary) for size in sizes]
        return parts[0] if len(parts) == 1 else self.add("Concat", *parts, axis=0)

    def scalar(self, size: int) -> str:
        if not is_open(size):
            return self.constant(size, INDEX)
        return self.add("Gather", self.sizes([size]), self.constant(0, INDEX))

    def _axis(self, name: str, axis: int) -> str:
        if (name, axis) not in self._made:
            self._made[name, axis] = self.add("Gather", self.add("Shape", name), self.sizes([axis]))
        return self._made[name, axis]

    def _binary(self, function: str, a: str, b: str) -> str:
        if function in ("min", "max"):  # Min and Max take no integers before opset 12.
            return self.add("Where", self.add("Less" if function == "min" else "Greater", a, b), a, b)
        return self.add(function.capitalize(), a, b)


def _names_read(node: NodeProto) -> list[str]:
    graphs = (attribute.g for attribute in node.attribute if attribute.type == AttributeProto.GRAPH)
    return [*node.input, *(name for graph in graphs for each in graph.node for name in _names_read(each))]


def tensor_header(name: str, weights: Weights) -> TensorProto:
    return TensorProto(name=name, dims=weights.shape, data_type=element_type(weights.dtype))
