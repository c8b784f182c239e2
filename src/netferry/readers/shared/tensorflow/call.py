"""One node as its builder sees it, and the table of builders."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from netferry.errors import Error, Unsupported, either, require, require_supported, warn
from netferry.formats.graphdef import STORAGE, Attribute, NodeDef
from netferry.ir import FLOAT, INDEX, Array, Detector, DType, Node, Shape, Weights, constant, shape_text
from netferry.ops import Window
from netferry.readers.shared.known import Known
from netferry.readers.shared.tensorflow.tensors import NCHW, Order, Tensor, folded, plain_order

Builder = Callable[..., Tensor | Sequence[Tensor]]
BUILDERS: dict[str, Builder] = {}
OPENCV_BUILDERS: dict[str, Builder] = {}  # The ops that only a text graph has, or that mean something else there.
COPIES = (
    "Identity", "StopGradient", "PreventGradient", "Snapshot", "CheckNumerics", "EnsureShape", "PlaceholderWithDefault",
    "Dropout",
)  # fmt: skip
# Types, counts of inputs, and hints for TensorFlow's own kernels.
_HARMLESS = frozenset([
    "N", "U", "Index", "SrcT", "dtype", "index_type", "out_type", "output_type", "shape", "message", "seed", "seed2",
    "use_cudnn_on_gpu", "exponential_avg_factor", "incompatible_shape_error", "grad_a", "grad_b", "grad_x", "grad_y",
    "validate_indices", "sorted", "explicit_paddings", "group_by_classes", "bad_indices_policy", "out_idx",
])  # fmt: skip
B = TypeVar("B", bound=Builder)
T = TypeVar("T")
_LONGEST_VECTOR = 2**16


def builds(*names: str, table: dict[str, Builder] = BUILDERS) -> Callable[[B], B]:
    """A builder takes the `Call`, and then a `Tensor` for each input."""

    def register(builder: B) -> B:
        table.update(dict.fromkeys(names, builder))
        return builder

    return register


def computing_type(stored: DType) -> DType:
    """All floats are computed in float32, and int32 in int64."""
    return FLOAT if stored.kind == "f" else INDEX if stored == np.int32 else stored


@dataclass(frozen=True)
class Batched:
    """What a SpaceToBatchND was given. `before` and `after` pad the spatial axes of `x`."""

    x: Node
    block: Shape
    before: Shape
    after: Shape


@dataclass
class Scope:
    """What the nodes of one graph share."""

    in_opencv: bool = False  # The graph is in OpenCV's dialect.
    has_new_classes: bool = False  # `--classes` overrules the count that a head states.
    ends: Sequence[str] = ()  # The nodes that no other reads.
    detections: dict[str, Node] = field(default_factory=dict)  # Each DetectionOutput as one op, by its name.
    detectors: dict[str, Detector] = field(default_factory=dict)  # Of the other nodes that suppress boxes.
    poolings: dict[Node, tuple[Node, Window]] = field(default_factory=dict)  # By the node that holds their winners.
    made: dict[Hashable, Node] = field(default_factory=dict)  # See `Call.once`.
    known: Known = field(default_factory=Known)
    batched: dict[Node, Batched] = field(default_factory=dict)  # By the node that holds the result.


class Call:
    """Remembers which attributes were asked for, so that the rest can be reported."""

    def __init__(self, node: NodeDef, scope: Scope) -> None:
        self.node, self.op, self.scope = node, node.op, scope
        self.in_opencv = scope.in_opencv
        self.asked: set[str] = set()

    def require_all_asked(self) -> None:
        """TensorFlow gives a new attribute a default that changes nothing, and OpenCV passes over unknown ones."""
        for name, value in self.node.attributes.items():
            if name in self.asked or name in _HARMLESS or name.startswith(("T", "_")):
                continue
            cause = f"the attribute `{name}` of {self.op} is not known"
            require_supported(self.in_opencv or not value, f"{cause}, and may change the results")
            warn(f"{cause}, and is ignored")

    def has(self, name: str) -> bool:
        return self.node.attributes.get(name) is not None

    def _attribute(self, name: str, default: T | None, wanted: str, fits: Callable[[Attribute], bool]) -> T:
        self.asked.add(name)
        value: Any = self.node.attributes.get(name)
        if value is None:
            require(default is not None, f"the attribute `{name}` is missing", f"Give it {wanted}")
            value = default
        require(fits(value), f"the attribute `{name}` must be {wanted}")
        result: T = value
        return result

    def integer(self, name: str, default: int | None = None) -> int:
        return self._attribute(name, default, "a whole number, as `i`", lambda value: type(value) is int)

    def number(self, name: str, default: float | None = None) -> float:
        def fits(value: Attribute) -> bool:
            return isinstance(value, float) and bool(np.isfinite(value))

        return self._attribute(name, default, "a finite number, as `f`", fits)

    def flag(self, name: str, default: bool = False) -> bool:
        return self._attribute(name, default, "true or false, as `b`", lambda value: isinstance(value, bool))

    def choice(self, name: str, *choices: str) -> str:
        """The first is the default."""
        return self._attribute(name, choices[0], either(choices), lambda value: value in choices)

    def integers(self, name: str, default: Shape | None = None) -> Shape:
        def fits(value: Attribute) -> bool:
            return isinstance(value, tuple) and all(type(item) is int for item in value)

        return self._attribute(name, default, "a list of whole numbers", fits)

    def tensor(self, name: str) -> Weights:
        return self._attribute(name, None, "a tensor of numbers", lambda value: isinstance(value, Weights))

    def numbers(self, name: str) -> tuple[float, ...]:
        """A tensor attribute's values, or none."""
        if not self.has(name):
            return ()
        require(self.tensor(name).size <= _LONGEST_VECTOR, f"the attribute `{name}` is absurdly long")
        return tuple(map(float, self.tensor(name).read().flat))

    def stored_type(self, name: str, default: str = "float") -> DType:
        kind: str = self._attribute(name, default, "a type", lambda value: isinstance(value, str))
        require_supported(kind in STORAGE, f"tensors of the type {kind} are not supported")
        return FLOAT if kind == "bfloat16" else np.dtype(STORAGE[kind][0])

    @property
    def map_order(self) -> Order:
        """The order in which its maps are channels-first."""
        return NCHW if self.choice("data_format", "NHWC", "NCHW") == "NHWC" else plain_order(4)

    def spatial(self, values: Shape, what: str) -> Shape:
        """The height and width among four numbers in the order of `data_format`."""
        require(len(values) == 4, f"its {what} must be four numbers")
        batch, channels, height, width = (values[axis] for axis in self.map_order)
        require(batch == channels == 1, f"its {what} must be 1 along the batch and the channels")
        return height, width

    def known(self, tensor: Tensor) -> Array | None:
        """A small tensor's values, if they are known before the network runs."""
        values = self.scope.known.value(tensor.node)
        return None if values is None else values.transpose(np.argsort(tensor.order))

    def values(self, tensor: Tensor, what: str) -> Array:
        values = self.known(tensor)
        if values is not None:
            return values
        if self.scope.known.varies(tensor.node):
            cause = f"its {what} cannot depend on the values of an input"
            raise Unsupported(cause)
        raise Error(f"its {what} cannot be worked out", "If it follows from the input's size, leave out --dynamic")

    def sizes(self, tensor: Tensor, what: str) -> Shape:
        require(tensor.node.dtype.kind in "iu", f"its {what} must be whole numbers")
        return tuple(self.values(tensor, what).reshape(-1).tolist())

    def size(self, tensor: Tensor, what: str) -> int:
        sizes = self.sizes(tensor, what)
        require(len(sizes) == 1, f"its {what} must be one number")
        return sizes[0]

    def scalar(self, tensor: Tensor) -> float | None:
        """The number in a tensor that is known to be a single one."""
        values = self.known(tensor) if tensor.node.shape in ((), (1,)) else None
        return None if values is None or values.dtype == object else float(values.item())

    def weights(self, tensor: Tensor) -> Weights | None:
        """The values of a tensor that constants alone lead to."""
        return None if self.scope.known.varies(tensor.node) else folded(tensor.plain).weights

    def once(self, tensor: Tensor, make: Callable[[], Node], *details: Hashable) -> Node:
        """What this node makes of a stored tensor. The trips of a loop share it, or each would store its own."""
        key = self.node.name, tensor.node, tensor.order, *details
        if key not in self.scope.made:
            self.scope.made[key] = make()
        return self.scope.made[key]

    def trained(self, tensor: Tensor) -> Tensor:
        """Marks stored floats as a layer's weights, which a frozen graph does not tell from its other constants.

        A single number is taken for a setting. A text graph spells that as a vector of one.
        """
        weights = tensor.node.weights
        if not weights or weights.dtype != FLOAT or not tensor.rank or (self.in_opencv and weights.size == 1):
            return tensor
        return tensor.holding(self.once(tensor, lambda: constant(replace(weights, trained=True)), "trained"))

    def vector(self, tensor: Tensor, count: int, what: str) -> Node:
        """One trained number for each channel."""
        cause = f"its {what} is {shape_text(tensor.shape)}, and there are {count} channels"
        require(tensor.shape == (count,), cause, "Check that the weights are those of this network")
        weights = self.weights(tensor)
        return self.once(tensor, lambda: constant(weights.finite())) if weights else tensor.node


def floats(*tensors: Tensor) -> None:
    for tensor in tensors:
        require(tensor.node.dtype == FLOAT, f"it needs floats, and is given {tensor.node.dtype}")


def numbers(call: Call, *tensors: Tensor) -> None:
    """Narrow integers would have to wrap round, which few targets can do."""
    require_supported(
        call.in_opencv or call.node.attributes.get("T") != "uint8", "arithmetic on uint8 is not supported"
    )
    for tensor in tensors:
        require_supported(tensor.node.dtype in (FLOAT, INDEX), f"arithmetic on {tensor.node.dtype} is not supported")
