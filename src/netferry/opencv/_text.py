"""The text models. Our net computes the maps, and OpenCV's own model decodes them from a net that only holds them."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from netferry import ops
from netferry.ir import FLOAT, Array, Input, Network, constant
from netferry.opencv._cv import NATIVE
from netferry.opencv._models import Model
from netferry.options import WriteOptions
from netferry.targets import onnx


def _giving(results: Sequence[Array]) -> Any:
    """A net of OpenCV's that gives these, whatever it is fed."""
    image = Input("image", (1, 3, 1, 1))()
    zero = ops.reshape(ops.ReduceMax((0, 1, 2, 3))(image), 1) * 0
    outputs = {f"result{index}": zero + constant(result) for index, result in enumerate(results)}
    model = onnx.serialize(Network({"image": image}, outputs), WriteOptions())
    return NATIVE["readNetFromONNX"](np.frombuffer(model, np.uint8))


class _TextModel(Model):
    _DECODER: str

    def __init__(self, model: Any = None, config: Any = "", *, network: Any = None) -> None:
        super().__init__(model, config, network=network)
        self._settings: dict[str, Callable[[Any], Any]] = {}

    def _decoder(self, results: Sequence[Array] = (np.zeros(1, FLOAT),)) -> Any:
        decoder = NATIVE[self._DECODER](_giving(results))
        for setting in self._settings.values():
            setting(decoder)
        return decoder

    def __getattr__(self, name: str) -> Any:
        """The decoder's own settings."""
        if not (name.startswith(("set", "get")) and hasattr(NATIVE[self._DECODER], name)):
            raise AttributeError(name)

        def call(*arguments: Any, **keywords: Any) -> Any:
            method = operator.methodcaller(name, *arguments, **keywords)
            result = method(self._decoder())
            if name.startswith("get"):
                return result
            self._settings[name] = method
            return self

        return call

    def _decode(self, method: str, frame: Array) -> Any:
        # EAST's geometry, with its five channels, comes before its scores.
        decoder = self._decoder(sorted(self.predict(frame), key=np.size, reverse=True))
        decoder.setInputSize(self._params.size)
        return getattr(decoder, method)(frame)


class _TextDetectionModel(_TextModel):
    def detect(self, frame: Array) -> Any:
        return self._decode("detect", frame)

    def detectTextRectangles(self, frame: Array) -> Any:
        return self._decode("detectTextRectangles", frame)


class TextDetectionModel_EAST(_TextDetectionModel):
    _DECODER = "TextDetectionModel_EAST"


class TextDetectionModel_DB(_TextDetectionModel):
    _DECODER = "TextDetectionModel_DB"


class TextRecognitionModel(_TextModel):
    _DECODER = "TextRecognitionModel"

    def recognize(self, frame: Array, roiRects: Any = None) -> Any:
        """The frame's text or, given boxes of (left, top, width, height), a tuple with the text in each."""
        if roiRects is None:
            return self._decode("recognize", frame)
        parts = [frame[y : y + height, x : x + width] for x, y, width, height in np.reshape(roiRects, (-1, 4))]
        return tuple(map(self.recognize, parts or [frame]))


MODELS = (TextDetectionModel_EAST, TextDetectionModel_DB, TextRecognitionModel)
