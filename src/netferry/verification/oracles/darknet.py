"""Darknet itself, of either dialect, through its library. It aborts on what it dislikes, so it gets a process."""

import ctypes.util
import math
import os
import re
import sys
import tempfile
from pathlib import Path

from netferry.errors import Error
from netferry.ir import Array
from netferry.readers.loading import Loaded
from netferry.system.child import Child, ChildFailed
from netferry.system.runtimes import NotRunnable

_FILES = ("libdarknet.so", "libdarknet.dylib", "darknet.dll", "yolo_cpp_dll_no_gpu.dll", "yolo_cpp_dll.dll")
_PACKAGED = ("/usr/lib/darknet", "/usr/local/lib")  # Debian's is off the loader's path.
_SILENT = ("cost", "contrastive")  # Their buffers hold losses, not what they pass on.


def _library(given: Path | None) -> str:
    folders = [given] if given else map(Path, _PACKAGED)
    candidates = [*([given] if given else []), *(folder / name for folder in folders for name in _FILES)]
    found = next((os.fspath(path.absolute()) for path in candidates if os.path.isfile(path)), None)
    found = found or (None if given else ctypes.util.find_library("darknet"))
    if not found:
        cause = f"there is no libdarknet at {given}" if given else "libdarknet was not found"
        raise NotRunnable(cause, "Name it with --oracle-path. Building Darknet with LIBSO=1 makes one")
    return found


def _for_one_image(cfg: str, image: Array) -> str:
    """Darknet takes the first of two equal keys, so these go straight after [net]."""
    _, channels, height, width = image.shape
    keys = f"\nbatch=1\nsubdivisions=1\ntime_steps=1\nchannels={channels}\nheight={height}\nwidth={width}"
    return re.sub(r"(?m)^[ \t]*\[.*", lambda header: header[0] + keys, cfg, count=1)


def run(loaded: Loaded, images: Array, library: Path | None) -> tuple[str, dict[str, Array]]:
    """The library's dialect, and the results of the layers that it shows."""
    model, weights = loaded.files.model, loaded.files.require_weights()
    assert model.path and weights.path
    sections = (name.rpartition("_") for name in loaded.network.taps)
    layers = {int(index): f"{kind}_{index}" for kind, _, index in sections if index.isdigit() and kind not in _SILENT}
    script = Path(__file__).with_name("in_darknet.py")
    with tempfile.TemporaryDirectory() as folder, Child(Path(sys.executable), script, "NumPy") as child:
        cfg = Path(folder, "model.cfg")
        cfg.write_text(_for_one_image(model.text(), images), encoding="utf-8")
        files = {"library": _library(library), "cfg": str(cfg), "weights": str(weights.path)}
        try:
            reply = child.call("run", **files, folder=str(model.path.parent), images=images)
        except ChildFailed as error:
            cure = "Check that --oracle-path is a libdarknet of the dialect that this model was made for"
            raise model.error(f"Darknet stopped on it, after saying: {error.args[0]}", cure) from None
    tensors = {layers[index]: array for index, array in enumerate(reply["layers"]) if index in layers and array.size}
    if reply["last"] is not None and layers:
        tensors[layers[max(layers)]] = reply["last"]
    if "antialiasing" in model.text():  # The blurred result is written over the start of the larger one.
        tensors = {name: array[:, : math.prod(loaded.network.taps[name].shape[1:])] for name, array in tensors.items()}
    if not tensors:
        raise Error("Darknet gave no result for this model", "Check --oracle-path")
    return reply["dialect"], tensors
