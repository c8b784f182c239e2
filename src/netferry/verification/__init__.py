"""Proof: the artefact, run in its real runtime, against the NumPy evaluation of the source and against the original."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from netferry import targets
from netferry.errors import require
from netferry.ir import HALF, Network, shape_text
from netferry.options import CheckOptions, WriteOptions
from netferry.readers import loading
from netferry.readers.loading import Loaded
from netferry.results import Verification
from netferry.system import progress
from netferry.system.runtimes import NotRunnable
from netferry.system.staging import staged
from netferry.targets.base import RunOptions
from netferry.verification import foreign, inputs, oracles, originals, proof
from netferry.verification.artefact import Artefact
from netferry.verification.compare import difference
from netferry.verification.inputs import TestInput, noise
from netferry.verification.layers import QUANTISERS
from netferry.verification.proof import Criteria, Finding
from netferry.verification.rounding import PRECISIONS
from netferry.verification.verdict import verdict

__all__ = ["check", "noise"]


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


class _Check:
    def __init__(self, loaded: Loaded, fresh: bool, path: Path, writing: WriteOptions, options: CheckOptions) -> None:
        """`fresh` says that `convert` has just written the artefact from this very network."""
        target, nodes = targets.for_path(path), loaded.network.nodes
        self.loaded, self._fresh = loaded, fresh
        self._options, python = _roles(loaded.files.format, targets.name_for(path), options)
        self.notes: list[str] = []
        self.not_run = ""
        self._quantised = writing.precision == "int8" and any(isinstance(node.op, QUANTISERS) for node in nodes)
        self._precision = "fp32" if self._quantised else writing.precision
        if self._precision == "fp32" and any(node.dtype == HALF for node in nodes):
            self._precision = "fp16"
        self._artefact: Artefact | None = None
        try:
            ours = fresh or "netferry.version" in target.recorded(path)
            self._artefact = Artefact(path, loaded.network, RunOptions(writing.for_, oracle_path=python), ours)
            self.notes += self._artefact.notes
            if not fresh:
                self._adapt(self._artefact, path)
        except NotRunnable as missing:
            self._artefact, self.not_run = None, str(missing)

    def close(self) -> None:
        if self._artefact:
            self._artefact.close()

    def _adapt(self, artefact: Artefact, path: Path) -> None:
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
        if self._precision == "fp32" and artefact.contents.half:
            self._precision = "fp16"
            self.notes.append("The file holds float16, so the tolerances are those of --precision fp16")
        if artefact.ours:
            return
        results = artefact.run(inputs.noisy(self.loaded.network))

        def misfit(ending: Loaded) -> float:
            want, _ = proof.reference(inputs.noisy(ending.network))
            got = foreign.paired(ending.network, results, want)
            return max(difference(ending.network.output_meaning(name).kind, got[name], want[name]) for name in got)

        if endings := foreign.endings(self.loaded, results):
            self.loaded = min(endings, key=misfit)
            self.notes.append(f"The file's outputs were taken as those of --head {self.loaded.options.head}")

    def _criteria(self, first: bool) -> Criteria:
        precision, tolerance = PRECISIONS[self._precision], self._options.tolerance
        # One changed weight may leave no trace in the outputs. A writer does not make such faults, but anyone else can.
        thorough = first and (not self._fresh or self._options.report is not None)
        if tolerance is None:
            return Criteria(precision, thorough=thorough)
        return Criteria(replace(precision, output=tolerance), strict=True, thorough=thorough)

    def _samples(self) -> list[TestInput]:
        network, pictures = self.loaded.network, self._options.image
        first = inputs.pictured(network, pictures) if pictures else [inputs.noisy(network)]
        return [*first, *map(inputs.noisy, self.loaded.networks[1:])]

    def findings(self) -> Iterator[Finding]:
        done: list[tuple[TestInput, Finding | None]] = []
        for sample in progress.track(self._samples(), "Verifying") if self._options.image else self._samples():
            finding = None
            if self._artefact:
                want, weak = proof.reference(sample)
                if not sample.picture and proof.has_nan(want):  # As from a logarithm or a root of negative noise.
                    sample = inputs.noisy(sample.network, unknown_range=(0.25, 1))
                    want, weak = proof.reference(sample)
                try:
                    finding = proof.against_source(self._artefact, sample, want, weak, self._criteria(not done))
                except NotRunnable as missing:  # Some runtimes find out only when they are asked to run.
                    if done:
                        self.notes.append(f"It was not run on {sample.label}: {missing}")
                    else:
                        self._artefact, self.not_run = None, str(missing)
                else:
                    yield finding
            done.append((sample, finding))
        if self._options.against:
            loaded, artefact = self.loaded, self._artefact
            done = [pair for pair in done if pair[0].network is loaded.network]
            if self._quantised:  # The original is not, so it can only vouch for the reading.
                loaded, artefact = loading.read(loaded.files, loaded.options), None
                done = [(replace(sample, network=loaded.network), None) for sample, _ in done]
            yield from originals.findings(loaded, artefact, done, self._options, self._criteria(False))


def check(
    loaded: Loaded, prepared: Network | None, path: Path, writing: WriteOptions, options: CheckOptions
) -> Verification:
    """`prepared` is what `convert` has just written to the path, or None for a file from elsewhere."""
    with ExitStack() as stack:
        if options.report:
            html = options.report.suffix.lower() in (".html", ".htm")
            require(html, f"--report cannot be {options.report}", "End it in .html")
            staging = stack.enter_context(staged(options.report))
        checking, findings = _Check(loaded, prepared is not None, path, writing, options), []
        stack.callback(checking.close)
        for finding in checking.findings():
            findings.append(finding)
            finding.summarise(for_report=options.report is not None)
            if not finding.passed:
                break
        result = verdict(findings, checking.notes, checking.not_run)
        if options.report:
            from netferry.verification.report import page

            staging.path.write_bytes(page(result, findings, checking.loaded, prepared, path.name).encode())
            staging.publish()
        return result
