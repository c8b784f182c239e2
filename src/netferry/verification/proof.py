"""Judging one trial: the outputs first and, where they fail or prove little, the layers."""

import bisect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from netferry.ir import Array, Node, evaluate, evaluate_nodes, reachable
from netferry.results import Comparison
from netferry.verification import layers, rounding
from netferry.verification.artefact import Artefact, layer_names
from netferry.verification.compare import difference, judged, weakness
from netferry.verification.inputs import Trial
from netferry.verification.layers import Fault, Step, Walk, Witness
from netferry.verification.rounding import Precision

REFERENCE = "the NumPy evaluation of the source"
_ROUNDING = "rounding accounts for it"


@dataclass(frozen=True)
class Standard:
    """`strict` means that the user set the tolerance: it is then all that counts, and rounding is no excuse."""

    precision: Precision
    strict: bool = False
    thorough: bool = False  # Look at the layers even if the outputs agree.

    @property
    def tolerance(self) -> float:
        return self.precision.output


@dataclass
class Finding:
    """One side against another, on one trial."""

    trial: Trial
    subject: str
    against: str
    got: Mapping[str, Array]
    want: Mapping[str, Array]
    comparisons: list[Comparison] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    steps: Sequence[Step] = ()
    drift: Mapping[Node, float] = field(default_factory=dict)
    fault: Fault | None = None

    @property
    def passed(self) -> bool:
        return all(item.passed for item in self.comparisons)

    def add(self, name: str, error: float, tolerance: float, passed: bool, note: str) -> None:
        sides = {"against": self.against, "inputs": self.trial.label}
        self.comparisons.append(
            Comparison(name=name, error=error, tolerance=tolerance, passed=passed, note=note, **sides)
        )

    def compare_outputs(self, tolerance: float) -> None:
        for name, want in self.want.items():
            if name in self.got:
                kind = self.trial.network.output_meaning(name).kind
                error, passed, remark = judged(kind, self.got[name], want, tolerance)
                self.add(name, error, tolerance, passed, remark)
            else:
                self.add(name, math.inf, tolerance, False, f"no output has its shape, {list(want.shape)}")

    def add_layer(self, step: Step, tolerance: float) -> None:
        note = "an inner layer, from the other side's own inputs"
        self.add(step.node.source.layer, step.error, tolerance, step.sound or step.error <= tolerance, note)

    def convict(self, fault: Fault, tolerance: float) -> None:
        self.fault = fault
        if self.passed:
            self.add(fault.source.layer, fault.error, tolerance, False, "an inner layer")

    def summarise(self, for_report: bool) -> None:
        """Lets go of the inner tensors, which add up to gigabytes over a folder of pictures."""
        if for_report:
            self.drift = layers.drift(self.trial, self.steps)
        self.steps = [replace(step, found=None) for step in self.steps]

    def excuse(self) -> None:
        worst = max(item.error for item in self.comparisons)
        self.notes.append(
            f"On {self.trial.label} the network amplifies rounding, to {worst:.1e} at its outputs. "
            "That is no fault: the source moves as far when its own last digits change"
        )
        self.comparisons = [
            item if item.passed else replace(item, passed=True, note="; ".join(filter(None, (item.note, _ROUNDING))))
            for item in self.comparisons
        ]


def _is_flat(value: Array) -> bool:
    """Whether each channel holds a single number, as behind zero weights or a dead ReLU."""
    if value.ndim < 3 or math.prod(value.shape[2:]) < 2 or not value.size:
        return not value.any()
    first = value[(..., *[slice(1)] * (value.ndim - 2))]
    return bool((value[0, 0] == first[0, 0]).all() and (value == first).all())


def reference(trial: Trial) -> tuple[dict[str, Array], dict[str, str]]:
    """The source's outputs, and for those that would prove little, why."""
    dependent = set(trial.network.inputs.values())
    responsive = set(dependent)

    def observe(node: Node, value: Array) -> Array:
        if not dependent.isdisjoint(node.inputs):
            dependent.add(node)
        if not responsive.isdisjoint(node.inputs) and not _is_flat(value):
            responsive.add(node)
        return value

    want, weak = evaluate(trial.network, trial.feeds, observe=observe), {}
    for name, node in trial.network.outputs.items():
        reason = weakness(trial.network.output_meaning(name).kind, want[name])
        if node in dependent and (reason or node not in responsive):
            weak[name] = reason or "constant"
    return want, weak


def _feeders(finding: Finding, output: str) -> list[Step]:
    node = finding.trial.network.outputs[output]
    steps = {step.node: step for step in finding.steps if step.found is not None}
    reached = {used for part in [node, *reachable(node.inputs, steps.__contains__)] for used in part.inputs}
    return [step for step in steps.values() if step.node in reached]


def _note_weak_outputs(finding: Finding, weak: Mapping[str, str], tolerance: float) -> None:
    fed = {step.node: step for name in weak for step in _feeders(finding, name)}
    for step in fed.values():
        finding.add_layer(step, tolerance)
    for name, reason in weak.items():
        more = "the tensors that feed it were compared as well" if fed else "it shows no inner tensor to compare"
        finding.notes.append(f"The output {name} is {reason} on {finding.trial.label}, which proves little: {more}")


def _agree(trial: Trial, got: Mapping[str, Array], witness: Witness, tolerance: float) -> bool:
    """Whether a run that showed its inner tensors ended as the untouched one did."""
    ends = {name: witness.named.get(node) for name, node in trial.network.outputs.items()}
    return all(
        name in got
        and end is not None
        and difference(trial.network.output_meaning(name).kind, end, got[name]) <= tolerance
        for name, end in ends.items()
    )


