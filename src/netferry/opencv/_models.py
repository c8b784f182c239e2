"""OpenCV's high-level models, for our `Net`. OpenCV 5's own take no other net than theirs."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from netferry.ir import FLOAT, Array
from netferry.opencv._cv import BAD_ARGUMENT, NATIVE, NOT_IMPLEMENTED, cv2, failure
from netferry.opencv._darknet import DarknetOrigin
from netferry.opencv._net import Net
from netferry.opencv._reading import framework_of, readNet
from netferry.opencv._versions import vector

_Self = TypeVar("_Self", bound="Model")
_BAD_SIZE = -201
_RCNN_SCALE = 1.6  # What OpenCV tells Faster R-CNN that the image was enlarged by.
_FAR = 2**30


def _is_ours(model: type) -> bool:
    """Not a script's subclass."""
    return model.__module__.startswith(f"{__package__}.")


class _Either(type):
    """Makes OpenCV's own model where the network is one that OpenCV reads, and counts that as an instance too."""

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        given = [*arguments, *keywords.values()]
        if _is_ours(cls) and not any(isinstance(each, Net) for each in given) and not framework_of(*given):
            return NATIVE[cls.__name__](*arguments, **keywords)
        return super().__call__(*arguments, **keywords)

    def __instancecheck__(cls, instance: Any) -> bool:
        return super().__instancecheck__(instance) or (_is_ours(cls) and isinstance(instance, NATIVE[cls.__name__]))


class Model(metaclass=_Either):
    """A net with its preprocessing: `Model(network)` or `Model(model[, config])`."""

    def __init__(self, model: Any = None, config: Any = "", *, network: Net | None = None) -> None:
        self._net = network or (model if isinstance(model, NATIVE["Net"]) else readNet(model, config))
        self._outputs = self._net.getUnconnectedOutLayersNames()
        shapes = self._net._input_shapes() if isinstance(self._net, Net) else {}
        self._takes_im_info, shape = "im_info" in shapes, next(iter(shapes.values()), None)
        self._params = cv2.dnn.Image2BlobParams()
        self.setInputParams(size=shape[:1:-1] if shape and len(shape) == 4 else None)

    def _set(self: _Self, name: str, value: Any) -> _Self:
        try:
            setattr(self._params, name, value)
        except TypeError:
            raise failure(f"the input's {name} cannot be {value!r}", code=BAD_ARGUMENT) from None
        return self

    def setInputParams(
        self, scale: float = 1.0, size: Any = None, mean: Any = None, swapRB: bool = False, crop: bool = False
    ) -> None:
        self.setInputScale(scale).setInputSize((0, 0) if size is None else size)
        self.setInputMean(0 if mean is None else mean).setInputSwapRB(swapRB).setInputCrop(crop)

    def setInputSize(self: _Self, size: Any = None, height: int | None = None, *, width: int | None = None) -> _Self:
        """Takes `(width, height)`, as one argument or two."""
        return self._set("size", size if height is None else (size if width is None else width, height))

    def setInputMean(self: _Self, mean: Any) -> _Self:
        return self._set("mean", mean)

    def setInputScale(self: _Self, scale: Any) -> _Self:
        """One factor for all channels, or one for each."""
        first, *rest = self._set("scalefactor", scale)._params.scalefactor
        return self if any(rest) else self._set("scalefactor", (first,) * 4)

    def setInputSwapRB(self: _Self, swapRB: bool) -> _Self:
        return self._set("swapRB", bool(swapRB))

    def setInputCrop(self: _Self, crop: bool) -> _Self:
        return self._set("paddingmode", cv2.dnn.DNN_PMODE_CROP_CENTER if crop else cv2.dnn.DNN_PMODE_NULL)

    def setOutputNames(self: _Self, outNames: Sequence[str]) -> _Self:
        self._outputs = tuple(outNames)
        return self

    def setPreferableBackend(self: _Self, backendId: int) -> _Self:
        self._net.setPreferableBackend(backendId)
        return self

    def setPreferableTarget(self: _Self, targetId: int) -> _Self:
        self._net.setPreferableTarget(targetId)
        return self

    def enableWinograd(self: _Self, useWinograd: bool) -> _Self:
        self._net.enableWinograd(useWinograd)
        return self

    def predict(self, frame: Array, outs: Any = None) -> tuple[Array, ...]:
        width, height = self._params.size
        if width <= 0 or height <= 0:
            raise failure("the input size is not specified", "Call setInputSize or setInputParams", _BAD_SIZE)
        self._net.setInput(cv2.dnn.blobFromImageWithParams(frame, self._params))
        if self._takes_im_info:
            self._net.setInput(np.array([[height, width, _RCNN_SCALE]]), "im_info")
        return tuple(self._net.forward(self._outputs))

    def _only_output(self, frame: Array) -> Array:
        outputs = self.predict(frame)
        if len(outputs) != 1:
            raise failure(f"this model needs one output, and has {len(outputs)}", "Pick one with setOutputNames")
        return outputs[0]


def _frame_size(frame: Any) -> Array:
    """Width and height."""
    return np.array((frame.get() if isinstance(frame, cv2.UMat) else frame).shape[1::-1])


