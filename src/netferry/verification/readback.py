"""Stands in for a missing runtime: the artefact is read by our own reader and evaluated in NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from netferry import catalog
from netferry.ir import Array, evaluate_nodes
from netferry.options import ReadOptions
from netferry.readers import loading
from netferry.targets.base import Runner, TensorSpec


class ReadBack(Runner):
    def __init__(self, path: Path, expose: Sequence[str] = (), dialect: str | None = None) -> None:
        self._files, self._expose = loading.locate(path, None), expose
        self.runtime = f"The file as netferry's {catalog.SOURCES[self._files.format].title} reader evaluates it"
        self._options = ReadOptions(
            dialect=dialect if dialect in catalog.SOURCES[self._files.format].dialects else None
        )
        self.network = loading.read_network(self._files, self._options)
        self.inputs = {name: TensorSpec(node.shape, node.dtype) for name, node in self.network.inputs.items()}

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        network, shapes = self.network, {name: array.shape for name, array in feeds.items()}
        if shapes != {name: spec.shape for name, spec in self.inputs.items()}:
            network = loading.read_network(self._files, replace(self._options, input_shape=shapes))
        named = {**network.aliases, **network.taps}
        wanted = {**{name: named[name] for name in self._expose if name in named}, **network.outputs}
        results = evaluate_nodes(wanted.values(), {node: feeds[name] for name, node in network.inputs.items()})
        return dict(zip(wanted, results, strict=True))
