"""Names for tensors in an artefact. A tensor that holds a source layer's result is called after that layer."""

from collections import Counter
from collections.abc import Callable

from netferry.ir.network import Network
from netferry.ir.node import Node


class Names:
    """Hands out unique names. `spell` makes a name legal for the target."""

    def __init__(self, network: Network, spell: Callable[[str], str] = str) -> None:
        self._spell = spell
        # Even a folded layer's name is reserved: on another tensor it would mislead verification.
        self._taken = {*network.inputs, *network.outputs, *map(spell, network.taps)}
        self._counts: Counter[str] = Counter()
        self._of: dict[Node, str] = {}
        ports = [*network.inputs.items(), *network.outputs.items()]
        given: set[str] = set()
        for name, node in [*ports, *((spell(name), node) for name, node in network.taps.items())]:
            if node not in self._of and name not in given:
                self._of[node] = name
            given.add(name)

    def __getitem__(self, node: Node) -> str:
        if node not in self._of:
            self._of[node] = self.within(node.location.layer, node.op.name)
        return self._of[node]

    def within(self, layer: str, hint: str) -> str:
        """A fresh name for a step of a source layer. Verification finds a layer's steps by this prefix."""
        return self.fresh(f"{layer}/{hint}".lstrip("/"))

    def fresh(self, hint: str) -> str:
        name = hint = self._spell(hint)
        while name in self._taken:
            self._counts[hint] += 1
            name = f"{hint}_{self._counts[hint]}"
        self._taken.add(name)
        return name
