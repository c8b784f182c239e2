"""A SavedModel's signature: its keys become the names of the graph's inputs and outputs."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace

from netferry.errors import BadUsage, Error, either, require, require_supported
from netferry.formats.graphdef import NodeDef
from netferry.formats.metagraph import Signature, TensorInfo
from netferry.readers.tensorflow.nodes import Nodes, behind, by_name, key_of, made, port, rewired

_DEFAULT = "serving_default"


@dataclass(frozen=True)
class Served:
    nodes: dict[str, NodeDef]
    outputs: list[str]
    tensors: dict[str, str]  # What TensorFlow calls each of these nodes.


def chosen(signatures: Mapping[str, Signature], name: str | None) -> Signature | None:
    offered = sorted(each for each in signatures if not each.startswith("__saved_model_"))
    cure = f"Choose with --signature {either(map(shlex.quote, offered))}" if offered else "Leave out --signature"
    if name is not None and name not in offered:
        raise BadUsage(f"this SavedModel has no signature {name!r}", cure)
    if name is None and len(offered) > 1 and _DEFAULT not in offered:
        raise BadUsage("this SavedModel has several signatures, and no default one", cure)
    if not offered:
        return None
    return signatures[name or (_DEFAULT if _DEFAULT in offered else offered[0])]


def _node_name(key: str) -> str:
    """Some exporters use a tensor's name as its key."""
    return key_of(*port(key)).replace(":", "_").lstrip("^")


def _tensor(nodes: Nodes, key: str, info: TensorInfo) -> str:
    require_supported(info.name, f"{key!r} in its signature is a sparse or ragged tensor, which is not supported")
    if port(info.name)[0] not in nodes:
        raise Error(f"its signature names {info.name!r}, which is not in the graph", "The file is damaged")
    return key_of(*port(info.name))


def _placeholder(original: NodeDef, name: str, info: TensorInfo) -> NodeDef:
    """A signature may feed any tensor."""
    if original.op == "Placeholder":
        return replace(original, name=name, inputs=())
    return made(original, name, "Placeholder", dtype=info.dtype, shape=info.shape)


def served(nodes: Nodes, signature: Signature) -> Served:
    """The nodes that the signature needs, with its inputs first. One that has the name of a key gives that up."""
    fed = {_tensor(nodes, key, info): (_node_name(key), info) for key, info in sorted(signature.inputs.items())}
    inputs = [_placeholder(nodes[port(tensor)[0]], name, info) for tensor, (name, info) in fed.items()]
    tensors = {name: tensor for tensor, (name, _) in fed.items()}
    outputs = []
    for key, info in sorted(signature.outputs.items()):
        tensor, name = _tensor(nodes, key, info), _node_name(key)
        name = f"{name}_1" if name in tensors else name
        outputs.append(made(nodes[port(tensor)[0]], name, "Identity", tensor, T=info.dtype))
        tensors[name] = tensor
    require(outputs, "its signature has no outputs")
    own = {name: f"{name}#" if name in tensors else name for name in nodes}

    def rename(reference: str) -> str:
        if reference in fed:
            return fed[reference][0]
        caret = "^" if reference.startswith("^") else ""
        name, index = port(reference.removeprefix("^"))
        return caret + key_of(own.get(name, name), index)

    inner = [replace(rewired(node, rename), name=own[name]) for name, node in nodes.items()]
    whole = by_name([*inputs, *inner, *(rewired(node, rename) for node in outputs)])
    needed = {node.name for node in (*inputs, *behind(whole, [node.name for node in outputs]))}
    tensors |= {new: name for name, new in own.items()}
    return Served({name: node for name, node in whole.items() if name in needed}, [x.name for x in outputs], tensors)
