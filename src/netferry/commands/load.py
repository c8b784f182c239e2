"""What `netferry.load` gives: a source model that Python can look at and evaluate."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from netferry.errors import Error, require
from netferry.ir import Array, DType, evaluate, ports, shape_text
from netferry.readers import loading
from netferry.results import Port


def _feed(name: str, given: ArrayLike, dtype: DType) -> Array:
    try:
        array = np.asarray(given)
    except ValueError:
        array = np.asarray(None)
    require(array.dtype.kind in "buif", f"the input {name!r} is not an array of real numbers")
    if dtype.kind != "f":
        with np.errstate(invalid="ignore"):
            exact = np.array_equal(array.astype(dtype), array)
        require(exact, f"the input {name!r} is {dtype}, which cannot hold the values given", "Round and clip them")
    return array


class Model:
    """A source model as netferry read it. `load` makes one."""

    def __init__(self, loaded: loading.Loaded, warnings: Sequence[str]) -> None:
        self._loaded = loaded
        self.format: str = loaded.files.format
        self.inputs: tuple[Port, ...] = ports.input_ports(loaded.network)
        self.outputs: tuple[Port, ...] = ports.output_ports(loaded.network)
        self.layers: tuple[str, ...] = tuple(loaded.network.taps)
        self.warnings: tuple[str, ...] = tuple(warnings)

    def run(self, inputs: ArrayLike | Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Evaluate it in NumPy, on one array or on arrays by name. This is the reference: exact, not fast."""
        names = [port.name for port in self.inputs]
        given = inputs if isinstance(inputs, Mapping) else {names[0]: inputs}
        require(set(given) == set(names), f"the model's inputs are {', '.join(names)}", "Give an array for each")
        feeds = {port.name: _feed(port.name, given[port.name], np.dtype(port.dtype)) for port in self.inputs}
        network = self._loaded.fitting({name: array.shape for name, array in feeds.items()})
        for name, node in network.inputs.items():
            if feeds[name].shape != node.shape:
                cause = f"the input {name!r} is {shape_text(node.shape)}, not {shape_text(feeds[name].shape)}"
                raise Error(cause, "Load the model with that input_shape, or with dynamic")
        return {name: np.array(result) for name, result in evaluate(network, feeds).items()}
