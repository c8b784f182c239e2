"""The list of layers under construction, with Caffe's rules for names: what an emitter is handed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from netferry import ops
from netferry.errors import Error
from netferry.ir import Names, Network, Node, Shape, Weights
from netferry.options import WriteOptions
from netferry.targets.caffe.forms import Top, Whole
from netferry.targets.legalize import Table


@dataclass(frozen=True)
class Layer:
    """In `settings` a mapping is a message, a list or tuple is a repeated field and a string is an enum's name."""

    name: str
    kind: str
    bottoms: Sequence[str] = ()
    tops: Sequence[str] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    weights: Sequence[Weights] = ()


def _views(node: Node) -> Sequence[Node]:
    """What a node may share its memory with in Caffe."""
    if isinstance(node.op, Whole):
        alone = len(node.inputs) == len(node.op.tops) == 1
        shares = node.op.kind in ("Flatten", "Reshape", "Split") or (alone and node.op.kind in ("Concat", "Slice"))
        return node.inputs if shares else ()
    return node.inputs if isinstance(node.op, Top | ops.Reshape | ops.Concat) and len(node.inputs) == 1 else ()


def _holders(network: Network) -> dict[Node, Node]:
    """For each value, the first that its blob held. A source's layer stays in place if nothing else sees the change."""
    holders: dict[Node, Node] = {}
    seen_elsewhere: set[Node] = set()
    for node in network.nodes:
        op, holders[node] = node.op, node
        if isinstance(op, Whole):
            shared = op.kind == "Parameter" or (op.kind == "Split" and network.uses[node] > 1)
        else:
            shared = node.weights is not None or network.uses[node] > 1
        if shared or seen_elsewhere.intersection(_views(node)):
            seen_elsewhere.add(node)
        layer = node.inputs[0] if isinstance(op, Top) else node
        if isinstance(op, Top) and isinstance(layer.op, Whole) and layer.op.in_place:
            holders[node] = node if layer.inputs[0] in seen_elsewhere else holders[layer.inputs[0]]
    return holders


class Net:
    """An emitter is called as `emit(net, op, *input_nodes)` and adds the layers that make `net.node`.

    Caffe's outputs are the blobs that no layer reads, so an output that is read is copied, and any other blob that is
    not read is silenced.
    """

    node: Node

    def __init__(self, network: Network, table: Table, options: WriteOptions) -> None:
        self.layers: list[Layer] = []
        self.readers: dict[Node, list[Node]] = defaultdict(list)
        self.made = set(network.inputs.values())
        self._names = Names(network)
        self._layer_names = {node: name for name, node in reversed([*network.taps.items()])}
        self._taken_layers: set[str] = set()
        self._taken_blobs = {*network.inputs, *network.outputs}
        self._holders = _holders(network)
        for node in network.nodes:
            for used in node.inputs:
                self.readers[used].append(node)
        self._blobs = {node: name for name, node in network.inputs.items()}
        copies = self._name_outputs(network)
        for name, node in network.aliases.items():
            self._offer(node, name)

        self.inputs = self._declare_inputs(network, options)
        for self.node in network.nodes:
            if self.node not in self.made and not self.node.weights:
                table.emitter(self.node, options)(self, self.node.op, *self.node.inputs)
        for name, self.node in network.outputs.items():
            bottom = self.bottom(self.node)
            if name in copies:
                self.append(name, "Power", [bottom], [name])
        self._silence(network)

    def _declare_inputs(self, network: Network, options: WriteOptions) -> dict[str, Shape]:
        """Adds the Input layers, and gives the inputs that have none. A Caffe source keeps the form that it had."""
        bare = options.for_ == "legacy"
        layers: dict[str | None, dict[str, Shape]] = defaultdict(dict)
        for name, node in network.inputs.items():
            layers[network.facts.input_layers.get(name, None if bare else name)][name] = node.shape
        for layer, tops in layers.items():
            if layer is not None:
                shapes = [{"dim": shape} for shape in tops.values()]
                self.append(layer, "Input", [], list(tops), {"input_param": {"shape": shapes}})
        return layers[None]

    def _name_outputs(self, network: Network) -> set[str]:
        """Gives the outputs that need a blob of their own."""
        copies = set()
        for name, node in network.outputs.items():
            holder = self._holders[node]
            if network.uses[node] == 1 and self._blobs.get(holder, name) == name:
                self._blobs[holder] = name
            else:
                copies.add(name)
            if name in network.inputs and (name in copies or holder is not network.inputs[name]):
                cause = f"Caffe cannot give an input and an output the same name, {name!r}"
                raise Error(cause, "Name the last layer with --outputs", node.location)
        return copies

    def _offer(self, node: Node, name: str) -> None:
        if node in self._holders and self._holders[node] not in self._blobs and name not in self._taken_blobs:
            self._blobs[self._holders[node]] = name
            self._taken_blobs.add(name)

    def fresh(self, hint: str) -> str:
        """A name that no blob has."""
        while (name := self._names.fresh(hint)) in self._taken_blobs:
            pass
        self._taken_blobs.add(name)
        return name

    def top(self, node: Node, wish: str = "") -> str:
        self.made.add(node)
        holder = self._holders[node]
        self._offer(node, wish or self._names[node])
        if holder not in self._blobs:
            self._blobs[holder] = self.fresh(wish or self._names[node])
        return self._blobs[holder]

    def bottom(self, node: Node) -> str:
        if node.weights and node not in self.made:
            top, settings = self.top(node), {"parameter_param": {"shape": {"dim": node.shape}}}
            self.append(self._layer_names.get(node, top), "Parameter", [], [top], settings, [node.weights])
        return self._blobs[self._holders[node]]

    def append(self, name: str, kind: str, *rest: Any) -> None:
        """Weights are found by the layer's name, so each has its own."""
        while name in self._taken_layers:
            name = self._names.fresh(name)
        self._taken_layers.add(name)
        self.layers.append(Layer(name, kind, *rest))

    def add(self, kind: str, *bottoms: Node | str, stored: Sequence[Node | Weights] = (), **settings: Any) -> None:
        """The layer whose top is the node being emitted."""
        names = [bottom if isinstance(bottom, str) else self.bottom(bottom) for bottom in bottoms]
        weights = [part if isinstance(part, Weights) else part.weights for part in stored]
        top = self.top(self.node)
        self.append(self.name_of(self.node), kind, names, [top], settings, weights)

    def name_of(self, node: Node) -> str:
        """For the layer that makes a node: the source layer's name, if the node is its result."""
        return self._layer_names.get(node) or self._names[node]

    def _silence(self, network: Network) -> None:
        unread = dict.fromkeys(network.inputs)
        for layer in self.layers:
            for bottom in layer.bottoms:
                unread.pop(bottom, None)
            unread.update(dict.fromkeys(layer.tops))
        if surplus := [name for name in unread if name not in network.outputs]:
            self.append("silence", "Silence", surplus)
