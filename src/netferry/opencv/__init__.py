"""`cv2.dnn` with the Caffe, Darknet, TensorFlow and Torch readers that OpenCV 5 removed.

Call `patch()` to put them back into `cv2`, or use this module in place of `cv2.dnn`: a name that is not listed in
`__all__` is OpenCV's own.
"""

import typing as _typing

from netferry.opencv import _cv
from netferry.opencv._models import ClassificationModel, DetectionModel, KeypointsModel, Model, SegmentationModel
from netferry.opencv._net import Net
from netferry.opencv._patching import patch
from netferry.opencv._reading import (
    readNet,
    readNetFromCaffe,
    readNetFromDarknet,
    readNetFromTensorflow,
    readNetFromTorch,
    readTorchBlob,
)
from netferry.opencv._text import TextDetectionModel_DB, TextDetectionModel_EAST, TextRecognitionModel

__all__ = [
    "ClassificationModel", "DetectionModel", "KeypointsModel", "Model", "Net", "SegmentationModel",
    "TextDetectionModel_DB", "TextDetectionModel_EAST", "TextRecognitionModel", "patch", "readNet", "readNetFromCaffe",
    "readNetFromDarknet", "readNetFromTensorflow", "readNetFromTorch", "readTorchBlob",
]  # fmt: skip


def __getattr__(name: str) -> _typing.Any:
    if name.startswith("_") or name not in _cv.NATIVE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _cv.NATIVE[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in _cv.NATIVE if not name.startswith("_"))})
