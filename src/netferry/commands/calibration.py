"""Int8 from pictures: ONNX Runtime's quantiser finds the ranges, and some pictures are kept to judge them."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path

import numpy as np

from netferry import ops
from netferry.commands import run
from netferry.errors import Error, Source, require, warn
from netferry.inference import images
from netferry.inference.predictions import Detection, Prediction
from netferry.ir import Array, Network, Node
from netferry.ops.suppression import overlaps
from netferry.options import Quantizers, ReadOptions, WriteOptions
from netferry.passes import quantize, simplify
from netferry.passes.hoist_strides import hoist_strides
from netferry.system import progress, runtimes
from netferry.targets import onnx
from netferry.targets.base import Runner

_HELD_OUT = 4  # One picture in this many.
_MOST_PICTURES = 400
CONFIDENT, SAME_BOX = 0.5, 0.5


@dataclass(frozen=True)
class _Style:
    symmetric: bool
    layer_outputs: bool

    @property
    def dtype(self) -> str:
        return "int8" if self.symmetric else "uint8"


_STYLES = {"tensorrt": _Style(True, False), "openvino": _Style(False, False)}
_ONNX_RUNTIME = _Style(False, True)


def split(folder: Path) -> tuple[list[Path], list[Path]]:
    """The pictures to calibrate on, and those held apart."""
    if not os.path.isdir(folder):
        raise Error("--calibrate needs a folder of pictures", "Check the path", Source(str(folder)))
    paths = images.find([folder])
    if len(paths) < 2:
        raise Error("one picture cannot both calibrate and judge", "Give 100 or more typical ones", Source(str(folder)))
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
    name = run.only_input(list(network.inputs))
    node, meaning = network.inputs[name], network.input_meaning(name)
    fitted = (
        images.fit(images.load(path), meaning, node.shape, node.dtype) for path in progress.track(paths, "Calibrating")
    )
    feeds = ({name: np.stack([picture.array] * node.shape[0])} for picture in fitted)
    names, options = [f"{name}/range/{index}" for index in range(len(tensors))], WriteOptions(for_="onnxruntime")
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
        calibrator.collect_data(_Reader(feeds))
        found = calibrator.compute_data()
    return [found[label].range_value for label in names]


def _parameters(low: Array, high: Array, style: _Style) -> tuple[float, int]:
    require(
        np.isfinite([low, high]).all(), "the pictures drive the network to NaN or infinity", "Check its preprocessing"
    )
    bounds = np.array([-127, 127] if style.symmetric else [0, 255], style.dtype)
    quantizer = runtimes.load("onnxruntime.quantization.quant_utils")
    zero, step = quantizer.compute_scale_zp(low.reshape(()), high.reshape(()), *map(np.array, bounds), style.symmetric)
    return float(step), int(zero)


def _planned(source: Network, style: _Style) -> tuple[Network, quantize.Plan, list[Node]]:
    """The network to quantise, where, and the tensors that need a range."""
    network = hoist_strides(simplify(source))
    chosen = quantize.plan(network, layer_outputs=style.layer_outputs)
    return network, chosen, list(dict.fromkeys(chosen.tensors.values()))


def calibrate(source: Network, paths: Sequence[Path], runtime: str) -> Quantizers:
    style = _STYLES.get(runtime, _ONNX_RUNTIME)
    network, chosen, tensors = _planned(source, style)
    require(chosen.layers, "there is no layer to quantise: the last ones stay in float, and quantised ones as they are")
    if network.input_meaning(next(iter(network.inputs))).range is None:
        cure = "Give the --mean, --std and --scale that it was trained with"
        warn("the model does not say how its input is normalised, and is calibrated on 0..255", cure)
    return tuple(_parameters(low, high, style) for low, high in _ranges(network, tensors, paths))


def quantized(source: Network, quantizers: Quantizers, runtime: str) -> Network:
    """The source with int8 quantisers in it, placed for a runtime."""
    style = _STYLES.get(runtime, _ONNX_RUNTIME)
    network, chosen, tensors = _planned(source, style)
    require(len(tensors) == len(quantizers), "the file's quantisers belong to another network", "Give its own source")
    pairs = zip(tensors, quantizers, strict=True)
    parameters = {tensor: (step, np.array(zero).astype(style.dtype)) for tensor, (step, zero) in pairs}
    return quantize.quantize(
        network, chosen, parameters.__getitem__, integer_bias=style.layer_outputs, may_saturate=not style.symmetric
    )


@dataclass
class Cost:
    """What int8 changed on pictures that calibration did not see."""

    pictures: int = 0
    confident: int | None = None
    kept: int = 0
    agreeing: tuple[bool, ...] = ()
    cosines: tuple[float, ...] = ()

    def add(self, exact: Prediction, rounded: Prediction) -> None:
        self.pictures += 1
        if exact.detections is not None:
            confident = [found for found in exact.detections if found.score >= CONFIDENT]
            self.confident = (self.confident or 0) + len(confident)
            self.kept += sum(_is_among(found, rounded.detections or []) for found in confident)
        self.agreeing += tuple(best[0].label == rounded.classes[name][0].label for name, best in exact.classes.items())

    def __str__(self) -> str:
        parts = []
        if self.confident is not None:
            share = f" ({self.kept / self.confident:.0%})" if self.confident else ""
            parts.append(f"kept {self.kept} of the float model's {self.confident} confident detections{share}")
        if self.agreeing:
            parts.append(f"agreed with the float model's top class {sum(self.agreeing)} of {len(self.agreeing)} times")
        if self.cosines:
            parts.append(
                f"had a cosine with the float model of {np.mean(self.cosines):.4f} (lowest {min(self.cosines):.4f})"
            )
        return (
            f"On {self.pictures} picture{'s' * (self.pictures > 1)} held apart from calibration, int8 "
            + " and ".join(parts)
        )


def _is_among(found: Detection, others: Sequence[Detection]) -> bool:
    boxes = np.array([other.box for other in others if other.label == found.label]).reshape(-1, 4)
    with np.errstate(all="ignore"):
        return bool((overlaps(np.array(found.box), boxes) >= SAME_BOX).any())


def cost(source: Network, quantized: Runner, paths: Sequence[Path], options: ReadOptions) -> Cost:
    exact = run.of_network(source, WriteOptions(for_="onnxruntime"))
    rounded, result = replace(exact, runner=quantized), Cost()
    for path in progress.track(paths, "Comparing with float"):
        picture = images.load(path)
        runs = [side.run(picture) for side in (exact, rounded)]
        result.add(*(exact.interpret(ran, picture, options) for ran in runs))
        if result.confident is None and not result.agreeing:
            for name in source.outputs:
                a, b = (ran[1][name].astype(np.float64).reshape(-1) for ran in runs)
                result.cosines += (float(a @ b) / max(float(np.linalg.norm(a) * np.linalg.norm(b)), 1e-30),)
    return result
