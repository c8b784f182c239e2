"""Judging one sample: the outputs first and, where they fail or prove little, the layers."""

import bisect
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from netferry.ir import Array, Node, evaluate_nodes, reachable
from netferry.results import Comparison, Detail
from netferry.verification import layers, rounding
from netferry.verification.artefact import Artefact
from netferry.verification.compare import difference, judged
from netferry.verification.inputs import TestInput
from netferry.verification.layers import Fault, InnerTensors, LayerByLayer, Step
from netferry.verification.matching import nearest
from netferry.verification.rounding import Precision

REFERENCE = "the NumPy evaluation of the source"
_ROUNDING = "rounding accounts for it"
# Rounding seldom takes this share of the tolerance. A fault that noise barely touches does, and images magnify it.
_SUSPICIOUS = 0.2


@dataclass(frozen=True)
class Criteria:
    """`fixed` means that the user set the tolerance: it is then all that counts, and rounding is not allowed for."""

    precision: Precision
    fixed: bool = False
    compares_layers: bool = False  # Even if the outputs agree.
    reference: str = REFERENCE

    @property
    def tolerance(self) -> float:
        return self.precision.output


@dataclass
class Finding:
    """One side against another, on one sample."""

    sample: TestInput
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
        sides = {"against": self.against, "inputs": self.sample.label}
        self.comparisons.append(
            Comparison(name=name, error=error, tolerance=tolerance, passed=passed, note=note, **sides)
        )

    def compare_outputs(self, tolerance: float) -> None:
        for name, want in self.want.items():
            if name in self.got:
                kind = self.sample.network.output_meaning(name).kind
                error, passed, remark = judged(kind, self.got[name], want, tolerance)
                self.add(name, error, tolerance, passed, remark)
            else:
                self.add(name, math.inf, tolerance, False, f"no output has its shape, {list(want.shape)}")

    def add_layer(self, step: Step, tolerance: float) -> None:
        note = "an inner layer" + (f"; {_ROUNDING}" if step.sound and step.error > tolerance else "")
        self.add(step.node.location.layer, step.error, tolerance, step.sound or step.error <= tolerance, note)

    def fail_at(self, fault: Fault, tolerance: float) -> None:
        self.fault = fault
        if self.passed:
            self.add(fault.location.layer, fault.error, tolerance, False, "an inner layer")

    def drop_tensors(self, for_report: bool) -> None:
        """Lets go of the inner tensors, which add up to gigabytes over a folder of images."""
        if for_report:
            self.drift = layers.drift(self.sample, self.steps)
        self.steps = [replace(step, found=None) for step in self.steps]

    def pass_as_rounding(self) -> None:
        self.notes.append(
            Detail(f"Errors as small as those of rounding can move the outputs as far as {self.subject} does")
        )
        self.comparisons = [
            item if item.passed else replace(item, passed=True, note="; ".join(filter(None, (item.note, _ROUNDING))))
            for item in self.comparisons
        ]


def _feeders(finding: Finding, output: str) -> list[Step]:
    node = finding.sample.network.outputs[output]
    steps = {step.node: step for step in finding.steps if step.found is not None}
    reached = {used for part in [node, *reachable(node.inputs, steps.__contains__)] for used in part.inputs}
    return [step for step in steps.values() if step.node in reached]


def _list_feeders(finding: Finding, weak: Collection[str], tolerance: float) -> None:
    for step in {step.node: step for name in weak for step in _feeders(finding, name)}.values():
        finding.add_layer(step, tolerance)


def _exposed_run_agrees(sample: TestInput, got: Mapping[str, Array], inner: InnerTensors, tolerance: float) -> bool:
    """Whether a run that showed its inner tensors ended as the untouched one did."""
    ends = {name: inner.named.get(node) for name, node in sample.network.outputs.items()}
    return all(
        name in got
        and end is not None
        and difference(sample.network.output_meaning(name).kind, end, got[name]) <= tolerance
        for name, end in ends.items()
    )


