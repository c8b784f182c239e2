"""The text models. Our net computes the maps, and OpenCV's own model decodes them through a net that passes them on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netferry.ir import Array, Input, Network, open_axis
from netferry.opencv._cv import NATIVE
from netferry.opencv._models import Model
from netferry.ops import Identity
from netferry.options import WriteOptions
from netferry.targets import onnx


def _relay(ranks: Sequence[int]) -> Any:
    """A net of OpenCV's that ignores its first input, and gives the others."""
    inputs = {}
    for index, rank in enumerate((4, *ranks)):
        name = f"in{index}"
        inputs[name] = Input(name, tuple(open_axis(f"{name}_{axis}", 1, name, axis) for axis in range(rank)))()
    outputs = {f"out{index}": Identity()(node) for index, node in enumerate(list(inputs.values())[1:])}
    model = onnx.serialize(Network(inputs, outputs), WriteOptions())
    return NATIVE["readNetFromONNX"](np.frombuffer(model, np.uint8))


class _TextModel(Model):
    _DECODER: str
    _RANKS: tuple[int, ...]

    def __init__(self, model: Any = None, config: Any = "", *, network: Any = None) -> None:
        super().__init__(model, config, network=network)
        self._relay = _relay(self._RANKS)
        self._decoder = NATIVE[self._DECODER](self._relay)

    def __getattr__(self, name: str) -> Any:
        """The decoder's settings."""
        if not name.startswith(("set", "get")):
            raise AttributeError(name)
        method = getattr(self._decoder, name)

        def call(*arguments: Any, **keywords: Any) -> Any:
            result = method(*arguments, **keywords)
            return self if name.startswith("set") else result

        return call

    def _decode(self, method: str, frame: Array) -> Any:
        # EAST's geometry, with its five channels, comes before its scores.
        for index, result in enumerate(sorted(self.predict(frame), key=np.size, reverse=True), 1):
            self._relay.setInput(result, f"in{index}")
        self._decoder.setInputSize(self._params.size)
        return getattr(self._decoder, method)(frame)


class _TextDetectionModel(_TextModel):
    def detect(self, frame: Array) -> Any:
        return self._decode("detect", frame)

    def detectTextRectangles(self, frame: Array) -> Any:
        return self._decode("detectTextRectangles", frame)


class TextDetectionModel_EAST(_TextDetectionModel):
    _DECODER, _RANKS = "TextDetectionModel_EAST", (4, 4)


class TextDetectionModel_DB(_TextDetectionModel):
    _DECODER, _RANKS = "TextDetectionModel_DB", (2,)


class TextRecognitionModel(_TextModel):
    _DECODER, _RANKS = "TextRecognitionModel", (3,)

    def recognize(self, frame: Array, roiRects: Any = None) -> Any:
        """The frame's text or, given boxes of (left, top, width, height), a tuple with the text in each."""
        if roiRects is None:
            return self._decode("recognize", frame)
        parts = [frame[y : y + height, x : x + width] for x, y, width, height in np.reshape(roiRects, (-1, 4))]
        return tuple(map(self.recognize, parts or [frame]))


MODELS = (TextDetectionModel_EAST, TextDetectionModel_DB, TextRecognitionModel)
