"""Softmax, plain or over a tree of labels (YOLO9000)."""

import itertools
from dataclasses import replace

import numpy as np

from netferry import ops
from netferry.errors import Error, at
from netferry.formats.cfg import atoi
from netferry.ir import Node
from netferry.readers.darknet.layer import Layer
from netferry.system.files import File


def _tree_file(model: File, relative: str) -> File:
    """Darknet runs from the top of its checkout, where data/ lies beside cfg/. No other folder outside is opened."""
    try:
        return model.sibling(relative)
    except Error:
        if not (model.path and model.path.parent.name == "cfg" and relative.startswith("data/")):
            raise
        in_data = replace(model, path=model.path.parent.parent / "data" / model.path.name)
        return in_data.sibling(relative.removeprefix("data/"))


def read_tree(layer: Layer, count: int) -> list[int] | None:
    """Each label's parent, or -1, from the file that `tree=` names."""
    if not layer.text("tree"):
        return None
    with at(layer.location_of("tree")):
        file = _tree_file(layer.file, layer.text("tree"))
    parents: list[int] = []
    for number, line in enumerate(file.text().split("\n"), 1):
        if words := line.split():
            if len(words) < 2 or not -1 <= atoi(words[1]) < len(parents):
                raise file.error("this is not a label and the index of an earlier one, or -1", line=number)
            parents.append(atoi(words[1]))
    if len(parents) != count:
        raise layer.error("tree", f"its tree has {len(parents)} labels for {count} values")
    return parents


def softmax_among_siblings(x: Node, parents: list[int]) -> Node:
    """Along the last axis, one softmax per run of labels with one parent. Runs of one length share an operator."""
    by_length: dict[int, list[int]] = {}
    for _, siblings in itertools.groupby(range(len(parents)), parents.__getitem__):
        run = list(siblings)
        by_length.setdefault(len(run), []).extend(run)
    rows = ops.reshape(x, -1, len(parents))
    parts = [
        ops.flatten(ops.Softmax(2)(ops.reshape(ops.take(rows, labels, 1), rows.shape[0], -1, length)))
        for length, labels in by_length.items()
    ]
    return ops.reshape(ops.take(ops.concat(parts, 1), np.argsort(np.concatenate([*by_length.values()])), 1), *x.shape)


def times_ancestors(x: Node, parents: list[int]) -> Node:
    """Along the last axis, conditional probabilities to absolute ones. Each round doubles the ancestors covered."""
    root = len(parents)
    above = np.array([*(root if parent < 0 else parent for parent in parents), root])
    x = ops.Pad((0,) * x.rank, (0,) * (x.rank - 1) + (1,), 1)(x)
    while (above != root).any():
        x, above = x * ops.take(x, above, -1), above[above]
    return x[..., :root]


def softmax(layer: Layer) -> Node:
    layer.asked.add("spatial")  # It acts on a tree only.
    x, groups, temperature = ops.flatten(layer.previous), layer.count("groups"), layer.number("temperature", 1)
    if x.shape[1] % groups or not temperature:
        raise layer.error("groups", f"{x.shape[1]} values have no softmax in {groups} groups at {temperature} degrees")
    x = x if temperature == 1 else x / temperature
    if parents := read_tree(layer, x.shape[1]):
        layer.refuse("spatial")
        return softmax_among_siblings(x, parents)
    return ops.Softmax(1)(x) if groups == 1 else ops.flatten(ops.Softmax(2)(ops.reshape(x, x.shape[0], groups, -1)))
