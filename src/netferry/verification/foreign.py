"""Another tool's file: which of its inputs and outputs are which, and how the source must be read to fit it."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from netferry.errors import Error, Location
from netferry.ir import Array, Network, Node, Shape, is_open, shape_text
from netferry.readers import loading
from netferry.readers.loading import Loaded
from netferry.targets.base import TensorSpec
from netferry.verification.compare import difference
from netferry.verification.matching import nearest


@dataclass(frozen=True)
class InputBinding:
    """The artefact's input that stands for one of the source's."""

    name: str
    spec: TensorSpec
    channels_last: bool

    @property
    def shape(self) -> tuple[int | None, ...]:
        """In the source's order."""
        shape = self.spec.shape
        return (shape[0], shape[3], shape[1], shape[2]) if self.channels_last else shape


def _takes(binding: InputBinding, shape: Shape) -> bool:
    return replace(binding.spec, shape=binding.shape).takes(shape)


def _binding(name: str, spec: TensorSpec, node: Node) -> InputBinding:
    """Channels are moved only for a file that cannot take the source's input as it is."""
    as_it_is = InputBinding(name, spec, channels_last=False)
    if _takes(as_it_is, node.shape) or not len(spec.shape) == node.rank == 4:
        return as_it_is
    channels = node.shape[1]
    return InputBinding(name, spec, channels_last=spec.shape[3] == channels and spec.shape[1] != channels)


def bindings(network: Network, specs: Mapping[str, TensorSpec], file: str) -> dict[str, InputBinding]:
    """For each of the artefact's inputs, the source's: by name, else by shape, else in order."""
    found = {name: _binding(name, specs[name], node) for name, node in network.inputs.items() if name in specs}
    for name in [name for name in specs if name not in found]:
        free = {key: _binding(name, specs[name], node) for key, node in network.inputs.items() if key not in found}
        if not free:
            cause = f"it takes {', '.join(specs)}, and the source takes {', '.join(network.inputs)}"
            raise Error(cause, "Check that it was converted from this model", Location(file))
        key = next((key for key in free if _takes(free[key], network.inputs[key].shape)), next(iter(free)))
        found[key] = free[key]
    for key, binding in found.items():
        ours, theirs = network.inputs[key].dtype, binding.spec.dtype
        if ours.kind == "f" and theirs.kind == "u":
            cure = "Give the preprocessing that is baked into it, as in --input-type uint8 --scale 1/255"
            raise Error(f"its input {binding.name!r} is {theirs}, and the source's is {ours}", cure, Location(file))
    return found


def at_its_size(loaded: Loaded, inputs: Mapping[str, InputBinding], file: str) -> Loaded:
    """The source at the input sizes that the artefact fixes."""
    if all(_takes(inputs[key], network.inputs[key].shape) for network in loaded.networks for key in inputs):
        return loaded
    shapes = {key: tuple(map(int, node.shape)) for key, node in loaded.network.inputs.items()}
    for key, binding in inputs.items():
        if _takes(binding, shapes[key]):
            continue
        node = loaded.network.inputs[key]
        fixed_by_user = (loaded.options.input_shape and not is_open(node.shape)) or loaded.options.layout == "nhwc"
        if len(binding.shape) != node.rank or fixed_by_user:
            theirs = shape_text(["?" if size is None else size for size in binding.spec.shape])
            cause = f"its input {binding.name!r} is {theirs}, and the source's is {shape_text(node.shape)}"
            raise Error(cause, "Give the --input-shape and --layout that it was converted with", Location(file))
        shapes[key] = tuple(size or ours for size, ours in zip(binding.shape, shapes[key], strict=True))
    return loading.read(loaded.files, replace(loaded.options, input_shape=shapes, dynamic=None))


def _offers(network: Network, results: Mapping[str, Array]) -> bool:
    """Whether the results have a tensor of the right size for each output."""
    plain = [name for name in network.outputs if network.output_meaning(name).kind != "detections"]
    wanted = Counter(math.prod(network.outputs[name].shape) for name in plain)
    rows = len(plain) == len(network.outputs) or any(array.shape[-1:] == (7,) for array in results.values())
    return rows and not wanted - Counter(array.size for array in results.values())


def endings(loaded: Loaded, results: Mapping[str, Array]) -> dict[str, Loaded]:
    """Other endings of the source that fit the artefact's outputs, where the user chose none and ours does not."""
    if loaded.options.chooses_ending or _offers(loaded.network, results):
        return {}
    others = {}
    for head in ("none", "native", "boxes", "nms"):
        with suppress(Error):
            others[head] = loading.read(loaded.files, replace(loaded.options, head=head))
    return {head: other for head, other in others.items() if _offers(other.network, results)}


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
