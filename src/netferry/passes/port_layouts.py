"""Inputs and outputs in the layouts that a target stores."""

from collections.abc import Mapping
from dataclasses import replace

from netferry import ops
from netferry.errors import at
from netferry.ir import Input, Layout, Network, Node, Rebuild


def stored(node: Node, layout: Layout) -> Node:
    return ops.reshape(ops.transpose(node, *layout.order), *layout.stored_axes(node.shape))


def restored(node: Node, layout: Layout) -> Node:
    return ops.transpose(node if layout.batch else ops.reshape(node, 1, *node.shape), *layout.inverse)


def allowed(network: Network, layout: Layout) -> Layout:
    """What `--layout source` leaves of a port's layout. A format that has no batch axis cannot keep one."""
    return replace(layout, order=tuple(sorted(layout.order))) if network.facts.layout == "source" else layout


def with_port_layouts(network: Network, layouts: Mapping[str, Layout]) -> Network:
    """The same network, with a transposition at each of these ports, and the layouts on record."""
    layouts = {name: allowed(network, layout) for name, layout in layouts.items()}
    new, inputs = Rebuild(), {}
    for name, node in network.inputs.items():
        inputs[name] = new[node] = node
        if layout := layouts.get(name):
            meaning = network.input_meaning(name)
            letters = meaning.layout and "".join(layout.stored_axes(meaning.layout))
            with at(node.location):
                inputs[name] = Input(
                    name, layout.stored_axes(node.shape), node.dtype, replace(meaning, layout=letters)
                )()
                new[node] = restored(inputs[name], layout)
    result = new.network(network)
    outputs = dict(result.outputs)
    for name, node in result.outputs.items():
        if name in layouts:
            with at(node.location):
                outputs[name] = stored(node, layouts[name])
    return replace(result, inputs=inputs, outputs=outputs, layouts={**network.layouts, **layouts})
