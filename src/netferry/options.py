"""What the user asked for, checked once and grouped by the stage that reads it. Imports no NumPy."""

import math
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from netferry.errors import Error, require, warn

PathLike = str | os.PathLike[str]
ShapeLike = str | Sequence[int]
InputShapes = ShapeLike | Sequence[str] | Mapping[str, ShapeLike]
Quantizers = tuple[tuple[float, int], ...]  # The step and zero point of each calibrated tensor.
Numbers = str | float | Sequence[float]

CHOICES = {
    "dynamic": ("batch", "size"),
    "head": ("native", "boxes", "nms", "none"),
    "dialect": ("alexeyab", "pjreddie", "fastreid-2020"),
    "layout": ("nchw", "nhwc"),
    "input_type": ("float32", "uint8"),
    "for_": ("onnxruntime", "opencv", "openvino", "tensorrt", "tvm", "legacy"),
    "precision": ("fp32", "fp16", "int8"),
}
SUPPRESSION = ("score_threshold", "iou_threshold", "max_detections")
_RANGES = {
    "score_threshold": (0, 1),
    "iou_threshold": (0, 1),
    "max_detections": (1, 100_000),
    "max_batch": (1, 65_536),
    "opset": (11, 21),
    "tolerance": (0, math.inf),
}


@dataclass(frozen=True)
class ReadOptions:
    input_shape: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # The key "" is the only input.
    dynamic: str | None = None
    head: str | None = None
    score_threshold: float = 0.25
    iou_threshold: float = 0.45
    max_detections: int = 300
    outputs: tuple[str, ...] = ()
    dialect: str | None = None
    blob: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # Per layer, arrays or .npy paths.
    l2_normalize: bool = False
    mean: tuple[float, ...] | Path | None = None
    std: tuple[float, ...] | None = None
    scale: tuple[float, ...] | None = None
    swap_rb: bool = False
    layout: str = "nchw"
    input_type: str = "float32"
    # Not the user's: other sizes for the open axes, and leave to stand zeros in for absent weights.
    samples: Mapping[str, int] = field(default_factory=dict)
    weightless: bool = False


@dataclass(frozen=True)
class WriteOptions:
    for_: str | None = None
    opset: int = 17
    precision: str = "fp32"
    calibrate: Path | None = None
    max_batch: int | None = None
    optimize: bool = True
    tune: bool = False
    # Not the user's: leave to trade size for speed, with the Winograd forms that tuning chose or else by rule.
    may_grow: bool = False
    tilings: Mapping[Any, Any] | None = field(default=None, hash=False)
    quantizers: Quantizers = ()  # Not the user's either: what calibration found.


@dataclass(frozen=True)
class CheckOptions:
    against: str | None = None
    oracle_path: Path | None = None
    image: tuple[Path, ...] = ()
    tolerance: float | None = None
    report: Path | None = None


def _shape(value: ShapeLike) -> tuple[int, ...]:
    parts = value.lower().replace(",", "x").split("x") if isinstance(value, str) else value
    shape = tuple(int(part) if isinstance(part, str) else operator.index(part) for part in parts)
    if not shape or min(shape) < 1:
        raise ValueError
    return shape


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _path_text(value: Any) -> str:
    text = _text(os.fspath(value))
    if not text or "\0" in text:
        raise ValueError
    return text


def _path(value: Any) -> Path:
    return Path(_path_text(value))


def _switch(value: Any) -> bool:
    """Not by truth, or the text "false" would turn it on."""
    return {False: False, True: True}[value]


def _named(value: Any) -> list[tuple[str, Any]]:
    """A mapping, "NAME=VALUE" or a list of those, as pairs."""
    if isinstance(value, Mapping):
        return [(_text(name), item) for name, item in value.items()]
    return [item.rpartition("=")[::2] for item in ([value] if isinstance(value, str) else value)]


def _input_shapes(value: Any) -> dict[str, tuple[int, ...]]:
    if not isinstance(value, str | Mapping) and not all(isinstance(item, str) for item in value):
        return {"": _shape(value)}
    pairs = _named(value)
    require(len(dict(pairs)) == len(pairs), "--input-shape is given twice for one input", "Use NAME=SHAPE for each")
    return {name: _shape(shape) for name, shape in pairs}


