"""Open axes are proven by building the network again at a second size: it must come out as the same graph."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from netferry.errors import Error, reworded
from netferry.ir import Network, Node, Size

# What to add to the height and the width. Odd sizes test the most, but many networks take multiples of a stride only.
_GROWTH = ((5, 11), (32, 64), (64, 128), (128, 256), (384, 768))
_SMALL = 2**16
_sizes: ContextVar[Mapping[str, int] | None] = ContextVar("sizes", default=None)


@contextmanager
def at_sizes(sizes: Mapping[str, int]) -> Iterator[None]:
    """Networks that are read inside have their open axes at these sizes."""
    token = _sizes.set(sizes)
    try:
        yield
    finally:
        _sizes.reset(token)


def trial_size(label: str, declared: int) -> int:
    return (_sizes.get() or {}).get(label, declared)


def open_axes(network: Network) -> dict[str, int]:
    return {repr(size): int(size) for node in network.inputs.values() for size in node.shape if isinstance(size, Size)}


def at_second_size(network: Network, read: Callable[[], Network]) -> Network | None:
    """The network read at other sizes of its open axes, or None if it has none."""
    axes = open_axes(network)
    if not axes:
        return None
    failure = None
    for height, width in _GROWTH[: 1 if axes.keys() == {"batch"} else None]:
        growth = {"batch": 1, "height": height, "width": width}
        samples = {name: size + growth[name.rpartition("_")[2]] for name, size in axes.items()}
        try:
            with at_sizes(samples):
                return read()
        except Error as error:
            context = f"the input's shape cannot stay open: at {', '.join(f'{k} {v}' for k, v in samples.items())}, "
            failure = reworded(error, context=context, cure="Convert with that size fixed")
    assert failure
    raise failure


def _alike(a: Node, b: Node) -> bool:
    if a.weights and b.weights:
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return False
        return a.weights.size > _SMALL or np.array_equal(a.weights.read(), b.weights.read(), equal_nan=True)
    return repr(a.op) == repr(b.op) and len(a.inputs) == len(b.inputs)  # An open size prints as its formula.


def require_same_graph(first: Network, second: Network) -> None:
    for a, b in itertools.zip_longest(first.nodes, second.nodes):
        if not (a and b and _alike(a, b)):
            cause = "the input's shape cannot stay open: this layer is built for one size"
            raise Error(cause, "Convert with that size fixed", (a or b).location)
