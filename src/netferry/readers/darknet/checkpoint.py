"""Hands out the tensors of a PyTorch project's checkpoint, and accounts for every one of them at the end."""

import re
from dataclasses import replace

from netferry.errors import at, counted, here
from netferry.ir import FLOAT, Weights, shape_text
from netferry.system.files import File

# Counters of training, and those that the thop profiler leaves in a model.
_IGNORED = ("num_batches_tracked", "total_ops", "total_params")
_EARLY_NAMES = {r"\.conv_\d+\.": ".Conv2d.", r"\.batch_norm_\d+\.": ".BatchNorm2d."}
_CURE = "Use the cfg that it was trained with. Pruning tools write a new one"


def _plain(key: str) -> str:
    for early, name in _EARLY_NAMES.items():
        key = re.sub(early, name, key)
    return key.removeprefix("module.")


class Checkpoint:
    def __init__(self, file: File, tensors: dict[str, Weights]) -> None:
        self._file = file
        self._left = {_plain(key): tensor for key, tensor in tensors.items() if not key.endswith(_IGNORED)}
        if not any(key.startswith("module_list.") for key in self._left):
            cause = "this PyTorch checkpoint was not made from a cfg: none of its keys begins with module_list"
            raise file.error(cause, "Give the .weights file, or a checkpoint of ultralytics' yolov3 or of YOLOR")

    def take(self, index: int, name: str, shape: tuple[int, ...]) -> Weights:
        key, place = f"module_list.{index}.{name}", f"{here().layer} (line {here().line})"
        if not name:
            raise self._file.error(f"a PyTorch checkpoint has no place for the weights of {place}", _CURE)
        if key not in self._left:
            raise self._file.error(f"the checkpoint has no {key} for {place}", _CURE)
        tensor = self._left.pop(key)
        if tensor.shape != shape or tensor.dtype != FLOAT:
            found = f"{shape_text(tensor.shape)} of {tensor.dtype}"
            raise self._file.error(f"its {key} is {found}, and {place} needs {shape_text(shape)} floats", _CURE)
        with at(replace(here(), file=self._file.name, line=None)):
            return tensor.finite()

    def finish(self) -> None:
        if self._left:
            cause = (
                f"the cfg has no use for {counted(len(self._left), 'tensor')}, such as {next(iter(self._left))[:200]}"
            )
            raise self._file.error(cause, _CURE)
