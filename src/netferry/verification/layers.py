"""Layer by layer: each source layer is evaluated from the other side's own tensors, and compared with its result there.

Errors then neither add up nor fade away, so the first layer that disagrees is the one at fault.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from netferry import ops
from netferry.errors import Location
from netferry.ir import Array, Node, evaluate_nodes, reachable
from netferry.verification import rounding
from netferry.verification.compare import deviations, difference, weakness
from netferry.verification.inputs import TestInput
from netferry.verification.matching import TensorIndex
from netferry.verification.rounding import Precision

_NEAR = 0.05  # Unrelated tensors differ by about 1.
_PATIENCE = 8  # Layers in a row with no match. Beyond that it is a fault, and second looks would only cost time.


@dataclass(frozen=True)
class InnerTensors:
    """The other side's tensors: those known to hold a node's value, and others to pick from by value."""

    named: Mapping[Node, Array]
    unnamed: Sequence[Array] = ()
    sought: Collection[Node] = ()  # The nodes to look for among the unnamed.


@dataclass(frozen=True)
class Step:
    """One compared tensor. `error` is infinite where a layer has no match at all."""

    node: Node
    error: float
    sound: bool
    found: Array | None = field(repr=False)  # The other side's tensor, unless the layer has no match there.


@dataclass(frozen=True)
class Fault:
    """`span` lists the layers that the other side computes as one step, and `location` is the likeliest of them.

    It is not `located` where several of them have weights, as in a file that shows no inner tensors.
    """

    location: Location
    error: float
    span: Sequence[Location] = ()
    located: bool = True


def _is_threshold(node: Node) -> bool:
    """Whether it may give the same result for quite other values, as a comparison or an ArgMax does."""
    return node.op.discontinuous and not isinstance(node.op, ops.QUANTISERS)


class LayerByLayer:
    def __init__(self, sample: TestInput, inner: InnerTensors, precision: Precision) -> None:
        self._inner, self._precision, self._kinds = inner, precision, sample.kinds
        self._settled = sample.known  # The tensors that later layers start from.
        self._varying = set(self._settled)  # Any other is stored in the file, not computed.
        self._steps: dict[Node, Step] = {}
        self._unnamed = TensorIndex(inner.unnamed)
        self._misses = 0
        self._worst_at: dict[Node, Node] = {}
        evaluate_nodes([*sample.network.outputs.values(), *inner.named], sample.known, observe=self._observe)
        self.steps = list(self._steps.values())

    def _observe(self, node: Node, value: Array) -> Array:
        if not self._varying.isdisjoint(node.inputs) and not isinstance(node.op, ops.PriorBox):
            self._varying.add(node)
        named = node in self._inner.named
        if named:
            found: Array | None = self._inner.named[node]
        elif node in self._inner.sought and node in self._varying:
            found = self._unnamed.nearest(value)
        else:
            return value
        kind = self._kinds.get(node, "tensor")
        error = math.inf if found is None else difference(kind, found, value)
        sound = error <= self._precision.layer
        if found is not None and not sound and self._deserves_second_look(node, error, named):
            sound = rounding.explains_layer(node, found, self._settled, self._kinds, self._precision)
        if found is not None and not sound and found.shape == value.shape:
            self._worst_at[node] = _origin(node, found, value)
        self._steps[node] = Step(node, error, sound, found if sound or named else None)
        self._misses = 0 if sound and not named else self._misses + (not sound)
        if sound and self._inner.unnamed:
            self._drop_merged_before(node, not weakness(kind, value) and not any(map(_is_threshold, self._span(node))))
        if found is None or found.shape != value.shape or not (sound or named):
            return value
        self._settled[node] = found
        return np.asarray(found, value.dtype)

    def _deserves_second_look(self, node: Node, error: float, named: bool) -> bool:
        if self._misses >= _PATIENCE:
            return False
        return named or error < 100 * self._precision.layer or any(part.op.discontinuous for part in self._span(node))

    def _drop_merged_before(self, node: Node, telling: bool) -> None:
        """Layers with no match were only merged into this one, which agrees.

        Behind weights, a cut or a threshold a fault may just have faded, so there a near miss stays a fault.
        """
        merged: set[Node] = set()
        pending = [node]
        while pending:
            part = pending.pop()
            drops_values = any(math.prod(used.shape) > math.prod(part.shape) for used in part.inputs)
            if not (part.op.is_product or _is_threshold(part) or drops_values):
                pending += (used for used in part.inputs if used not in merged and used not in self._settled)
                merged.update(part.inputs)
        for part in self._span(node)[:-1]:
            step = self._steps.get(part)
            if step and not step.sound and (part in merged or (telling and not self._is_near_miss(step))):
                del self._steps[part]

    def _must_have_match(self, node: Node) -> bool:
        """Whether it computes something that tools keep. They fold scales, and rearrange what only moves values."""
        computing = (part.op for part in self._span(node) if not (part.op.is_view or isinstance(part.op, ops.Cast)))
        return any(op.is_product or isinstance(op, ops.Unary | ops.PRelu | ops.Pool) for op in computing)

    def _is_near_miss(self, step: Step) -> bool:
        return step.error < _NEAR and self._must_have_match(step.node)

    def _is_wrong_weights(self, step: Step) -> bool:
        return step.error < math.inf and bool(self._weighted(step.node))

    def fault(self) -> Fault | None:
        """The first layer that rounding does not account for."""
        wrong = [step for step in self.steps if not step.sound]
        absent = {step.node for step in wrong if step.found is None and step.error == math.inf}
        return self._among([step for step in wrong if step.node not in absent or self._must_have_match(step.node)])

    def clear_fault(self, limit: float) -> Fault | None:
        """The first that is evidence enough against outputs that agree. A match picked by value may be no match."""
        wrong = [step for step in self.steps if not step.sound and step.error > limit]
        if self._inner.unnamed:
            wrong = [step for step in wrong if self._is_near_miss(step) or self._is_wrong_weights(step)]
        return self._among(wrong)

    def _among(self, wrong: Sequence[Step]) -> Fault | None:
        if not wrong:
            return None
        fault = self.blame(wrong[0])
        if wrong[0].found is None:  # Its match is the tensor of whichever layer it was merged into.
            alike = (step for step in wrong[:_PATIENCE] if self._weighted(step.node) == self._weighted(wrong[0].node))
            fault = replace(fault, error=min(step.error for step in alike))
        return fault

    def _span(self, node: Node) -> list[Node]:
        return [*reachable(node.inputs, self._settled.__contains__), node]

    def _weighted(self, node: Node) -> list[Location]:
        return list(dict.fromkeys(part.location for part in self._span(node) if part.op.is_product))

    def blame(self, step: Step) -> Fault:
        node = self._worst_at.get(step.node, step.node)
        node = step.node if node in self._settled else node
        working = [part for part in self._span(node) if part in self._varying and not isinstance(part.op, ops.Identity)]
        span = list({part.location.layer: part.location for part in working or [node]}.values())
        weighted = self._weighted(node)
        return Fault(weighted[0] if len(weighted) == 1 else span[-1], step.error, span, len(weighted) < 2)


def _origin(node: Node, got: Array, want: Array) -> Node:
    """Where a node only joins others, the one that holds its worst value."""
    place = list(np.unravel_index(deviations("tensor", got, want).argmax(), want.shape))
    while isinstance(node.op, ops.Concat | ops.Identity):
        axis = node.op.axis if isinstance(node.op, ops.Concat) else None
        for part in node.inputs:
            node = part
            if axis is None or place[axis] < part.shape[axis]:
                break
            place[axis] -= part.shape[axis]
    return node


def drift(sample: TestInput, steps: Sequence[Step]) -> dict[Node, float]:
    """The error that has built up by each step, when our side runs by itself from the inputs."""
    found, kinds = {step.node: step.found for step in steps if step.found is not None}, sample.kinds
    errors: dict[Node, float] = {}

    def observe(node: Node, value: Array) -> Array:
        if node in found:
            errors[node] = difference(kinds.get(node, "tensor"), found[node], value)
        return value

    evaluate_nodes(found, sample.known, observe=observe)
    return errors


def measured_nudge(precision: Precision, steps: Sequence[Step]) -> float:
    """A nudge as large as the rounding that the other side's layers have shown."""
    shown = [step.error for step in steps if step.error <= precision.layer]
    return max([precision.nudge, precision.roughness, *shown])
