"""Runs in the Python that has OpenCV 4, through `child.Child`."""

from __future__ import annotations

import importlib
from typing import Any

cv2 = importlib.import_module("cv2")
if not hasattr(cv2.dnn, "readNetFromCaffe"):
    raise ImportError(f"OpenCV {cv2.__version__} no longer reads Caffe or Darknet")


def run(importer: str, given: list[Any], feeds: dict[str, Any]) -> dict[str, Any]:
    net = getattr(cv2.dnn, importer)(*given)
    net.enableFusion(False)  # A fused layer's result is rubbish.
    if hasattr(net, "enableWinograd"):
        net.enableWinograd(False)
    for name, array in feeds.items():
        net.setInput(array, name if len(feeds) > 1 else "")
    names = list(net.getLayerNames())
    return {"version": cv2.__version__, "layers": {name: result for name, result in zip(names, net.forward(names))}}  # noqa: B905, C416
