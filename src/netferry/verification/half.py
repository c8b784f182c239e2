"""Whether float16 holds a network's activations. A runtime on a CPU may keep float32 between layers, and hide that."""

from dataclasses import dataclass

import numpy as np

from netferry import ops
from netferry.ir import FLOAT, Array, Network, Node, evaluate, reachable
from netferry.ir.evaluate import Observer
from netferry.verification import inputs
from netferry.verification.inputs import TestInput
from netferry.verification.verdict import Objection, place

LARGEST = float(np.finfo(np.float16).max)
_HEADROOM = 4
_SCALING = (ops.BatchNorm, ops.Affine, ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Identity)


def _stored(network: Network, folded: bool) -> set[Node]:
    """What a float16 file holds in float16: what its layers with weights take and give, and the cheap steps after them.

    A result that is only scaled next is not, where the scale is `folded` into the weights.
    """
    stored, unscaled = set(), set()
    products = [node for node in network.nodes if node.op.is_product]
    body = set(reachable(products))
    for node in network.nodes:
        computed = [used for used in node.inputs if not used.weights]
        is_scaling = isinstance(node.op, _SCALING) and len(computed) == 1 and network.uses[computed[0]] == 1
        if node.op.is_product:
            stored.update([node, *computed])
        elif is_scaling and computed[0] in stored and (computed[0].op.is_product or computed[0].inputs[0] in unscaled):
            stored.add(node)
            unscaled.add(computed[0])
        elif node in body and node.op.half_safe and computed and stored.issuperset(computed):
            stored.add(node)
    return {node for node in stored - (unscaled if folded else set()) if node.dtype == FLOAT}


@dataclass(frozen=True)
class _Peak:
    size: float
    node: Node
    label: str


class HalfRange:
    """Keeps the largest activation of the reference, or the first that is too large."""

    def __init__(self, network: Network, folded: bool) -> None:
        self._network, self._stored = network, _stored(network, folded)
        self._peak: _Peak | None = None

    def watch(self, sample: TestInput) -> Observer:
        def observe(node: Node, value: Array) -> Array:
            so_far = self._peak.size if self._peak else 0
            if node in self._stored and so_far <= LARGEST:
                size = float(np.abs(value).max(initial=0, where=np.isfinite(value)))
                self._peak = _Peak(size, node, sample.label) if size > so_far else self._peak
            return value

        return observe

    def try_on(self, sample: TestInput) -> None:
        evaluate(sample.network, sample.feeds, observe=self.watch(sample))

    def try_without_images(self) -> None:
        """Noise averages out, so this takes a patchwork. Colours of an unknown range are taken as `run` feeds them."""
        has_colours = any(self._network.input_meaning(name).channels for name in self._network.inputs)
        self.try_on(inputs.patchwork(self._network, (0, 255) if has_colours else (-1, 1)))

    def _words(self, peak: _Peak) -> str:
        return f"{place(peak.node.location)} reaches {peak.size:.3g} on {peak.label}, and float16 ends at {LARGEST:.0f}"

    def objection(self) -> Objection | None:
        if not self._peak or self._peak.size <= LARGEST:
            return None
        cure = "Use --precision fp32"
        if any(self._network.input_meaning(name).range is None for name in self._network.inputs):
            cure += " or, if the model takes smaller values, bake in its --mean, --std and --scale"
        summary = f"The file overflows where it runs in true float16: {self._words(self._peak)}. {cure}"
        return Objection(summary, self._peak.label, self._peak.size / LARGEST, 1, self._peak.node.location)

    def notes(self) -> list[str]:
        is_near = self._peak and self._peak.size * _HEADROOM > LARGEST
        return [f"Other images may overflow: {self._words(self._peak)}"] if self._peak and is_near else []