def _is_rounding(finding: Finding, ends: Mapping[str, Array], inner: InnerTensors, precision: Precision) -> bool:
    """Whether rounding accounts for the outputs that failed, given that it does for each layer by itself."""
    sample, outputs = finding.sample, finding.sample.network.outputs
    failed = [item.name for item in finding.comparisons if not item.passed]
    if not all(name in ends for name in failed):
        return False
    # Each value that crossed a step or a threshold was traced to rounding in its own layer, which explains the rest.
    has_steps = any(node.op.discontinuous for node in sample.network.nodes)
    are_computed = all(outputs[name].inputs for name in failed)
    if has_steps and are_computed and _exposed_run_agrees(sample, ends, inner, precision.output):
        return True
    nudge = layers.measured_nudge(precision, finding.steps)
    rounds = [{outputs[name]: ends[name] for name in failed}]
    if len(rounds[0]) < len(failed):  # Two outputs of one node.
        rounds = [{outputs[name]: ends[name]} for name in failed]
    return all(rounding.explains(claims, sample.known, sample.kinds, precision.output, nudge) for claims in rounds)


def _likeliest(walk: LayerByLayer, tolerance: float) -> Fault | None:
    """The layer to name where none is wrong by itself: the first beyond the tolerance, or else the worst."""
    beyond = (step for step in walk.steps if step.error > tolerance)
    step = next(beyond, None) or max(walk.steps, key=lambda step: step.error, default=None)
    return walk.blame(step) if step and step.error else None


def _hidden_fault(finding: Finding, artefact: Artefact, outputs: Collection[str], tolerance: float) -> Fault | None:
    """Locates a fault that exposing cures: it hides ever more of the first tensors, until the fault is back."""
    sample, names = finding.sample, artefact.inner_names(finding.sample.network)
    right = artefact.run(sample, names)

    def spoilt(hidden: int) -> dict[str, float]:
        results = artefact.run(sample, names[hidden:])
        listed = (name for name in [*names[hidden:], *outputs] if name in results and name in right)
        errors = {name: difference("tensor", results[name], right[name]) for name in listed}
        return {name: error for name, error in errors.items() if error > tolerance}

    hidden = bisect.bisect_left(range(len(names)), True, 1, key=lambda count: bool(spoilt(count)))
    for name, error in spoilt(hidden).items():
        for step in finding.steps:
            match = None if step.found is None else nearest(step.found, [right[name]])
            if match is not None and step.found is not None and np.array_equal(match, step.found):
                return Fault(step.node.location, error)
    return None


class _Layered:
    """What the layers add to a finding whose outputs have been compared."""

    def __init__(
        self,
        finding: Finding,
        artefact: Artefact,
        outputs: Mapping[str, Array],
        inner: InnerTensors,
        criteria: Criteria,
    ) -> None:
        """`outputs` are the untouched artefact's, under its own names."""
        self._finding, self._artefact, self._outputs = finding, artefact, outputs
        self._inner, self._criteria = inner, criteria
        self._walk = LayerByLayer(finding.sample, inner, criteria.precision)
        finding.steps = self._walk.steps

    def _narrowed(self, fault: Fault) -> Fault:
        """Where several layers are computed as one step, the tensors within that step may tell which is wrong."""
        if not self._artefact.ours or self._inner.unnamed or len(fault.span) < 2:
            return fault
        sample, within = self._finding.sample, {place.layer for place in fault.span}
        closer = self._artefact.inner_tensors(sample, self._outputs, self._finding.want, within)
        return (LayerByLayer(sample, closer, self._criteria.precision).fault() if closer.unnamed else None) or fault

    def doubt_agreement(self, limit: float) -> None:
        if fault := self._walk.clear_fault(limit):
            self._finding.fail_at(self._narrowed(fault), limit)

    def explain_difference(self, limit: float) -> None:
        finding, criteria = self._finding, self._criteria
        if fault := self._walk.fault():
            finding.fail_at(self._narrowed(fault), limit)
        elif not criteria.fixed and _is_rounding(finding, finding.got, self._inner, criteria.precision):
            finding.pass_as_rounding()
        else:
            self._locate()

    def _locate(self) -> None:
        """The outputs differ although no layer is wrong by itself."""
        finding, tolerance = self._finding, self._criteria.tolerance
        if not finding.want.keys() <= finding.got.keys():
            finding.notes.append("The file lacks an output of the source. Check --head and --outputs")
        elif _exposed_run_agrees(finding.sample, finding.got, self._inner, tolerance):
            finding.fault = _likeliest(self._walk, tolerance)
        else:
            finding.notes.append(
                "The fault goes away when inner tensors are exposed: the runtime's optimiser causes it"
            )
            finding.fault = _hidden_fault(finding, self._artefact, self._outputs, tolerance)


