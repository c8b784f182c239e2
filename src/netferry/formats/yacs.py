"""YAML configs as yacs reads them: `_BASE_` chains, and strings that spell Python literals.

Nothing is merged or expanded. A key is looked up in each file in turn, so aliases cost nothing however they multiply.
"""

import ast
import os
import warnings
from dataclasses import dataclass
from typing import Any

import yaml

from netferry.errors import Error, Location
from netferry.system import limits
from netferry.system.files import File

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STANDARD = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_STANDARD + tag for tag in ("str", "int", "float", "bool", "null", "seq", "map", "python/tuple"))}
_EVENTS = 100_000  # A dumped config has about 500.
_VALUE_LENGTH = 1000


@dataclass(frozen=True)
class Entry:
    """A key's value, not yet interpreted, and where the key is."""

    name: str
    node: yaml.Node
    location: Location

    def value(self) -> Any:
        """A scalar or a tuple of scalars. Anything deeper is None, which no setting may be."""
        if isinstance(self.node, yaml.SequenceNode):
            return tuple(map(_scalar, self.node.value))
        value = _scalar(self.node)
        if isinstance(value, str):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                try:
                    value = ast.literal_eval(value)
                except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                    return value
        return tuple(value) if isinstance(value, list) else value

    def children(self) -> dict[str, "Entry"]:
        """A mapping's own keys, then those that `<<` brings in."""
        found: dict[str, Entry] = {}
        pending, seen = [self.node], set()
        while pending:
            node = pending.pop()
            if id(node) in seen or node.tag == _STANDARD + "null":
                continue
            seen.add(id(node))
            if isinstance(node, yaml.SequenceNode) and node is not self.node:
                pending += reversed(node.value)
                continue
            if not isinstance(node, yaml.MappingNode):
                raise Error(f"{self.name or 'a config'} must be a mapping of keys to values", "", self.location)
            pending += [value for key, value in node.value if key.tag == _STANDARD + "merge"]
            for key, value in reversed(node.value):
                if isinstance(key, yaml.ScalarNode) and key.tag != _STANDARD + "merge":
                    location = Location(self.location.file, key.start_mark.line + 1)
                    found.setdefault(key.value, Entry(f"{self.name}.{key.value[:100]}".lstrip("."), value, location))
        return found


def _scalar(node: yaml.Node) -> Any:
    if not isinstance(node, yaml.ScalarNode) or len(node.value) > _VALUE_LENGTH:
        return None
    try:
        return yaml.constructor.SafeConstructor().construct_object(node)
    except (yaml.YAMLError, ValueError, LookupError, OverflowError):
        return None


def _parse(file: File) -> Entry:
    text = file.text()
    try:
        _check_events(file, text)
        root = yaml.compose(text, _LOADER) or yaml.MappingNode(_STANDARD + "map", [])
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "it holds a bad character")
        line = mark.line + 1 if mark else None
        raise file.error(f"this is not valid YAML: {problem}", "Check its indentation and quotes", line) from None
    return Entry("", root, Location(file.name))


def _check_events(file: File, text: str) -> None:
    """Composing recurses, so the depth is measured first, from the stream of events."""
    depth = 0
    for count, event in enumerate(yaml.parse(text, _LOADER)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        line, tag = event.start_mark.line + 1 if event.start_mark else None, getattr(event, "tag", None)
        if depth > limits.NESTING_DEPTH:
            raise file.error(f"it nests more than {limits.NESTING_DEPTH} deep", "Check its brackets", line)
        if count > _EVENTS:
            raise file.error(f"it has more than {_EVENTS:,} entries", "Check that this is the config", line)
        if tag not in _TAGS:
            cause = f"the tag {str(tag).replace(_STANDARD, '!!')[:100]} is not plain data"
            raise file.error(cause, "Nothing was run. Write the value out", line)


def _base(file: File, entry: Entry) -> File:
    name = _scalar(entry.node)
    if not isinstance(name, str):
        raise Error("_BASE_ must be the path of one file", "", entry.location)
    if file.path is None:
        raise Error(f"a config in memory cannot refer to {name!r}", "Load it from its folder", entry.location)
    if "://" in name or name.replace("\\", "/").startswith("//"):
        raise Error(f"_BASE_ names {name!r}, and nothing is downloaded", "Name a local copy", entry.location)
    relative = os.path.expanduser(name.replace("\\", "/")) if "\0" not in name else name
    path = os.path.join(os.path.dirname(file.name), relative)
    if not os.path.isfile(path):
        cure = "The path is relative to this config. Copy that file too, or use the config.yaml that training wrote"
        raise Error(f"_BASE_ names {name!r}, which is missing", cure, entry.location)
    base = File.at(path)
    base.refuse_impostor()
    return base


class Config:
    def __init__(self, file: File) -> None:
        self._roots = [_parse(file)]
        chain = {os.path.realpath(file.path or ""): file.name}
        while entry := self._roots[-1].children().get("_BASE_"):
            file = _base(file, entry)
            path = os.path.realpath(file.name)
            if path in chain:
                circle = " > ".join(map(os.path.basename, [*chain.values(), file.name]))
                raise Error(f"_BASE_ is circular: {circle}", "Remove one of those links", entry.location)
            if len(chain) >= limits.NESTING_DEPTH:
                raise Error(f"_BASE_ chains more than {limits.NESTING_DEPTH} files", "Merge some", entry.location)
            chain[path] = file.name
            self._roots.append(_parse(file))

    def section(self, *path: str) -> dict[str, Entry]:
        """The keys of a mapping such as MODEL.HEADS in all the files, each from the nearest file that has it."""
        entries = self._roots
        for key in path:
            entries = [child for entry in entries if (child := entry.children().get(key))]
        return {key: child for entry in reversed(entries) for key, child in entry.children().items()}
