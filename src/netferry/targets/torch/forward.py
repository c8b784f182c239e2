"""Lays a network out as the statements of `forward`: which steps get a line, and what their results are called."""

from dataclasses import dataclass

from netferry import ops
from netferry.errors import at
from netferry.ir import Network, Node
from netferry.options import WriteOptions
from netferry.targets.torch.code import CHAIN, Code
from netferry.targets.torch.functions import TABLE
from netferry.targets.torch.submodules import SUBMODULES
from netferry.targets.torch.syntax import identifier, statement
from netferry.targets.torch.trained import Parameter

_INLINE_STEPS = 3
_WORDY = (ops.Concat, ops.Select, ops.Suppress, ops.Range, ops.Sizes)


@dataclass(frozen=True)
class Forward:
    lines: list[str]
    taps: dict[str, int]  # The statement that computes each layer's result.


def _hosts(code: Code, steps: list[Node], options: WriteOptions) -> dict[Node, Node]:
    """The step in whose statement each one is written. A few small steps of one layer share a statement."""
    kept = {*code.network.taps.values(), *code.network.outputs.values()}
    kept.update(node for node in steps if isinstance(node.op, _WORDY) or SUBMODULES.accepts(node, options))
    lengths: dict[Node, int] = {}
    inline: set[Node] = set()
    for node in steps:
        lengths[node] = 1
        for used in node.inputs:
            alone = (
                used in lengths and used not in kept and len(code.users[used]) == 1 and used.location == node.location
            )
            if alone and lengths[node] + lengths[used] <= _INLINE_STEPS:
                lengths[node] += lengths[used]
                inline.add(used)
    hosts: dict[Node, Node] = {}
    for node in reversed(steps):
        hosts[node] = hosts[code.users[node][0]] if node in inline else node
    return hosts


def _first_names(named: list[tuple[str, Node]]) -> dict[Node, str]:
    return {node: name for name, node in reversed(named)}


def _return(code: Code) -> list[str]:
    values = []
    for node in code.network.outputs.values():
        code.node = node
        values.append(code(node))
    return statement("return ", ", ".join(values))


def lay_out(code: Code, network: Network, options: WriteOptions) -> Forward:
    made = [node for node in network.nodes if node.weights is None and node not in code.values]
    steps = [node for node in made if not isinstance(node.op, Parameter)]
    hosts = _hosts(code, steps, options)
    order = {node: index for index, node in enumerate(node for node in steps if hosts[node] is node)}
    layers, outputs = _first_names(list(network.taps.items())), _first_names(list(network.outputs.items()))
    results = {node: code.variable(name) for node, name in outputs.items() if node in order}
    returned = steps[-1] if list(network.outputs.values()) == steps[-1:] else None
    body: list[str] = []
    for node in made:
        code.node = node
        with at(node.location):
            expression = TABLE.emitter(node, options)(code, node.op, *node.inputs)
        if node not in order:
            code.values[node] = f"({expression})"
            continue
        chained = all(order[hosts[user]] == order[node] + 1 for user in code.users[node])
        name = layers.get(node, f"{node.location.layer}_{node.op.name.lower()}")
        variable = code.values[node] = results.get(node) or (CHAIN if chained else code.variable(name))
        layer = identifier(layers[node], ()) if node in layers else ""
        is_evident = layer in variable or f"self.{layer}(" in expression
        body += statement("return " if node is returned else f"{variable} = ", expression, "" if is_evident else layer)
    if not returned:
        body += _return(code)
    sizes = [line for variable, source in code.sizes.items() for line in statement(f"{variable} = ", source)]
    taps = {name: len(code.sizes) + order[node] for name, node in network.taps.items() if node in order}
    return Forward([*sizes, *body], taps)
