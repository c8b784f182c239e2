"""The optimisation profile: the smallest, the usual and the largest size of each open axis."""

from collections.abc import Callable, Mapping
from functools import partial

from netferry.errors import Error, require
from netferry.ir import Network, Node, Shape, is_open
from netferry.ir.open_sizes import open_axes, resized
from netferry.ir.sizes import substitute
from netferry.options import WriteOptions
from netferry.targets.legalize import Table

DEFAULT_MAX_BATCH = 8
_STRIDES = (1, 8, 32, 64, 128)  # Many networks take only multiples of one of these.

Axes = Mapping[str, int]  # By the name of the axis.


def _by_axis(network: Network, sizes: Axes) -> Callable[[str, int], int]:
    return lambda name, axis: sizes[repr(network.inputs[name].shape[axis])]


def _takes(network: Network, accepts: Callable[[Node], bool], sizes: Axes) -> bool:
    """Whether every op's shape rule holds at these sizes, which TensorRT demands of a profile's bounds."""
    nodes: dict[Node, Node] = {}
    try:
        for node in network.nodes:
            nodes[node] = resized(node.op, _by_axis(network, sizes))(*(nodes[used] for used in node.inputs))
            if not accepts(nodes[node]):
                return False
    except (Error, ZeroDivisionError):
        return False
    return True


def _furthest(takes: Callable[[Axes], bool], usual: Axes, reach: Callable[[int], int]) -> Axes:
    """The heights and widths, each moved by as much of its reach as the network takes."""
    for share in (1, 0.5, 0.25):
        for stride in _STRIDES:
            moved = {name: size + int(reach(size) * share / stride) * stride for name, size in usual.items()}
            moved |= {name: size for name, size in usual.items() if name == "batch"}
            if moved != usual and takes(moved):
                return moved
    return usual


def bounds(network: Network, table: Table, options: WriteOptions) -> dict[str, tuple[Shape, ...]]:
    """The three shapes of each input that has an open axis."""
    declared = open_axes(network)
    require("batch" in declared or not options.max_batch, "--max-batch bounds an open batch", "Add --dynamic batch")
    takes = partial(_takes, network, partial(table.accepts, options=options))
    least = _furthest(takes, declared, lambda size: -(size // 2))
    most = _furthest(takes, declared, lambda size: max(size, 128))
    batch = declared.get("batch", 1)
    max_batch = options.max_batch or max(batch, DEFAULT_MAX_BATCH)
    corners = {**least, "batch": 1}, {**declared, "batch": min(batch, max_batch)}, {**most, "batch": max_batch}
    return {
        name: tuple(substitute(node.shape, _by_axis(network, sizes)) for sizes in corners)
        for name, node in network.inputs.items()
        if is_open(node.shape)
    }