def _is_rounding(finding: Finding, ends: Mapping[str, Array], witness: Witness, precision: Precision) -> bool:
    """Whether rounding accounts for the outputs that failed, given that it does for each layer by itself."""
    trial, outputs = finding.trial, finding.trial.network.outputs
    failed = [item.name for item in finding.comparisons if not item.passed]
    if not all(name in ends for name in failed):
        return False
    # A value that rounding took across a step has been seen to be just that, and all else follows from it.
    walked = {step.node for step in finding.steps}
    seen = all(outputs[name] in walked for name in failed) and _agree(trial, ends, witness, precision.output)
    if seen and any(node.op.jumps for node in trial.network.nodes):
        return True
    nudge = layers.as_measured(precision, finding.steps).nudge
    rounds = [{outputs[name]: ends[name] for name in failed}]
    if len(rounds[0]) < len(failed):  # Two outputs of one node.
        rounds = [{outputs[name]: ends[name]} for name in failed]
    return all(rounding.explains(claims, trial.known, trial.kinds, precision.output, nudge) for claims in rounds)


def _likeliest(walk: Walk, tolerance: float) -> Fault | None:
    """Where no layer is wrong by itself."""
    beyond = (step for step in walk.steps if step.error > tolerance)
    step = next(beyond, None) or max(walk.steps, key=lambda step: step.error, default=None)
    return walk.blame(step) if step and step.error else None


def _hidden_fault(
    finding: Finding, artefact: Artefact, untouched: Mapping[str, Array], shown: Witness, tolerance: float
) -> Fault | None:
    """Hides more and more of the first inner tensors, until the fault is back. It lies just before the next one."""
    trial, count = finding.trial, len(layer_names(finding.trial.network))
    right = {name: shown.named[node] for name, node in trial.network.outputs.items() if node in shown.named}

    def is_back(skipped: int) -> bool:
        return not _agree(trial, right, artefact.witness(trial, untouched, finding.want, skipped), tolerance)

    skipped = bisect.bisect_left(range(count), True, 1, key=is_back)
    named, kinds = artefact.witness(trial, untouched, finding.want, skipped).named, trial.kinds
    for node in sorted(named.keys() & shown.named.keys(), key=lambda node: node.serial):
        error = difference(kinds.get(node, "tensor"), named[node], shown.named[node])
        if error > tolerance:
            return Fault(node.source, error)
    return None


def against_source(
    artefact: Artefact, trial: Trial, want: Mapping[str, Array], weak: Mapping[str, str], standard: Standard
) -> Finding:
    precision, untouched = standard.precision, artefact.run(trial)
    finding = Finding(trial, artefact.runtime, REFERENCE, artefact.outputs(trial, untouched, want), want)
    finding.compare_outputs(standard.tolerance)
    agreed = finding.passed
    if agreed and not weak and not standard.thorough:
        return finding
    witness = artefact.witness(trial, untouched, want)
    walk = Walk(trial, witness, precision)
    finding.steps, fault = walk.steps, walk.fault()
    # Agreeing outputs are overruled by a clear fault only: a twin that was picked by value may be the wrong one.
    limit = precision.layer if artefact.ours and not witness.unnamed and not standard.strict else precision.output
    overruled = fault and limit < fault.error and (fault.error < 1 or not witness.unnamed)
    if fault and (not agreed or (overruled and (weak or not standard.strict))):
        finding.convict(fault, limit)
    elif not agreed and not standard.strict and _is_rounding(finding, finding.got, witness, precision):
        finding.excuse()
    elif not agreed and not _agree(trial, finding.got, witness, standard.tolerance):
        finding.notes.append("The fault goes away when inner tensors are exposed: the runtime's optimiser causes it")
        finding.fault = _hidden_fault(finding, artefact, untouched, witness, standard.tolerance)
    elif not agreed:
        finding.fault = _likeliest(walk, standard.tolerance)
    if finding.passed:
        _note_weak_outputs(finding, weak, limit)
    return finding


def against_original(finding: Finding, tensors: Mapping[Node, Array], standard: Standard) -> None:
    """Fills in a finding that has only `got`. Outputs that the original lacks are computed from its last tensors."""
    trial, precision = finding.trial, standard.precision
    outputs = trial.network.outputs
    usable = {node: array for node, array in tensors.items() if array.shape == node.shape}
    for name, node in outputs.items():
        if node in tensors:
            finding.want = {**finding.want, name: tensors[node]}
        elif not usable.keys().isdisjoint(reachable([node])):
            finding.want = {**finding.want, name: evaluate_nodes([node], trial.known | usable)[0]}
            last = [step.source.layer for step in reachable([node], usable.__contains__) if step.inputs]
            finding.notes.append(f"{finding.against} gave no {name}: netferry computed it, from {last[0]} on")
    finding.compare_outputs(standard.tolerance)
    agreed, witness = finding.passed, Witness(tensors)
    # The original computes in float32, whatever the artefact does.
    walk = Walk(trial, witness, rounding.PRECISIONS["fp32"])
    finding.steps, fault = walk.steps, walk.fault()
    alive = set(trial.network.nodes)
    for step in walk.steps:
        if step.node not in alive:  # Such as a head's buffer, which `boxes` does not pass through.
            finding.add_layer(step, standard.tolerance)
    clear = next((step for step in walk.steps if not step.sound and step.error > standard.tolerance), None)
    if not agreed and fault:
        finding.convict(fault, standard.tolerance)
    elif clear:
        finding.convict(walk.blame(clear), standard.tolerance)
    elif not agreed and standard.strict:
        finding.fault = _likeliest(walk, standard.tolerance)
    elif not agreed:
        # The artefact has been held to the source already, and here each layer of the original agrees with that.
        finding.excuse()


def has_nan(results: Mapping[str, Array]) -> bool:
    return any(np.isnan(array).any() for array in results.values())
