"""Runs a model that has a loop in a child process, which an interrupt can end.

A Loop may be endless. OpenVINO and OpenCV cannot leave one, nor can ONNX Runtime if its body is empty.
"""

import sys
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from netferry.errors import Error, Location, warn
from netferry.formats import onnx_file
from netferry.ir import Array, Network
from netferry.ops.carried import Carried
from netferry.system import child
from netferry.system.files import File
from netferry.system.runtimes import NotRunnable
from netferry.targets.base import Runner, RunOptions, TensorSpec

Opener = Callable[[Path, RunOptions], Runner]  # A class or a function at the top of its module.
_LOOP = b"\x22\x04Loop"  # A node's op_type, as it is serialised at any depth.
_FAILURES: dict[str, type[Exception]] = {"NotRunnable": NotRunnable, "MemoryError": MemoryError}
_open: WeakValueDictionary[str, Runner] = WeakValueDictionary()  # The child frees all others at its next call.


class Stoppable(Runner):
    def __init__(self, opener: Opener, path: Path, options: RunOptions) -> None:
        self._child = child.shared(Path(sys.executable), Path(__file__).with_name("in_child.py"), "NumPy")
        self._key, self._name = uuid.uuid4().hex, path.name
        _open[self._key] = self
        self._model = {
            "import_path": list(filter(None, map(str, sys.path))),
            "opener": f"{opener.__module__}:{opener.__qualname__}",
            "path": str(path.absolute()),
            "options": vars(replace(options, expose=list(options.expose), oracle_path=None, streams=1)),
        }
        self.folder: TemporaryDirectory[str] | None = None  # Holds the file, if that lives only as long as this.
        self.runtime, self.default_precision, inputs = self._call("describe")
        self.inputs = {name: TensorSpec(tuple(shape), np.dtype(dtype)) for name, (shape, dtype) in inputs.items()}

    def _call(self, action: str, **arguments: Any) -> Any:
        try:
            reply = self._child.call(
                "serve", action=action, key=self._key, model=self._model, wanted=list(_open), **arguments
            )
        except child.ChildFailed as error:
            raise Error(f"its runtime failed: {error.args[0]}", location=Location(self._name)) from None
        for warning in reply["warnings"]:
            warn(warning, location=Location())
        if "failure" in reply:
            raise _FAILURES.get(reply["failure"], Error)(reply["message"])
        return reply["result"]

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        return dict(self._call("run", feeds=dict(feeds)))

    def close(self) -> None:
        _open.pop(self._key, None)
        if self.folder:
            self.folder.cleanup()


def open_onnx(opener: Opener, path: Path, options: RunOptions) -> Runner:
    """In this process, unless the ONNX file has a Loop."""
    has_loop = False
    with suppress(Error):  # The runtime says what is wrong with a damaged file.
        has_loop = _LOOP in onnx_file.outline(File.at(path)).SerializeToString()
    return Stoppable(opener, path, options) if has_loop else opener(path, options)


def may_be_endless(network: Network) -> bool:
    """The loops that netferry itself builds always end."""
    return any(isinstance(node.op, Carried) and _LOOP in node.op.model for node in network.nodes)


def through_file(write: Callable[[Path], None], name: str, opener: Opener, options: RunOptions) -> Runner:
    """For a network that is only in memory."""
    folder = TemporaryDirectory()
    path = Path(folder.name, name)
    write(path)
    runner = Stoppable(opener, path, options)
    runner.folder = folder
    return runner
