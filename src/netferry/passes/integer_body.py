"""Where quantisers go for a runtime that is to compute the whole body in integers, from the first layer to the last."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from netferry import ops
from netferry.ir import FLOAT, Network, Node, Rule

_FUSING = ops.Conv | ops.Linear | ops.Add
_KEEPING_ALL = ops.Reshape | ops.Transpose | ops.Upsample | ops.ChannelShuffle


@dataclass(frozen=True)
class IntegerBody:
    """What the runtime has integer kernels for, besides layers and joins."""

    rules: tuple[Rule, ...]  # They turn other ops into those.
    rescales: Callable[[Node], bool]  # The result has steps of its own.
    keeps_steps: Callable[[Node], bool]  # The result has its input's steps.
    roughness: float = 0.0  # How far off, as a share, a kernel's result may be before it is rounded to its steps.

    def tensors(self, network: Network, layers: Collection[Node]) -> dict[Node, Node]:
        """Each tensor to quantise, with the one whose range it takes."""
        fused = {
            node.inputs[0]: node
            for node in network.nodes
            if isinstance(node.op, ops.Relu | ops.Clip)
            and isinstance(node.inputs[0].op, _FUSING)
            and network.uses[node.inputs[0]] == 1
        }
        wanted = {*layers, *(layer.inputs[0] for layer in layers), *(fused[each] for each in layers if each in fused)}
        joined: dict[Node, Node] = {}  # The parts of a concatenation are written in its steps, and then only copied.
        for node in reversed(network.nodes):
            is_join = isinstance(node.op, ops.Concat)
            if node in wanted and (is_join or self.rescales(node) or self.keeps_steps(node)):
                parts = [used for used in node.inputs if used.dtype == FLOAT and not _is_stored(used)]
                wanted.update(parts)
                if is_join or (node in joined and isinstance(node.op, _KEEPING_ALL)):
                    joined = dict.fromkeys(parts, joined.get(node, node)) | joined
        found: dict[Node, Node] = {}
        for node in network.nodes:
            if node in wanted and node not in fused:
                own = joined.get(node, node)
                found[node] = found.get(node.inputs[0], own) if self.keeps_steps(node) else own
        return found


def _is_stored(node: Node) -> bool:
    return bool(node.weights) or isinstance(node.op, ops.Dequantize)
