"""`dnn_superres` on TensorFlow graphs. OpenCV 5's own class cannot run them, even once they are converted."""

from typing import Any

import numpy as np

from netferry.ir import FLOAT, Array
from netferry.opencv._cv import BAD_ARGUMENT, NOT_IMPLEMENTED, cv2, failure
from netferry.opencv._net import Net
from netferry.opencv._reading import readNet

_LEVEL = np.float32(1 / 255)
_DIV2K_MEAN = np.array([103.1545782, 111.561547, 114.35629928], FLOAT)  # Of EDSR's training set, in BGR.


def _levels(values: Array) -> Array:
    return np.rint(values).clip(0, 255).astype(np.uint8)


class DnnSuperResImpl:
    def __init__(self) -> None:
        self._net: Any = Net()
        self._algorithm, self._scale = "", 0

    @classmethod
    def create(cls) -> "DnnSuperResImpl":
        return cls()

    def readModel(self, path: str) -> None:
        self._net = readNet(path)

    def setModel(self, algo: str, scale: int) -> None:
        self._algorithm, self._scale = algo, scale

    def getAlgorithm(self) -> str:
        return self._algorithm

    def getScale(self) -> int:
        return self._scale

    def setPreferableBackend(self, backendId: int) -> None:
        self._net.setPreferableBackend(backendId)

    def setPreferableTarget(self, targetId: int) -> None:
        self._net.setPreferableTarget(targetId)

    def _run(self, image: Array) -> Array:
        self._net.setInput(np.atleast_3d(image).transpose(2, 0, 1)[None])
        result: Array = self._net.forward()[0].transpose(1, 2, 0)
        return result

    def upsample(self, img: Array) -> Any:
        """EDSR enlarges the colours. The others enlarge the brightness, and the colours are interpolated."""
        if not isinstance(img, np.ndarray) or img.dtype not in (np.uint8, FLOAT):
            raise failure("upsample takes an image of uint8 or float32", code=BAD_ARGUMENT)
        if self._algorithm == "edsr":
            return _levels(self._run(img - _DIV2K_MEAN) + _DIV2K_MEAN)
        if self._algorithm not in ("espcn", "fsrcnn", "lapsrn"):
            cure = "Call setModel with edsr, espcn, fsrcnn or lapsrn"
            raise failure(f"there is no algorithm {self._algorithm!r}", cure, NOT_IMPLEMENTED)
        if np.atleast_3d(img).shape[2] == 1:
            return _levels(self._run(img * _LEVEL) * 255)[..., 0]
        if img.dtype == FLOAT:
            planes = cv2.cvtColor(img * _LEVEL, cv2.COLOR_BGR2YCrCb)
        else:
            planes = cv2.cvtColor(img, cv2.COLOR_BGR2YCrCb) * _LEVEL
        colours = np.dstack(
            [cv2.resize(plane, None, fx=self._scale, fy=self._scale) for plane in cv2.split(planes)[1:]]
        )
        brightness = self._run(planes[..., 0])
        if brightness.shape[:2] != colours.shape[:2]:
            raise failure(f"the model does not enlarge {self._scale} times", "Give setModel its scale", BAD_ARGUMENT)
        return cv2.cvtColor(_levels(np.dstack([brightness, colours]) * 255), cv2.COLOR_YCrCb2BGR)


def install() -> None:
    if hasattr(cv2, "dnn_superres"):  # In the contrib wheels only.
        cv2.dnn_superres.DnnSuperResImpl = cv2.dnn_superres_DnnSuperResImpl = DnnSuperResImpl
        cv2.dnn_superres.DnnSuperResImpl_create = DnnSuperResImpl.create
