"""A forked process has none of its parent's threads, so freeing an object that owns some would wait for ever."""

import ctypes
import os
from typing import TypeVar
from weakref import WeakSet

T = TypeVar("T")
_owners: WeakSet[object] = WeakSet()
_inherited: set[object] = set()


def owns_threads(owner: T) -> T:
    """A forked process never frees this object, not even on exit."""
    _owners.add(owner)
    return owner


def lost_threads(owner: object) -> bool:
    return owner in _inherited


def _abandon_owners() -> None:
    _inherited.update(_owners)
    for owner in _owners:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


if hasattr(os, "register_at_fork"):  # Windows cannot fork.
    os.register_at_fork(after_in_child=_abandon_owners)