def _blobs(value: Any) -> dict[str, tuple[Any, ...]]:
    blobs: dict[str, tuple[Any, ...]] = {}
    for layer, given in _named(value):
        if not layer:
            raise ValueError
        blobs[layer] = (*blobs.get(layer, ()), *(given if isinstance(given, list | tuple) else [given]))
    return blobs


def _numbers(value: Any) -> tuple[float, ...]:
    parts = value.split(",") if isinstance(value, str) else value if hasattr(value, "__iter__") else [value]
    numbers = tuple(_fraction(part) if isinstance(part, str) else float(part) for part in parts)
    if not numbers or not all(map(math.isfinite, numbers)):
        raise ValueError
    return numbers


def _fraction(text: str) -> float:
    numerator, slash, denominator = text.partition("/")
    return float(numerator) / (float(denominator) if slash else 1)


def _mean(value: Any) -> tuple[float, ...] | Path:
    is_file = isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.isfile(value))
    return Path(value) if is_file else _numbers(value)


def _names(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str.strip, value.split(",")) if isinstance(value, str) else map(_text, value)))


def _paths(value: Any) -> tuple[Path, ...]:
    return tuple(map(_path, [value] if isinstance(value, str | os.PathLike) else value))


def _quantizers(value: Any) -> Quantizers:
    pairs = tuple((float(step), operator.index(zero)) for step, zero in value)
    if not all(0 < step < 1e38 and 0 <= zero <= 255 for step, zero in pairs):
        raise ValueError
    return pairs


_PARSERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "input_shape": (_input_shapes, "a shape such as 1x3x416x416, or NAME=1x3x416x416"),
    "outputs": (_names, "layer names, as A,B"),
    "blob": (_blobs, "LAYER=FILE.npy"),
    "mean": (_mean, "numbers such as 104,117,123, or a .binaryproto file that exists"),
    "against": (_path_text, "a framework's name or a .npz file"),
    "quantizers": (_quantizers, "a file whose metadata is whole"),
    "image": (_paths, "image files"),
    **dict.fromkeys(("std", "scale"), (_numbers, "one number, or one per channel as A,B,C")),
    **dict.fromkeys(("calibrate", "oracle_path", "report"), (_path, "a path")),
    **dict.fromkeys(("l2_normalize", "swap_rb", "optimize", "tune", "verify"), (_switch, "True or False")),
    **dict.fromkeys(("score_threshold", "iou_threshold", "tolerance"), (float, "a number")),
    **dict.fromkeys(("max_detections", "max_batch", "opset"), (operator.index, "a whole number")),
}


def flag(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def checked_path(value: Any, what: str) -> str:
    """A path that is an argument and not an option, as it was spelt."""
    try:
        return _path_text(value)
    except (ValueError, TypeError):
        raise Error(f"{what} cannot be {value!r}", "Give a file's path") from None


def checked(name: str, value: Any) -> Any:
    if name in _PARSERS:
        parse, wanted = _PARSERS[name]
        try:
            value = parse(value)
        except (ValueError, TypeError, AttributeError, KeyError, ArithmeticError):
            raise Error(f"{flag(name)} cannot be {value!r}", f"Give {wanted}") from None
    if name in CHOICES and not (isinstance(value, str) and value in CHOICES[name]):
        raise Error(f"{flag(name)} cannot be {value!r}", f"Choose from {', '.join(CHOICES[name])}")
    if name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
        raise Error(f"{flag(name)} cannot be {value}", "Give a number from {} to {}".format(*_RANGES[name]))
    return value


def changed(options: ReadOptions | WriteOptions | CheckOptions) -> dict[str, Any]:
    """The options that are not at their defaults."""
    defaults = vars(type(options)())
    return {name: value for name, value in vars(options).items() if value != defaults[name]}


def warn_of_idle_limits(options: ReadOptions) -> None:
    idle = [flag(name) for name in changed(options) if name in SUPPRESSION]
    if idle and options.head != "nms":
        warn(f"without --head nms there is no use for {' or '.join(idle)}", "Add it, if the model is to suppress boxes")


Group = TypeVar("Group", ReadOptions, WriteOptions, CheckOptions)


def gather(group: type[Group], given: Mapping[str, Any]) -> Group:
    """A group's options out of keyword arguments or parsed flags. None means the default."""
    names = [item.name for item in fields(group) if given.get(item.name) is not None]
    return group(**{name: checked(name, given[name]) for name in names})
