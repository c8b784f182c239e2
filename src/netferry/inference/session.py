"""A model in a runtime, ready for images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL.Image import Image

from netferry.errors import require
from netferry.inference import images
from netferry.inference.predictions import Prediction, interpret
from netferry.ir import Array, InputMeaning, Network, OutputMeaning, Shape
from netferry.options import ReadOptions, WriteOptions
from netferry.targets import onnx
from netferry.targets.base import Runner, RunOptions

Ran = tuple[images.Fitted, dict[str, Array]]
FAST = WriteOptions(for_="onnxruntime")


@dataclass(frozen=True)
class Runnable:
    """A loaded model with one image input."""

    runner: Runner
    shape: Shape
    meaning: InputMeaning
    meanings: Mapping[str, OutputMeaning]

    def run(self, picture: Image) -> Ran:
        [(name, spec)] = self.runner.inputs.items()
        fitted = images.fit(picture, self.meaning, self.shape, spec.dtype)
        return fitted, self.runner.run({name: np.stack([fitted.array] * (spec.shape[0] or 1))})

    def interpret(self, ran: Ran, picture: Image, options: ReadOptions, names: Sequence[str] = ()) -> Prediction:
        """Boxes come in the image's pixels."""
        fitted, results = ran
        prediction = interpret(results, self.meanings, options, names)
        if prediction.detections:
            prediction.detections = [
                replace(found, box=tuple(fitted.to_picture(np.array(found.box), picture).tolist()))
                for found in prediction.detections
            ]
        return prediction


def only_input(names: Sequence[str]) -> str:
    require(len(names) == 1, f"images can feed a model with one input, and this has {len(names)}: {', '.join(names)}")
    return names[0]


def of_network(network: Network, options: WriteOptions = FAST) -> Runnable:
    """Converted in memory, for ONNX Runtime."""
    name = only_input(list(network.inputs))
    runner = onnx.run_in_memory(onnx.prepare(network, options), options, RunOptions(fast=True))
    return Runnable(runner, network.inputs[name].shape, network.input_meaning(name), network.meanings)
