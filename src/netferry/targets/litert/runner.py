"""Runs a `.tflite` file in LiteRT, in a child process: a bad file can abort it."""

import os
import sys
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from netferry.errors import Error, Location
from netferry.ir import Array
from netferry.system import child, runtimes
from netferry.targets.base import Runner, RunOptions, TensorSpec
from netferry.targets.litert import file, mediapipe

_TITLES = {"ai_edge_litert": "LiteRT", "tflite_runtime": "TensorFlow Lite"}


class LiteRT(Runner):
    def __init__(self, path: Path, options: RunOptions) -> None:
        if not (options.oracle_path or any(map(runtimes.installed, _TITLES))):
            raise runtimes.NotRunnable("LiteRT is not installed", "Install it with: pip install ai-edge-litert")
        python = options.oracle_path or Path(sys.executable)
        self._child = child.shared(python, Path(__file__).with_name("in_litert.py"), "LiteRT")
        self._key, self._location = uuid.uuid4().hex, Location(path.name)
        edits = file.exposing(path, options.expose) if options.expose else []
        threads = options.threads or os.cpu_count()
        loaded = self._call("load", path=str(path.absolute()), edits=edits, threads=threads)
        self.runtime = f"{_TITLES[loaded['package']]} {loaded['version']}"
        self.inputs = {
            name: TensorSpec(tuple(None if size < 0 else size for size in shape), np.dtype(dtype))
            for name, (shape, dtype) in loaded["inputs"].items()
        }
        self._detections = mediapipe.source_output(file.recorded(path)) if options.consumer else None

    def _call(self, action: str, **arguments: Any) -> Any:
        try:
            return self._child.call(action, key=self._key, **arguments)
        except child.ChildFailed as error:
            cause = f"LiteRT cannot {action} it: {' '.join(error.args[0].split())}"
            raise Error(cause, location=self._location) from None

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        results = dict(self._call("run", feeds=dict(feeds)))
        return mediapipe.as_rows(results, self._detections) if self._detections else results

    def close(self) -> None:
        with suppress(Error):
            self._call("close")
