"""OpenCV 4's Caffe and Darknet importers, in a Python that has them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from netferry.ir import Array
from netferry.readers.loading import Loaded
from netferry.system import child

# It names a Darknet section's layers KIND_INDEX, and counts an activation as one section later.
_ACTIVATIONS = ("leaky", "relu", "mish", "swish", "logistic", "tanh")
_HEADS = ("yolo", "region")


def _darknet_layers(loaded: Loaded, results: Mapping[str, Array]) -> dict[str, Array]:
    sections = {name.rpartition("_")[2]: name for name in loaded.network.taps}
    tensors, heads = {}, []
    for name, array in results.items():
        kind, _, index = name.rpartition("_")
        if kind == "yolo" or name == "detection_out":
            heads.append(array.reshape(-1, *array.shape[-2:]))
        elif index.isdigit() and (section := sections.get(str(int(index) - (kind in _ACTIVATIONS)))):
            tensors[section] = array
    if heads:  # Its scores have been through a threshold, so only the boxes can be compared.
        rows = np.concatenate(heads, 1)
        tensors["boxes"] = np.concatenate([rows[..., :2] - rows[..., 2:4] / 2, rows[..., :2] + rows[..., 2:4] / 2], 2)
    return {name: array for name, array in tensors.items() if name.rpartition("_")[0] not in _HEADS}


def _caffe_layers(loaded: Loaded, results: Mapping[str, Array]) -> dict[str, Array]:
    """It knows layers only, and an output's blob may have the name of another layer than its own."""
    network = loaded.network
    tensors = {name: array for name, array in results.items() if name not in network.outputs}
    for name, node in network.outputs.items():
        end = node.inputs[0] if loaded.options.l2_normalize else node
        if network.taps.get(end.location.layer) is end and end.location.layer in results:
            tensors[name] = results[end.location.layer]
    return tensors


def run(loaded: Loaded, feeds: Mapping[str, Array], python: Path) -> tuple[str, dict[str, Array]]:
    """Its version, and its layers' results under the source's names."""
    files = loaded.files
    process = child.shared(python, Path(__file__).with_name("in_opencv.py"), "OpenCV 4")
    paths = {"model": str(files.model.path), "weights": str(files.weights.path) if files.weights else ""}
    try:
        reply = process.call("run", darknet=files.format == "darknet", **paths, feeds=dict(feeds))
    except child.ChildFailed as error:
        raise files.model.error(f"OpenCV cannot run it: {error.args[0].strip()}") from None
    rename = _darknet_layers if files.format == "darknet" else _caffe_layers
    return reply["version"], rename(loaded, reply["layers"])
