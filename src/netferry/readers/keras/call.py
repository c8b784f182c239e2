"""One call of a layer as its builder sees it, and the table of builders."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from netferry.errors import Error, counted, either, require, require_supported
from netferry.ir import Node, Shape, Weights, constant, shape_text
from netferry.readers.keras.config import Layer, plain
from netferry.readers.keras.era import Era
from netferry.readers.keras.store import MISFIT, Store
from netferry.readers.shared.tensorflow.tensors import Order, Tensor, channels_first, plain_order

Builder = Callable[..., Tensor | Sequence[Tensor]]
BUILDERS: dict[str, Builder] = {}
B = TypeVar("B", bound=Builder)
# Settings that matter only in training, or that say again what the graph says.
_HARMLESS_ENDINGS = ("initializer", "regularizer", "constraint", "init")
_HARMLESS = frozenset([
    "name", "trainable", "dtype", "batch_input_shape", "batch_shape", "input_shape", "input_dtype", "input_dim",
    "input_length", "autocast", "momentum", "renorm_clipping", "renorm_momentum", "synchronized", "fused",
    "virtual_batch_size", "seed", "unit_forget_bias", "implementation", "unroll", "zero_output_for_mask",
])  # fmt: skip


def builds(*kinds: str) -> Callable[[B], B]:
    """A builder takes the `Call`, and then a `Tensor` of floats for each input."""

    def register(builder: B) -> B:
        BUILDERS.update(dict.fromkeys(kinds, builder))
        return builder

    return register


def ranks(*patterns: str) -> list[str]:
    """The classes for one, two and three spatial axes."""
    return [pattern.format(rank) for pattern in patterns for rank in (1, 2, 3)]


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _are_whole(values: object, count: int | None = None) -> bool:
    return isinstance(values, list) and count in (None, len(values)) and all(type(each) is int for each in values)


class Call:
    """Remembers which settings were asked for, so that any other can be refused."""

    def __init__(self, layer: Layer, era: Era, store: Store | None, is_training: bool = False) -> None:
        self.layer, self.kind, self.era, self.is_training = layer, layer.kind, era, is_training
        self._store = store
        self._asked: set[str] = set()

    def inner(self, layer: Layer) -> "Call":
        return Call(layer, self.era, self._store, self.is_training)

    def get(self, name: str, default: Any = None) -> Any:
        self._asked.add(name)
        value = self.layer.config.get(name)
        return default if value is None else plain(value)

    def ignore(self, *names: str) -> None:
        self._asked.update(names)

    def ignore_the_rest(self) -> None:
        self._asked.update(self.layer.config)

    def require_all_asked(self) -> None:
        """Keras gives a new setting a default that changes nothing."""
        for name, value in self.layer.config.items():
            is_known = name in self._asked or name in _HARMLESS or name.endswith(_HARMLESS_ENDINGS)
            require_supported(is_known or not value, f"the setting `{name}` of {self.kind} is not supported")

    def require_predicting(self) -> None:
        cause = "it is called with `training` true, so it acts as in training even when the model predicts"
        require_supported(not self.is_training, cause, "Build the model without that argument, and save it again")

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.get(name, default))

    def integer(self, name: str, default: int | None = None) -> int:
        return self.integers(name, 1, default)[0]

    def integers(self, name: str, count: int | None = None, default: int | Shape | None = None) -> Shape:
        """One number stands for as many as are needed."""
        value = self.get(name, list(default) if isinstance(default, tuple) else default)
        values = value if isinstance(value, list) else [value] * (count or 1)
        wanted = counted(count, "whole number") if count else "some whole numbers"
        require(_are_whole(values, count), f"its `{name}` must be {wanted}")
        return tuple(values)

    def pairs(self, name: str, count: int) -> tuple[Shape, Shape]:
        """Before and after each spatial axis."""
        value = self.get(name)
        values = value if isinstance(value, list) else [value] * count
        values = [values] if count == 1 and _are_whole(values, 2) else values
        pairs = [each if isinstance(each, list) else [each, each] for each in values]
        fits = len(pairs) == count and all(_are_whole(pair, 2) and min(pair) >= 0 for pair in pairs)
        require(fits, f"its `{name}` must be two counts for each of {count} axes")
        return tuple(pair[0] for pair in pairs), tuple(pair[1] for pair in pairs)

    def number(self, name: str, default: float | None = None) -> float:
        value = self.get(name, default)
        if isinstance(value, dict):  # Keras 2.2 wrapped NumPy's numbers.
            value = value.get("value")
        require(is_number(value), f"its `{name}` must be a finite number")
        return float(value)

    def choice(self, name: str, *choices: str) -> str:
        """The first is the default."""
        value: str = self.get(name, choices[0])
        require_supported(value in choices, f"its `{name}` is {str(value)[:100]}, and must be {either(choices)}")
        return value

    @property
    def spatial_rank(self) -> int:
        """As the class's name says."""
        return next((int(each) for each in self.kind if each.isdigit()), 2)

    @property
    def map_order(self) -> Order:
        """The order in which its maps are channels-first."""
        follows_others = self.era.is_channels_first and self.spatial_rank > 1
        formats = ("channels_first", "channels_last") if follows_others else ("channels_last", "channels_first")
        is_first = self.choice("data_format", *formats) == "channels_first"
        return (plain_order if is_first else channels_first)(self.spatial_rank + 2)

    def weights(self, role: str, *shape: int) -> Weights:
        """Zeros where a network is only inspected."""
        needed = Weights.filled(shape, 0)
        stored = self._store.take(self.layer, role) if self._store else needed
        if stored.shape != shape:
            cause = f"its {role} is {shape_text(stored.shape)} in the file, and the layer needs {shape_text(shape)}"
            raise Error(cause, f"{MISFIT}, and any --input-shape")
        return stored.finite()

    def optional(self, role: str, switch: str, *shape: int) -> Node | None:
        return constant(self.weights(role, *shape)) if self.flag(switch, True) else None

    def biases(self, count: int) -> list[Node]:
        """The bias, if it has one."""
        return list(filter(None, [self.optional("bias", "use_bias", count)]))
