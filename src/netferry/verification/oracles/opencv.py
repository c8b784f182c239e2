"""OpenCV 4's importers, in a Python that has them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from netferry.ir import Array
from netferry.readers.loading import Loaded
from netferry.system import child
from netferry.verification.oracles import tensorflow, torch7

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


@dataclass(frozen=True)
class _Importer:
    function: str
    layers: Callable[[Loaded, Mapping[str, Array]], dict[str, Array]]
    feeds: Callable[[Loaded, Mapping[str, Array]], Mapping[str, Array]] = lambda loaded, feeds: feeds
    advice: Callable[[Loaded], str] = lambda loaded: (
        "OpenCV departs from Caffe and Darknet in some layers, and they are the authority"
    )
    takes_weights_first: bool = False
    settings: Callable[[Loaded], list[object]] = lambda loaded: []  # The arguments that follow the paths.


_IMPORTERS = {
    "caffe": _Importer("readNetFromCaffe", _caffe_layers),
    "darknet": _Importer("readNetFromDarknet", _darknet_layers),
    "tensorflow": _Importer(
        "readNetFromTensorflow",
        tensorflow.opencv_layers,
        tensorflow.opencv_feeds,
        tensorflow.opencv_advice,
        takes_weights_first=True,
    ),
    "torch7": _Importer(
        "readNetFromTorch", torch7.opencv_layers, advice=lambda loaded: torch7.ADVICE, settings=torch7.opencv_settings
    ),
}


def advice(loaded: Loaded) -> str:
    return _IMPORTERS[loaded.files.format].advice(loaded)


def run(loaded: Loaded, feeds: Mapping[str, Array], python: Path) -> tuple[str, dict[str, Array]]:
    """Its version, and its layers' results under the source's names."""
    files, importer = loaded.files, _IMPORTERS[loaded.files.format]
    process = child.shared(python, Path(__file__).with_name("in_opencv.py"), "OpenCV 4")
    paths = [str(file.path) for file in (files.model, files.weights) if file]
    given = [*(paths[::-1] if importer.takes_weights_first else paths), *importer.settings(loaded)]
    try:
        reply = process.call("run", importer=importer.function, given=given, feeds=dict(importer.feeds(loaded, feeds)))
    except child.ChildFailed as error:
        raise files.model.error(f"OpenCV cannot run it: {error.args[0].strip()}") from None
    return reply["version"], importer.layers(loaded, reply["layers"])
