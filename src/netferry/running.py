"""What `netferry run` does: a source model or an artefact, on pictures."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL.Image import Image

from netferry import describe, images, records, sources, targets
from netferry.errors import Error, Source, at, require, warn
from netferry.formats.files import File
from netferry.ir import Array, InputMeaning, Network, OutputMeaning, Shape
from netferry.options import PathLike, ReadOptions, WriteOptions
from netferry.predictions import Prediction, interpret
from netferry.readers import preprocessing
from netferry.targets import onnx
from netferry.targets.base import Runner, RunOptions

Ran = tuple[images.Fitted, dict[str, Array]]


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


def _of_source(
    model: PathLike, weights: PathLike | None, options: ReadOptions, recorded: Mapping[str, str]
) -> Runnable:
    loaded = sources.load(model, weights, options)
    network, name = loaded.network, only_input(list(loaded.network.inputs))
    if network.inputs[name].shape[:1] > (1,):
        with suppress(Error):  # Deploy files often declare a batch of ten, and some cannot do without it.
            single = replace(options, input_shape={name: (1, *network.inputs[name].shape[1:])})
            network = network if preprocessing.is_wanted(options) else sources.read(loaded.files, single).network
    runnable = of_network(network, WriteOptions(for_="onnxruntime"))
    return _as_recorded(runnable, recorded)


def _as_recorded(runnable: Runnable, recorded: Mapping[str, str]) -> Runnable:
    meaning = next(iter(records.input_meanings(recorded).values()), runnable.meaning)
    return replace(runnable, meaning=meaning, meanings={**runnable.meanings, **records.output_meanings(recorded)})


def _of_artefact(path: Path, options: ReadOptions, recorded: Mapping[str, str]) -> Runnable:
    cure = "Run the source model with them, or convert it again"
    changed = preprocessing.is_wanted(options) or options.outputs or options.head or options.l2_normalize
    require(not changed, "a finished artefact cannot take options that change the network", cure)
    consumer = describe.completed(WriteOptions(), recorded).for_
    runner = targets.for_path(path).open(path, RunOptions(consumer, fast=True))
    name = only_input(list(runner.inputs))
    declared = runner.inputs[name].shape
    given = next(iter(options.input_shape.values()), None) or records.input_shape(recorded, name)
    if given is None or len(given) != len(declared):
        require(None not in declared[1:], "its input's size is open", "Give one, as in --input-shape 1x3x416x416")
        given = tuple(size or 1 for size in declared)
    shape = tuple(size or other for size, other in zip(declared, given, strict=True))
    last = len(shape) == 4 and shape[3] in (1, 3) and shape[1] not in (1, 3)
    return _as_recorded(Runnable(runner, shape, InputMeaning("NHWC" if last else "NCHW"), {}), recorded)


def load(model: PathLike, weights: PathLike | None, options: ReadOptions) -> Runnable:
    path = Path(model)
    File.at(path).refuse_impostor()
    target = targets.SUFFIXES.get(path.suffix.lower())
    recorded = targets.named(target).recorded(path) if target else {}
    # Caffe and ONNX files are sources too, and reading them needs no runtime of theirs.
    is_source = target in (None, "caffe") or (target == "onnx" and (not recorded or preprocessing.is_wanted(options)))
    with at(Source(str(model))):
        if is_source:
            runnable = _of_source(model, weights, options, {} if preprocessing.is_wanted(options) else recorded)
        else:
            runnable = _of_artefact(path, options, recorded)
        if runnable.meaning.range is None:
            cause = (
                f"it does not say how its input is normalised, and is fed {runnable.meaning.channels or 'RGB'} 0..255"
            )
            warn(cause, "Give the --mean, --std and --scale that it was trained with")
    return runnable


def read_names(path: PathLike) -> list[str]:
    """One label a line."""
    file = File.at(path)
    file.refuse_impostor()
    if not file.is_text():
        raise file.error("this is not a text file of names", "Give one name a line")
    return [line.strip() for line in file.text().rstrip().split("\n")]
