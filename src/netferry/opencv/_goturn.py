"""The GOTURN tracker, which OpenCV 5 dropped with its Caffe reader."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from netferry.ir import Array
from netferry.opencv._cv import BAD_ARGUMENT, cv2, failure
from netferry.opencv._net import Net
from netferry.opencv._reading import readNetFromCaffe

_SIDE, _MEAN = 227, (128,) * 3
_Box = tuple[int, int, int, int]


def _inside(box: Any, image: Array) -> _Box:
    corner = np.maximum(box[:2], 0)
    size = np.minimum(np.add(box[:2], box[2:]), image.shape[1::-1]) - corner
    left, top, width, height = map(int, (*corner, *size))
    return (left, top, width, height) if min(width, height) > 0 else (0, 0, 0, 0)


class TrackerGOTURN:
    """The network sees the last box with its surroundings, in the last frame and in the new one, and gives the box."""

    @dataclass
    class Params:
        modelTxt: str = "goturn.prototxt"
        modelBin: str = "goturn.caffemodel"

    def __init__(self, parameters: Params | Net | None = None, *, model: Net | None = None) -> None:
        given = model or parameters or self.Params()
        self._net = readNetFromCaffe(given.modelTxt, given.modelBin) if isinstance(given, self.Params) else given
        self._image, self._box = np.empty(0), (0, 0, 0, 0)

    @classmethod
    def create(cls, *arguments: Any, **keywords: Any) -> "TrackerGOTURN":
        return cls(*arguments, **keywords)

    def init(self, image: Array, boundingBox: _Box) -> None:
        self._image, self._box = np.array(image), _inside(boundingBox, image)

    def update(self, image: Array) -> tuple[bool, _Box]:
        if not any(self._box):
            raise failure("the tracker has no box inside the image", "Call init with one", BAD_ARGUMENT)
        corner, size = np.reshape(self._box, (2, 2))
        frame = np.array(self._image.shape[1::-1])
        margin = np.minimum(2 * size, frame)  # Also the patch's size.
        start = np.clip(corner + 1.5 * size, -0.5 * frame, 1.5 * frame)  # In the padded frame.
        (left, top), (across, down) = np.rint(start).astype(int), margin.tolist()
        for name, each in {"data1": self._image, "data2": image}.items():
            padded = cv2.copyMakeBorder(each, down, down, across, across, cv2.BORDER_REPLICATE)
            patch = padded[top : top + down, left : left + across]
            patch = cv2.resize(patch, (_SIDE, _SIDE), interpolation=cv2.INTER_LINEAR_EXACT)
            self._net.setInput(cv2.dnn.blobFromImage(patch, mean=_MEAN), name)
        first, last = self._net.forward("scale").reshape(2, 2) * margin / _SIDE
        self.init(image, np.rint([*(start + first - margin), *(last - first)]))  # type: ignore[arg-type]
        return True, self._box


NAMES = {
    "TrackerGOTURN": TrackerGOTURN,
    "TrackerGOTURN_create": TrackerGOTURN.create,
    "TrackerGOTURN_Params": TrackerGOTURN.Params,
}
