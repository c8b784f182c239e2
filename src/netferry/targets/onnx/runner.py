"""Runs an ONNX model in ONNX Runtime."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from netferry.formats import onnx_file
from netferry.ir import Array
from netferry.system import forks, runtimes, threads
from netferry.system.files import File
from netferry.targets.base import Runner, RunOptions, TensorSpec
from netferry.targets.shared.reporting import reporting

_TYPES = {"float": "float32", "double": "float64"}
_FIRST_WITH_DATA_FOLDER = (1, 21)  # Earlier versions look in the working folder for the data of a model in memory.
# A network that comes straight from our passes has nothing left for these, and they take a sixth of its start.
_DONE_ALREADY = (
    "ConstantSharing", "CommonSubexpressionElimination", "MatMulAddFusion", "ReshapeFusion", "TransposeOptimizer",
    "Level1_RuleBasedTransformer", "GatherSliceToSplitFusion", "GatherToSliceFusion",
)  # fmt: skip


def expose(model: onnx.ModelProto, names: Sequence[str]) -> None:
    """Makes further outputs of those of these tensors that the model has."""
    inner = {name for node in model.graph.node for name in node.output} - {port.name for port in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names) if name in inner)


def _exposing(path: Path, names: Sequence[str], version: str) -> bytes:
    """The weights stay in the file, unless this version of ONNX Runtime would not take it for external data."""
    if tuple(map(int, version.split(".")[:2])) < _FIRST_WITH_DATA_FOLDER:
        model = onnx.load(path, format="protobuf")
    elif path.name.isprintable() and not path.is_symlink():
        model = onnx_file.outline(File.at(path), path.name)
    else:
        model = onnx.ModelProto.FromString(path.read_bytes())
    expose(model, names)
    return bytes(model.SerializeToString())


def _share_out_threads(settings: Any, options: RunOptions) -> None:
    """Each stream brings its own thread. Spinning ones would take a processor from another, or from what runs next."""
    if options.streams == 1:
        settings.intra_op_num_threads = options.threads or 0
        settings.add_session_config_entry("session.force_spinning_stop", "1")
    else:
        settings.intra_op_num_threads = (options.threads or threads.processors()) - options.streams + 1
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")


class OnnxRuntime(Runner):
    def __init__(
        self,
        model: Path | bytes,
        options: RunOptions,
        providers: Sequence[str] = (),
        weights: Mapping[str, Array] | None = None,
    ) -> None:
        """`weights` stand in for the model's external data. The runtime copies them."""
        ort = runtimes.load("onnxruntime")
        self.runtime = f"ONNX Runtime {ort.__version__}"
        self._file = model.name if isinstance(model, Path) else ""
        settings = ort.SessionOptions()
        settings.log_severity_level = 4
        self.streams = options.streams
        _share_out_threads(settings, options)
        skipped = [] if options.fast else ["WeightBiasQuantization"]  # It rounds a float bias to integers.
        skipped += _DONE_ALREADY if options.quick_start else ()
        if options.consumer not in (None, "onnxruntime"):  # Another program's int8 weights may saturate its kernels.
            settings.add_session_config_entry("session.x64quantprecision", "1")
        with reporting(self.runtime, "load", self._file):
            if options.expose and isinstance(model, Path):
                folder = str(model.absolute().parent)
                settings.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
                model = _exposing(model, options.expose, ort.__version__)
            if isinstance(model, Path) and not str(model).isprintable():  # It takes no name that is not valid UTF-8.
                model = model.read_bytes()
            values = [
                ort.OrtValue.ortvalue_from_numpy(np.require(array, None, ("C", "A")))
                for array in (weights or {}).values()
            ]
            if weights:
                settings.add_external_initializers(list(weights), values)
            self._session = ort.InferenceSession(
                model, settings, [*providers, "CPUExecutionProvider"], disabled_optimizers=skipped
            )
        forks.owns_threads(self._session)
        self._session.disable_fallback()  # It would load the model again, without those weights.
        self.inputs = {port.name: _spec(port.shape, port.type) for port in self._session.get_inputs()}

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        with reporting(self.runtime, "run", self._file):
            results = self._session.run(None, dict(feeds))
        return {port.name: result for port, result in zip(self._session.get_outputs(), results, strict=True)}


def _spec(shape: Sequence[object], type_name: str) -> TensorSpec:
    element = type_name.removeprefix("tensor(").removesuffix(")")
    return TensorSpec(
        tuple(size if isinstance(size, int) else None for size in shape), np.dtype(_TYPES.get(element, element))
    )
