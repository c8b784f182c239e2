"""The way through: files, to a network, to an artefact, to a verdict.

The optional stages are imported when they are used, which keeps a plain conversion close to the cost of a copy.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from netferry import ops, targets
from netferry.errors import Error, collecting_warnings, reworded, warn
from netferry.ir import Network, metadata, open_sizes, ports
from netferry.options import CheckOptions, PathLike, ReadOptions, WriteOptions, changed, flag, warn_of_idle_limits
from netferry.readers import loading
from netferry.readers.loading import Loaded
from netferry.results import Conversion, Mismatch, Verification
from netferry.system import checksums
from netferry.system.files import File, files_read
from netferry.system.runtimes import NotRunnable
from netferry.system.staging import staged
from netferry.targets.base import RunOptions, Target
from netferry.targets.legalize import Illegal


def prepare(loaded: Loaded, target: Target, options: WriteOptions) -> tuple[Loaded, Network]:
    """The source as the target takes it, and the network ready for writing."""
    if target.any_batch and not loaded.second:
        try:
            opened = loading.read(loaded.files, replace(loaded.options, dynamic="batch"))
            if opened.second:
                return prepare(opened, target, options)
        except Illegal:
            pass  # If it is not the open batch that the target refuses, it will say so again.
        except Error as error:
            warn(f"the batch stays as the source declares it ({error})")
    prepared = target.prepare(loaded.network, options)
    if loaded.second:
        open_sizes.require_same_graph(prepared, target.prepare(loaded.second, options))
    return loaded, prepared


def _runtime(target: Target, options: WriteOptions) -> str:
    """The program that the artefact is meant to be fast in."""
    return options.for_ or {"onnx": "onnxruntime"}.get(target.name, target.name)


def _advice(source: Network, target: Target, options: WriteOptions) -> list[str]:
    slow = sorted({node.op.name for node in source.nodes if isinstance(node.op, ops.Mish | ops.LRN)})
    if target.name != "onnx" or options.for_ or options.tune or not slow:
        return []
    return [f"ONNX Runtime computes {' and '.join(slow)} slowly: if that is where this will run, add --for onnxruntime"]


def _with_quantizers(loaded: Loaded, target: Target, options: WriteOptions) -> Loaded:
    if not options.quantizers:
        return loaded
    from netferry.commands.calibration import quantized

    return loaded.finished(lambda network: quantized(network, options.quantizers, _runtime(target, options)))


def _int8_cost(source: Loaded, quantized: Network, path: Path, options: WriteOptions, pictures: list[Path]) -> str:
    from netferry.commands import calibration, run

    try:
        runner, where = targets.for_path(path).open(path, RunOptions(options.for_, fast=True)), ""
    except NotRunnable:
        runner, where = run.of_network(quantized, WriteOptions()).runner, ", with ONNX Runtime standing in"
    return f"{calibration.cost(source.network, runner, pictures, source.options)}{where}"


def convert(
    model: PathLike,
    weights: PathLike | None,
    output: Path,
    reading: ReadOptions,
    writing: WriteOptions,
    checking: CheckOptions | None,
) -> Conversion:
    target = targets.for_path(output)
    target.check(writing)
    with collecting_warnings() as warnings, files_read() as read:
        files = loading.locate(model, weights)
        source = loading.read(files, reading)
        warn_of_idle_limits(reading)
        hashed = ports.start_checksums(files, read)
        notes = _advice(source.network, target, writing)
        with staged(output) as staging:
            if writing.tune:
                from netferry.commands import tuning

                writing, note = tuning.tune(source.network, replace(writing, for_=_runtime(target, writing)))
                notes.append(note)
            if writing.calibrate:
                from netferry.commands import calibration

                pictures, held_apart = calibration.split(writing.calibrate)
                writing = replace(
                    writing, quantizers=calibration.calibrate(source.network, pictures, _runtime(target, writing))
                )
            loaded, prepared = prepare(_with_quantizers(source, target, writing), target, writing)
            target.write(prepared, staging.path, writing, lambda: ports.to_metadata(loaded, writing, hashed()))
            verdict = None
            if checking:
                from netferry import verification

                verdict = verification.check(loaded, prepared, staging.path, writing, checking)
                if verdict.status == "mismatch":
                    raise Mismatch(verdict)
            if writing.calibrate:
                notes.append(_int8_cost(source, loaded.network, staging.path, writing, held_apart))
            written = staging.publish()
    return Conversion(
        source=files.format,
        target=target.name,
        files=written,
        inputs=ports.input_ports(loaded.network),
        outputs=ports.output_ports(loaded.network),
        verification=verdict,
        notes=tuple(notes),
        warnings=tuple(warnings),
    )


def _other_sources(recorded: Mapping[str, str], read: Iterable[Path]) -> tuple[str, ...]:
    """A note of the files that an artefact was made from and that were not read now."""
    given = {checksums.of(path) for path in read}
    names = ", ".join(name for checksum, name in metadata.source_files(recorded).items() if checksum not in given)
    cure = "Give the same model and weights, and repeat --blob or a --mean image"
    return (f"It was converted from {names}, and no file given has that content. {cure}",) if names else ()


def verify(
    model: PathLike,
    weights: PathLike | None,
    converted: Path,
    reading: ReadOptions,
    writing: WriteOptions,
    checking: CheckOptions,
) -> Verification:
    from netferry import verification

    with collecting_warnings(), files_read() as read:
        File.at(converted).refuse_impostor()
        target = targets.for_path(converted)
        recorded = target.recorded(converted)
        files, asked = loading.locate(model, weights), changed(reading)
        reading, writing = ports.completed(reading, recorded), ports.completed(writing, recorded)
        target.check_consumer(writing.for_)
        try:
            source = loading.read(files, reading)
        except Error as error:
            if added := [flag(name) for name in changed(reading) if name not in asked]:
                raise reworded(error, context=f"with the {', '.join(added)} that {converted.name} records, ") from None
            raise
        verdict = verification.check(_with_quantizers(source, target, writing), None, converted, writing, checking)
        if verdict.status == "mismatch":
            verdict = replace(verdict, notes=(*verdict.notes, *_other_sources(recorded, read)))
        return verdict
