"""Runs in the Python that has OpenCV 4, and in ours for the drop-in. It times from inside."""

import importlib
import time
from typing import Any

import cv2

state: dict[str, Any] = {}


def load(drop_in: bool, files: list[str], blob: Any, threads: int) -> float:
    """Seconds to read the network and run it once, imports aside."""
    dnn = importlib.import_module("netferry.opencv") if drop_in else cv2.dnn
    cv2.setNumThreads(threads)
    start = time.perf_counter()
    state.update(net=dnn.readNet(*files), blob=blob)
    forward()
    return time.perf_counter() - start


def forward() -> float:
    start = time.perf_counter()
    state["net"].setInput(state["blob"])
    state["net"].forward(state["net"].getUnconnectedOutLayersNames())
    return time.perf_counter() - start
