"""What `netferry run` does: a source model or an artefact, on pictures."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL.Image import Image

from netferry import targets
from netferry.errors import Error, Source, at, require, warn
from netferry.inference import images
from netferry.inference.predictions import Prediction, interpret
from netferry.ir import Array, Input, InputMeaning, Network, OutputMeaning, Shape, metadata, ports, shape_text
from netferry.options import SUPPRESSION, PathLike, ReadOptions, WriteOptions, changed, flag
from netferry.readers import loading, preprocessing
from netferry.readers.inputs import unknown_name
from netferry.system import checksums
from netferry.system.files import File
from netferry.targets import onnx
from netferry.targets.base import Runner, RunOptions, Slot

Ran = tuple[images.Fitted, dict[str, Array]]
_WHILE_RUNNING = ("input_shape", *SUPPRESSION)  # The options that do not change the network.


@dataclass(frozen=True)
class Runnable:
    """A loaded model with one picture input."""

    runner: Runner
    shape: Shape
    meaning: InputMeaning
    meanings: Mapping[str, OutputMeaning]

    def run(self, picture: Image) -> Ran:
        [(name, slot)] = self.runner.inputs.items()
        fitted = images.fit(picture, self.meaning, self.shape, slot.dtype)
        return fitted, self.runner.run({name: np.stack([fitted.array] * (slot.shape[0] or 1))})

    def interpret(self, ran: Ran, picture: Image, options: ReadOptions, names: Sequence[str] = ()) -> Prediction:
        """Boxes come in the picture's pixels."""
        fitted, results = ran
        prediction = interpret(results, self.meanings, options, names)
        if prediction.detections:
            prediction.detections = [
                replace(found, box=tuple(fitted.to_picture(np.array(found.box), picture).tolist()))
                for found in prediction.detections
            ]
        return prediction


def only_input(names: Sequence[str]) -> str:
    require(len(names) == 1, f"pictures can feed a model with one input, and this has {len(names)}: {', '.join(names)}")
    return names[0]


def of_network(network: Network, options: WriteOptions) -> Runnable:
    """Converted in memory, for ONNX Runtime."""
    name = only_input(list(network.inputs))
    runner = onnx.run_in_memory(onnx.prepare(network, options), options, RunOptions(fast=True))
    return Runnable(runner, network.inputs[name].shape, network.input_meaning(name), network.meanings)


def _of_source(model: PathLike, weights: PathLike | None, options: ReadOptions) -> Runnable:
    loaded = loading.load(model, weights, options)
    network, name = loaded.network, only_input(list(loaded.network.inputs))
    if network.inputs[name].shape[:1] > (1,):
        with suppress(Error):  # Deploy files often declare a batch of ten, and some cannot do without it.
            single = replace(options, input_shape={name: (1, *network.inputs[name].shape[1:])})
            network = network if preprocessing.is_wanted(options) else loading.read(loaded.files, single).network
    return of_network(network, WriteOptions(for_="onnxruntime"))


def _as_recorded(runnable: Runnable, recorded: Mapping[str, str], options: ReadOptions) -> Runnable:
    meaning = next(iter(metadata.input_meanings(recorded).values()), None)
    if meaning and preprocessing.is_wanted(options):
        meaning = preprocessing.raw_meaning(meaning, options)
    meanings = {} if options.l2_normalize else metadata.output_meanings(recorded)
    return replace(runnable, meaning=meaning or runnable.meaning, meanings={**runnable.meanings, **meanings})


def _shape_to_run(name: str, slot: Slot, options: ReadOptions, recorded: Mapping[str, str]) -> Shape:
    for other in options.input_shape.keys() - {"", name}:
        raise unknown_name("--input-shape", other, "input", [name])
    declared = slot.shape
    if given := next(iter(options.input_shape.values()), None):
        if len(given) == 4 and ports.completed(ReadOptions(), recorded).layout == "nhwc":
            given = (given[0], *given[2:], given[1])
        fits = len(given) == len(declared) and all(a in (None, b) for a, b in zip(declared, given, strict=True))
        cause = f"its input is {shape_text([size or '?' for size in declared])}, which cannot be {shape_text(given)}"
        require(fits, cause, "Convert it again with that --input-shape, or with --dynamic size")
    given = given or metadata.input_shape(recorded, name)
    if given is None or len(given) != len(declared):
        require(None not in declared[1:], "its input's size is open", "Give one, as in --input-shape 1x3x416x416")
        given = tuple(size or 1 for size in declared)
    shape = tuple(size or other for size, other in zip(declared, given, strict=True))
    return Input(name, shape)().shape  # A node checks its size against the limits.


