"""The one door to optional and heavy packages: telemetry goes off before any of them loads."""

import importlib
import importlib.util
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

from netferry.errors import Location, SystemFault, warn

# What pip calls a package, where that is not its own name.
_INSTALL = {
    "torch": "torch safetensors",
    "cv2": "opencv-python",
    "tvm": "apache-tvm",
}
# What installs a package beside netferry. With pipx, the user's own pip belongs to another environment.
_IS_IN_PIPX = Path(sys.prefix, "pipx_metadata.json").is_file()
PIP_INSTALL = f"pipx runpip {Path(sys.prefix).name} install" if _IS_IN_PIPX else "pip install"


class NotRunnable(SystemFault):
    """A runtime or device that this machine lacks. An artefact that needs it is "written, not run"."""


def silence_telemetry() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    # OpenVINO falls back to a silent stub when this import fails.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]


def installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


@cache
def _set_up_onnxruntime(ort: Any) -> None:
    ort.disable_telemetry_events()  # Its Windows build ignores the variable.
    # The two packages share one folder, so installing netferry replaces the GPU's.
    has_both = any(Path(ort.__file__).parents[1].glob("onnxruntime_gpu-*.dist-info"))
    if has_both and "CUDAExecutionProvider" not in ort.get_available_providers():
        cure = f"To get it back: {PIP_INSTALL} --force-reinstall --no-deps onnxruntime-gpu"
        warn("the package onnxruntime, which netferry requires, has overwritten onnxruntime-gpu", cure, Location())


def load(module: str, cure: str = "") -> Any:
    """`cure` says how to install it, where that takes more than pip."""
    silence_telemetry()
    package = module.partition(".")[0]
    try:
        loaded = importlib.import_module(module)
    except ImportError as error:
        cure = cure or f"Install it with: {PIP_INSTALL} {_INSTALL.get(package, package)}"
        raise NotRunnable(f"this needs {package}, which cannot be imported ({error})", cure) from error
    if module == "onnxruntime":
        _set_up_onnxruntime(loaded)
    return loaded
