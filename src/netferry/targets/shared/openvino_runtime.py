"""Runs OpenVINO IR or ONNX in OpenVINO's CPU plugin."""

from collections import deque
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from netferry.errors import printable
from netferry.ir import Array
from netferry.passes.speed import FEWER_COPIES, SpeedRules
from netferry.system import forks, runtimes
from netferry.targets.base import Runner, RunOptions, Runtime, TensorSpec, templates
from netferry.targets.shared.int8_style import Int8Style
from netferry.targets.shared.reporting import reporting

RUNTIME = Runtime(
    templates(__file__, "openvino", ".py"),
    Int8Style(symmetric=False, layer_outputs=False),
    SpeedRules(FEWER_COPIES, gathers_tiles=True),
)


@cache
def _core() -> Any:
    """One for the process. Each sets a signal stack, and if two are freed out of order the next signal crashes."""
    core = runtimes.load("openvino").Core()
    core.set_property({"ENABLE_MMAP": False})  # Windows cannot rename a mapped file.
    return forks.owns_threads(core)


@cache
def _default_precision() -> str:
    name = _core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return {"f16": "float16", "bf16": "bfloat16"}.get(name, "")


class OpenVino(Runner):
    def __init__(self, model: Any, options: RunOptions) -> None:
        """`model` is a path, the bytes of a file, or an `openvino.Model`."""
        openvino = runtimes.load("openvino")
        self.runtime = f"OpenVINO {openvino.__version__.partition('-')[0]}"
        self._file = model.name if isinstance(model, Path) else ""
        # Left alone it computes in 16 bits on some processors, and takes quantised networks to integers.
        settings: dict[str, object] = {} if options.defaults else {"INFERENCE_PRECISION_HINT": "f32"}
        self.default_precision = _default_precision()
        if not options.fast:
            settings["LP_TRANSFORMS_MODE"] = False
            settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 0  # With VNNI it would round what meets int8 weights.
        if options.threads:
            settings["INFERENCE_NUM_THREADS"] = options.threads
        self.streams = options.streams
        if self.streams > 1:
            settings["NUM_STREAMS"] = self.streams
        with reporting(self.runtime, "load", self._file):
            if forks.lost_threads(_core()):
                settings["NUM_STREAMS"] = 0  # Work in the calling thread, or it would wait for the parent's idle ones.
            graph = model if isinstance(model, openvino.Model) else _read(model)
            self.inputs = {_input_name(port): _spec(port) for port in graph.inputs}
            self._outputs = _output_names(graph, options)
            compiled = _core().compile_model(graph, "CPU", settings)
            self._idle = deque(compiled.create_infer_request() for _ in range(self.streams))
        forks.owns_threads(self)

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        request = self._idle.pop()
        try:
            with reporting(self.runtime, "run", self._file):
                results = request.infer([np.asarray(feeds[name], order="C") for name in self.inputs])
        finally:
            self._idle.append(request)
        return {name: results[index] for name, index in self._outputs.items()}


def _read(model: Path | bytes) -> Any:
    try:
        return _core().read_model(model)
    except RuntimeError as error:
        if isinstance(model, Path) and "bin file" in str(error):
            cause = f"its weights in {model.with_suffix('.bin').name} are missing, truncated or another model's"
            raise RuntimeError(f"{cause}. Put the .bin that was written with it beside it") from error
        raise


def _own_name(port: Any, node_name: str) -> str:
    """A tensor gathers the names of those that OpenVINO has merged into it. Its node tells which one is its own."""
    names = port.get_names()
    return node_name if node_name in names or not names else str(min(names))


def _input_name(port: Any) -> str:
    return _own_name(port, port.get_node().get_friendly_name())


def _spec(port: Any) -> TensorSpec:
    shape = tuple(size.get_length() if size.is_static else None for size in port.get_partial_shape())
    return TensorSpec(shape, port.get_element_type().to_dtype())


def _output_names(graph: Any, options: RunOptions) -> dict[str, int]:
    """The index of each output, once those that are to be exposed have been added."""
    results = (port.get_node().get_friendly_name().rpartition("/sink_port_")[0] for port in graph.outputs)
    found = {
        _own_name(port, name): index for index, (port, name) in enumerate(zip(graph.outputs, results, strict=True))
    }
    if options.expose:
        tensors = {name: port for node in graph.get_ops() for port in node.outputs() for name in port.get_names()}
        spelt = {name: name if name in tensors else printable(name) for name in options.expose if name not in found}
        exposed = {name: spelling for name, spelling in spelt.items() if spelling in tensors}
        graph.add_outputs(list(exposed.values()))
        indices = {name: index for index, port in enumerate(graph.outputs) for name in port.get_names()}
        found |= {name: indices[spelling] for name, spelling in exposed.items()}
    return found
