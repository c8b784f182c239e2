"""Runs a `.tflite` file in LiteRT, in a child process: a bad file can abort it."""

import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from netferry.errors import Error
from netferry.ir import Array
from netferry.system import child, runtimes
from netferry.system.threads import processors
from netferry.targets.base import RunOptions, TensorSpec, left_on_cpu
from netferry.targets.litert import file, mediapipe
from netferry.targets.shared.child_runner import ChildRunner
from netferry.targets.shared.vulkan import no_gpu

_TITLES = {"ai_edge_litert": "LiteRT", "tflite_runtime": "TensorFlow Lite"}


class LiteRT(ChildRunner):
    def __init__(self, path: Path, options: RunOptions) -> None:
        if not (options.oracle_path or any(map(runtimes.installed, _TITLES))):
            raise runtimes.NotRunnable(
                "LiteRT is not installed", f"Install it with: {runtimes.PIP_INSTALL} ai-edge-litert"
            )
        python = options.oracle_path or Path(sys.executable)
        super().__init__("LiteRT", child.shared(python, Path(__file__).with_name("in_litert.py"), "LiteRT"), path)
        edits = file.exposing(path, options.expose) if options.expose else []
        threads = options.threads or processors()
        loaded = self.call("load", path=str(path.absolute()), edits=edits, threads=threads)
        self.runtime = f"{_TITLES[loaded['package']]} {loaded['version']}"
        self.inputs = {
            name: TensorSpec(tuple(None if size < 0 else size for size in shape), np.dtype(dtype))
            for name, (shape, dtype) in loaded["inputs"].items()
        }
        if options.device == "gpu":
            self._move_to_gpu(path, options, loaded["package"])
        self._detections = mediapipe.source_output(file.recorded(path)) if options.consumer else None

    def _move_to_gpu(self, path: Path, options: RunOptions, package: str) -> None:
        if package != "ai_edge_litert" or self.runtime.startswith("LiteRT 1."):
            cure = f"Install a later one with: {runtimes.PIP_INSTALL} --upgrade ai-edge-litert"
            raise runtimes.NotRunnable(f"{self.runtime} has no GPU accelerator", cure)
        half = options.fast or options.defaults
        moved = self.call("accelerate", edits=file.without_signatures(path), half=half)
        if moved["status"] == "no device":
            raise no_gpu(self.runtime)
        if moved["status"] == "dynamic":
            cause = f"{self.runtime} cannot put it on a GPU, as the sizes of its inner tensors are open"
            raise Error(
                cause,
                "Convert it with an --input-shape and no --dynamic",
                self.location,
            )
        self.runtime += f" on the GPU ({moved['name']})"
        self.on_cpu = left_on_cpu(moved["on_cpu"], moved["operators"], "operator")
        self.default_precision = "float16"

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        results = dict(self.call("run", feeds=dict(feeds)))
        return mediapipe.as_rows(results, self._detections) if self._detections else results
