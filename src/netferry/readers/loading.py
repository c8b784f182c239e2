"""A source model, read and ready: at its own size and, where an axis is open, at a second one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from netferry import readers
from netferry.ir import Network, Shape, is_open, open_sizes
from netferry.options import PathLike, ReadOptions, checked_path
from netferry.readers import ModelFiles
from netferry.system.files import File


@dataclass(frozen=True)
class Loaded:
    files: ModelFiles
    options: ReadOptions
    network: Network
    second: Network | None
    finish: Callable[[Network], Network] = lambda network: network  # What was done to these since they were read.

    def finished(self, finish: Callable[[Network], Network]) -> "Loaded":
        return replace(self, network=finish(self.network), second=self.second and finish(self.second), finish=finish)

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
        if samples == open_sizes.open_axes(self.network):
            return self.network
        return self.finish(readers.read(self.files, replace(self.options, samples=samples)))


def locate(model: PathLike, weights: PathLike | None) -> ModelFiles:
    first = File.at(checked_path(model, "the model"))
    return readers.locate(first, None if weights is None else File.at(checked_path(weights, "the weights")))


def read(files: ModelFiles, options: ReadOptions) -> Loaded:
    network = readers.read(files, options)
    second = open_sizes.at_second_size(network, lambda samples: readers.read(files, replace(options, samples=samples)))
    return Loaded(files, options, network, second)


def load(model: PathLike, weights: PathLike | None, options: ReadOptions) -> Loaded:
    return read(locate(model, weights), options)
