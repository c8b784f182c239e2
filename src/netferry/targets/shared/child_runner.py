"""A runner whose runtime is in another process, as a bad file can abort it or our Python cannot load it."""

import uuid
import weakref
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from netferry.errors import Error, Location
from netferry.system import child
from netferry.targets.base import Runner

# The models whose runners are gone. The collector only lists them, as it may run in the middle of a call.
_abandoned: deque[tuple[child.Child, str]] = deque()


def _close_abandoned() -> None:
    with suppress(IndexError):
        while True:
            process, key = _abandoned.popleft()
            with suppress(Error):
                if process.is_running:
                    process.call("close", key=key)


class ChildRunner(Runner):
    """The child's script defines `load`, `run` and `close`. Each is given a `key`, as the child serves many models."""

    def __init__(self, title: str, process: child.Child, path: Path) -> None:
        self._title, self._process, self._key = title, process, uuid.uuid4().hex
        self.location = Location(path.name)
        _close_abandoned()
        weakref.finalize(self, _abandoned.append, (process, self._key))

    def call(self, function: str, **arguments: Any) -> Any:
        try:
            return self._process.call(function, key=self._key, **arguments)
        except child.ChildFailed as error:
            cause = f"{self._title} cannot {function} it: {self.reworded(error.args[0])}"
            raise Error(cause, location=self.location) from None

    def reworded(self, words: str) -> str:
        """The runtime's own words, fit for a message."""
        return " ".join(words.split())

    def close(self) -> None:
        with suppress(Error):
            self.call("close")
