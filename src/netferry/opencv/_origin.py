"""What a `Net` needs from the files that it was read from: their layers as OpenCV 4 lists them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from netferry.errors import Error, require
from netferry.ir import FLOAT, Array, Node, Shape, reachable


@dataclass(frozen=True)
class Listed:
    name: str
    type: str
    is_output: bool = False  # No other layer reads it.


@dataclass(frozen=True)
class Graph:
    """The network at one set of input shapes. `tops` are each layer's results."""

    inputs: Mapping[str, Node]
    tops: Mapping[str, Sequence[Node]]

    def cut(self, layers: Sequence[str]) -> "Graph":
        for name in layers:
            require(name in self.tops, f"the layer {name!r} has no result of its own", "Ask for a later one")
        return Graph(self.inputs, {name: self.tops[name] for name in layers})

    def layers(self) -> Iterator[tuple[str, list[Node], list[Node]]]:
        """Each layer's name, the results of earlier layers that it reads, and the nodes that it adds."""
        earlier = set(self.inputs.values())
        for name, tops in self.tops.items():
            added = reachable(tops, earlier.__contains__)
            used = [used for node in added for used in node.inputs] if added else tops
            yield name, [node for node in dict.fromkeys(used) if node in earlier], added
            earlier.update(tops)

    @property
    def results(self) -> list[Node]:
        return [node for nodes in self.tops.values() for node in nodes]


class Origin(Protocol):
    @property
    def inputs(self) -> Mapping[str, Shape | None]:
        """With their declared shapes, where OpenCV heeds them."""

    @property
    def layers(self) -> Sequence[Listed]: ...

    def graph(self, shapes: Mapping[str, Shape], dynamic: str | None = None) -> Graph: ...

    def present(self, layer: str, result: Array, batch: int) -> Array:
        """A result in OpenCV's layout. The array is ours to change."""

    def blobs(self, layer: str) -> Sequence[Array]: ...

    def set_blobs(self, layer: str, blobs: Sequence[Array]) -> None: ...


class ReadOnlyBlobs:
    """For an origin whose layers' weights are known only from its graph, once that has been built."""

    _latest: Graph | None = None

    def blobs(self, layer: str) -> Sequence[Array]:
        require(self._latest, "this net's blobs are not known before its first forward", "Call forward first")
        assert self._latest
        added = next((added for name, _, added in self._latest.layers() if name == layer), [])
        return [node.weights.read() for node in added if node.weights and node.weights.trained]

    def set_blobs(self, layer: str, blobs: Sequence[Array]) -> None:
        raise Error("blobs can be replaced in Caffe and Darknet networks only")


def detections(result: Array, *, padded: bool) -> Array:
    """By image, best first and without gaps. OpenVINO's own layer goes by label, and ends its list with a -1."""
    rows = result.reshape(-1, 7)
    found = rows[rows.any(1) & np.logical_and.accumulate(rows[:, 0] >= 0)]
    found = found[np.lexsort((-found[:, 2], found[:, 0]))]
    ordered = np.zeros((1, 1, len(rows) if padded else max(len(found), 1), 7), FLOAT)
    ordered[0, 0, : len(found)] = found
    return ordered
