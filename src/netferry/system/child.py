"""Calls functions in another Python: for frameworks that cannot share ours, or that abort on bad input.

The script defines plain functions. It imports nothing of netferry's and keeps to the syntax of the oldest Python that
its framework needs. Arguments and results are what JSON holds, with NumPy arrays anywhere inside. Nothing is pickled.
"""

import atexit
import os
import subprocess
import tempfile
import threading
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from netferry.errors import Error
from netferry.system import child_loop, threads
from netferry.system.runtimes import NotRunnable

# The working folder may hold a stranger's files, so it comes off the import path.
_START = (
    "import sys; sys.path[:] = filter(None, sys.path); import runpy; runpy.run_path(sys.argv.pop(1), {}, '__main__')"
)
_LOG_BYTES = 2**14
_NOISE = (" ", "*", "Traceback", "WARNING")  # How the lines of stack traces and banners start.


class ChildFailed(Error):
    """The function raised, or its process died. The cause is the child's own words."""


class Child:
    """Starts on the first call, and again after a crash. `needs` names what the script imports, for messages."""

    def __init__(self, python: Path, script: Path, needs: str) -> None:
        self._python, self._script, self._needs = python, script, needs
        self._log: IO[bytes]
        self._inherited: list[ExitStack] = []
        self._begin()

    def _begin(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._resources = ExitStack()
        self._lock = threading.Lock()
        self._owner = os.getpid()

    def _leave_inherited(self) -> None:
        """After a fork, the process and its pipes are still the parent's. They are neither used nor closed."""
        if self._owner != os.getpid():
            self._inherited.append(self._resources)
            self._begin()

    @property
    def is_running(self) -> bool:
        return self._owner == os.getpid() and self._process is not None

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, function: str, **arguments: Any) -> Any:
        """Raises `NotRunnable` if that Python cannot load the script, and `ChildFailed` if the function fails."""
        self._leave_inherited()
        with self._lock, threads.stopped_by(self._kill):
            try:
                reply = self._exchange({"function": function, "arguments": arguments})
            except BaseException:  # After an interrupt too, the two ends are out of step.
                self.close()
                raise
        if "error" in reply:
            raise ChildFailed(reply["error"])
        return reply["result"]

    def _kill(self) -> None:
        if process := self._process:
            process.kill()

    def close(self) -> None:
        self._leave_inherited()
        self._kill()
        self._process = None
        with suppress(OSError):
            self._resources.close()

    def _exchange(self, request: dict[str, Any]) -> Any:
        process = self._process or self._start()
        assert process.stdin and process.stdout
        logged = os.fstat(self._log.fileno()).st_size
        try:
            child_loop.send(process.stdin, request)
            return child_loop.receive(process.stdout)
        except (EOFError, OSError):
            raise ChildFailed(self._last_words(process, logged)) from None

    def _start(self) -> "subprocess.Popen[bytes]":
        problem = f"{self._python} is not a Python that has {self._needs}"
        cure = "Name that Python's executable with --oracle-path"
        command = [os.fspath(self._python), "-B", "-c", _START, child_loop.__file__, os.fspath(self._script)]
        self._log = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log)
        except OSError as error:
            raise NotRunnable(f"{problem} ({error.strerror or error})", cure) from None
        self._process = self._resources.enter_context(process)
        assert process.stdout
        try:
            any(line == b"\0ready\n" for line in process.stdout)  # Skips whatever a wrapper script prints.
            child_loop.receive(process.stdout)
        except EOFError:
            raise NotRunnable(f"{problem} ({self._last_words(process, 0)})", cure) from None
        return process

    def _last_words(self, process: "subprocess.Popen[bytes]", since: int) -> str:
        status = process.wait()
        self._log.seek(max(since, os.fstat(self._log.fileno()).st_size - _LOG_BYTES))
        lines = self._log.read().decode(errors="replace").splitlines()
        said = [line.strip() for line in lines if line.strip() and not line.startswith(_NOISE)]
        return " ".join(said[-2:]) or f"it ended with status {status}"


@cache
def shared(python: Path, script: Path, needs: str) -> Child:
    """One child for as long as this process lives, since importing a framework takes seconds."""
    child = Child(python, script, needs)
    atexit.register(child.close)
    return child
