"""Another tool's file: which of its inputs and outputs are which, and how the source must be read to fit it."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from netferry.errors import Error, Source
from netferry.ir import Array, Network, Node, Shape, is_open, shape_text
from netferry.readers import loading
from netferry.readers.loading import Loaded
from netferry.targets.base import Slot
from netferry.verification.compare import difference
from netferry.verification.layers import nearest
from netferry.verification.readback import ReadBack


@dataclass(frozen=True)
class Contents:
    """The names of a file's inner tensors, and whether it stores weights in float16."""

    names: tuple[str, ...] = ()
    half: bool = False


def _onnx(path: Path) -> Contents:
    import onnx

    graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    names = (name for node in graph.node if node.op_type != "Constant" for name in node.output if name)
    return Contents(tuple(names), any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in graph.initializer))


def _openvino(path: Path) -> Contents:
    layers = list(ElementTree.parse(path).iter("layer"))
    ports = (port for layer in layers if layer.get("type") != "Const" for port in layer.iterfind("output/port[@names]"))
    names = (re.split(r"(?<!\\),", port.attrib["names"])[0].replace("\\,", ",") for port in ports)
    return Contents(tuple(names), any(layer.find("data[@element_type='f16']") is not None for layer in layers))


def _caffe(path: Path) -> Contents:
    with suppress(Error):  # Real Caffe may run what our reader refuses.
        return Contents(tuple(ReadBack(path).network.taps))
    return Contents()


_LISTERS: dict[str, Callable[[Path], Contents]] = {"onnx": _onnx, "openvino": _openvino, "caffe": _caffe}


def contents(path: Path, target: str) -> Contents:
    """Of a file that its runtime has loaded."""
    return _LISTERS[target](path) if target in _LISTERS else Contents()


@dataclass(frozen=True)
class Socket:
    """The artefact's input that stands for one of the source's."""

    name: str
    slot: Slot
    channels_last: bool

    @property
    def shape(self) -> tuple[int | None, ...]:
        """In the source's order."""
        shape = self.slot.shape
        return (shape[0], shape[3], shape[1], shape[2]) if self.channels_last else shape


def _socket(name: str, slot: Slot, node: Node) -> Socket:
    last = len(slot.shape) == node.rank == 4 and slot.shape[3] == node.shape[1] != slot.shape[1]
    return Socket(name, slot, last)


def _takes(socket: Socket, shape: Shape) -> bool:
    return len(socket.shape) == len(shape) and all(a in (None, b) for a, b in zip(socket.shape, shape, strict=True))


def sockets(network: Network, slots: Mapping[str, Slot], file: str) -> dict[str, Socket]:
    """For each of the artefact's inputs, the source's: by name, else by shape, else in order."""
    found = {name: _socket(name, slots[name], node) for name, node in network.inputs.items() if name in slots}
    for name in [name for name in slots if name not in found]:
        free = {key: _socket(name, slots[name], node) for key, node in network.inputs.items() if key not in found}
        if not free:
            cause = f"it takes {', '.join(slots)}, and the source takes {', '.join(network.inputs)}"
            raise Error(cause, "Check that it was converted from this model", Source(file))
        key = next((key for key in free if _takes(free[key], network.inputs[key].shape)), next(iter(free)))
        found[key] = free[key]
    for key, socket in found.items():
        ours, theirs = network.inputs[key].dtype, socket.slot.dtype
        if ours.kind == "f" and theirs.kind == "u":
            cure = "Give the preprocessing that is baked into it, as in --input-type uint8 --scale 1/255"
            raise Error(f"its input {socket.name!r} is {theirs}, and the source's is {ours}", cure, Source(file))
    return found


def at_its_size(loaded: Loaded, inputs: Mapping[str, Socket], file: str) -> Loaded:
    """The source at the input sizes that the artefact fixes."""
    if all(_takes(inputs[key], network.inputs[key].shape) for network in loaded.networks for key in inputs):
        return loaded
    shapes = {key: tuple(map(int, node.shape)) for key, node in loaded.network.inputs.items()}
    for key, socket in inputs.items():
        if _takes(socket, shapes[key]):
            continue
        node = loaded.network.inputs[key]
        fixed_by_user = (loaded.options.input_shape and not is_open(node.shape)) or loaded.options.layout != "nchw"
        if len(socket.shape) != node.rank or fixed_by_user:
            theirs = shape_text(["?" if size is None else size for size in socket.slot.shape])
            cause = f"its input {socket.name!r} is {theirs}, and the source's is {shape_text(node.shape)}"
            raise Error(cause, "Give the --input-shape and --layout that it was converted with", Source(file))
        shapes[key] = tuple(size or ours for size, ours in zip(socket.shape, shapes[key], strict=True))
    return loading.read(loaded.files, replace(loaded.options, input_shape=shapes, dynamic=None))


def _offers(network: Network, results: Mapping[str, Array]) -> bool:
    """Whether the results have a tensor of the right size for each output."""
    plain = [name for name in network.outputs if network.output_meaning(name).kind != "detections"]
    wanted = Counter(math.prod(network.outputs[name].shape) for name in plain)
    rows = len(plain) == len(network.outputs) or any(array.shape[-1:] == (7,) for array in results.values())
    return rows and not wanted - Counter(array.size for array in results.values())


def endings(loaded: Loaded, results: Mapping[str, Array]) -> list[Loaded]:
    """Other endings of the source that fit the artefact's outputs, where the user chose none and ours does not."""
    if loaded.options.head or loaded.options.outputs or _offers(loaded.network, results):
        return []
    others = []
    for head in ("none", "native", "boxes", "nms"):
        with suppress(Error):
            others.append(loading.read(loaded.files, replace(loaded.options, head=head)))
    return [other for other in others if _offers(other.network, results)]


def paired(network: Network, results: Mapping[str, Array], want: Mapping[str, Array]) -> dict[str, Array]:
    """The artefact's results under the source's names: by name, else by shape and value. Some may have no match."""
    got = {}
    spare = [array for name, array in results.items() if name not in want]
    for name, expected in want.items():
        candidates = [results[name]] if name in results else spare
        if network.output_meaning(name).kind == "detections":
            rows = (array for array in candidates if array.shape[-1:] == (7,))
            found = min(rows, key=lambda array: difference("detections", array, want[name]), default=None)
        else:
            found = nearest(expected, candidates)
        found = results.get(name) if found is None else found
        if found is not None:
            got[name] = found
    return got
