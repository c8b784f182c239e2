"""Runs a `.tflite` file in LiteRT, in a child process: a bad file can abort it."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from netferry.ir import Array
from netferry.system import child, runtimes
from netferry.targets.base import RunOptions, TensorSpec
from netferry.targets.litert import file, mediapipe
from netferry.targets.shared.child_runner import ChildRunner

_TITLES = {"ai_edge_litert": "LiteRT", "tflite_runtime": "TensorFlow Lite"}


class LiteRT(ChildRunner):
    def __init__(self, path: Path, options: RunOptions) -> None:
        if not (options.oracle_path or any(map(runtimes.installed, _TITLES))):
            raise runtimes.NotRunnable("LiteRT is not installed", "Install it with: pip install ai-edge-litert")
        python = options.oracle_path or Path(sys.executable)
        super().__init__("LiteRT", child.shared(python, Path(__file__).with_name("in_litert.py"), "LiteRT"), path)
        edits = file.exposing(path, options.expose) if options.expose else []
        threads = options.threads or os.cpu_count()
        loaded = self.call("load", path=str(path.absolute()), edits=edits, threads=threads)
        self.runtime = f"{_TITLES[loaded['package']]} {loaded['version']}"
        self.inputs = {
            name: TensorSpec(tuple(None if size < 0 else size for size in shape), np.dtype(dtype))
            for name, (shape, dtype) in loaded["inputs"].items()
        }
        self._detections = mediapipe.source_output(file.recorded(path)) if options.consumer else None

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        results = dict(self.call("run", feeds=dict(feeds)))
        return mediapipe.as_rows(results, self._detections) if self._detections else results
