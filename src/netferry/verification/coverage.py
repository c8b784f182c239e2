"""Whether the inputs tried so far could have shown a fault in each output, and further inputs where they could not."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from netferry import ops
from netferry.errors import counted, either
from netferry.ir import Array, Network, Node, reachable
from netferry.ir.evaluate import Observer
from netferry.verification import inputs
from netferry.verification.compare import FAINT, detection_rows, deviations, weakness
from netferry.verification.endings import CONFIDENT, Goal, combined, endings
from netferry.verification.inputs import TestInput
from netferry.verification.proof import Finding
from netferry.verification.reference import Reference, is_flat, reference

_STRAY_ROWS = 0.1  # This share of detections may come or go at a threshold.
_LARGE = 20e9  # FLOPs.
_SMALL_LIMIT = 32
_ROUNDED = "moved by rounding"
_LACKS = {
    "image": "finds nothing",
    "suppression": "suppresses no box",
    "several classes": "finds one class only",
    "head": "finds nothing with one of its heads",
}


def is_large(network: Network) -> bool:
    """Whether a search for inputs would take many seconds."""
    return sum(map(ops.flops, network.nodes)) >= _LARGE


def _passed_only_as_rounding(finding: Finding, name: str) -> bool:
    """A fault of the same size would have passed too."""
    kind = finding.sample.network.output_meaning(name).kind
    item = next(each for each in finding.comparisons if each.name == name)
    if item.error <= item.tolerance or kind != "detections":
        return item.error > item.tolerance
    return bool((deviations(kind, finding.got[name], finding.want[name]) > item.tolerance).mean() > _STRAY_ROWS)


def _is_telling(tensor: Array) -> bool:
    return not is_flat(tensor) and weakness("tensor", tensor) in ("", "saturated")


class Coverage:
    """Of one network at one size. At a second size it is enough that each image and each head finds something."""

    def __init__(self, network: Network, first_size: bool, thorough: bool) -> None:
        """`thorough` is for a file in which anything may have been changed, down to one weight."""
        self._network, self._first_size, self._thorough = network, first_size, thorough
        self._endings = endings(network)
        self._suppressing = [name for name, ending in self._endings.items() if ending.suppresses]
        self._met: dict[str, set[Goal]] = {name: set() for name in self._endings}
        self._weak = dict.fromkeys(network.outputs, "")  # The outputs that no input has tested yet, and why.
        self._compared: dict[Node, bool] = {}  # The inner tensors that agreed, and whether that was telling.
        self._too_few_rows: dict[str, str] = {}  # For each output with too few rows, the gap in words.
        self._unread_limits: list[str] = []  # The outputs whose limit for each class only a crowd can show.
        self._dead: dict[Node, Array] = {}  # The channels that every input so far has left dead.
        self._is_quantised = any(isinstance(node.op, ops.QUANTISERS) for node in network.nodes)
        # Our own decoding is the same in a large network as in a small one.
        self._seeks_confidence = first_size and (thorough or not is_large(network))
        self._walked = self._has_seen_image = False

    def reference(self, sample: TestInput, watch: Observer | None = None) -> Reference:
        keep = {node for ending in self._endings.values() for node in ending.operands}
        return reference(sample, keep, watch)

    def doubtful(self, found: Reference) -> list[str]:
        """The outputs that call for a look at the inner tensors. One look is enough."""
        return [] if self._walked else list(dict.fromkeys([*found.weak, *self._suppressing]))

    def add(self, finding: Finding, found: Reference) -> None:
        """Takes note of a finding that passed."""
        ends = set(self._network.outputs.values())
        self._walked |= bool(finding.steps)
        self._has_seen_image |= finding.sample.image is not None
        for node, mask in found.dead.items():
            self._dead[node] = mask & self._dead.get(node, True)
        for step in finding.steps:
            if step.sound and step.found is not None and step.node not in ends and not self._compared.get(step.node):
                self._compared[step.node] = _is_telling(step.found)
        for name in self._network.outputs:
            reason = found.weak.get(name)
            if not self._compared and _passed_only_as_rounding(finding, name):
                reason = _ROUNDED
            if name in self._endings and reason != _ROUNDED:
                ending = self._endings[name]
                self._met[name] = combined(self._met[name], ending.met(ending.candidates(found.kept)))
                self._check_rows(name, finding)
            if not reason:
                self._weak.pop(name, None)
            elif name in self._weak and self._weak[name] != _ROUNDED:
                self._weak[name] = reason

    def _check_rows(self, name: str, finding: Finding) -> None:
        """A padded output that is shorter than the source's would lose detections on a crowded image."""
        if self._network.output_meaning(name).kind != "detections":
            return
        got, want = finding.got[name], finding.want[name]
        fullest = np.bincount(detection_rows(got)[:, 0].astype(int)).max(initial=1)
        if got.ndim == want.ndim == 3 and fullest < got.shape[1] < want.shape[1]:
            room = f"the output {name} has room for {got.shape[1]} detections and the source's for {want.shape[1]}"
            self._too_few_rows[name] = (
                f"{room}, and no input filled it. Give the --max-detections that the file was made with"
            )

    def _has_compared_feeders(self, name: str) -> bool:
        """Whether telling tensors were compared so close to this output that no weights lie between."""
        last = reachable([self._network.outputs[name]], self._compared.__contains__)
        feeders = [used for node in last for used in node.inputs if used in self._compared]
        return any(map(self._compared.get, feeders)) and not any(node.op.is_product for node in last)

    def _required(self, name: str) -> set[Goal]:
        goals = self._endings[name].required(self._compared)
        return {goal for goal in goals if self._first_size or goal[0] in ("image", "head")}

    def _wanted(self, name: str) -> set[Goal]:
        ending = self._endings[name]
        return (
            ending.wanted(self._compared) if self._first_size else self._required(name) | ending.heads(self._compared)
        )

    def further(self, states_limits: Callable[[], bool]) -> Iterator[tuple[TestInput, Reference]]:
        """Inputs for what is still untested. Each is to be judged and added before the next is asked for.

        `states_limits` tells whether the file's limits for each class can be read, and need no input to show them.
        """
        yield from self._searched()
        yield from self._crowded(states_limits)
        yield from self._patchworks()
        if dead := self._to_wake():
            from netferry.verification.waking import waking_inputs

            for sample in waking_inputs(self._network, dead):
                if (found := self.reference(sample)).is_finite:
                    yield sample, found

    def _still_dead(self) -> dict[Node, Array]:
        return {node: mask for node, mask in self._dead.items() if mask.any()}

    def _to_wake(self) -> dict[Node, Array]:
        """A writer treats all channels alike, so only a file that may have been changed since is worth the search."""
        return self._still_dead() if self._thorough and self._first_size else {}

    def _searched(self) -> Iterator[tuple[TestInput, Reference]]:
        for name, ending in self._endings.items():
            if name in self._suppressing:
                wanted, required = self._wanted(name) - self._met[name], self._required(name)
                wanted -= set() if self._seeks_confidence else ending.confidences
            else:
                is_untested = self._weak.get(name) == FAINT and not self._has_compared_feeders(name)
                required = ending.required(()) if is_untested or self._seeks_confidence else set()
                confidences = ending.confidences if self._seeks_confidence else set()
                wanted = (required | confidences) - self._met[name]
            if wanted:
                from netferry.verification.search import searched

                for sample in searched(self._network, name, wanted, required | {CONFIDENT}, self._met[name]):
                    yield sample, self.reference(sample)

    def _crowded(self, states_limits: Callable[[], bool]) -> Iterator[tuple[TestInput, Reference]]:
        for name in self._suppressing if self._first_size else ():
            ending = self._endings[name]
            if ending.crowds <= self._met[name]:
                continue
            is_stated = states_limits()
            if not is_stated:
                self._unread_limits.append(name)
            # Reading shows only a limit that is too low. A small one can be overflowed, which shows one too high.
            if not is_stated or ending.fullest <= _SMALL_LIMIT:
                from netferry.verification.search import crowded

                sample = crowded(self._network, name)
                yield sample, self.reference(sample)

    def _patchworks(self) -> Iterator[tuple[TestInput, Reference]]:
        patchworks = inputs.patchworks(self._network)
        for index in itertools.count():
            pending = {name for name, why in self._weak.items() if why != FAINT and name not in self._suppressing}
            is_due = index < self._patchworks_due()
            if not (is_due or pending) or not (sample := next(patchworks, None)):
                return
            found = self.reference(sample)
            if (is_due or pending - found.weak.keys()) and found.is_finite:
                yield sample, found

    def _patchworks_due(self) -> float:
        """How many to try although each output has been tested. Noise leaves channels dead, and int8 steps unused."""
        names = inputs.image_inputs(self._network)
        if self._has_seen_image or not self._first_size or not names:
            return 0
        if self._thorough and not self._compared:
            return math.inf
        is_range_guessed = any(self._network.input_meaning(name).range is None for name in names)
        return int(self._thorough or is_range_guessed or self._is_quantised or bool(self._still_dead()))

    def gaps(self) -> list[str]:
        """What could be wrong unseen, each with its cure."""
        gaps = list(self._too_few_rows.values())
        for name in self._network.outputs:
            reason, kind = self._weak.get(name), self._network.output_meaning(name).kind
            if reason == _ROUNDED:
                cause = "the file shows no inner tensors to tell that from a small fault"
                cure = "Give the error that you accept with --tolerance, or measure its accuracy with netferry evaluate"
                gaps.append(f"rounding may move the output {name} beyond the tolerance, and {cause}. {cure}")
            elif name in self._suppressing and (missing := self._required(name) - self._met[name]):
                lacks = next(words for key, words in _LACKS.items() if any(key == goal[0] for goal in missing))
                cure = (
                    "Give images with overlapping objects of several classes with --image, or lower the score threshold"
                )
                gaps.append(f"the source {lacks} on any input that was tried or searched for. {cure}")
            elif reason and not self._has_compared_feeders(name) and (reason != "saturated" or kind != "tensor"):
                cure = "Give images on which it varies with --image, and the --mean and --scale that the model takes"
                gaps.append(f"the output {name} is {reason} on every input that was tried. {cure}")
        return gaps

    def notes(self) -> list[str]:
        fed = (name for name in self._weak if self._has_compared_feeders(name))
        notes = [
            f"The output {name} is {self._weak[name]}, so the tensors that feed it were compared too" for name in fed
        ]
        if dead := self._to_wake():
            channels = counted(sum(int(mask.sum()) for mask in dead.values()), "channel")
            notes.append(f"A ReLU kept {channels} at zero on every input, so a fault in those weights alone is unseen")
        for name in self._suppressing if self._first_size else ():
            kinds = [kind for kind, _ in self._wanted(name) - self._met[name]]
            nouns = {"anchor": "anchors", "class": "classes"}
            idle = [counted(kinds.count(noun), noun, plural) for noun, plural in nouns.items() if noun in kinds]
            if idle and name not in self._weak:
                notes.append(
                    f"No input brought a detection from {either(idle)} of {name}, so a fault there alone is unseen"
                )
        for name in self._unread_limits:
            if unmet := self._endings[name].crowds - self._met[name]:
                crowd = counted(min(unmet)[1], "detection")
                notes.append(f"No input brought {crowd} of one class from {name}, so a limit that high is unseen")
        for name in self._endings if self._first_size else ():
            if CONFIDENT not in self._met[name] and name not in self._weak:
                notes.append(f"No input brought a confident score from {name}, so a fault in those alone is unseen")
        return notes
