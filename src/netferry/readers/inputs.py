"""What every reader does at a network's edges: inputs, a layer's result, and what an output is."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace

import numpy as np

from netferry import ops
from netferry.errors import Error, at, here, require, warn
from netferry.ir import FLOAT, DType, Input, InputMeaning, Node, OutputMeaning, open_axis, open_sizes
from netferry.options import ReadOptions
from netferry.readers import preprocessing

CLASSES = OutputMeaning("classes", "[image, class] probabilities")


@dataclass(frozen=True)
class Declared:
    """An input as its source declares it. A string is a symbolic size, and None a shape that it does not give."""

    shape: tuple[int | str, ...] | None
    meaning: InputMeaning = InputMeaning()
    dtype: DType = FLOAT
    channels_last: bool = False  # It is a map that the source's own layers take as NHWC.
    is_one_image: bool = False  # The source cannot take a batch, so `--dynamic size` leaves that axis fixed.


def unknown_name(flag: str, name: str, kind: str, known: Collection[str]) -> Error:
    close = difflib.get_close_matches(name, known, 5, 0.5) or list(known)[-5:]
    return Error(f"{flag} names {name!r}, and there is no such {kind}", f"The nearest are {', '.join(close)}")


def require_known(flag: str, names: Iterable[str], kind: str, known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise unknown_name(flag, unknown[0], kind, known)


def declare_inputs(declared: Mapping[str, Declared], options: ReadOptions) -> dict[str, Node]:
    """What the source's layers read under each input's name, after `--input-shape`, `--dynamic` and preprocessing."""
    require(declared, "the network has no inputs")
    given = dict(options.input_shape)
    if "" in given:
        cure = f"Give it as NAME=SHAPE, once for each of {', '.join(declared)} that should change"
        require(len(declared) == len(given) == 1, "--input-shape does not say which input it is for", cure)
        given = {next(iter(declared)): given[""]}
    require_known("--input-shape", given, "input", declared)
    shapes = {name: _shape(name, entry.shape, given.get(name)) for name, entry in declared.items()}
    declared = _with_channels(declared, shapes, options.channels.upper()) if options.channels else declared
    first = next(iter(shapes.values()))
    is_turned = options.layout == "nchw" and any(entry.channels_last for entry in declared.values())
    pictures = _pictures(declared, shapes) if is_turned or preprocessing.is_wanted(options) else []
    inputs: dict[str, Node] = {}
    for name, shape in shapes.items():
        # Inputs whose leading size differs from the first input's are not batches of it.
        batched = shape and shape[:1] == first[:1] and not (declared[name].is_one_image and options.dynamic == "size")
        labels = {0: "batch"} if (batched and options.dynamic) or (shape and isinstance(shape[0], str)) else {}
        if options.dynamic == "size" and len(shape) == 4:
            height = 1 if declared[name].channels_last else 2
            prefix = "" if shape[height : height + 2] == first[height : height + 2] else f"input{len(inputs)}_"
            labels |= {height: f"{prefix}height", height + 1: f"{prefix}width"}
        sizes = [1 if isinstance(size, str) else size for size in shape]
        last = declared[name].channels_last
        own_options = replace(options, layout="nhwc") if last and not is_turned else options
        order = preprocessing.axis_order(own_options, last) if name in pictures else range(len(sizes))
        for axis, label in labels.items():
            sizes[axis] = open_axis(label, open_sizes.trial_size(label, sizes[axis]), name, order.index(axis))
        ordered, meaning = tuple(sizes[axis] for axis in order), declared[name].meaning
        if name in pictures:
            raw = Input(name, ordered, np.dtype(options.input_type), preprocessing.raw_meaning(meaning, own_options))()
            with at(replace(here(), layer=preprocessing.TAP.format(name), kind="preprocessing")):
                ready = preprocessing.apply(raw, own_options)
                inputs[name] = ops.transpose(ready, 0, 2, 3, 1) if last else ready
        else:
            inputs[name] = Input(name, ordered, declared[name].dtype, meaning)()
    return inputs


def _with_channels(
    declared: Mapping[str, Declared], shapes: Mapping[str, Sequence[object]], order: str
) -> dict[str, Declared]:
    """`--channels`, for every input of three channels."""
    coloured = {}
    for name, entry in declared.items():
        meaning, shape = entry.meaning, shapes[name]
        if len(shape) != 4 or shape[3 if meaning.layout == "NHWC" else 1] != 3:
            continue
        if meaning.channels not in (None, order) and not meaning.channels_assumed:
            cause = f"--channels declares {order}, though this model's framework feeds it {meaning.channels}"
            warn(cause, "To make the converted model take the other order, use --swap-rb instead")
        meaning = replace(meaning, layout=meaning.layout or "NCHW", channels=order, channels_assumed=False)
        coloured[name] = replace(entry, meaning=meaning)
    if not coloured:
        warn("--channels has no effect, as no input is an image of three channels", "Leave out --channels")
    return {**declared, **coloured}


def _pictures(declared: Mapping[str, Declared], shapes: Mapping[str, Sized]) -> list[str]:
    """The inputs that preprocessing applies to: those known to be images, or else all that could be."""
    maps = [name for name, entry in declared.items() if len(shapes[name]) == 4 and entry.dtype == FLOAT]
    layouts = {name: declared[name].meaning.layout for name in maps}
    images = [name for name in maps if layouts[name] == ("NHWC" if declared[name].channels_last else "NCHW")]
    for found in (images, [name for name in maps if layouts[name] is None]):
        if found:
            return found
    raise Error("preprocessing needs a float input of N x C x H x W, and the network has none")


def _shape(name: str, declared: tuple[int | str, ...] | None, given: tuple[int, ...] | None) -> tuple[int | str, ...]:
    if given:
        fits = declared is None or len(declared) == len(given)
        require(fits, f"--input-shape has {len(given)} axes, and the input {name!r} has {len(declared or ())}")
        return given
    known = declared is not None and not any(isinstance(size, str) for size in declared[1:])
    if declared is None or not known or any(isinstance(size, int) and size < 1 for size in declared):
        raise Error(f"the input {name!r} has no fixed size", "Give one, as in --input-shape 1x3x416x416")
    return declared


def own(node: Node) -> Node:
    """The node, or a copy if another layer made it: each layer's tap carries that layer's stamp."""
    return node if node.location == here() else ops.Identity()(node)


def meaning_of(node: Node) -> OutputMeaning:
    """What an output is, going by the op that makes it."""
    if isinstance(node.op, ops.Softmax) and node.op.axis == 1 and all(size == 1 for size in node.shape[2:]):
        return CLASSES
    while isinstance(node.op, ops.Identity | ops.Reshape | ops.Cast) and node.shape[-1:] == (7,):
        node = node.inputs[0]
    return ops.DETECTIONS if isinstance(node.op, ops.DetectionOutput) else OutputMeaning()
