"""A model in a runtime, ready for images."""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from netferry import ops
from netferry.errors import Error, reworded
from netferry.inference import classes, feeds, images
from netferry.inference.predictions import Detection, Prediction, interpret
from netferry.ir import Array, Classes, Input, InputMeaning, Network, OutputMeaning, Shape, shape_text
from netferry.options import ReadOptions, WriteOptions
from netferry.system import threads
from netferry.system.runtimes import NotRunnable
from netferry.targets import onnx
from netferry.targets.base import Runner, RunOptions

Ran = tuple[images.Fitted, dict[str, Array]]
FAST = WriteOptions(for_="onnxruntime")
_AT_FULL_SPEED = RunOptions(fast=True)
_MOST_STREAMS = 4  # Each has its own copy of the inner tensors.
_IMAGES_PER_STREAM = 4  # With fewer, the streams that end first would be idle for much of the time.
_STRIDES = (1, 8, 32, 64, 128)  # A network that joins maps of several scales takes multiples of one of these.


@dataclass(frozen=True)
class Runnable:
    """A loaded model with one image input."""

    runner: Runner
    shape: Shape
    meaning: InputMeaning
    meanings: Mapping[str, OutputMeaning]
    head: Classes | None = None  # If it gives finished detections.
    names: Sequence[str] = ()
    own_size: bool = False  # Each image keeps its size, as nearly as the network allows.
    most_pixels: int | None = None  # A larger one then keeps only its proportions.
    limits: Mapping[str, float] = field(default_factory=dict)  # The suppression options that are built in, if known.
    _turns: threading.Semaphore = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_turns", threading.Semaphore(self.runner.streams))

    @property
    def workers(self) -> int:
        """How many threads keep it busy. A second one prepares an image while the first one's runs."""
        return max(self.runner.streams, 2)

    @property
    def size_axes(self) -> tuple[int, int]:
        return (1, 2) if self.meaning.layout == "NHWC" else (2, 3)

    def _run_at(self, picture: images.Pixels, shape: Shape) -> Ran:
        inputs = self.runner.inputs
        fitted = images.fit(picture, self.meaning, shape, inputs[feeds.image_input(inputs)].dtype)
        with self._turns:
            return fitted, self.runner.run(feeds.filled(inputs, fitted.array, self.meaning))

    def _nearest_shape(self, picture: images.Pixels, stride: int) -> Shape:
        shape, (width, height) = self.shape, images.size_of(picture)
        if self.most_pixels and width * height > self.most_pixels:
            width, height = (int(math.sqrt(self.most_pixels * a / b)) for a, b in ((width, height), (height, width)))
        sizes = (width, height) if self.meaning.resize == "transposed" else (height, width)
        for axis, size in zip(self.size_axes, sizes, strict=True):
            shape = ops.with_size(shape, axis, max(round(size / stride), 1) * stride)
        return Input("image", shape)().shape  # A node checks its size against the limits.

    def run(self, picture: images.Pixels) -> Ran:
        if not self.own_size:
            return self._run_at(picture, self.shape)
        failures = []
        for shape in dict.fromkeys(self._nearest_shape(picture, stride) for stride in _STRIDES):
            try:
                return self._run_at(picture, shape)
            except Error as error:
                failures.append(error)
                if isinstance(error, NotRunnable):  # As beyond an engine's sizes, where another stride would shrink it.
                    break
        context = f"an image of {shape_text(images.size_of(picture))} pixels cannot run at its own size: "
        cure = f"To resize every image to the model's usual size, give --input-shape {shape_text(self.shape)}"
        raise reworded(failures[0], context=context, cure=cure)

    def interpret(self, ran: Ran, picture: images.Pixels, options: ReadOptions) -> Prediction:
        """Boxes come in the image's pixels."""
        fitted, results = ran
        prediction = interpret(results, self.meanings, options, self.names)
        if prediction.detections:
            points = fitted.to_picture(np.array([each.box + each.landmarks for each in prediction.detections]), picture)
            prediction.detections = [
                Detection(label=each.label, name=each.name, score=each.score, box=row[:4], landmarks=row[4:])
                for each, row in zip(prediction.detections, map(tuple, points.tolist()), strict=True)
            ]
        return prediction

    def trial(self) -> dict[str, Array]:
        """The outputs for a blank image. Not every runtime tells their shapes without running."""
        return self._run_at(Image.new("RGB", (8, 8)), self.shape)[1]

    def classes(self) -> Classes | None:
        return self.head or classes.of_outputs(
            {name: array.shape for name, array in self.trial().items()}, self.meanings
        )


def for_images(how: RunOptions, count: float) -> RunOptions:
    """Several images at once use the processors better than one that they all work on, if there are enough."""
    streams = min(how.threads or threads.processors(), _MOST_STREAMS, count / _IMAGES_PER_STREAM)
    return replace(how, streams=max(int(streams), 1))


def of_network(network: Network, options: WriteOptions = FAST, how: RunOptions = _AT_FULL_SPEED) -> Runnable:
    """Converted in memory, for ONNX Runtime."""
    name = feeds.image_input(network.inputs)
    runner = onnx.run_in_memory(onnx.prepare(network, options), options, how)
    shape = tuple(map(int, network.inputs[name].shape))
    head, limits = classes.of_head(network), classes.limits(network)
    return Runnable(runner, shape, network.input_meaning(name), network.meanings, head, limits=limits)
