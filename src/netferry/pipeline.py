"""The way through: files, to a network, to an artefact, to a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from netferry import describe, dynamic, readers, targets, verification
from netferry.errors import collecting_warnings
from netferry.formats.files import File
from netferry.ir import Network, Shape, is_open
from netferry.options import CheckOptions, PathLike, ReadOptions, WriteOptions
from netferry.readers import ModelFiles
from netferry.results import Conversion, Mismatch, Verification
from netferry.staging import staged
from netferry.targets.base import Target


@dataclass(frozen=True)
class Loaded:
    files: ModelFiles
    options: ReadOptions
    network: Network
    second: Network | None  # The same at a second size, if any axis is open.

    @property
    def networks(self) -> list[Network]:
        return [self.network, *([self.second] if self.second else [])]

    def fitting(self, shapes: Mapping[str, Shape]) -> Network:
        """The network with its open axes at the sizes of these inputs."""
        samples = {
            repr(size): given
            for name, node in self.network.inputs.items()
            for size, given in zip(node.shape, shapes[name], strict=False)
            if is_open(size)
        }
        if samples == dynamic.open_axes(self.network):
            return self.network
        return readers.read(self.files, replace(self.options, samples=samples))


def load(model: PathLike, weights: PathLike | None, options: ReadOptions) -> Loaded:
    files = readers.locate(File.at(model), None if weights is None else File.at(weights))
    network = readers.read(files, options)
    second = dynamic.at_second_size(network, lambda samples: readers.read(files, replace(options, samples=samples)))
    return Loaded(files, options, network, second)


def prepare(loaded: Loaded, target: Target, options: WriteOptions) -> Network:
    prepared = target.prepare(loaded.network, options)
    if loaded.second:
        dynamic.require_same_graph(prepared, target.prepare(loaded.second, options))
    return prepared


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
        loaded = load(model, weights, reading)
        sources = [file.path for file in (loaded.files.model, loaded.files.weights) if file and file.path]
        with staged(output, sources) as staging:
            metadata = describe.metadata(loaded.files, loaded.network)
            prepared = prepare(loaded, target, writing)
            target.write(prepared, staging.path, writing, metadata)
            verdict = verification.check(loaded.networks, staging.path, writing, checking) if checking else None
            if verdict is not None and verdict.status == "mismatch":
                raise Mismatch(verdict)
            files = staging.publish()
    return Conversion(
        source=loaded.files.format,
        target=target.name,
        files=files,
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
    File.at(converted)
    with collecting_warnings():
        return verification.check(load(model, weights, reading).networks, converted, writing, checking)
