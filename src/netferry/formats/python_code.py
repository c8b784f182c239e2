"""A marshalled Python function, as data. `marshal` itself is unsafe on such input, and reads one version only."""

import struct
from dataclasses import dataclass
from typing import Any

from netferry.errors import Unsupported, require_supported
from netferry.system import limits

_REFERENCED = 0x80
_SINGLETONS = {"N": None, "T": True, "F": False, ".": ...}
_MOST_OBJECTS = 2**14  # Counting each reference as all that it stands for.
_TAKES_ANY = 0x0C  # The flags for *args and **kwargs.
_FREE = 0x80  # The kind of a variable that comes from the closure.
_DAMAGED = "its function is damaged, or was saved by a Python that netferry does not know"


@dataclass(frozen=True)
class Code:
    """`era` is the first Python with its form of bytecode: 27, 35, 36 (up to 3.10) or 311."""

    era: int
    name: str
    bytecode: bytes
    constants: tuple[Any, ...]
    names: tuple[str, ...]
    variables: tuple[str, ...]  # The parameters come first.
    parameters: int
    free: tuple[str, ...]


class _Reader:
    def __init__(self, data: bytes, position: int) -> None:
        self._data, self._position, self._count = data, position, 0
        self._interned: list[str] = []  # Python 2 refers back to these.
        self._referenced: list[tuple[Any, int]] = [(None, 1)] if data[0] >= _REFERENCED else []

    def _bytes(self, count: int) -> bytes:
        require_supported(0 <= count <= len(self._data) - self._position, _DAMAGED)
        self._position += count
        return self._data[self._position - count : self._position]

    def _number(self, form: str) -> Any:
        return struct.unpack(form, self._bytes(struct.calcsize(form)))[0]

    def _earlier(self, items: list[Any]) -> Any:
        index = self._number("<I")
        require_supported(index < len(items), _DAMAGED)
        return items[index]

    def _value(self, kind: str, depth: int) -> Any:
        if kind in _SINGLETONS:
            return _SINGLETONS[kind]
        if kind in "iIg":
            return self._number({"i": "<i", "I": "<q", "g": "<d"}[kind])
        if kind in "()":
            return tuple(self.read(depth + 1) for _ in range(self._number("<I" if kind == "(" else "B")))
        if kind == "s":
            return self._bytes(self._number("<I"))
        if kind in "tuaAzZ":
            text = self._bytes(self._number("B" if kind in "zZ" else "<I")).decode(errors="replace")
            if kind == "t":
                self._interned.append(text)
            return text
        if kind == "R":
            return self._earlier(self._interned)
        if kind == "r":
            value, count = self._earlier(self._referenced)
            self._count += count
            return value
        raise Unsupported("its function holds another function or a comprehension" if kind == "c" else _DAMAGED)

    def read(self, depth: int = 0) -> Any:
        first, slot, before = self._number("B"), len(self._referenced), self._count
        if first >= _REFERENCED:
            self._referenced.append((None, 1))
        self._count += 1
        value = self._value(chr(first & ~_REFERENCED), depth) if depth < limits.NESTING_DEPTH else None
        require_supported(self._count < _MOST_OBJECTS and depth < limits.NESTING_DEPTH, _DAMAGED)
        if first >= _REFERENCED:
            self._referenced[slot] = value, self._count - before
        return value


def _text(value: Any) -> Any:
    """Python 2's strings are bytes."""
    if isinstance(value, tuple):
        return tuple(map(_text, value))
    return value.decode("latin-1") if isinstance(value, bytes) else value


def _names(value: Any) -> tuple[str, ...]:
    names: tuple[str, ...] = _text(value)
    require_supported(isinstance(names, tuple) and all(isinstance(name, str) for name in names), _DAMAGED)
    return names


def parse(data: bytes) -> Code:
    """The version is not stored. It shows in how many counts come before the bytecode, and in what follows that."""
    require_supported(len(data) > 25 and data[0] & ~_REFERENCED == ord("c"), _DAMAGED)
    length = next((count for count in (4, 5, 6) if data[1 + 4 * count] & ~_REFERENCED == ord("s")), 0)
    require_supported(length, _DAMAGED)
    counts, reader = struct.unpack_from(f"<{length}I", data, 1), _Reader(data, 1 + 4 * length)
    bytecode, constants, names, variables, free = (reader.read() for _ in range(5))
    require_supported(isinstance(constants, tuple), _DAMAGED)
    require_supported(not counts[-1] & _TAKES_ANY, "its function takes *args or **kwargs")
    variables = _names(variables)
    if isinstance(free, bytes):  # From 3.11 on, each variable has a kind.
        era, free = 311, tuple(name for name, kind in zip(variables, free, strict=False) if kind & _FREE)
    else:
        era = 27 if length == 4 else 35 if bytecode.endswith(b"S") else 36
        require_supported(reader.read() == (), "its function holds another function or a comprehension")
    _, name = reader.read(), reader.read()
    return Code(era, str(_text(name)), bytecode, _text(constants), _names(names), variables, counts[0], _names(free))
