"""The one door to optional and heavy packages: telemetry goes off before any of them loads."""

import importlib
import importlib.util
import os
import sys
from typing import Any

from netferry.errors import Error

_INSTALL = {
    "onnxruntime": "onnxruntime",
    "openvino": "openvino",
    "torch": "torch safetensors",
    "tensorrt": "tensorrt",
    "tensorrt_rtx": "tensorrt-rtx",
    "cuda": "cuda-bindings",
    "cv2": "opencv-python",
    "tvm": "apache-tvm",
}


class NotRunnable(Error):
    """A runtime or device that this machine lacks. An artefact that needs it is "written, not run"."""


def silence_telemetry() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    # OpenVINO falls back to a silent stub when this import fails.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]


def installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def load(module: str) -> Any:
    silence_telemetry()
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        cure = f"Install it with: pip install {_INSTALL.get(package, package)}"
        raise NotRunnable(f"this needs {package}, which cannot be imported ({error})", cure) from error
