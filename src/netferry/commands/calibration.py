"""Int8 from images: ONNX Runtime's quantiser finds the ranges, and some images are kept to judge them."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np

from netferry import ops
from netferry.errors import Error, Location, require, warn
from netferry.inference import feeds, images, session
from netferry.ir import Array, Network, Node, rewrite
from netferry.ir.metadata import Quantizers
from netferry.passes import quantize, simplify
from netferry.passes.hoist_strides import hoist_strides
from netferry.passes.quantize import Int8Style
from netferry.system import progress, runtimes
from netferry.targets import onnx

_HELD_OUT = 4  # One image in this many.
_MOST_PICTURES = 400


def split(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images to calibrate on, and those held apart."""
    if not os.path.isdir(folder):
        raise Error("--calibrate needs a folder of images", "Check the path", Location(str(folder)))
    paths = images.find([folder])
    if len(paths) < 2:
        raise Error("one image cannot both calibrate and judge", "Give 100 or more typical ones", Location(str(folder)))
    paths = paths[:: -(-len(paths) // _MOST_PICTURES)]
    held = paths[1::_HELD_OUT]
    return [path for path in paths if path not in held], held


class _Reader:
    """What ONNX Runtime's calibrator pulls its inputs from."""

    def __init__(self, feeds: Iterator[Mapping[str, Array]]) -> None:
        self._feeds = feeds

    def get_next(self) -> Mapping[str, Array] | None:
        return next(self._feeds, None)


def _ranges(network: Network, tensors: Sequence[Node], paths: Sequence[Path]) -> list[tuple[Array, Array]]:
    name = feeds.image_input(network.inputs)
    node, meaning = network.inputs[name], network.input_meaning(name)
    fitted = (
        images.fit(images.load(path), meaning, node.shape, node.dtype) for path in progress.track(paths, "Calibrating")
    )
    batches = (feeds.filled(network.inputs, picture.array, meaning) for picture in fitted)
    names, options = [f"{name}/range/{index}" for index in range(len(tensors))], session.FAST
    # The calibrator watches the ops of a type that it is given, and one that does nothing marks our tensors.
    marks = {
        label: ops.Transpose(tuple(range(tensor.rank)))(tensor) for label, tensor in zip(names, tensors, strict=True)
    }
    probe = onnx.prepare(Network(network.inputs, marks), replace(options, optimize=False))
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        path = Path(folder, "float.onnx")
        onnx.write(probe, path, options, dict)
        calibrator = runtimes.load("onnxruntime.quantization").create_calibrator(
            path, ["Transpose"], str(path.with_name("watched.onnx")), extra_options={"moving_average": True}
        )
        calibrator.collect_data(_Reader(batches))
        found = calibrator.compute_data()
    return [found[label].range_value for label in names]


def _parameters(low: Array, high: Array, style: Int8Style) -> tuple[float, int]:
    require(
        np.isfinite([low, high]).all(), "the images drive the network to NaN or infinity", "Check its preprocessing"
    )
    bounds = np.array([-127, 127] if style.symmetric else [0, 255], style.dtype)
    quantizer = runtimes.load("onnxruntime.quantization.quant_utils")
    zero, step = quantizer.compute_scale_zp(low.reshape(()), high.reshape(()), *map(np.array, bounds), style.symmetric)
    return float(step), int(zero)


def _planned(source: Network, style: Int8Style) -> tuple[Network, quantize.Plan, list[Node]]:
    """The network to quantise, where, and the tensors that need a range."""
    network = hoist_strides(simplify(source))
    network = rewrite(network, *style.body.rules) if style.body else network
    chosen = quantize.plan(network, style)
    return network, chosen, list(dict.fromkeys(chosen.tensors.values()))


def calibrate(source: Network, paths: Sequence[Path], style: Int8Style) -> Quantizers:
    network, chosen, tensors = _planned(source, style)
    require(chosen.layers, "there is no layer to quantise: the last ones stay in float, and quantised ones as they are")
    if network.input_meaning(next(iter(network.inputs))).range is None:
        cure = "Give the --mean, --std and --scale that it was trained with"
        warn("the model does not say how its input is normalised, and is calibrated on 0..255", cure)
    return tuple(_parameters(low, high, style) for low, high in _ranges(network, tensors, paths))


def quantized(source: Network, quantizers: Quantizers, style: Int8Style) -> Network:
    """The source with int8 quantisers in it, placed for a runtime."""
    network, chosen, tensors = _planned(source, style)
    require(len(tensors) == len(quantizers), "the file's quantisers belong to another network", "Give its own source")
    return quantize.quantize(network, chosen, dict(zip(tensors, quantizers, strict=True)), style)
