"""Runs a .param and its .bin in ncnn, in a child process and one image at a time."""

import platform
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from netferry.errors import Error
from netferry.ir import FLOAT, HALF, Array, OutputMeaning, metadata, shape_text
from netferry.system import child, runtimes
from netferry.system.files import File
from netferry.targets.base import Contents, RunOptions, TensorSpec, left_on_cpu
from netferry.targets.ncnn import param, writer
from netferry.targets.ncnn.ports import EXAMPLES_OUTPUTS
from netferry.targets.shared.child_runner import ChildRunner
from netferry.targets.shared.vulkan import no_gpu

_LIMIT_KEYS = (2, 3)  # Of a DetectionOutput: the most candidates of a class, and the most rows.


def recorded(path: Path) -> dict[str, str]:
    return metadata.in_comments(File.at(path).text())


def _inner_names(lines: list[param.Line]) -> list[str]:
    return [top for line in lines if line.kind not in ("Input", "Split", "MemoryData") for top in line.tops]


def inner_tensors(path: Path) -> Contents:
    """A .bin that holds float16 begins with such a kernel, in all but the oddest networks."""
    half = File.at(writer.weights_path(path)).head().startswith(writer.tag(HALF))
    lines = param.read(File.at(path))
    limits = [line.settings.get(key) for line in lines if line.kind == "DetectionOutput" for key in _LIMIT_KEYS]
    return Contents(tuple(_inner_names(lines)), half, tuple(limit for limit in limits if isinstance(limit, int)))


def _spec(line: param.Line) -> TensorSpec:
    """An input that declares no shape is taken for an image."""
    keys = next((keys for keys in reversed(param.AXIS_KEYS.values()) if set(keys) <= line.settings.keys()), None)
    sizes = map(line.settings.get, keys or param.AXIS_KEYS[3])
    return TensorSpec((None, *(size if isinstance(size, int) and size else None for size in sizes)), FLOAT)


class Ncnn(ChildRunner):
    """Its arrays have the batch axis that the file's ports lack, and its detections have the usual seven columns."""

    def __init__(self, path: Path, options: RunOptions) -> None:
        script = Path(__file__).with_name("in_ncnn.py")
        super().__init__("ncnn", child.shared(Path(sys.executable), script, "ncnn"), path)
        lines, weights = param.read(File.at(path)), File.at(writer.weights_path(path))
        weights.refuse_impostor()
        if not runtimes.installed("ncnn"):
            raise runtimes.NotRunnable(
                "this needs ncnn, which is not installed", f"Install it with: {runtimes.PIP_INSTALL} ncnn"
            )
        self.inputs = {line.tops[0]: _spec(line) for line in lines if line.kind == "Input"}
        read = {*self.inputs, *(bottom for line in lines for bottom in line.bottoms)}
        self._outputs = [top for line in lines for top in line.tops if top not in read]
        self._six_columns = {line.tops[0] for line in lines if line.kind == "DetectionOutput"}
        # The detections and their padding have as many rows as each image gives them.
        ragged = self._six_columns | {line.tops[0] for line in lines if self._six_columns.intersection(line.bottoms)}
        inner = set(_inner_names(lines)) - ragged - set(self._outputs)
        self._expose = [name for name in options.expose if name in inner]
        self._meanings = metadata.output_meanings(recorded(path))
        self._source_names = self._choose_twin() if set(EXAMPLES_OUTPUTS) <= self._six_columns else {}
        files = {"model": str(path.absolute()), "weights": str(weights.path)}
        gpu = self._gpu() if options.device == "gpu" else None
        self._net = {**files, "fast": options.fast or options.defaults, "threads": options.threads, "gpu": bool(gpu)}
        loaded = self.call("load", **self._net)
        self.runtime = f"ncnn {loaded['version']}"
        if gpu:
            self.runtime += f" on the GPU ({gpu})"
            self.on_cpu = left_on_cpu(loaded["on_cpu"], loaded["layers"], "layer")
        if gpu or platform.machine().lower() in ("aarch64", "arm64"):
            self.default_precision = "float16"

    def _choose_twin(self) -> dict[str, str]:
        """A file for ncnn's examples has its detections twice. They are run once, and get the source's name back."""
        names = [name for name, meaning in self._meanings.items() if meaning.kind == "detections"]
        if not set(EXAMPLES_OUTPUTS) <= set(names):
            return {}
        first, second, *replaced = names
        self._outputs.remove(second)
        return dict(zip([first], replaced, strict=False))

    def _gpu(self) -> str:
        if not (name := self.call("find_gpu")):
            raise no_gpu("ncnn")
        return str(name)

    def _images(self, name: str, array: Array) -> Array:
        """ncnn checks no shape, and computes rubbish from a wrong one."""
        shape, array = self.inputs[name].shape, np.asarray(array, FLOAT)
        array = array.reshape(-1, 1) if array.ndim < 2 else array
        if not self.inputs[name].takes(array.shape):
            cause = f"its input {name!r} is {shape_text([size or '?' for size in shape[1:]])} for each image"
            raise Error(f"{cause}, and cannot take {shape_text(array.shape)}", location=self.location)
        return array

    def _joined(self, name: str, parts: list[Array]) -> Array:
        meaning = self._meanings.get(name, OutputMeaning())
        if name in self._six_columns:
            count = max(len(rows) for rows in parts)
            shift = np.array([meaning.background or 0, 0, 0, 0, 0, 0], FLOAT)
            parts = [np.pad(rows.reshape(-1, 6) + shift, ((0, count - len(rows)), (1, 0))) for rows in parts]
        elif meaning.kind != "detections":
            return np.stack(parts)
        for image, rows in enumerate(parts):
            rows[..., 0] += image * (rows[..., 2] != 0)
        return np.stack(parts)

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        batches = [self._images(name, feeds[name]) for name in self.inputs]
        if len(counts := set(map(len, batches))) > 1 or 0 in counts:
            cause = f"its inputs were given {' and '.join(str(len(batch)) for batch in batches)} images"
            raise Error(cause, "Give each input the same number of images, and at least one", self.location)
        wanted = [*self._outputs, *self._expose]
        settings = {"wanted": wanted, "keep_blobs": bool(self._expose), **self._net}
        images = (dict(zip(self.inputs, arrays, strict=True)) for arrays in zip(*batches, strict=True))
        runs = [self.call("run", feeds=image, **settings) for image in images]
        joined = {name: self._joined(name, [results[name] for results in runs]) for name in wanted}
        return {self._source_names.get(name, name): array for name, array in joined.items()}
