"""Options that would get a model read. Each is proposed only after the model has been read with it."""

import itertools
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from netferry.errors import Error, Location, Unsupported, either
from netferry.ir import Network, Shape, shape_text
from netferry.options import ReadOptions, changed
from netferry.readers import loading
from netferry.readers.base import ModelFiles
from netferry.readers.driver import Stopped
from netferry.readers.inputs import Declared, MissingShape, is_given
from netferry.readers.shared.ports import SIDES

_AXES = {"NCHW": "batch x channels x height x width", "NHWC": "batch x height x width x channels"}
_SUGGESTIONS = 3
_SHAPES_OF_A_START = 24
_PATIENCE = 5.0  # Seconds, after which a large network gets no more trials.
_CHANNELS = (3, 1, 4)  # The likeliest come first.


def respellings(given: Shape) -> Iterator[tuple[str, Shape]]:
    """The other shapes of the same image, each with its layout."""
    images = []  # Batch, channels, height and width.
    if len(given) in (1, 2):
        images = [(1, channels, given[0], given[-1]) for channels in _CHANNELS]
    elif len(given) in (3, 4):
        batch, first, middle, last = (1, *given)[-4:]
        images = [each for each in ((batch, first, middle, last), (batch, last, first, middle)) if each[1] in _CHANNELS]
    for batch, channels, height, width in images:
        shapes = {"NCHW": (batch, channels, height, width), "NHWC": (batch, height, width, channels)}
        yield from ((layout, shape) for layout, shape in shapes.items() if shape != given)


def respelt(name: str, given: Shape, layout: str, meant: Shape, file: str = "") -> Error:
    """`name` is the input's, if the user gave one."""
    prefix = f"{name}=" if name else ""
    cause = f"--input-shape cannot be {prefix}{shape_text(given)}, as this model takes {_AXES[layout]}"
    return Error(cause, f"Use --input-shape {prefix}{shape_text(meant)}", Location(file) if file else None)


class _Adviser:
    def __init__(self, files: ModelFiles, options: ReadOptions) -> None:
        self._files, self._options = files, options
        self._deadline = time.monotonic() + _PATIENCE
        self._has_tried = False

    def _read(self, **changes: Any) -> Network | None:
        if self._has_tried and time.monotonic() > self._deadline:
            return None
        self._has_tried = True
        with suppress(Error):
            return loading.read(self._files, replace(self._options, **changes)).network
        return None

    def respelling(self) -> Error | None:
        """For an `--input-shape` that lacks axes, or has them in the other framework's order."""
        if self._options.input_shape and self._options.dynamic and self._read(dynamic=None):
            return None
        for name, given in self._options.input_shape.items():
            for layout, shape in respellings(given):
                network = self._read(input_shape={**self._options.input_shape, name: shape}, layout=None)
                named = network and ([name] if name in network.inputs else network.inputs)
                if network and any(network.input_meaning(each).layout in (layout, None) for each in named or ()):
                    return respelt(name, given, layout, shape, self._files.model.name)
        return None

    def _fitting(self, missing: Sequence[MissingShape], **changes: Any) -> list[str]:
        """The first few `--input-shape` that the weights fit."""
        fitting: list[str] = []
        grown: list[str] = []  # A reshape can make too large an image pass for a larger batch.
        for shapes in dict.fromkeys(zip(*(_candidates(each.entry) for each in missing), strict=False)):
            given = {each.name: shape for each, shape in zip(missing, shapes, strict=True)}
            if network := self._read(input_shape={**self._options.input_shape, **given}, **changes):
                form = "{0}={1}" if len(network.inputs) > 1 else "{1}"
                words = [form.format(name, shape_text(shape)) for name, shape in given.items()]
                gives_one = any(node.rank < 2 or node.shape[0] == 1 for node in network.outputs.values())
                (fitting if gives_one else grown).append(" --input-shape ".join(map(shlex.quote, words)))
            if len(fitting) > _SUGGESTIONS:
                break
        return fitting or grown

    def shape(self, missing: Sequence[MissingShape]) -> str:
        fitting = self._fitting(missing)
        if len(fitting) > _SUGGESTIONS:
            return f"The weights fit many sizes, so give the one that it is meant for, as in --input-shape {fitting[0]}"
        return f"The weights fit --input-shape {either(fitting)}" if fitting else ""

    def cut(self, stopped: Stopped) -> str:
        """An obstacle after layers with weights can be cut off the end, and one before them off the front."""
        if stopped.before:
            names = tuple(dict.fromkeys(stopped.before))
            works = self._read(outputs=names, head=None)
            leave = "Leave out --head, and end" if "head" in changed(self._options) else "End"
            return f"{leave} the network before it with --outputs {shlex.quote(','.join(names))}" if works else ""
        for name in stopped.after:
            start, words = (name,), f"Start the network after it with --inputs {shlex.quote(name)}"
            for shape in itertools.islice(_candidates(Declared(None)), _SHAPES_OF_A_START):
                for each in (shape, (shape[0], *shape[2:], shape[1])):
                    if self._read(inputs=start, input_shape={"": each}):
                        return f"{words} --input-shape {shape_text(each)}, or with the size that it is meant for"
        return ""


def _candidates(entry: Declared) -> Iterator[Shape]:
    """Likely shapes that agree with as much as the source declares."""
    yield from ((1, *shape) for shape in entry.likely)
    declared = entry.shape or (1, 0, 0, 0)
    channels = 3 if entry.channels_last else 1 if len(declared) == 4 else None
    for side, count in itertools.product(SIDES, (3, 1) if channels and not is_given(declared[channels]) else (0,)):
        guesses = (1, *(count if axis == channels else side for axis in range(1, len(declared))))
        yield tuple(size if is_given(size) else guess for size, guess in zip(declared, guesses, strict=True))


def advised(error: Error, files: ModelFiles, options: ReadOptions) -> Error:
    """The error of a failed reading, with a cure that works if there is one."""
    adviser = _Adviser(files, options)
    # A reader blames what a wrong shape breaks first, such as the length of the weights file.
    if respelling := adviser.respelling():
        return respelling
    if not isinstance(error, Stopped):
        return error
    missing = [each for each in error.errors if isinstance(each, MissingShape)]
    if len(missing) == len(error.errors):
        missing[-1].cure = adviser.shape(missing) or missing[-1].cure
    elif first := next((each for each in error.errors if isinstance(each, Unsupported)), None):
        first.cure = ". ".join(filter(None, [first.cure, adviser.cut(error)]))
    return error
