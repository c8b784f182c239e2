"""A module's source in the making. An emitter is given this, an op and its input nodes, and returns an expression."""

from collections import defaultdict
from collections.abc import Mapping

from netferry.errors import Error
from netferry.formats.tensors import WIDTHS
from netferry.ir import DType, Names, Network, Node, Weights, is_open, spell
from netferry.targets.torch import syntax
from netferry.targets.torch.helpers import HELPERS
from netferry.targets.torch.syntax import call, identifier, statement

CHAIN = "x"  # The variable for a result that only the next statement reads.
_SIZE_FORMS = {"add": "({} + {})", "mul": "({} * {})", "div": "({} // {})", "min": "min({}, {})", "max": "max({}, {})"}


def dtype_name(dtype: DType) -> str:
    if dtype.name not in WIDTHS:
        raise Error(f"PyTorch cannot compute in {dtype}", "Convert to ONNX instead")
    return f"torch.{dtype.name}"


class Code:
    node: Node  # The one being emitted.

    def __init__(self, network: Network) -> None:
        self.network = network
        self.members: list[str] = []  # The lines of __init__.
        self.tensors: dict[str, Weights] = {}
        self.ties: dict[str, str] = {}  # Further names of tensors, each with the name that is stored.
        self.helpers: set[str] = set()
        self.sizes: dict[str, str] = {}  # The open axes in use: a variable, and what it is read from.
        self.users: dict[Node, list[Node]] = defaultdict(list)
        for node in network.nodes:
            for used in node.inputs:
                self.users[used].append(node)
        reserved, nothing = {*syntax.GLOBAL_NAMES, *HELPERS, CHAIN}, Network({}, {})
        self.variable = Names(nothing, lambda name: identifier(name, reserved)).fresh
        self._attribute = Names(nothing, lambda name: identifier(name, syntax.MODULE_ATTRIBUTES)).fresh
        self.values = {node: self.variable(name) for name, node in network.inputs.items()}
        self._axes: dict[tuple[str, int], str] = {}
        self._named: set[str] = set()
        self._modules: dict[object, str] = {}
        self._homes: dict[Weights, str] = {}

    def __call__(self, node: Node) -> str:
        """An expression for a node's value that is safe wherever it is put."""
        if node not in self.values:
            assert node.weights
            self.values[node] = self.tensor(node.weights, "constant")
        return self.values[node]

    def scalar(self, node: Node, other: Node) -> str | None:
        """A constant as a plain number, if it is one value and the other operand has the rank and the type."""
        if node.weights and node.weights.size == 1 and node.rank <= other.rank and not other.weights:
            return f"({syntax.number(node.weights.read().item())})"
        return None

    def operands(self, a: Node, b: Node) -> tuple[str, str]:
        return self.scalar(a, b) or self(a), self.scalar(b, a) or self(b)

    def size(self, size: int) -> str:
        text = spell(size, str, self._axis, lambda function, a, b: _SIZE_FORMS[function].format(a, b))
        return text if is_open(size) else str(size)

    def _axis(self, name: str, axis: int) -> str:
        if (name, axis) not in self._axes:
            node = self.network.inputs[name]
            variable = self._axes[name, axis] = self.variable(repr(node.shape[axis]))
            self.sizes[variable] = f"{self(node)}.shape[{axis}]"
        return self._axes[name, axis]

    @property
    def placement(self) -> dict[str, str]:
        """The options for a tensor that is made from nothing."""
        first = next(iter(self.network.inputs.values()))
        return {"dtype": dtype_name(self.node.dtype), "device": f"{self(first)}.device"}

    def helper(self, name: str) -> str:
        self.helpers.add(name)
        return name

    def _module_name(self, role: str) -> str:
        """A layer's first module is called after it, and any other after its role too."""
        layer = self.node.location.layer
        is_first = layer and layer not in self._named
        self._named.add(layer)
        return self._attribute(layer if is_first else f"{layer}_{role}")

    def tensor(self, weights: Weights, role: str, trained: bool = False) -> str:
        """A parameter or a buffer of the network itself."""
        if weights not in self._homes:
            name = self._attribute(f"{self.node.location.layer}_{role}")
            dtype = dtype_name(weights.dtype)
            empty = call("torch.zeros", syntax.sequence(weights.shape), dtype=None if "float32" in dtype else dtype)
            if trained:
                self.members += statement(f"self.{name} = ", call("nn.Parameter", empty))
            else:
                self.members += statement("", call("self.register_buffer", syntax.string(name), empty))
            self._homes[weights], self.tensors[name] = name, weights
        return f"self.{self._homes[weights]}"

    def apply(self, x: Node, role: str, constructor: str, state: Mapping[str, Node] | None = None) -> str:
        """Calls a submodule. One that recurs with the same weights is made once, and weights that recur are tied."""
        weights = {key: node.weights for key, node in (state or {}).items() if node.weights}
        recipe = (constructor, *weights.values()) if weights else self.node
        if recipe not in self._modules:
            name = self._modules[recipe] = self._module_name(role)
            self.members += statement(f"self.{name} = ", constructor)
            if fixed := [
                syntax.string(key) for key in ("weight", "bias") if key in weights and not weights[key].trained
            ]:
                self.members += statement("", call(self.helper("freeze"), f"self.{name}", *fixed))
            for key, values in weights.items():
                self._place(f"{name}.{key}", values)
        return call(f"self.{self._modules[recipe]}", self(x))

    def _place(self, key: str, weights: Weights) -> None:
        """Only like is tied to like: a reader may use one tensor of ones as both a scale and a variance."""
        home = self._homes.setdefault(weights, key)
        if home != key and home.partition(".")[2] == key.partition(".")[2]:
            self.members += statement(f"self.{key} = ", f"self.{home}")
            self.ties[key] = home
        else:
            self.tensors[key] = weights
