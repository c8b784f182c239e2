"""What `Net` tells of its layers at some input shapes: their shapes, work and memory, and a drawing."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from netferry import ops
from netferry.ir import FLOAT, Shape, shape_text
from netferry.opencv._origin import Listed, Origin


@dataclass(frozen=True)
class Figures:
    inputs: Sequence[Shape]
    outputs: Sequence[Shape]
    feeders: Sequence[int] = ()  # Layers' ids.
    flops: int = 0
    weights_bytes: int = 0

    @property
    def results_bytes(self) -> int:
        return FLOAT.itemsize * sum(map(math.prod, self.outputs))


def figures(origin: Origin, shapes: Mapping[str, Shape]) -> list[Figures]:
    """By layer id, so the input layer's come first."""
    graph, batch = origin.graph(shapes), next(iter(shapes.values()))[0]
    found = [Figures(list(shapes.values()), list(shapes.values()))]
    makers = {node: (0, shapes[name]) for name, node in graph.inputs.items()}
    built = {name: (bottoms, added) for name, bottoms, added in graph.layers()}
    for name in (layer.name for layer in origin.layers):
        if name not in built:  # It only computes sizes, or is on a branch that is not taken.
            found.append(Figures((), ()))
            continue
        bottoms, added = built[name]
        outputs = [origin.present(name, np.zeros(top.shape, FLOAT), batch).shape for top in graph.tops[name]]
        feeders, inputs = [makers[node][0] for node in bottoms], [makers[node][1] for node in bottoms]
        stored = sum(blob.size * FLOAT.itemsize for blob in origin.blobs(name))
        makers.update({top: (len(found), shape) for top, shape in zip(graph.tops[name], outputs, strict=True)})
        found.append(Figures(inputs, outputs, feeders, sum(map(ops.flops, added)), stored))
    return found


def drawing(layers: Sequence[Listed], found: Sequence[Figures]) -> str:
    """In Graphviz's language, whose strings are quoted as JSON's are."""
    lines = ["digraph G {"]
    for number, (layer, each) in enumerate(zip(layers, found, strict=True)):
        label = "\n".join([layer.name, layer.type, *map(shape_text, each.outputs)])
        lines.append(f"\t{number} [shape=box, label={json.dumps(label, ensure_ascii=False)}]")
        lines += (f"\t{feeder} -> {number}" for feeder in each.feeders)
    return "\n".join([*lines, "}"])
