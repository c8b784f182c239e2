"""Turns a runtime's own exceptions into ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from netferry.errors import Error, Location


@contextmanager
def reporting(runtime: str, action: str, file: str = "") -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as error:  # Their exceptions share no other base.
        if isinstance(error, OSError) and action == "write":
            raise  # Staging names OUT, and the cure.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise Error(f"{runtime} cannot {action} it: {cause}", location=Location(file) if file else None) from error
