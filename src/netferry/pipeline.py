"""The way through: files, to a network, to an artefact, to a verdict."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from netferry import describe, dynamic, sources, targets, verification
from netferry.errors import Error, collecting_warnings
from netferry.formats.files import File
from netferry.ir import Network
from netferry.options import CheckOptions, PathLike, ReadOptions, WriteOptions
from netferry.results import Conversion, Mismatch, Verification
from netferry.sources import Loaded
from netferry.staging import staged
from netferry.targets.base import Target


def prepare(loaded: Loaded, target: Target, options: WriteOptions) -> tuple[Loaded, Network]:
    """The source as the target takes it, and the network ready for writing."""
    if target.any_batch and not loaded.second:
        with suppress(Error):  # A source that fixes its batch keeps it.
            opened = sources.read(loaded.files, replace(loaded.options, dynamic="batch"))
            if opened.second:
                return prepare(opened, target, options)
    prepared = target.prepare(loaded.network, options)
    if loaded.second:
        dynamic.require_same_graph(prepared, target.prepare(loaded.second, options))
    return loaded, prepared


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
    with collecting_warnings() as warnings:
        files = sources.locate(model, weights)
        checksums = describe.start_checksums(files)
        loaded = sources.read(files, reading)
        with staged(output, [file.path for file in (files.model, files.weights) if file and file.path]) as staging:
            loaded, prepared = prepare(loaded, target, writing)
            target.write(prepared, staging.path, writing, lambda: describe.metadata(loaded, writing, checksums()))
            verdict = verification.check(loaded, prepared, staging.path, writing, checking) if checking else None
            if verdict is not None and verdict.status == "mismatch":
                raise Mismatch(verdict)
            written = staging.publish()
    return Conversion(
        source=files.format,
        target=target.name,
        files=written,
        inputs=describe.input_ports(loaded.network),
        outputs=describe.output_ports(loaded.network),
        verification=verdict,
        warnings=tuple(warnings),
    )


def verify(
    model: PathLike,
    weights: PathLike | None,
    converted: Path,
    reading: ReadOptions,
    writing: WriteOptions,
    checking: CheckOptions,
) -> Verification:
    File.at(converted).refuse_impostor()
    recorded = targets.for_path(converted).recorded(converted)
    reading, writing = describe.completed(reading, recorded), describe.completed(writing, recorded)
    with collecting_warnings():
        return verification.check(sources.load(model, weights, reading), None, converted, writing, checking)
