"""A runner whose runtime is in another process, as a bad file can abort it or our Python cannot load it."""

import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from netferry.errors import Error, Location
from netferry.system import child
from netferry.targets.base import Runner


class ChildRunner(Runner):
    """The child's script defines `load`, `run` and `close`. Each is given a `key`, as the child serves many models."""

    def __init__(self, title: str, process: child.Child, path: Path) -> None:
        self._title, self._process, self._key = title, process, uuid.uuid4().hex
        self.location = Location(path.name)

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