def _of_artefact(path: Path, weights: PathLike | None, options: ReadOptions, recorded: Mapping[str, str]) -> Runnable:
    if flags := [flag(name) for name in changed(options) if name not in _WHILE_RUNNING]:
        cause = f"a finished artefact cannot take {', '.join(flags)}"
        raise Error(cause, "Run the source model with that, or convert it again")
    if weights is not None:
        own = [path.with_suffix(suffix) for suffix in (".bin", ".safetensors", f"{path.suffix}.data")]
        File.at(weights)
        cause = f"an artefact finds its own weights, and cannot take {weights}"
        require(any(file.exists() and file.samefile(weights) for file in own), cause, "Leave that out")
    target, consumer = targets.for_path(path), ports.completed(WriteOptions(), recorded).for_
    target.check_consumer(consumer)
    runner = target.open(path, RunOptions(consumer, fast=True))
    name = only_input(list(runner.inputs))
    shape = _shape_to_run(name, runner.inputs[name], options, recorded)
    last = len(shape) == 4 and shape[3] in (1, 3) and shape[1] not in (1, 3)
    return Runnable(runner, shape, InputMeaning("NHWC" if last else "NCHW"), {})


def _still_to_apply(options: ReadOptions, recorded: Mapping[str, str]) -> ReadOptions:
    """Without the options that an artefact was converted with: people repeat them, and they must not apply twice."""
    baked = ports.completed(ReadOptions(), recorded)
    mean = options.mean
    if isinstance(mean, Path) and mean.is_file() and checksums.of(mean) in metadata.source_files(recorded):
        baked = replace(baked, mean=options.mean)
    given = changed(options)
    fresh = ReadOptions(**{key: given[key] for key in given if key in _WHILE_RUNNING or given[key] != vars(baked)[key]})
    twice = preprocessing.is_wanted(fresh) and preprocessing.is_wanted(baked)
    require(not twice, "it has other preprocessing baked in already", "Leave that out, or convert it again")
    return fresh


def _target_of(path: PathLike) -> str | None:
    return targets.SUFFIXES.get(Path(path).suffix.lower())


def load(model: PathLike, weights: PathLike | None, options: ReadOptions) -> Runnable:
    if weights is not None and _target_of(weights) and not _target_of(model):
        model, weights = weights, model
    path, target = Path(model), _target_of(model)
    File.at(path).refuse_impostor()
    recorded = targets.named(target).recorded(path) if target else {}
    with at(Source(str(model))):
        options = _still_to_apply(options, recorded)
        # Caffe and ONNX files are sources too, and reading them needs no runtime of theirs.
        if target in (None, "caffe") or (target == "onnx" and (not recorded or preprocessing.is_wanted(options))):
            runnable = _of_source(model, weights, options)
        else:
            runnable = _of_artefact(path, weights, options, recorded)
        runnable = _as_recorded(runnable, recorded, options)
        if runnable.meaning.range is None:
            cause = (
                f"it does not say how its input is normalised, and is fed {runnable.meaning.channels or 'RGB'} 0..255"
            )
            verb = "Give" if target in (None, "caffe", "onnx") else "Convert it with"
            warn(cause, f"{verb} the --mean, --std and --scale that it was trained with")
        suppresses = options.head != "nms" and any(each.kind == "detections" for each in runnable.meanings.values())
        usual = ReadOptions.iou_threshold, ports.completed(ReadOptions(), recorded).iou_threshold
        if suppresses and options.iou_threshold not in usual:
            warn("it suppresses boxes itself, so --iou-threshold has no effect", "Run the source with --head nms")
    return runnable


def read_names(path: PathLike) -> list[str]:
    """One label a line."""
    file = File.at(path)
    file.refuse_impostor()
    if not file.is_text():
        raise file.error("this is not a text file of names", "Give one name a line")
    return [line.strip() for line in file.text().rstrip().split("\n")]
