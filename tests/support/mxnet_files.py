"""Writes MXNet's symbols and parameters."""

import json
import struct

import numpy as np


def params(arrays):
    pieces = [struct.pack("<3Q", 0x112, 0, len(arrays))]
    for array in arrays.values():
        pieces += [struct.pack(f"<IiI{array.ndim}q3i", 0xF993FAC9, 0, array.ndim, *array.shape, 1, 0, 0)]
        pieces += [array.astype("<f4").tobytes()]
    names = [f"arg:{name}".encode() for name in arrays]
    return b"".join([*pieces, struct.pack("<Q", len(names)), *(struct.pack("<Q", len(name)) + name for name in names)])


class Symbol:
    """`add` gives a node's index. Its inputs are indices, names of inputs, or arrays to store."""

    def __init__(self):
        self.nodes, self.arrays = [], {}

    def _link(self, given):
        if isinstance(given, np.ndarray):
            self.arrays[f"weights{len(self.nodes)}"] = given
            given = f"weights{len(self.nodes)}"
        if isinstance(given, str):
            self.nodes.append({"op": "null", "name": given, "inputs": []})
            given = len(self.nodes) - 1
        return [given, 0, 0]

    def add(self, op, *inputs, name=None, **options):
        links = list(map(self._link, inputs))
        attrs = {key: str(value) for key, value in options.items()}
        self.nodes.append({"op": op, "name": name or f"node{len(self.nodes)}", "attrs": attrs, "inputs": links})
        return len(self.nodes) - 1

    def save(self, folder, *heads):
        """The symbol's path. The last node is its head, unless others are given."""
        graph = {
            "nodes": self.nodes,
            "arg_nodes": [index for index, node in enumerate(self.nodes) if node["op"] == "null"],
            "heads": [[head, 0, 0] for head in heads or [len(self.nodes) - 1]],
            "attrs": {"mxnet_version": ["int", 10901]},
        }
        (folder / "net-0000.params").write_bytes(params(self.arrays))
        (folder / "net-symbol.json").write_text(json.dumps(graph, indent=2))
        return folder / "net-symbol.json"
