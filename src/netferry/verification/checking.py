"""One check of one artefact: what it is run on, what it is held to, and in what order."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from netferry import ops, targets
from netferry.errors import counted, require
from netferry.ir import HALF, Network, shape_text
from netferry.options import CheckOptions, WriteOptions
from netferry.readers.loading import Loaded
from netferry.results import Detail
from netferry.system import progress, threads
from netferry.system.runtimes import NotRunnable
from netferry.targets.base import RunOptions
from netferry.verification import defaults, description, foreign, inputs, oracles, originals, proof
from netferry.verification.alone import against_each_alone
from netferry.verification.artefact import Artefact
from netferry.verification.compare import difference
from netferry.verification.coverage import Coverage
from netferry.verification.endings import least_class_limit
from netferry.verification.half import HalfRange
from netferry.verification.inputs import TestInput
from netferry.verification.proof import Criteria, Finding
from netferry.verification.reference import Reference, reference
from netferry.verification.rewriting import against_rewritten
from netferry.verification.rounding import PRECISIONS
from netferry.verification.verdict import Evidence, Objection

if TYPE_CHECKING:  # It loads Pillow and the ONNX target.
    from netferry.int8.cost import Quantized

_Trial = tuple[TestInput, Reference]
_LOOSEST_TOLERANCE = 0.99  # An output of zeros has an error of 1.


def _roles(source: str, target: str, options: CheckOptions) -> tuple[CheckOptions, Path | None]:
    """The options, and the Python that runs the artefact. One framework may be the runtime, the original, or both."""
    python = None
    if targets.named(target).stand_in and options.against in (None, target):
        python = options.oracle_path or (Path(sys.executable) if options.against else None)
        options = options if source == target else replace(options, against=None)
    if options.against:
        oracles.require_fitting(options.against, source)
    used = python or oracles.takes_path(options.against)
    require(
        used or not options.oracle_path, "--oracle-path has no use here", "Leave out --oracle-path, or add --against"
    )
    return options, python


class Check:
    def __init__(
        self,
        loaded: Loaded,
        fresh: bool,
        path: Path,
        writing: WriteOptions,
        options: CheckOptions,
        quantized: "Quantized | None",
        asked: Collection[str],
    ) -> None:
        """`fresh` says that the artefact is just as `convert` writes it from this very network."""
        target, nodes = targets.for_path(path), loaded.network.nodes
        self.loaded, self._fresh, self._quantized = loaded, fresh, quantized
        self._options, python = _roles(loaded.files.format, targets.name_for(path), options)
        self.evidence, self._optimized = Evidence(), writing.optimize
        self.notes = self.evidence.notes
        has_quantisers = writing.precision == "int8" and any(isinstance(node.op, ops.QUANTISERS) for node in nodes)
        self._precision = "fp32" if has_quantisers else writing.precision
        runtime = target.runtime(writing.for_)
        body = runtime.int8_style.body
        self._roughness = body.roughness if quantized and body else 0.0
        self._artefact: Artefact | None = None
        self._coverages: list[Coverage] = []
        self._half: HalfRange | None = None
        self._begun: tuple[Coverage, Iterator[_Trial]] | None = None
        self.recorded, self._is_resized = target.recorded(path), "input_shape" in asked
        try:
            ours = fresh or "netferry.version" in self.recorded
            running = RunOptions(writing.for_, oracle_path=python, device=options.device)
            load = partial(Artefact, path, loaded.network, running, ours)
            overlaps = fresh and runtime.loads_in_thread and not options.image
            self._artefact = self._load_while_evaluating(load) if overlaps else load()
            self.notes += self._artefact.notes
            self.evidence.absent = self._artefact.absent
            if not fresh:
                self._adapt(self._artefact, path, "precision" in asked)
        except NotRunnable as missing:
            self._artefact, self.evidence.not_run = None, str(missing)
        if self._precision == "fp16":
            self._half = HalfRange(self.loaded.network, writing.optimize)
        if self._precision == "fp32" and any(node.dtype == HALF for node in nodes):
            self._precision = "fp16"

    def close(self) -> None:
        if self._artefact:
            self._artefact.close()

    def _load_while_evaluating(self, load: Callable[[], Artefact]) -> Artefact:
        """Loading leaves all processors but one idle, and takes about as long as the first evaluation in NumPy."""
        with threads.Pool(1) as loader:
            loading = loader.submit(load)
            coverage, trials = self._trials(self.loaded.network)
            self._begun = coverage, chain([next(trials)], trials)
            return loading.result()

    def _adapt(self, artefact: Artefact, path: Path, precision_is_asked: bool) -> None:
        """Read the source as the artefact has it, as far as that can be told."""
        before = self.loaded
        self.loaded = foreign.at_its_size(before, artefact.bindings, path.name)
        shapes = [[node.shape for node in each.network.inputs.values()] for each in (before, self.loaded)]
        if shapes[0] != shapes[1]:
            self.notes.append(f"The source was read at the file's own size, {', '.join(map(shape_text, shapes[1]))}")
        if before.second and not self.loaded.second:
            self.notes.append("The file fixes a size that is open in the source, so no second size was tried")
        if self._precision == "int8":
            suited = self._options.image or self._options.tolerance is not None
            cause = "noise lies outside the ranges that an int8 file was calibrated for"
            require(suited, cause, "Give typical images with --image")
            self.notes.append("The file is int8 and the source is not, so only gross faults show")
        if self._precision == "fp32" and not precision_is_asked and artefact.contents.half:
            self._precision = "fp16"
            self.notes.append("The file holds float16, so the tolerances are those of --precision fp16")
        if artefact.ours:
            return
        results = artefact.run(inputs.from_noise(self.loaded.network))

        def misfit(ending: Loaded) -> float:
            want = reference(inputs.from_noise(ending.network)).outputs
            got = foreign.paired(ending.network, results, want)
            return max(difference(ending.network.output_meaning(name).kind, got[name], want[name]) for name in got)

        if endings := foreign.endings(self.loaded, results):
            head, self.loaded = min(endings.items(), key=lambda pair: misfit(pair[1]))
            self.notes.append(f"The file's outputs were taken as those of --head {head}")

    def _criteria(self, compares_layers: bool = False) -> Criteria:
        precision, tolerance = PRECISIONS[self._precision], self._options.tolerance
        precision = replace(precision, roughness=self._roughness)
        criteria = Criteria(precision, compares_layers=compares_layers)
        if self._quantized:
            criteria = replace(criteria, reference="the NumPy evaluation of the quantised network")
        if tolerance is None:
            return criteria
        return replace(criteria, precision=replace(precision, output=tolerance), fixed=True)

    def _compares_layers(self, sample: TestInput) -> bool:
        """Whether to compare the layers even if the outputs agree."""
        if not self.evidence.findings:  # Float16's tolerance leaves room for a fault that other images magnify.
            return not self._fresh or self._options.report is not None or self._precision == "fp16"
        # One changed weight may leave no trace in the outputs, and a file written earlier may have been edited.
        return not self._fresh and not sample.image and sample.network is self.loaded.network

    def _given(self, network: Network) -> list[TestInput]:
        has_images = self._options.image and network is self.loaded.network
        return inputs.from_images(network, self._options.image) if has_images else [inputs.from_noise(network)]

    def _referenced(self, samples: Sequence[TestInput], coverage: Coverage) -> Iterator[_Trial]:
        for sample in progress.track(samples, "Verifying") if self._options.image else samples:
            found = coverage.reference(sample, self._half.watch(sample) if sample.image and self._half else None)
            if not sample.image and found.has_nan:  # As from a logarithm or a root of negative noise.
                sample = inputs.from_noise(sample.network, unknown_range=(0.25, 1))
                found = coverage.reference(sample)
            yield sample, found
        yield from coverage.further(lambda: bool(self._artefact and self._artefact.contents.class_limits))

    def _trials(self, network: Network) -> tuple[Coverage, Iterator[_Trial]]:
        coverage = Coverage(network, first_size=network is self.loaded.network, thorough=not self._fresh)
        return coverage, self._referenced(self._given(network), coverage)

    def _against_source(self, artefact: Artefact, network: Network) -> Iterator[Finding]:
        coverage, trials = self._begun or self._trials(network)
        self._begun = None
        for sample, found in trials:
            is_first = not self.evidence.findings
            try:
                finding = proof.against_source(
                    artefact,
                    sample,
                    found.outputs,
                    coverage.doubtful(found),
                    self._criteria(self._compares_layers(sample)),
                )
            except NotRunnable as missing:  # Some runtimes find out only when they are asked to run.
                if is_first:
                    self.evidence.not_run = str(missing)
                else:
                    self.notes.append(f"It was not run on {sample.label}: {missing}")
                return
            if finding.passed:
                coverage.add(finding, found)
            yield finding
        self._coverages.append(coverage)

    def _against_original(self) -> Iterator[Finding]:
        loaded, artefact = self.loaded, None if self.evidence.not_run else self._artefact
        own = [finding for finding in self.evidence.findings if finding.sample.network is loaded.network]
        given = sum(finding.sample.image is not None for finding in own) or 1
        # Running the original is slow, so it gets the given inputs and only one of the further ones.
        done: list[tuple[TestInput, Finding | None]] = [(finding.sample, finding) for finding in own[: given + 1]]
        done = done or [(sample, None) for sample in self._given(loaded.network)]
        if self._quantized:  # The original is not quantised, so it can only check how the source was read.
            loaded, artefact = self._quantized.source, None
            done = [(replace(sample, network=loaded.network), None) for sample, _ in done]
        yield from originals.findings(loaded, artefact, done, self._options, self._criteria())

    def _findings(self) -> Iterator[Finding]:
        for network in self.loaded.networks:
            if self._artefact and not self.evidence.not_run:
                yield from self._against_source(self._artefact, network)
        if self._quantized or (self._half and self._fresh and self._optimized):
            rewriting = against_rewritten((self._quantized.source if self._quantized else self.loaded).network)
            if not rewriting.passed:
                yield rewriting
        alone = against_each_alone(self._quantized.source if self._quantized else self.loaded)
        yield from (finding for finding in alone if not finding.passed)
        if self._options.against:
            yield from self._against_original()

    def _judge_range(self, half: HalfRange) -> None:
        if not self._options.image:
            half.try_without_images()
        elif self.evidence.not_run:
            for sample in self._given(self.loaded.network):
                half.try_on(sample)
        if overflow := half.objection():
            self.evidence.objections.append(overflow)
        else:
            self.notes += half.notes()

    def _judge_loss(self) -> None:
        from netferry.verification import int8_loss

        if self._quantized:
            costs = self._quantized.costs(self._options.image)
        else:
            costs = int8_loss.costs_in(self.evidence.findings, self.loaded)
        int8_loss.judge_loss(costs, self.evidence, self._options.strict)

    def _judge_limits(self, artefact: Artefact) -> None:
        """No input may be crowded enough to show a limit for each class, so it is read from the file."""
        room = least_class_limit(self.loaded.network)
        limit = min(artefact.contents.class_limits, default=room) if room else room
        if limit >= room:
            return
        cause = f"the file keeps at most {counted(limit, 'detection')} of each class, and the source keeps {room}"
        if artefact.ours:
            summary = f"Crowded images would lose detections: {cause}. Convert it again"
            self.evidence.objections.append(Objection(summary, "its settings", 1 - limit / room, 0))
        else:
            self.evidence.gaps.append(f"{cause}. Give the --max-detections that the file was made with")

    def _judge_device(self, artefact: Artefact) -> None:
        self.evidence.on_cpu = artefact.on_cpu
        if artefact.default_precision:
            own = [finding for finding in self.evidence.findings if finding.subject == artefact.runtime]
            self.evidence.with_defaults = defaults.changed_answer(artefact, own)

    def _judge_description(self) -> None:
        bindings = self._artefact.bindings if self._artefact else {}
        names = {name: binding.name for name, binding in bindings.items()}
        source = self._quantized.source if self._quantized else self.loaded
        description.judge(source.network, self.recorded, names, self._is_resized, self.evidence)

    def gather(self) -> Evidence:
        """Stops at the first finding that fails."""
        evidence = self.evidence
        for finding in self._findings():
            if not finding.passed and self._half and (overflow := self._half.objection()):
                evidence.objections.append(overflow)  # The runtime shows its effect, and this names the cause.
                return evidence
            evidence.findings.append(finding)
            finding.drop_tensors(for_report=self._options.report is not None)
            if not finding.passed:
                return evidence
        self._judge_description()
        if self._half:
            self._judge_range(self._half)
        if self._quantized or self._precision == "int8":
            self._judge_loss()
        if (self._options.tolerance or 0) > _LOOSEST_TOLERANCE:
            evidence.gaps.append(
                f"--tolerance {self._options.tolerance:g} lets an output of zeros pass. Give a smaller one"
            )
        for coverage in self._coverages:
            evidence.gaps += [gap for gap in coverage.gaps() if gap not in evidence.gaps]
            self.notes += map(Detail, coverage.notes())
        if self._artefact and not evidence.not_run:
            self._judge_limits(self._artefact)
            self._judge_device(self._artefact)
        return evidence
