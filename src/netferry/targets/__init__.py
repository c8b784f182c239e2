"""The targets, each in a package that defines `TARGET`. OUT's suffix picks one."""

import importlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from netferry import catalog
from netferry.errors import Error, Location, either, require
from netferry.ir import Array, Layout, metadata
from netferry.options import WriteOptions, foreign
from netferry.targets import companions
from netferry.targets.base import Runner, RunOptions, Target


def named(name: str) -> Target:
    target: Target = importlib.import_module(f"{__name__}.{name}").TARGET
    return target


def name_for(path: Path) -> str:
    if name := catalog.target_of(path.suffix):
        return name
    cure = f"End it in one of {', '.join(catalog.listed('suffixes'))}"
    if meant := catalog.target_called(path.suffix):
        row = catalog.TARGETS[meant]
        cure = f"For {row.title}, use {path.with_suffix(row.suffixes[0])}"
    raise Error("its suffix names no target", cure, Location(str(path)))


def for_path(path: Path) -> Target:
    return named(name_for(path))


def _require_among(name: str, flag: str, value: str | None, allowed: tuple[str, ...]) -> None:
    cure = f"Choose from {', '.join(allowed)}" if allowed else f"Leave out {flag}"
    require(value in (None, *allowed), f"{flag} {value} does not apply to the {name} target", cure)


def check_consumer(name: str, consumer: str | None) -> None:
    _require_among(name, "--for", consumer, catalog.TARGETS[name].consumers)


def check_device(name: str | None, device: str) -> None:
    """`name` is the target of the file that is to run, or None for a source model."""
    if device != "cpu" and not (name and catalog.TARGETS[name].has_gpu):
        suffixes = either(row.suffixes[0] for row in catalog.TARGETS.values() if row.has_gpu)
        subject = f"the {name} target" if name else "a source model"
        raise Error(f"--device {device} does not apply to {subject}", f"Leave it out, or convert to {suffixes}")


def check(name: str, options: WriteOptions) -> None:
    row = catalog.TARGETS[name]
    check_consumer(name, options.for_)
    _require_among(name, "--precision", options.precision, row.precisions)
    if flag := foreign(options, row.options):
        raise Error(f"{flag} does not apply to the {name} target", f"Leave out {flag}")
    if options.tune:
        timeable = options.for_ in (None, *row.tuned_for) and options.precision == "fp32" and options.optimize
        cause = f"--tune times optimised float32 models, for {either(row.tuned_for)}"
        require(timeable, cause, "Leave out --tune, or leave out --for, --precision and --no-optimize")
    require(options.tune or options.calibrate or not options.threads, "--threads is for timing", "Add --tune")
    require(options.opset >= 13 or options.precision != "int8", "int8 weights need --opset 13 or later")
    paired = (options.precision == "int8") == (options.calibrate is not None)
    require(paired, "--precision int8 and --calibrate DIR go together", "Give both, with a folder of images")
    is_judged = options.max_loss is not None or options.labels
    require(options.calibrate or not is_judged, "--max-loss and --labels are for int8", "Add --precision int8")


class _InSourceLayout(Runner):
    def __init__(self, runner: Runner, layouts: Mapping[str, Layout]) -> None:
        self._runner, self._layouts, self.runtime = runner, layouts, runner.runtime
        self.on_cpu, self.default_precision, self.streams = runner.on_cpu, runner.default_precision, runner.streams
        self.inputs = {
            name: replace(spec, shape=layout.source_axes(spec.shape, 1))
            if (layout := self._layout(name, len(spec.shape)))
            else spec
            for name, spec in runner.inputs.items()
        }

    def _layout(self, name: str, stored_rank: int) -> Layout | None:
        layout = self._layouts.get(name)
        return layout if layout and layout.fits(stored_rank) else None

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        stored = dict(feeds)
        for name, spec in self._runner.inputs.items():
            if layout := self._layout(name, len(spec.shape)):
                stored[name] = layout.store(feeds[name])
        results = self._runner.run(stored)
        for name, array in results.items():
            if layout := self._layout(name, array.ndim):
                results[name] = layout.restore(array)
        return results

    def close(self) -> None:
        self._runner.close()


def open(path: Path, options: RunOptions) -> Runner:
    """The artefact in its runtime. It takes and gives arrays in the source's layouts, however it stores them."""
    target = for_path(path)
    companions.require_own(target, path)
    runner = target.open(path, options)
    layouts = metadata.layouts(target.recorded(path))
    return _InSourceLayout(runner, layouts) if layouts else runner
