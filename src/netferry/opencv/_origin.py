"""What a `Net` needs from the files that it was read from: their layers as OpenCV 4 lists them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from netferry.ir import Array, Node, Shape, reachable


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
