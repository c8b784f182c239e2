"""What OpenCV 4's Torch importer needs, and how its layers answer to the modules."""

import re
from collections.abc import Mapping

from netferry.formats.t7_stream import is_text
from netferry.ir import Array
from netferry.readers.loading import Loaded

ADVICE = "OpenCV departs from Torch in some modules, such as those that work in place"
# It numbers its layers its own way, adds some and leaves some out. These it has one for one, in running order.
_NAMESAKES = {
    "Convolution": r"Spatial(Dilated)?Convolution(MM)?",
    "Deconvolution": "SpatialFullConvolution",
    "InnerProduct": "Linear",
}


def opencv_settings(loaded: Loaded) -> list[object]:
    """Whether the file is binary."""
    return [not is_text(loaded.files.model)]


def opencv_layers(loaded: Loaded, results: Mapping[str, Array]) -> dict[str, Array]:
    network = loaded.network
    tensors: dict[str, Array] = {}
    for kind, pattern in _NAMESAKES.items():
        theirs = [array for name, array in results.items() if name.partition("_")[2] == kind]
        ours = [name for name, node in network.taps.items() if re.fullmatch(rf"\w+\.{pattern}", node.location.kind)]
        if len(ours) == len(theirs) or loaded.options.outputs:
            tensors.update(zip(ours, theirs, strict=False))
    if "output" in network.outputs and results:
        tensors["output"] = list(results.values())[-1]
    return tensors
