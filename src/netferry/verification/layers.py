"""Layer by layer: each source layer is evaluated from the other side's own tensors, and compared with its result there.

Errors then neither add up nor fade away, so the first layer that disagrees is the one at fault.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from netferry import ops
from netferry.errors import Source
from netferry.ir import Array, Node, evaluate_nodes, reachable
from netferry.verification import rounding
from netferry.verification.compare import comparable, deviations, difference
from netferry.verification.inputs import Trial
from netferry.verification.rounding import Precision

_WEIGHTED = (ops.Convolution, ops.Linear, ops.MatMul)
_PROBES = 512
_PATIENCE = 8  # Layers in a row with no twin. Beyond that it is a fault, and second looks would only cost time.


@dataclass(frozen=True)
class Witness:
    """The other side's tensors for one trial: those known to hold a node's value, and others whose names say nothing."""

    named: Mapping[Node, Array]
    unnamed: Sequence[Array] = ()


@dataclass(frozen=True)
class Step:
    """One compared tensor. `error` is infinite where a layer has no twin at all."""

    node: Node
    error: float
    sound: bool
    found: Array | None = field(repr=False)  # The other side's tensor, unless the layer has no twin there.


@dataclass(frozen=True)
class Fault:
    """`span` lists the layers that the other side computes as one step, and `source` is the likeliest of them."""

    source: Source
    error: float
    span: Sequence[Source] = ()


def views(array: Array, shape: Sequence[int]) -> list[Array]:
    """The ways that another tool's tensor may hold one of this shape: as it lies, or with the channels last."""
    if array.size != math.prod(shape):
        return []
    moved = [np.moveaxis(array, -1, 1)] if array.ndim > 2 else []
    return [array.reshape(shape), *(view for view in moved if view.shape == tuple(shape))]


def nearest(value: Array, candidates: Sequence[Array]) -> Array | None:
    """The candidate that is most like this value, going by a sample of both."""
    fitting = [view for candidate in candidates for view in views(candidate, value.shape)]
    if len(fitting) < 2 or not value.size:
        return next(iter(fitting), None)
    probes = np.random.default_rng(0).integers(0, value.size, _PROBES)
    sample = value.flat[probes]
    return min(fitting, key=lambda view: float(np.minimum(deviations("tensor", view.flat[probes], sample), 1).sum()))


class Walk:
    def __init__(self, trial: Trial, witness: Witness, precision: Precision) -> None:
        self._witness, self._precision, self._kinds = witness, precision, trial.kinds
        self._settled = trial.known  # The tensors that later layers start from.
        self._layers = set(trial.network.taps.values())
        self._folded: set[Node] = set()
        self._misses = 0
        self._worst_at: dict[Node, Node] = {}
        self.steps: list[Step] = []
        evaluate_nodes([*trial.network.outputs.values(), *witness.named], trial.known, observe=self._observe)
        # A layer with no twin was only merged into a later one, if that one agrees.
        self.steps = [step for step in self.steps if step.node not in self._folded]

    def _observe(self, node: Node, value: Array) -> Array:
        named = node in self._witness.named
        if named:
            found: Array | None = self._witness.named[node]
        elif self._witness.unnamed and node in self._layers:
            found = nearest(value, self._witness.unnamed)
        else:
            return value
        kind, tolerance = self._kinds.get(node, "tensor"), self._precision.layer
        error = math.inf if found is None else difference(kind, found, value)
        sound = error <= tolerance
        if found is not None and not sound and self._deserves_second_look(node, error, named):
            sound = rounding.explains({node: found}, self._settled, self._kinds, tolerance, self._precision.nudge)
        if found is not None and not sound and comparable("tensor", found, value):
            self._worst_at[node] = _origin(node, found, value)
        self.steps.append(Step(node, error, sound, found if sound or named else None))
        self._misses = 0 if sound and not named else self._misses + (not sound)
        if sound and self._witness.unnamed:
            self._folded.update(reachable(node.inputs, self._settled.__contains__))
        if found is None or found.shape != value.shape or not (sound or named):
            return value
        self._settled[node] = found
        return np.asarray(found, value.dtype)

    def _deserves_second_look(self, node: Node, error: float, named: bool) -> bool:
        if self._misses >= _PATIENCE:
            return False
        return named or error < 0.01 or any(step.op.jumps for step in reachable([node], self._settled.__contains__))

    def fault(self) -> Fault | None:
        """The first layer that rounding does not account for."""
        wrong = [step for step in self.steps if not step.sound]
        if not wrong:
            return None
        first = wrong[0]
        if first.found is None:  # Its twin is the tensor of whichever layer it was merged into.
            merged = [step for step in wrong[:_PATIENCE] if self._weighted(step.node) == self._weighted(first.node)]
            first = min(merged, key=lambda step: step.error)
        return self.blame(first)

    def _span(self, node: Node) -> list[Node]:
        return [*reachable(node.inputs, self._settled.__contains__), node]

    def _weighted(self, node: Node) -> list[Source]:
        return list(dict.fromkeys(step.source for step in self._span(node) if isinstance(step.op, _WEIGHTED)))

    def blame(self, step: Step) -> Fault:
        node = self._worst_at.get(step.node, step.node)
        node = step.node if node in self._settled else node
        working = [part for part in self._span(node) if part.inputs and not isinstance(part.op, ops.Identity)]
        span = list({part.source.layer: part.source for part in working or [node]}.values())
        weighted = self._weighted(node)
        return Fault(weighted[0] if len(weighted) == 1 else span[-1], step.error, span)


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


def drift(trial: Trial, steps: Sequence[Step]) -> dict[Node, float]:
    """The error that has built up by each step, when our side runs by itself from the inputs."""
    found, kinds = {step.node: step.found for step in steps if step.found is not None}, trial.kinds
    errors: dict[Node, float] = {}

    def observe(node: Node, value: Array) -> Array:
        if node in found:
            errors[node] = difference(kinds.get(node, "tensor"), found[node], value)
        return value

    evaluate_nodes(found, trial.known, observe=observe)
    return errors


def as_measured(precision: Precision, steps: Sequence[Step]) -> Precision:
    """With nudges as large as the rounding that the other side's layers have shown."""
    shown = [step.error for step in steps if step.error <= precision.layer]
    return replace(precision, nudge=max([precision.nudge, *shown]))
