"""For the scripts beside it, which know nothing of netferry: `python script.py RECORD.json ARGUMENT...`."""

import atexit
import json
import sys

import cv2
import numpy as np

arguments = sys.argv[2:]
_records = {}


def plain(value):
    """Keeps the types, which are part of what is compared."""
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "shape": value.shape, "values": value.ravel().tolist()}
    if isinstance(value, tuple | list):
        return {"type": type(value).__name__, "items": [plain(item) for item in value]}
    return plain(np.array(value)) if isinstance(value, np.generic) else value


def record(label, value):
    assert label not in _records, label
    _records[label] = plain(value)


def outcome(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except cv2.error:
        return "cv2.error"


def describe(net):
    names = net.getLayerNames()
    types = [net.getLayer(net.getLayerId(name)).type for name in names]
    return names, types, net.getUnconnectedOutLayers(), net.getUnconnectedOutLayersNames()


def picture(width, height, seed=0):
    """Smooth, and the same in any OpenCV."""
    random, (y, x) = np.random.RandomState(seed), np.indices((height, width, 1))[:2]
    waves = sum(np.sin(x * random.rand(3) / k + y * random.rand(3) / k + 6 * random.rand(3)) for k in (1, 4, 16))
    return (127 + 42 * waves).astype(np.uint8)


@atexit.register
def _save():
    with open(sys.argv[1], "w") as file:
        json.dump({"version": cv2.__version__, "records": _records}, file)
