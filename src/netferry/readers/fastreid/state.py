"""Hands out a checkpoint's tensors by key, and accounts for every one of them at the end."""

import math
import re
from dataclasses import replace

from netferry.errors import at, here
from netferry.formats import checkpoints, wts
from netferry.ir import FLOAT, Node, Shape, Weights, constant, shape_text
from netferry.system.files import File

_HEAD = r"(heads|b\d+_head)"
_TRAINING_ONLY = re.compile(rf"(.*\.)?num_batches_tracked|{_HEAD}\.(weight|classifier\..*)|(connectors_|margin).*")
# The setting to look at, by the first pattern that a key at fault matches.
_CURES = {
    r"^b\d+_pool\.": "MGN as it was before September 2020 cannot be converted",
    r"\.NL_\d": "Check WITH_NL",
    r"\.se\.": "Check WITH_SE",
    r"\.(IN|BN)\.": "Check WITH_IBN",
    r"\.pool_layer\.": "Check POOL_LAYER",
    r"\.pos_embed": "Check SIZE_TRAIN and STRIDE_SIZE",
    rf"^{_HEAD}\.": "Check WITH_BNNECK and EMBEDDING_DIM",
    r"\.running_": "Check NORM",
    r"": "Check the backbone's NAME and DEPTH",
}
_SHOWN = 4


class State:
    """Without a file it hands out zeros, which is enough to inspect a network."""

    def __init__(self, file: File | None) -> None:
        self._file = file
        self._is_flat = bool(file and wts.START.match(file.head()))  # A .wts file knows sizes, and no shapes.
        tensors = checkpoints.read(file) if file else {}
        if all(key.startswith("module.") for key in tensors):
            tensors = {key.removeprefix("module."): tensor for key, tensor in tensors.items()}
        self.from_zoo = any(re.match(rf"{_HEAD}\.bnneck\.", key) for key in tensors)
        self.bare = "conv1.weight" in tensors  # An ImageNet classifier, which becomes the backbone.
        if self.bare:
            tensors = {f"backbone.{key}": tensor for key, tensor in tensors.items() if not key.startswith("fc.")}
        self._tensors = {key: tensor for key, tensor in tensors.items() if not _TRAINING_ONLY.fullmatch(key)}
        self._taken: dict[str, Node] = {}
        self._missing: list[str] = []
        self._misshapen: dict[str, str] = {}

    @property
    def needed(self) -> int:
        return sum(4 * math.prod(node.shape) for node in self._taken.values())

    def has(self, pattern: str) -> bool:
        return any(re.search(pattern, key) for key in self._tensors)

    def peek(self, key: str) -> Weights | None:
        return self._tensors.get(key)

    def drop(self, key: str) -> Weights | None:
        return self._tensors.pop(key, None)

    def rename(self, old: str, new: str) -> None:
        """Gives a module's keys another prefix, unless that one is in use."""
        for key in [key for key in self._tensors if key.startswith(f"{old}.")]:
            if (renamed := new + key.removeprefix(old)) not in self._tensors:
                self._tensors[renamed] = self._tensors.pop(key)

    def take(self, key: str, shape: Shape) -> Node:
        """The same node each time, so that a module that is applied twice shares its weights."""
        if key not in self._taken:
            self._taken[key] = constant(self._weights(key, shape))
        return self._taken[key]

    def _weights(self, key: str, shape: Shape) -> Weights:
        zeros, tensor = Weights.filled(shape, 0), self._tensors.get(key)
        if self._file is None or tensor is None:
            self._missing.append(key)
        elif tensor.dtype != FLOAT:
            self._misshapen[key] = f"{key} is {tensor.dtype}, not float"
        elif tensor.shape != ((zeros.size,) if self._is_flat else shape):
            self._misshapen[key] = f"{key} is {shape_text(tensor.shape)}, not {shape_text(shape)}"
        else:
            with at(replace(here(), file=self._file.name)):
                return tensor.reshape(*shape).finite()
        return zeros

    def finish(self) -> None:
        """fast-reid only logs keys that do not fit, and carries on with initial values."""
        surplus = [key for key in self._tensors if key not in self._taken]
        faults = {"missing": self._missing, "surplus": surplus, "misshapen": list(self._misshapen.values())}
        if self._file is None or not any(faults.values()):
            return
        listed = [
            f"{len(keys)} {fault} ({'; '.join(key[:200] for key in keys[:_SHOWN])}{'; ...' if keys[_SHOWN:] else ''})"
            for fault, keys in faults.items()
            if keys
        ]
        keys = [*self._missing, *surplus, *self._misshapen]
        cures = {next(cure for sign, cure in _CURES.items() if re.search(sign, key)) for key in keys}
        cure = ". ".join(cure for cure in _CURES.values() if cure in cures)
        raise self._file.error(f"its keys do not fit the config: {', '.join(listed)}", cure)
