"""Runs in the Python that has OpenCV 4, and in ours for the drop-in. It times from inside."""

import time
from typing import Any

import cv2

state: dict[str, Any] = {"dnn": cv2.dnn}


def use_drop_in() -> None:
    from netferry import opencv, runtimes

    runtimes.load("onnxruntime")
    state["dnn"] = opencv


def load(files: list[str], blob: Any, threads: int) -> float:
    """Seconds to read the network and run it once."""
    cv2.setNumThreads(threads)
    state.pop("net", None)
    start = time.perf_counter()
    state.update(net=state["dnn"].readNet(*files), blob=blob)
    forward()
    return time.perf_counter() - start


def forward() -> float:
    start = time.perf_counter()
    state["net"].setInput(state["blob"])
    state["net"].forward(state["net"].getUnconnectedOutLayersNames())
    return time.perf_counter() - start