class ClassificationModel(Model):
    _softmax = False

    def setEnableSoftmaxPostProcessing(self, enable: bool) -> "ClassificationModel":
        self._softmax = bool(enable)
        return self

    def getEnableSoftmaxPostProcessing(self) -> bool:
        return self._softmax

    def classify(self, frame: Array) -> tuple[int, float]:
        """The best class and its score."""
        scores = self._only_output(frame).ravel()
        best = int(scores.argmax())
        return best, float(1 / np.exp(scores - scores[best]).sum() if self._softmax else scores[best])


class SegmentationModel(Model):
    def segment(self, frame: Array, mask: Any = None) -> Array:
        """Each pixel's best class, at the size of the network's output."""
        return np.asarray(self.predict(frame)[0][0].argmax(0), np.uint8)


class KeypointsModel(Model):
    def estimate(self, frame: Array, thresh: float = 0.5) -> Array:
        """The peak of each map but the last, which is the background. One that is too low gives (-1, -1)."""
        maps = self._only_output(frame)[0]
        if maps.ndim != 3:
            return np.array(maps[:, :2])
        flat = maps[:-1].reshape(len(maps) - 1, maps[0].size)
        rows, columns = np.divmod(flat.argmax(1), maps.shape[2])
        points = np.stack([columns, rows], 1).astype(FLOAT) * (_frame_size(frame) / maps.shape[:0:-1]).astype(FLOAT)
        return np.where(flat.max(1, keepdims=True) > np.float32(thresh), points, np.float32(-1))


def _pixels(values: Array) -> Array:
    return np.asarray(np.clip(np.nan_to_num(values), -_FAR, _FAR), np.int64)


def _inside(corners: Array, sizes: Array, frame: Array) -> Array:
    corners = np.clip(corners, 0, frame - 1)
    return np.hstack([corners, np.clip(sizes, 1, frame - corners)]).astype(np.int32)


def _from_detection_output(outputs: Sequence[Array], frame: Array, least: np.float32) -> tuple[Array, Array, Array]:
    rows = np.vstack([output.reshape(-1, 7) for output in outputs])
    rows = rows[rows[:, 2] >= least]
    given, scaled = _pixels(rows[:, 3:]), _pixels(rows[:, 3:] * np.tile(frame, 2).astype(FLOAT))
    # OpenCV takes a box that spans three whole units each way to be in pixels already.
    corners = np.where((given[:, 2:] - given[:, :2] >= 2).all(1, keepdims=True), given, scaled)
    boxes = _inside(corners[:, :2], corners[:, 2:] - corners[:, :2] + 1, frame)
    return rows[:, 1].astype(np.int32), rows[:, 2].copy(), boxes


def _from_regions(outputs: Sequence[Array], frame: Array, least: np.float32) -> tuple[Array, Array, Array]:
    chosen = [rows[rows[:, 5:].max(1) >= least] for rows in outputs]
    labels = np.concatenate([rows[:, 5:].argmax(1) for rows in chosen]).astype(np.int32)
    scores = np.concatenate([rows[:, 5:].max(1) for rows in chosen])
    centres, sizes = np.hsplit(
        _pixels(np.vstack([rows[:, :4] for rows in chosen]) * np.tile(frame, 2).astype(FLOAT)), 2
    )
    return labels, scores, _inside(centres - sizes // 2, sizes, frame)


class DetectionModel(Model):
    _across_classes = False

    def __init__(self, model: Any = None, config: Any = "", *, network: Net | None = None) -> None:
        super().__init__(model, config, network=network)
        if isinstance(self._net, Net) and isinstance(self._net._origin, DarknetOrigin):
            self._net._origin.suppresses = False

    def setNmsAcrossClasses(self, value: bool) -> "DetectionModel":
        self._across_classes = bool(value)
        return self

    def getNmsAcrossClasses(self) -> bool:
        return self._across_classes

    def detect(self, frame: Array, confThreshold: float = 0.5, nmsThreshold: float = 0.0) -> tuple[Any, Any, Any]:
        """Labels, scores, and boxes of (left, top, width, height) in the frame's pixels. Three empty tuples if none."""
        outputs = self.predict(frame)
        kind = self._net.getLayer(self._net.getLayerNames()[-1]).type
        decode = {"DetectionOutput": _from_detection_output, "Region": _from_regions}.get(kind)
        if decode is None:
            cure = "It needs a DetectionOutput layer, [yolo] or [region]"
            raise failure(f"detect cannot read a net that ends in {kind}", cure, NOT_IMPLEMENTED)
        size = np.array(self._params.size) if self._takes_im_info else _frame_size(frame)
        labels, scores, boxes = decode(outputs, size, np.float32(confThreshold))
        kept = list(range(len(labels)))
        if kind == "Region" and nmsThreshold:
            groups = np.zeros_like(labels) if self._across_classes else labels
            kept = []
            for members in (np.flatnonzero(groups == group) for group in np.unique(groups)):
                best = NATIVE["NMSBoxes"](
                    boxes[members].tolist(), scores[members].tolist(), confThreshold, nmsThreshold
                )
                kept += [members[index] for index in best]
        return (vector(labels[kept]), vector(scores[kept]), boxes[kept]) if kept else ((), (), ())


MODELS: tuple[type, ...] = (Model, ClassificationModel, DetectionModel, KeypointsModel, SegmentationModel)
