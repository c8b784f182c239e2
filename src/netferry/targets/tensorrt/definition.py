"""TensorRT's network definition under construction: what an emitter is handed."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from netferry.errors import Error, Location, at, here, printable, require
from netferry.ir import INDEX, Array, DType, Names, Network, Node, Shape, is_open, shape_text, spell
from netferry.options import WriteOptions
from netferry.targets.legalize import Table
from netferry.targets.tensorrt.library import Library

Tensor = Any
Layer = Any
INT32 = np.dtype("int32")
_TYPES = ("float32", "float16", "int64", "int32", "int8", "uint8", "bool")
_SIZE_FUNCTIONS = {"add": "SUM", "mul": "PROD", "div": "FLOOR_DIV", "min": "MIN", "max": "MAX"}
_MOST_AXES = 8
_LONGEST_NAME = 900  # Characters of up to four bytes, in a limit of 4096.


def _legal(name: str) -> str:
    return printable(name)[:_LONGEST_NAME]


def axis_mask(axes: Iterable[int]) -> int:
    return sum(1 << axis for axis in axes)


class Definition:
    """An emitter is called as `emit(definition, op, *input_nodes)` and returns the tensor of its result.

    `definition[node]` is an input's tensor, and `definition.node` the node being emitted. TensorRT copies no weights,
    so this must outlive the build.
    """

    node: Node

    def __init__(self, library: Library, network: Network, table: Table, options: WriteOptions) -> None:
        self.library, self.trt, self.builder = library, library.trt, library.builder()
        self.network = library.network(self.builder)
        self.tensors: dict[Node, Tensor] = {}
        self.sources: dict[str, Location] = {}  # By the names of layers.
        self._table, self._options, self._names = table, options, Names(network, _legal)
        self._inputs = network.inputs
        self._held: list[Array] = []
        self._computed: dict[str, Tensor] = {}
        self._latest: tuple[Layer, Tensor] = (None, None)
        with library.listening():
            for name, node in network.inputs.items():
                self.tensors[node] = self._input(name, node)
            self.emit(network.nodes)
            for name, self.node in network.outputs.items():
                with at(self.node.location):
                    self._output(name, self.node)

    def _input(self, name: str, node: Node) -> Tensor:
        shape = [-1 if is_open(size) else size for size in node.shape]
        tensor = self._checked(self.network.add_input, name, self.type(node.dtype), shape)
        for axis, size in enumerate(node.shape):
            if is_open(size):
                tensor.set_dimension_name(axis, repr(size))
        return tensor

    def _output(self, name: str, node: Node) -> None:
        tensor = self[node]
        if node.weights or tensor.name != name or tensor.is_network_input:
            require(name not in self._inputs, f"TensorRT cannot have {name!r} as both an input and an output")
            tensor = self.add("identity", tensor)
            self._call_it(name)
        self._checked(lambda: self.network.mark_output(tensor) or tensor.name == name or None)

    def emit(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node.weights is None and node not in self.tensors:
                with at(node.location):
                    require(node.rank <= _MOST_AXES, f"TensorRT's tensors have at most {_MOST_AXES} axes")
                    self.node, self._latest = node, (None, None)
                    tensor = self._table.emitter(node, self._options)(self, node.op, *node.inputs)
                    self.tensors[node] = tensor if tensor is self._latest[1] else self.add("identity", tensor)
                    self._call_it(self._names[node])
                    self._check_shape(node)

    def _check_shape(self, node: Node) -> None:
        got = self._checked(lambda: tuple(self.tensors[node].shape))
        if len(got) != node.rank or any(size not in (-1, want) for size, want in zip(got, node.shape, strict=True)):
            raise Error(f"{self.library.title} makes its result {shape_text(got)}, not {shape_text(node.shape)}")

    def _checked(self, call: Any, *arguments: Any) -> Any:
        """TensorRT fails by giving None, by logging alone, or by an exception from its bindings."""
        reason = "it gave no reason"
        try:
            result = call(*arguments)
        except (TypeError, ValueError, RuntimeError) as error:
            result, reason = None, str(error).partition("\n")[0]
        if result is None or self.library.errors:
            raise Error(f"{self.library.title} refuses it: {next(iter(self.library.errors), reason)}")
        return result

    def _call_it(self, name: str) -> None:
        layer, tensor = self._latest
        layer.name = tensor.name = name
        self.sources[name] = here()

    def named(self, layer: Layer, hint: str, output: int = 0) -> Tensor:
        """The result of a new layer. Both are called after the source layer."""
        self._latest = layer, layer.get_output(output)
        self._call_it(self._names.within(here().layer, hint))
        return self._latest[1]

    def add(
        self, kind: str, *arguments: Any, inputs: Mapping[int, Tensor] | None = None, output: int = 0, **settings: Any
    ) -> Tensor:
        """Calls `add_<kind>`, sets its attributes, and then its further inputs, by their index."""

        def make() -> Layer:
            if (layer := getattr(self.network, f"add_{kind}")(*arguments)) is not None:
                for name, value in settings.items():
                    setattr(layer, name, value)
                for index, tensor in (inputs or {}).items():
                    layer.set_input(index, tensor)
            return layer

        return self.named(self._checked(make), kind.removesuffix("_nd").removesuffix("_v2"), output)

    def __getitem__(self, node: Node) -> Tensor:
        if node not in self.tensors:
            assert node.weights
            self.tensors[node] = self.constant(node.weights.read(), node.dtype)
        return self.tensors[node]

    def type(self, dtype: DType) -> Any:
        require(dtype.name in _TYPES, f"TensorRT has no tensors of type {dtype}")
        return getattr(self.trt, dtype.name)

    def weights(self, values: Array | None) -> Any:
        if values is None or not values.size:
            return self.trt.Weights(self.type(self.node.dtype if values is None else values.dtype))
        self._held.append(held := np.require(values.reshape(-1), requirements=("C", "A")))
        return self.trt.Weights(self.type(held.dtype), held.ctypes.data, held.size)

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = None, rank: int = 0) -> Tensor:
        """In the emitted node's type unless told otherwise, and with axes of size 1 in front up to `rank`."""
        array = np.asarray(values, self.node.dtype if dtype is None else dtype)
        return self.add("constant", (1,) * (rank - array.ndim) + array.shape, self.weights(array))

    def elementwise(self, operation: str, a: Tensor, b: Tensor) -> Tensor:
        return self.add("elementwise", a, b, getattr(self.trt.ElementWiseOperation, operation))

    def cast(self, tensor: Tensor, dtype: DType) -> Tensor:
        return tensor if tensor.dtype == self.type(dtype) else self.add("cast", tensor, self.type(dtype))

    def reshape(self, tensor: Tensor, shape: Shape) -> Tensor:
        if is_open(shape):
            return self.add("shuffle", tensor, zero_is_placeholder=False, inputs={1: self.sizes(shape)})
        return self.add("shuffle", tensor, zero_is_placeholder=False, reshape_dims=shape)

    def viewed(self, node: Node, shape: Shape) -> Tensor:
        """An input in another shape."""
        if node.weights:
            return self.constant(node.weights.read().reshape(shape), node.dtype)
        return self.reshape(self[node], shape)

    def aligned(self, *nodes: Node) -> list[Tensor]:
        """Inputs at the rank of the result: TensorRT broadcasts sizes, but not ranks."""
        rank = self.node.rank
        return [self[x] if x.rank == rank else self.viewed(x, (1,) * (rank - x.rank) + x.shape) for x in nodes]

    def slice(self, tensor: Tensor, starts: Shape, shape: Shape, steps: Shape, fill: float | None = None) -> Tensor:
        fixed = [(0,) * len(sizes) if is_open(sizes) else sizes for sizes in (starts, shape)]
        inputs = {index: self.sizes(sizes) for index, sizes in ((1, starts), (2, shape)) if is_open(sizes)}
        if fill is None:
            return self.add("slice", tensor, *fixed, steps, inputs=inputs)
        inputs[4] = self.constant(fill)
        return self.add("slice", tensor, *fixed, steps, mode=self.trt.SampleMode.FILL, inputs=inputs)

    def sizes(self, sizes: Shape) -> Tensor:
        """An int64 vector. Open sizes are computed from the inputs' shapes."""
        key = repr(tuple(sizes))
        if key not in self._computed:
            if not is_open(tuple(sizes)):
                tensor = self.constant(sizes, INDEX)
            elif len(sizes) > 1:
                tensor = self.add("concatenation", [self.sizes((size,)) for size in sizes], axis=0)
            else:
                tensor = spell(sizes[0], lambda number: self.sizes((number,)), self._axis, self._binary)
            self._computed[key] = tensor
        return self._computed[key]

    def count(self, size: int) -> Tensor:
        """A size as an int32 scalar."""
        return self.cast(self.reshape(self.sizes((size,)), ()), INT32) if is_open(size) else self.constant(size, INT32)

    def _axis(self, name: str, axis: int) -> Tensor:
        return self.slice(self.add("shape", self[self._inputs[name]]), (axis,), (1,), (1,))

    def _binary(self, function: str, a: Tensor, b: Tensor) -> Tensor:
        return self.elementwise(_SIZE_FUNCTIONS[function], a, b)
