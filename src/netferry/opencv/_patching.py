"""Puts the drop-in's names into `cv2`."""

from netferry.opencv import _models, _reading
from netferry.opencv._cv import MAJOR_VERSION, NATIVE, cv2


def patch() -> None:
    """Make `cv2.dnn` read Caffe and Darknet again. Calling it twice is harmless, and OpenCV 4 is left as it is."""
    if MAJOR_VERSION < 5:
        return
    for function in (_reading.readNet, _reading.readNetFromCaffe, _reading.readNetFromDarknet):
        setattr(cv2.dnn, function.__name__, function)
    for model in _models.MODELS:
        setattr(cv2.dnn, model.__name__, model)
        setattr(cv2, f"dnn_{model.__name__}", model)
    cv2.dnn.DNN_BACKEND_HALIDE = NATIVE["DNN_BACKEND_HALIDE"]
