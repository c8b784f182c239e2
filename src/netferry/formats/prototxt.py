"""Protobuf's text format, parsed without a schema. The library drops or rejects the fields of Caffe's forks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from netferry import limits
from netferry.formats.files import File

_TOKEN = re.compile(
    r"""(?P<blank>[\s\ufeff]+|\#[^\n]*)
      | (?P<word>[\w.+-]+)
      | (?P<mark>[{}<>\[\]:,;])
      | (?P<string>"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*')
      | (?P<other>.)""",
    re.VERBOSE,
)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|(.))")
_CONTROLS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_CLOSERS = {"{": "}", "<": ">"}


class Scalar(NamedTuple):
    """A number, an enum's name or, if `quoted`, a string."""

    text: str
    quoted: bool
    line: int


@dataclass(eq=False)
class Message:
    line: int
    fields: dict[str, list["Scalar | Message"]] = field(default_factory=dict)


class _Token(NamedTuple):
    kind: str  # word, string, end, or the mark itself.
    text: str
    line: int


def _unescaped(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, code_point, other = match.groups()
    if code_point:
        return chr(int(code_point, 16)).encode(errors="replace")
    if other:
        return bytes([_CONTROLS.get(other[0], other[0])])
    return bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) % 256])


def _joined(literals: list[str]) -> str:
    """Adjacent strings are one. Escapes stand for bytes, so a character may span several."""
    if not any("\\" in literal for literal in literals):
        return "".join(literals)
    data = b"".join(_ESCAPE.sub(_unescaped, literal.encode(errors="replace")) for literal in literals)
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _tokens(file: File) -> Iterator[_Token]:
    line = 1
    for match in _TOKEN.finditer(file.text()):
        kind, text = match.lastgroup, match[0]
        if kind == "blank":
            line += text.count("\n")
        elif kind == "other":
            cause = "a string is not closed on its line" if text in "'\"" else f"{text!r} has no place here"
            raise file.error(cause, "Use straight quotes, and # for comments", line)
        else:
            yield _Token(text if kind == "mark" else str(kind), text, line)
    yield _Token("end", "", line)


class _Parser:
    def __init__(self, file: File) -> None:
        self._file, self._tokens = file, _tokens(file)
        self._next = next(self._tokens)

    def _take(self, *kinds: str) -> _Token | None:
        token = self._next
        if token.kind not in kinds:
            return None
        self._next = next(self._tokens, token)
        return token

    def _expect(self, wanted: str, *kinds: str) -> _Token:
        if token := self._take(*kinds):
            return token
        found = "the end of the file" if self._next.kind == "end" else repr(self._next.text[:40])
        raise self._file.error(f"expected {wanted} and found {found}", "Check the braces before it", self._next.line)

    def message(self, line: int, closer: str, depth: int) -> Message:
        if depth > limits.NESTING_DEPTH:
            cause = f"braces are nested over {limits.NESTING_DEPTH} deep"
            raise self._file.error(cause, "Check that each one is closed", line)
        message = Message(line)
        while not self._take(closer):
            if self._next.kind == "end":
                cause = "the brace opened here is never closed"
                raise self._file.error(cause, f"Add the missing {closer}, or download the file again", line)
            name = self._expect("a field's name", "word")
            if not _NAME.fullmatch(name.text):
                raise self._file.error(f"{name.text[:40]!r} is not a field's name", "Write name: value", name.line)
            message.fields.setdefault(name.text, []).extend(self._values(name.text, depth))
            self._take(",", ";")
        return message

    def _values(self, name: str, depth: int) -> list[Scalar | Message]:
        if self._next.kind not in ("{", "<", "["):
            self._expect(f"a colon or a brace after `{name[:40]}`", ":")
        if not self._take("["):
            return [self._value(depth)]
        values: list[Scalar | Message] = []
        while not self._take("]"):
            if values:
                self._expect("a comma or ]", ",")
            values.append(self._value(depth))
        return values

    def _value(self, depth: int) -> Scalar | Message:
        token = self._expect("a value", "word", "string", *_CLOSERS)
        if token.kind in _CLOSERS:
            return self.message(token.line, _CLOSERS[token.kind], depth + 1)
        if token.kind == "word":
            digits = self._expect("a number", "word").text if token.text == "-" else ""
            return Scalar(token.text + digits, False, token.line)
        literals = [token.text[1:-1]]
        while adjacent := self._take("string"):
            literals.append(adjacent.text[1:-1])
        return Scalar(_joined(literals), True, token.line)


def parse(file: File) -> Message:
    return _Parser(file).message(1, "end", 0)
