"""What `torch.save` wrote in Lua Torch, as plain data. Functions are passed over, and tensors stay in the file.

A file is one object: a tag, and then a number, a string, or an id and the contents. An id that was seen before is a
reference, so the data may hold cycles.
"""

import re
from collections.abc import Generator
from dataclasses import dataclass, field
from functools import cached_property

from netferry.errors import Error, Location, at, warn
from netferry.formats import COPY_AGAIN, t7_stream
from netferry.formats.tensors import view
from netferry.ir import Weights
from netferry.system import limits
from netferry.system.files import File

OBJECTS = 2_000_000
DEPTH = 50_000  # An nngraph nests a few levels for each of its nodes.
_NIL, _NUMBER, _STRING, _TABLE, _INSTANCE, _BOOLEAN, _PLAIN_FUNCTION = range(7)
_FUNCTIONS = (7, 8)
_ARRAY = re.compile(r"torch\.(?:Cuda)?(|Float|Double|Half|Long|Int|Short|Char|Byte)(Tensor|Storage)")
_TYPES = {
    "": "float32", "Float": "float32", "Double": "float64", "Half": "float16",
    "Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8",
}  # fmt: skip


@dataclass(eq=False, repr=False)
class Table:
    """Its keys are strings, floats, or other objects by identity."""

    entries: dict[object, object] = field(default_factory=dict)

    def items(self) -> list[object]:
        """The values of the keys 1, 2 and so on, as far as they go. Treat the list as read-only."""
        return self._items

    @cached_property
    def _items(self) -> list[object]:
        """Made once, as any number of modules may share one table."""
        found: list[object] = []
        while (item := self.entries.get(len(found) + 1)) is not None:
            found.append(item)
        return found


@dataclass(eq=False, repr=False)
class Instance:
    """An object of a Torch class such as `nn.Linear`."""

    kind: str
    version: int
    fields: dict[object, object] = field(default_factory=dict)


class Function:
    """Stands for Lua bytecode, which is never even read."""


@dataclass(eq=False, repr=False)
class Tensor:
    """A tensor, or a storage as a vector. Nothing is checked until it is used, as stale buffers can hold anything."""

    kind: str
    shape: tuple[int, ...] = ()  # Empty for a tensor without values.
    strides: tuple[int, ...] = ()
    start: int = 0
    storage: Weights | None = None

    def weights(self) -> Weights:
        """Its values. Floats of any width come as float32."""
        if not self.shape:
            return Weights.filled((0,), 0)
        if not (values := self.storage and view(self.storage, self.start, self.shape, self.strides)):
            raise Error("the file is damaged: a tensor does not fit its storage", COPY_AGAIN)
        return values


# Reads one object. It yields wherever it needs an inner one, so that nesting takes no room on Python's stack.
_Reading = Generator[None, object, object]


class _Parser:
    def __init__(self, source: t7_stream.Binary) -> None:
        self._source = source
        self._seen: dict[int, object] = {}
        self.objects = 1

    def parse(self) -> object:
        pending, value = [self._object()], None
        while self.objects <= OBJECTS:
            try:
                pending[-1].send(value)
            except StopIteration as finished:
                pending.pop()
                value = finished.value
                if not pending:
                    return value
            else:
                if len(pending) == DEPTH:
                    raise Error(f"its objects are nested deeper than the limit of {DEPTH:,}")
                pending.append(self._object())
                self.objects, value = self.objects + 1, None
        raise Error(f"it holds more objects than the limit of {OBJECTS:,}", "Save the network by itself")

    def _object(self) -> _Reading:
        source = self._source
        tag = source.integer()
        if tag == _NIL:
            return None
        if tag == _NUMBER:
            return source.number()
        if tag == _STRING:
            return source.string()
        if tag == _BOOLEAN:
            return source.integer() == 1
        if tag == _PLAIN_FUNCTION:
            return (yield from self._function(Function()))
        if tag not in (_TABLE, _INSTANCE, *_FUNCTIONS):
            raise source.damaged(f"no object has the tag {tag}")
        key = source.integer()
        if key in self._seen:
            return self._seen[key]
        if tag == _TABLE:
            return (yield from self._table(key))
        if tag == _INSTANCE:
            return (yield from self._instance(key))
        self._seen[key] = function = Function()
        return (yield from self._function(function))

    def _function(self, function: Function) -> _Reading:
        length = self._source.integer()
        self._source.skip(length)
        self._source.end_run(length)
        yield  # Its upvalues, which later objects may refer to.
        return function

    def _table(self, key: int) -> _Reading:
        self._seen[key] = table = Table()
        for _ in range(self._source.integer()):
            name = yield
            value = yield
            if not isinstance(name, bool):  # Python would take true for the key 1.
                table.entries[name] = value
        return table

    def _instance(self, key: int) -> _Reading:
        kind, version = self._source.string(), 0
        if numbered := re.fullmatch(r"V ([0-9]{1,9})", kind):
            kind, version = self._source.string(), int(numbered[1])
        if array := _ARRAY.fullmatch(kind):
            self._seen[key] = tensor = Tensor(kind)
            if array[2] == "Tensor":
                return (yield from self._tensor(tensor))
            tensor.shape, tensor.strides = self._source.longs(1), (1,)
            tensor.storage = self._source.values(tensor.shape[0], _TYPES[array[1]])
            return tensor
        self._seen[key] = instance = Instance(kind[:200], version)
        if kind == "nn.DataParallelTable" and version >= 2:
            yield  # Its list of GPUs.
        contents = yield
        if isinstance(contents, Table):
            instance.fields = contents.entries
        return instance

    def _tensor(self, tensor: Tensor) -> _Reading:
        rank = self._source.integer()
        if not 0 <= rank <= limits.RANK:
            raise self._source.damaged(f"a tensor claims {rank} axes")
        tensor.shape, tensor.strides = self._source.longs(rank), self._source.longs(rank)
        tensor.start = self._source.longs(1)[0] - 1
        storage = yield
        if isinstance(storage, Tensor):
            tensor.storage = storage.storage
        elif storage is not None:
            raise self._source.damaged("a tensor has no storage")
        return tensor


def read(file: File) -> object:
    """The file's object: None, a bool, a float, a string, a `Table`, an `Instance`, a `Tensor` or a `Function`."""
    early: list[object] = []
    failures: list[tuple[int, Error]] = []
    with at(Location(file.name)), file.open() as stream:
        # Nothing says how wide a long is. The right reading ends where the file does.
        binary = [t7_stream.Binary(file, stream, width) for width in (8, 4)]
        for source in [t7_stream.Text(file, stream)] if t7_stream.is_text(file) else binary:
            stream.seek(0)
            parser = _Parser(source)
            try:
                value = parser.parse()
            except Error as error:
                failures.append((parser.objects, error))
                continue
            if source.is_at_end():
                return value
            if source is not binary[1]:  # Short longs can make sense of the start of a file that is cut off.
                early.append(value)
        if not early:  # The reading that got furthest knows best what is wrong.
            raise max(failures, key=lambda failure: failure[0])[1]
        warn("more follows its first object, and is left unread, as `torch.load` leaves it")
        return early[0]
