"""NVIDIA's library, under either of its names, and what it logs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from netferry.system import runtimes
from netferry.system.runtimes import NotRunnable

PACKAGES = {"tensorrt": "TensorRT", "tensorrt_rtx": "TensorRT for RTX"}
_OLDEST = {"tensorrt": 10, "tensorrt_rtx": 1}
_CURE = "Install one with: pip install tensorrt cuda-bindings, or pip install tensorrt-rtx, which builds without a GPU"


class Library:
    """TensorRT keeps the first logger that it meets, so a process has one of these for each package."""

    def __init__(self, package: str) -> None:
        self.trt = trt = runtimes.load(package)
        self.title = f"{PACKAGES[package]} {trt.__version__}"
        if int(trt.__version__.partition(".")[0]) < _OLDEST[package]:
            raise NotRunnable(f"{self.title} is too old", _CURE)
        self._errors: list[str] = []
        self._lock = threading.RLock()

        def log(_: object, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self._errors.append(message)

        self.logger = type("Logger", (trt.ILogger,), {"log": log})()

    @contextmanager
    def listening(self) -> Iterator[None]:
        """The errors logged inside are this thread's own."""
        with self._lock:
            self._errors.clear()
            yield

    @property
    def errors(self) -> list[str]:
        """Without a driver, TensorRT for RTX logs CUDA error 35 even when all is well."""
        return [message for message in self._errors if "cudaError 35" not in message]

    @property
    def first_error(self) -> str:
        return next(iter(self.errors or self._errors), "it gave no reason").strip()

    def builder(self) -> Any:
        with self.listening():
            try:
                return self.trt.Builder(self.logger)
            except TypeError:  # How the bindings report a null pointer.
                cure = "It needs an NVIDIA GPU and its driver. To build without them: pip install tensorrt-rtx"
                raise NotRunnable(f"{self.title} cannot start: {self.first_error}", cure) from None

    def network(self, builder: Any) -> Any:
        """Strongly typed: the one mode that every release has."""
        return builder.create_network(1 << int(self.trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))


@cache
def _library(package: str) -> Library:
    return Library(package)


def working() -> Iterator[Library]:
    """The installed libraries that can start here, mainline first. Raises `NotRunnable` if there is none."""
    failures, found = [], False
    for package in filter(runtimes.installed, PACKAGES):
        try:
            _library(package).builder()
        except NotRunnable as failure:
            failures.append(failure)
        else:
            found = True
            yield _library(package)
    if not found:
        raise failures[0] if failures else NotRunnable("this needs tensorrt or tensorrt_rtx", _CURE)