def against_source(
    artefact: Artefact, sample: TestInput, want: Mapping[str, Array], weak: Collection[str], criteria: Criteria
) -> Finding:
    """Judge the outputs and, unless they agree closely and prove enough, the layers. The first row that fits decides.

    | outputs | layers                                              | result                            |
    | agree   | one is clearly wrong, and the tolerance is ours or  | a mismatch, at that layer         |
    |         | an output is weak                                   |                                   |
    | agree   | otherwise                                           | passed                            |
    | differ  | one is wrong by itself                              | a mismatch, at that layer         |
    | differ  | each is right, and rounding accounts for the whole  | passed, with our tolerance only   |
    | differ  | otherwise                                           | a mismatch, which `_locate` seeks |
    """
    untouched = artefact.run(sample)
    finding = Finding(sample, artefact.runtime, criteria.reference, artefact.outputs(sample, untouched, want), want)
    finding.compare_outputs(criteria.tolerance)
    agreed = finding.passed
    is_suspicious = any(item.error > _SUSPICIOUS * criteria.tolerance for item in finding.comparisons)
    is_asked = bool(weak) or criteria.compares_layers
    if agreed and not is_asked and (criteria.fixed or not is_suspicious):
        return finding
    inner = artefact.inner_tensors(sample, untouched, want)
    layered = _Layered(finding, artefact, untouched, inner, criteria)
    is_lenient = inner.unnamed or criteria.fixed or (agreed and not is_asked)
    limit = criteria.tolerance if is_lenient else criteria.precision.layer
    if not agreed:
        layered.explain_difference(limit)
    elif weak or not criteria.fixed:
        layered.doubt_agreement(limit)
    if finding.passed:
        _list_feeders(finding, weak, limit)
    return finding


def _completed(finding: Finding, tensors: Mapping[Node, Array]) -> dict[str, Array]:
    """The original's outputs. Those that it lacks, such as `boxes`, are computed from its last tensors."""
    usable = {node: array for node, array in tensors.items() if array.shape == node.shape}
    outputs = finding.sample.network.outputs
    lacking = {
        name: node
        for name, node in outputs.items()
        if node not in tensors and not usable.keys().isdisjoint(reachable([node]))
    }
    if lacking:
        finding.notes.append(f"{finding.against} gives no {' or '.join(lacking)}: those last steps are netferry's")
    if rest := [name for name, node in outputs.items() if node not in tensors and name not in lacking]:
        finding.notes.append(f"{finding.against} has nothing to compare {' or '.join(rest)} with")
    computed = dict(zip(lacking, evaluate_nodes(lacking.values(), finding.sample.known | usable), strict=True))
    return {name: tensors[node] for name, node in outputs.items() if node in tensors} | computed


def against_original(finding: Finding, tensors: Mapping[Node, Array], criteria: Criteria) -> None:
    """Fills in a finding that has only `got`, which has been held to the source already."""
    sample, exact = finding.sample, rounding.PRECISIONS["fp32"]  # An original always computes in float32.
    finding.want = _completed(finding, tensors)
    finding.compare_outputs(criteria.tolerance)
    agreed = finding.passed
    walk = LayerByLayer(sample, InnerTensors(tensors), exact)
    finding.steps = walk.steps
    fault = walk.fault()
    clear = walk.clear_fault(criteria.tolerance)
    ends = InnerTensors({sample.network.outputs[name]: array for name, array in finding.want.items()})
    if not agreed and not fault and not criteria.fixed and _is_rounding(finding, finding.want, ends, exact):
        finding.pass_as_rounding()
    elif clear:
        finding.fail_at(clear, criteria.tolerance)
    elif not agreed:
        finding.fault = fault or _likeliest(walk, exact.nudge)
    alive = set(sample.network.nodes)
    for step in walk.steps:
        if step.node not in alive and finding.passed:  # Such as a head's buffer, which `boxes` does not pass through.
            finding.add_layer(step, criteria.tolerance)
