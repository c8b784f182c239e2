"""Running a network in NumPy: the reference that every artefact is compared with."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from netferry.ir.network import Network, reachable
from netferry.ir.node import Node
from netferry.ir.weights import FLOAT, Array, DType
from netferry.system import progress

# Sees each result as it is made, and returns the array to carry on with.
Observer = Callable[[Node, Array], Array]


def apply(node: Node, arrays: Sequence[Array], precision: DType = FLOAT) -> Array:
    """One node's result from its inputs' arrays, with float32 widened to `precision`."""
    with np.errstate(all="ignore"):
        result = np.asarray(node.op.compute(*arrays), precision if node.dtype == FLOAT else node.dtype)
    if result.shape != node.shape:
        raise RuntimeError(f"{node!r} computed the shape {result.shape}")
    return result


def evaluate_nodes(
    wanted: Iterable[Node], known: Mapping[Node, Array], precision: DType = FLOAT, observe: Observer | None = None
) -> list[Array]:
    """The values of some nodes, given those of others. Holds only the tensors that are still needed."""
    wanted = list(wanted)
    order = [node for node in reachable(wanted, known.__contains__) if node.weights is None]
    pending = Counter([*wanted, *(used for node in order for used in node.inputs)])
    values = {node: np.asarray(known[node], precision if node.dtype == FLOAT else node.dtype) for node in known}

    def take(node: Node) -> Array:
        pending[node] -= 1
        if node not in values:
            return apply(node, [], precision)
        return values[node] if pending[node] else values.pop(node)

    for node in progress.track(order, "Evaluating in NumPy"):
        value = apply(node, [take(used) for used in node.inputs], precision)
        values[node] = observe(node, value) if observe else value
    return [take(node) for node in wanted]


def evaluate(
    network: Network, feeds: Mapping[str, Array], precision: DType = FLOAT, observe: Observer | None = None
) -> dict[str, Array]:
    known = {node: feeds[name] for name, node in network.inputs.items()}
    return dict(zip(network.outputs, evaluate_nodes(network.outputs.values(), known, precision, observe), strict=True))
