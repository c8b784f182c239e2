"""The artefact in its runtime, seen in the source's terms."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from netferry import targets
from netferry.errors import Error
from netferry.ir import Array, Network, Node
from netferry.targets.base import Runner, RunOptions
from netferry.verification import foreign
from netferry.verification.inputs import Trial
from netferry.verification.layers import Witness
from netferry.verification.readback import ReadBack


def layer_names(network: Network) -> dict[str, Node]:
    """The layers whose results a tensor of the same name would hold. An input or output keeps its name for itself."""
    alive = set(network.nodes)
    ports = {*network.inputs, *network.outputs}
    return {name: node for name, node in network.taps.items() if name not in ports and node in alive}


def shaped(array: Array, node: Node) -> Array:
    """In the node's shape if it has as many values: frameworks differ in the axes of size 1 that they keep."""
    return array.reshape(node.shape) if array.size == np.prod(node.shape, dtype=np.int64) else array


class Artefact:
    """`ours` says that netferry wrote it, so that its tensors' names can be believed."""

    def __init__(self, path: Path, network: Network, options: RunOptions, ours: bool) -> None:
        self._path, self._options, self.ours = path, options, ours
        self._target = targets.for_path(path)
        self.read_back = self._target.name == "caffe" and options.oracle_path is None
        self._untouched = self._open(())
        self._exposed: tuple[Sequence[str], Runner | None] = ((), None)
        self.runtime = self._untouched.runtime
        self.sockets = foreign.sockets(network, self._untouched.inputs, path.name)

    def _open(self, expose: Sequence[str]) -> Runner:
        if self.read_back:
            return ReadBack(self._path, expose)
        options = RunOptions(self._options.consumer, expose, oracle_path=self._options.oracle_path)
        return self._target.open(self._path, options)

    @cached_property
    def contents(self) -> foreign.Contents:
        return foreign.contents(self._path, self._target.name)

    def run(self, trial: Trial, expose: Sequence[str] = ()) -> dict[str, Array]:
        """Its results under its own names. Exposing nothing leaves it untouched."""
        if expose and expose != self._exposed[0]:
            self._exposed = ((), None)  # Frees the last one first.
            self._exposed = (expose, self._open(expose))
        runner = self._exposed[1] if expose else self._untouched
        assert runner
        feeds = {}
        for name, socket in self.sockets.items():
            array = trial.feeds[name].transpose(0, 2, 3, 1) if socket.channels_last else trial.feeds[name]
            feeds[socket.name] = np.array(array, socket.slot.dtype, order="C")
        return {name: array for name, array in runner.run(feeds).items() if isinstance(array, np.ndarray)}

    def outputs(self, trial: Trial, results: Mapping[str, Array], want: Mapping[str, Array]) -> dict[str, Array]:
        if not self.ours or not want.keys() <= results.keys():
            return foreign.paired(trial.network, results, want)
        got = {name: results[name] for name in want}
        alike = [name for name in want if got[name].squeeze().shape == want[name].squeeze().shape]
        return got | {name: got[name].reshape(want[name].shape) for name in alike}

    def _exposing(self, trial: Trial, names: Sequence[str], untouched: Mapping[str, Array]) -> Mapping[str, Array]:
        try:
            return self.run(trial, names) if names else untouched
        except Error:  # The file as it is has run, so this is the runtime's limit and no fault of the file.
            return untouched

    def witness(
        self, trial: Trial, untouched: Mapping[str, Array], want: Mapping[str, Array], skipped: int = 0
    ) -> Witness:
        """Its inner tensors and its outputs, from one run. The first `skipped` inner tensors stay hidden."""
        layers = layer_names(trial.network)
        results = self._exposing(trial, list(layers)[skipped:], untouched) if self.ours else untouched
        named = {node: shaped(results[name], node) for name, node in layers.items() if self.ours and name in results}
        unnamed: list[Array] = []
        if not named and not skipped and layers:
            results = self._exposing(trial, self.contents.names, untouched)
            unnamed = [array for name, array in results.items() if name not in untouched]
        outputs = self.outputs(trial, {name: results[name] for name in untouched if name in results}, want)
        return Witness(named | {trial.network.outputs[name]: array for name, array in outputs.items()}, unnamed)
