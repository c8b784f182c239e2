"""Reads a pickle as data. Nothing is imported or called: a global stays a name, and a call stays a record of one.

`pickle.Unpickler` is not used even with `find_class` replaced: it allocates whatever a length or memo index claims,
and hashes keys of any depth.
"""

import io
import pickletools
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from netferry.errors import Error
from netferry.formats import COPY_AGAIN
from netferry.system import limits

STEPS = 2_000_000  # ResNeSt-269 with Adam's state takes a fifth of this.
DICTIONARY = "collections.OrderedDict"
_LITERALS = {
    "INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE",
    "BINUNICODE8", "BINSTRING", "SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8", "NONE",
}  # fmt: skip
_FRESH = {"EMPTY_DICT": dict, "EMPTY_LIST": list, "EMPTY_SET": list, "EMPTY_TUPLE": tuple, "NEWFALSE": bool}
_OPERANDS = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2, "POP": 1, "BUILD": 1}


@dataclass(frozen=True, eq=False, repr=False)
class Call:
    """A global by its name, with the arguments that the pickle would have called it with."""

    name: str
    arguments: tuple[Any, ...] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """A persistent id: something that is stored outside the pickle."""

    key: Any


class _Machine:
    def __init__(self, allowed: Collection[str]) -> None:
        self.allowed = allowed
        self.stack: list[Any] = []
        self.outer: list[list[Any]] = []  # The stack below each open mark.
        self.memo: dict[int, Any] = {}
        self.references: list[Reference] = []

    def operands(self, opcode: str) -> list[Any]:
        if opcode in _OPERANDS:
            return [self.stack.pop() for _ in range(_OPERANDS[opcode])][::-1]
        items, self.stack = self.stack, self.outer.pop()
        return items

    def named(self, module: object, name: object) -> Call:
        if not (isinstance(module, str) and isinstance(name, str)):
            raise ValueError
        if f"{module}.{name}" not in self.allowed:
            cause = f"its pickle names {module[:100]}.{name[:100]}, which is not among the globals that are allowed"
            raise Error(cause, "Nothing was run. If you trust the file, save its model's state_dict() by itself")
        return Call(f"{module}.{name}")

    def store(self, items: list[Any]) -> None:
        """Sets the items of the dictionary on top. Only text is hashed: any other key becomes a blank one."""
        if isinstance(self.stack[-1], dict):
            for key, value in zip(items[::2], items[1::2], strict=True):
                self.stack[-1][key if isinstance(key, str) else object()] = value

    def call(self, function: object, arguments: object) -> Any:
        if not (isinstance(function, Call) and function.arguments is None and isinstance(arguments, tuple)):
            raise ValueError
        return {} if function.name == DICTIONARY and not arguments else Call(function.name, arguments)

    def step(self, opcode: str, argument: Any) -> None:
        stack = self.stack
        match opcode:
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                self.memo[len(self.memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(self.memo[argument])
            case _ if opcode in _LITERALS:
                stack.append(argument)
            case _ if opcode in _FRESH:
                stack.append(_FRESH[opcode]())
            case "NEWTRUE":
                stack.append(True)
            case "MARK":
                if len(self.outer) >= limits.NESTING_DEPTH:
                    raise Error(f"its pickle nests more than {limits.NESTING_DEPTH} deep", "It is no checkpoint")
                self.outer.append(stack)
                self.stack = []
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3" | "FROZENSET":
                items = tuple(self.operands(opcode))
                self.stack.append(items)
            case "SETITEM" | "SETITEMS":
                self.store(self.operands(opcode))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                added = self.operands(opcode)
                if isinstance(self.stack[-1], list):
                    self.stack[-1] += added
            case "BUILD" | "POP" | "POP_MARK":
                self.operands(opcode)  # No attribute holds anything that a state dict needs.
            case "GLOBAL":
                stack.append(self.named(*argument.partition(" ")[::2]))
            case "STACK_GLOBAL":
                name = stack.pop()
                stack[-1] = self.named(stack[-1], name)
            case "REDUCE" | "NEWOBJ":
                arguments = stack.pop()
                stack[-1] = self.call(stack[-1], arguments)
            case "BINPERSID":
                stack[-1] = Reference(stack[-1])
                self.references.append(stack[-1])
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                raise Error(f"its pickle uses the opcode {opcode}, which torch.save does not write", COPY_AGAIN)


def load(stream: io.BytesIO, allowed: Collection[str]) -> tuple[Any, list[Reference]]:
    """The next pickle in the stream, and every reference in it. It may name only the `allowed` globals."""
    machine = _Machine(allowed)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # Python only warns of a bad escape in a name.
            for count, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
                if count > STEPS:
                    raise Error(f"its pickle is over the limit of {STEPS:,} steps", "Save the state_dict() by itself")
                machine.step(opcode.name, argument)
        return machine.stack.pop(), machine.references
    except (ValueError, LookupError, OverflowError, Warning):
        raise Error(
            f"the file is truncated or damaged: its pickle breaks at byte {stream.tell():,}", COPY_AGAIN
        ) from None
