"""A detector's labels in one COCO JSON file."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from netferry.errors import Error, Location, counted, require, warn
from netferry.inference.accuracy.base import labels_by_name, plain
from netferry.inference.accuracy.boxes import Box, Truth, Vocabulary
from netferry.system.files import File, decode

_LISTS = ("categories", "images", "annotations")
_USED = {*_LISTS, "id", "name", "file_name", "width", "height", "image_id", "category_id", "bbox", "iscrowd"}
_BETWEEN = re.compile(r"[\s,]*")


def _line_of(text: str, key: str, index: int) -> int | None:
    """Where an entry of a list starts. Python's parser keeps no positions, so the list is walked again."""
    if not (opening := re.search(rf'"{key}"\s*:\s*\[\s*', text)):
        return None
    position, decoder = opening.end(), json.JSONDecoder()
    try:
        for _ in range(index):
            gap = _BETWEEN.match(text, decoder.raw_decode(text, position)[1])
            position = gap.end() if gap else position
    except ValueError:
        return None
    return text.count("\n", 0, position) + 1


def _field(entry: Any, name: str, kind: Any) -> Any:
    value = entry.get(name) if isinstance(entry, dict) else None
    require(isinstance(value, kind), f"its `{name}` is missing, or of the wrong kind", "Mend that entry")
    return value


def _are_finite(values: Sequence[object]) -> bool:
    return all(isinstance(value, int | float) and abs(value) < 1e30 and math.isfinite(value) for value in values)


class CocoFile:
    def __init__(self, paths: Sequence[Path], path: Path, vocabulary: Vocabulary) -> None:
        self._file = File.at(path)
        self._categories: dict[int, str] = {}
        self._frames: dict[object, tuple[float, float] | None] = {}
        self._by_name: dict[str, list[tuple[tuple[str, ...], object]]] = defaultdict(list)
        self._boxes: dict[object, list[Box]] = defaultdict(list)
        data = self._parsed()
        self._each(data, "categories", self._add_category)
        self._labels = self._model_labels(vocabulary)
        self._each(data, "images", self._add_image)
        self._each(data, "annotations", self._add_box)
        named = {self._labels[key]: name for key, name in self._categories.items()}
        self.names = vocabulary.names or [named.get(label, "") for label in range(max(named, default=0) + 1)]
        self.paths = [image for image in paths if self._id_of(image) is not None]
        if not self.paths:
            raise self._file.error("it lists none of the images", "Give the folder that its `file_name`s are in")
        if left := len(paths) - len(self.paths):
            warn(f"it does not list {counted(left, 'image')}, which were left out", location=Location(self._file.name))

    def _text(self) -> str:
        return decode(self._file.read(0, self._file.size))  # These files pass the limit on a model's text.

    def _parsed(self) -> dict[str, Any]:
        self._file.refuse_impostor()
        cure = "Give a COCO JSON file, or a folder of .txt or .xml files"
        try:  # Outlines are most of the file, and are dropped as they are read.
            data = json.loads(self._text(), object_hook=lambda entry: {key: entry[key] for key in _USED & entry.keys()})
        except (ValueError, RecursionError) as error:
            cause = f"this is not JSON ({getattr(error, 'msg', error)})"
            raise self._file.error(cause, cure, getattr(error, "lineno", None)) from None
        if not isinstance(data, dict) or not all(isinstance(data.get(key), list) for key in _LISTS):
            raise self._file.error("this lacks COCO's lists of images, annotations and categories", cure)
        return data

    def _each(self, data: dict[str, Any], key: str, add: Callable[[Any], None]) -> None:
        for index, entry in enumerate(data[key]):
            try:
                add(entry)
            except Error as error:
                where = Location(self._file.name, _line_of(self._text(), key, index))
                raise Error(f"entry {index + 1} of `{key}`: {error._cause}", error._cure, where) from None

    def _add_category(self, entry: Any) -> None:
        self._categories[_field(entry, "id", int)] = str(entry.get("name", ""))

    def _model_labels(self, vocabulary: Vocabulary) -> dict[int, int]:
        """The model's label for each category."""
        ids, objects, known = sorted(self._categories), vocabulary.objects, labels_by_name(vocabulary.names)
        if len(ids) == len(objects):
            return dict(zip(ids, objects, strict=True))
        if all(plain(name) in known for name in self._categories.values()):
            return {key: known[plain(name)] for key, name in self._categories.items()}
        cause = f"it has {counted(len(ids), 'category', 'categories')}, and the model has {len(objects)}"
        cure = "Give --names, so that they are matched by name"
        if len(ids) > len(objects):
            raise self._file.error(cause, "Give the labels of the classes that the model was trained on")
        if ids[-1] == objects[-1] and set(ids) <= set(objects):  # As TensorFlow's models have COCO's 90 ids.
            warn(f"{cause}, so each id was taken as the label", cure, Location(self._file.name))
            return {key: key for key in ids}
        warn(f"{cause}, so they were taken as its first ones", cure, Location(self._file.name))
        return dict(zip(ids, objects, strict=False))

    def _add_image(self, entry: Any) -> None:
        key, parts = _field(entry, "id", int | str), PurePosixPath(_field(entry, "file_name", str).replace("\\", "/"))
        require(key not in self._frames, f"another image has the id {key!r}", "Give each image its own")
        frame = entry.get("width"), entry.get("height")
        self._frames[key] = frame if _are_finite(frame) and min(frame) > 1 else None
        self._by_name[parts.name].append((parts.parts, key))

    def _add_box(self, entry: Any) -> None:
        image, category = _field(entry, "image_id", int | str), _field(entry, "category_id", int)
        require(image in self._frames, f"no image has the id {image!r}", "Mend that entry")
        require(category in self._labels, f"no category has the id {category}", "Mend that entry")
        box = _field(entry, "bbox", list)
        is_box = len(box) == 4 and _are_finite(box) and min(box[2:]) >= 0
        require(is_box, "its `bbox` is not a box", "Give x, y, width and height in pixels")
        x, y, width, height = box
        self._boxes[image].append(
            Box(self._labels[category], (x, y, x + width, y + height), bool(entry.get("iscrowd")))
        )

    def _id_of(self, image: Path) -> object:
        """By the file's name and, among several of one name, by its folders."""
        listed, own = self._by_name.get(image.name, []), image.absolute().parts
        fitting = [(parts, key) for parts, key in listed if len(listed) == 1 or own[-len(parts) :] == parts]
        return max(fitting, key=lambda pair: len(pair[0]))[1] if fitting else None

    def truth(self, image: Path) -> Truth:
        key = self._id_of(image)
        return Truth(self._boxes.get(key, ()), self._frames[key])
