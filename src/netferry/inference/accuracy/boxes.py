"""A detector's labels in a file beside each image: Darknet's .txt and Pascal VOC's .xml."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from netferry.errors import Error, Location, at, counted, warn
from netferry.inference.accuracy.base import NoLabels, labels_by_name, plain
from netferry.system.files import File

_VOC_NAMES = """aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person
    pottedplant sheep sofa train tvmonitor"""
_SLACK = 0.05  # Tools let a box stray a little outside its image.
# Where the labels are, for each usual name of the images' folder.
_SIBLINGS = {"images": ("labels", "annotations", "Annotations"), "jpegimages": ("Annotations", "labels")}


@dataclass(frozen=True)
class Box:
    label: int
    corners: tuple[float, ...]
    is_crowd: bool = False  # Any number of detections may lie on it, and count for nothing.
    is_difficult: bool = False  # It counts for nothing, found or not.


@dataclass(frozen=True)
class Truth:
    """One image's objects. `frame` is the width and height that their corners are measured in, if the file says."""

    boxes: Sequence[Box] = ()
    frame: tuple[float, float] | None = None


@dataclass(frozen=True)
class Vocabulary:
    """The model's labels that are objects, in order, and the names of all its labels."""

    objects: Sequence[int]
    names: Sequence[str]


def _darknet_box(words: list[str], objects: Sequence[int]) -> Box:
    """A line is a class, and then a centre and a size, or the points of an outline."""
    cure = "Each line is: class, centre x, centre y, width, height"
    try:
        index, *values = map(float, words)
    except ValueError:
        raise Error("this label holds something that is not a number", cure) from None
    if len(values) < 4 or len(values) % 2:
        raise Error(f"this label has {counted(len(words), 'number')}, and not 5", cure)
    if not (index.is_integer() and 0 <= index < len(objects)):
        raise Error(f"there is no class {words[0]}", f"The model's classes are 0 to {len(objects) - 1}")
    if not all(-_SLACK <= value <= 1 + _SLACK for value in values):
        raise Error("this label's box is not within 0 to 1", "Give it as fractions of the image's size, not in pixels")
    if len(values) > 4:
        xs, ys = values[::2], values[1::2]
        return Box(objects[int(index)], (min(xs), min(ys), max(xs), max(ys)))
    x, y, width, height = values
    if min(width, height) < 0:
        raise Error("this label's box has a negative size", cure)
    return Box(objects[int(index)], (x - width / 2, y - height / 2, x + width / 2, y + height / 2))


def _darknet(file: File, vocabulary: Vocabulary) -> Truth:
    boxes = []
    for number, line in enumerate(file.text().split("\n") if file.size else (), 1):
        if words := line.partition("#")[0].replace(", ", " ").split():
            with at(Location(file.name, number)):
                boxes.append(_darknet_box(words[0].split(",") if len(words) == 1 else words, vocabulary.objects))
    return Truth(boxes, (1, 1))


def _xml(file: File) -> tuple[Element, dict[Element, int]]:
    """The root, and the line of each element."""
    builder, parser, lines = TreeBuilder(), expat.ParserCreate("utf-8"), {}

    def start(name: str, attributes: dict[str, str]) -> None:
        lines[builder.start(name, attributes)] = parser.CurrentLineNumber

    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(re.sub(r"^\s*<\?xml.*?\?>", lambda found: "\n" * found[0].count("\n"), file.text()), True)
    except expat.ExpatError as error:
        cause = f"this is not well-formed XML ({expat.ErrorString(error.code)})"
        raise file.error(cause, "Mend that line, or save the labels again", error.lineno) from None
    return builder.close(), lines


def _number(parent: Element, path: str) -> float:
    try:
        return float(parent.findtext(path) or "nan")
    except ValueError:
        return math.nan


def _voc_label(name: str, vocabulary: Vocabulary) -> int:
    usual = _VOC_NAMES.split()
    if vocabulary.names:
        known = labels_by_name(vocabulary.names)
    elif len(vocabulary.objects) == len(usual):
        known = dict(zip(usual, vocabulary.objects, strict=True))
    else:
        raise Error(f"the class is named {name!r}, and the model's classes have no names", "Give them with --names")
    if plain(name) not in known:
        raise Error(f"the model has no class named {name!r}", "Mend the name, or give the right ones with --names")
    return known[plain(name)]


def _voc(file: File, vocabulary: Vocabulary) -> Truth:
    (root, lines), boxes = _xml(file), []
    if root.tag != "annotation":
        raise file.error(f"this holds <{root.tag}>, and not a VOC <annotation>", "Give VOC labels", lines[root])
    for entry in root.iterfind("object"):
        with at(Location(file.name, lines[next(entry.iterfind("name"), entry)])):
            label = _voc_label((entry.findtext("name") or "").strip(), vocabulary)
        corners = []
        for path in ("bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax"):
            corners.append(_number(entry, path))
            if not math.isfinite(corners[-1]):
                line = lines[next(entry.iterfind(path), entry)]
                raise file.error(f"this object has no number for {path}", "Give its corners in pixels", line)
        if corners[2] < corners[0] or corners[3] < corners[1]:
            line = lines[next(entry.iterfind("bndbox"))]
            raise file.error("this box ends before it starts", "Put the smaller numbers in xmin and ymin", line)
        boxes.append(Box(label, tuple(corners), is_difficult=_number(entry, "difficult") == 1))
    width, height = _number(root, "size/width"), _number(root, "size/height")
    return Truth(boxes, (width, height) if width > 1 and height > 1 else None)


_READERS = {".txt": _darknet, ".xml": _voc}


def _folders(image: Path, labels: Path | None) -> Iterator[Path]:
    """Where an image's labels may be, likeliest first."""
    parts = image.absolute().parent.parts
    if labels:
        yield from (labels.joinpath(*parts[start:]) for start in range(max(len(parts) - 3, 1), len(parts) + 1))
        return
    yield image.parent
    for index in reversed(range(len(parts))):
        for sibling in _SIBLINGS.get(parts[index].lower(), ()):
            yield Path(*parts[:index], sibling, *parts[index + 1 :])


class LabelFiles:
    """Checks every file at once, and reads each again when it is needed, so that none is held."""

    def __init__(self, paths: Sequence[Path], labels: Path | None, vocabulary: Vocabulary) -> None:
        self.paths, self.names = paths, vocabulary.names
        self._labels, self._vocabulary = labels, vocabulary
        missing = [path for path in paths if self._read(path) is None]
        if len(missing) == len(paths):
            cure = "Give --labels a COCO JSON file, or a folder with a .txt or .xml file of each image's name"
            raise NoLabels("no labels were found for the images", cure, Location(str(labels or paths[0].parent)))
        if missing:
            cause = f"{counted(len(missing), 'image')} had no label file, and counted as showing no object"
            warn(cause, f"The first is {missing[0]}", Location())

    def _read(self, image: Path) -> Truth | None:
        for folder in _folders(image, self._labels):
            for suffix, reader in _READERS.items():
                for name in (image.stem + suffix, image.stem + suffix.upper(), image.name + suffix):
                    if os.path.isfile(folder / name):
                        return reader(File.at(folder / name), self._vocabulary)
        return None

    def truth(self, image: Path) -> Truth:
        return self._read(image) or Truth()
