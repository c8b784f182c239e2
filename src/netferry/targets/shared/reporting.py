"""Turns a runtime's own exceptions into ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from netferry.errors import Error, Location

_OUT_OF_MEMORY = ("bad_alloc", "bad allocation", "Failed to allocate")


@contextmanager
def reporting(runtime: str, action: str, file: str = "") -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:  # Their exceptions share no other base.
        if isinstance(error, OSError) and action == "write":
            raise  # Staging names OUT, and the cure.
        cause = " ".join(str(error).split()) or type(error).__name__
        if any(words in cause for words in _OUT_OF_MEMORY):
            raise MemoryError(cause) from error
        raise Error(f"{runtime} cannot {action} it: {cause}", location=Location(file) if file else None) from error
