"""`--tuned`: the weights that were trained in a written module, back in the source's network.

The module is laid out again, without being written, to learn which of the source's constants each of its tensors is.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np

from netferry.errors import at, warn
from netferry.formats import checkpoints
from netferry.ir import Network, Node, Rebuild, Weights, constant, constant_nodes, shape_text
from netferry.options import WriteOptions
from netferry.system.files import File
from netferry.targets.torch import TARGET
from netferry.targets.torch.code import Code
from netferry.targets.torch.forward import lay_out
from netferry.targets.torch.trained import Parameter
from netferry.targets.torch.writer import FIXED

_SHOWN = 4


def _module(network: Network) -> tuple[Code, dict[Weights, list[Node]]]:
    """The module's tensors, and the source's nodes that each one stands for. Aliases follow a node through folds."""
    nodes = {str(node.serial): node for node in sorted(constant_nodes(network.nodes), key=attrgetter("serial"))}
    prepared = TARGET.prepare(replace(network, aliases=nodes), WriteOptions())
    code = Code(prepared)
    lay_out(code, prepared, WriteOptions())
    origins: dict[Weights, list[Node]] = {}
    for key, node in prepared.aliases.items():
        if weights := (node.inputs[0] if isinstance(node.op, Parameter) else node).weights:
            origins.setdefault(weights, []).append(nodes[key])
    return code, origins


def _learnt(tensors: Mapping[str, Weights]) -> dict[str, Weights]:
    return {key: tensors[key] for key in tensors if not re.search(FIXED + r"|\.num_batches_tracked$", key)}


def _read(file: File, code: Code, is_cut: bool) -> dict[str, Weights]:
    """The file's tensors, which must be the module's."""
    file.refuse_impostor()
    given = {code.ties.get(key, key): tensor for key, tensor in _learnt(checkpoints.read(file)).items()}
    wanted = _learnt(code.tensors)
    surplus = [key for key in given if key not in wanted]
    faults = {
        "missing": [key for key in wanted if key not in given],
        "surplus": [] if is_cut else surplus,
        "misshapen": [
            f"{key} is {shape_text(given[key].shape)}, not {shape_text(tensor.shape)}"
            for key, tensor in wanted.items()
            if key in given and given[key].shape != tensor.shape
        ],
    }
    listed = [f"{len(keys)} {fault} ({'; '.join(keys[:_SHOWN])[:400]})" for fault, keys in faults.items() if keys]
    if listed:
        cure = "Give the model and the --classes that the module was written from"
        raise file.error(f"its tensors are not this network's: {', '.join(listed)}", cure)
    if surplus:
        warn(f"{len(surplus)} of the tuned tensors, such as {surplus[0]}, lie behind --outputs and are not used")
    return {key: given[key] for key in wanted}


def with_tuned(network: Network, path: Path, *, is_cut: bool) -> Network:
    file, (code, origins) = File.at(path), _module(network)
    new = Rebuild(lambda old, inputs: old.op(*inputs) if inputs else old)
    replaced: dict[Weights, Weights] = {}
    for key, given in _read(file, code, is_cut).items():
        own = code.tensors[key]
        if np.array_equal(given.read(), own.read()):
            continue
        if own not in origins:
            raise file.error(f"{key} was changed, and is no weight of the source", "Leave it out of the training")
        for node in origins[own]:
            with at(replace(node.location, file=file.name, line=None)):
                tuned = given.astype(node.dtype).finite()
            with at(node.location):
                new[node] = constant(tuned)
            replaced[node.weights or own] = tuned
    return new.with_originals(network, replaced)
