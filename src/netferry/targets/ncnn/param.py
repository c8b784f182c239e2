"""The text of a .param file: a magic number, two counts, and a line for each layer. Metadata follows as comments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from netferry.ir import LOWEST
from netferry.ir.metadata import as_comments
from netferry.system.files import File

MAGIC = "7767517"
LONGEST_TEXT = 255  # Of a name or an expression, in bytes.
AXIS_KEYS = {1: (0,), 2: (1, 0), 3: (2, 1, 0), 4: (2, 11, 1, 0)}  # By rank, the keys of a shape, outermost first.
_ARRAY_KEY = -23300

# ncnn tells a float from an integer by its spelling, and older releases read the wrong one as bits.
Value = int | float | str | Sequence[int] | Sequence[float]


def is_name(name: str) -> bool:
    return name.isprintable() and " " not in name and 0 < len(name.encode()) <= LONGEST_TEXT


def as_name(hint: str) -> str:
    """With room for a suffix."""
    plain = "".join(letter if is_name(letter) else "_" for letter in hint)
    return plain.encode()[: LONGEST_TEXT - 16].decode(errors="ignore") or "_"


def _number(value: float) -> str:
    """Nine digits give a float32 back, and fill ncnn's buffer. It has no word for infinity."""
    return f"{max(min(value, -LOWEST), LOWEST):.8e}" if isinstance(value, float) else str(int(value))


def _setting(key: int, value: Value) -> str:
    if isinstance(value, str):
        return f'{key}="{value}"'
    if isinstance(value, Sequence):
        return f"{_ARRAY_KEY - key}={','.join(map(_number, [len(value), *value]))}"
    return f"{key}={_number(value)}"


@dataclass(frozen=True)
class Line:
    kind: str
    name: str
    bottoms: Sequence[str]
    tops: Sequence[str]
    settings: Mapping[int, Value]

    def __str__(self) -> str:
        settings = (_setting(key, value) for key, value in self.settings.items())
        head = f"{self.kind:<16} {self.name:<24} {len(self.bottoms)} {len(self.tops)}"
        return " ".join([head, *self.bottoms, *self.tops, *settings])


def text(lines: Sequence[Line], metadata: Mapping[str, str]) -> str:
    """ncnn reads as many layers as it was told of, and so never sees the comments."""
    counts = f"{len(lines)} {sum(len(line.tops) for line in lines)}"
    return "".join(f"{line}\n" for line in [MAGIC, counts, *lines, *as_comments(metadata)])


def _line(words: Sequence[str]) -> Line:
    """Of the settings, only the whole numbers are kept."""
    kind, name, bottoms, tops, *rest = words
    middle, end = int(bottoms), int(bottoms) + int(tops)
    if not 0 <= middle < end <= len(rest):
        raise ValueError
    pairs = (word.partition("=") for word in rest[end:])
    settings = {int(key): int(value) for key, _, value in pairs if value.isdecimal()}
    return Line(kind, name, rest[:middle], rest[middle:end], settings)


def read(file: File) -> list[Line]:
    cure = "Convert the model again"
    rows = [(number, line.split()) for number, line in enumerate(file.text().split("\n"), 1)]
    rows = [(number, words) for number, words in rows if words and not words[0].startswith("#")]
    if len(rows) < 3 or rows[0][1] != [MAGIC]:
        raise file.error(f"this is not an ncnn model, which has {MAGIC} on its first line and then its layers")
    lines = []
    for number, words in rows[2:]:
        try:
            lines.append(_line(words))
        except ValueError:
            raise file.error("this line is no ncnn layer", cure, number) from None
    if rows[1][1][0] != str(len(lines)):
        raise file.error(f"it has {len(lines)} layers, which is not the number that it declares", cure, rows[1][0])
    return lines
