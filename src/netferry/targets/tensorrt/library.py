"""NVIDIA's library, under either of its names, and what it logs."""

import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from netferry.system import runtimes
from netferry.system.runtimes import NotRunnable

PACKAGES = {"tensorrt": "TensorRT", "tensorrt_rtx": "TensorRT for RTX"}
_OLDEST = {"tensorrt": 10, "tensorrt_rtx": 1}
_FOR_A_PC = (
    f"With a CUDA 13 driver: {runtimes.PIP_INSTALL} tensorrt cuda-bindings. "
    f"With a CUDA 12 driver: {runtimes.PIP_INSTALL} tensorrt-cu12 'cuda-bindings<13'. "
    f"To build without a GPU: {runtimes.PIP_INSTALL} tensorrt-rtx"
)
_FOR_A_JETSON = (
    "On a Jetson, TensorRT comes from JetPack 6 or later, not from pip: apt install python3-libnvinfer, "
    "and make the virtual environment with --system-site-packages. "
    f"To run engines on JetPack 6: {runtimes.PIP_INSTALL} 'cuda-bindings<13'"
)


def how_to_install() -> str:
    return _FOR_A_JETSON if "tegra" in platform.release() else _FOR_A_PC


class Library:
    """TensorRT keeps the first logger that it meets, so a process has one of these for each package."""

    def __init__(self, package: str) -> None:
        self.trt = trt = runtimes.load(package, how_to_install())
        self.title = f"{PACKAGES[package]} {trt.__version__}"
        if int(trt.__version__.partition(".")[0]) < _OLDEST[package]:
            raise NotRunnable(f"{self.title} is too old: netferry needs {_OLDEST[package]} or later", how_to_install())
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
                cure = f"It needs an NVIDIA GPU, and a driver for its version of CUDA. {how_to_install()}"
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
        raise failures[0] if failures else NotRunnable("this needs tensorrt or tensorrt_rtx", how_to_install())
