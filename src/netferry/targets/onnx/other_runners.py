"""Runs an ONNX file in OpenCV 5 and in TVM. Neither tells a file's inputs, so those come from the file."""

import threading
from collections.abc import Mapping
from pathlib import Path
from unittest import mock

import numpy as np
import onnx

from netferry.ir import Array
from netferry.system import runtimes
from netferry.targets.base import Runner, RunOptions, TensorSpec
from netferry.targets.onnx.runner import expose
from netferry.targets.shared.reporting import reporting

_tvm_lock = threading.Lock()


class _FileRunner(Runner):
    def _load(self, path: Path, options: RunOptions) -> onnx.ModelProto:
        """The model with its exposed tensors as further outputs, and its external data still outside."""
        self._path = path
        with reporting(self.runtime, "load", path.name):
            model: onnx.ModelProto = onnx.ModelProto.FromString(path.read_bytes())
            expose(model, options.expose)
            stored = {tensor.name for tensor in model.graph.initializer}
            self.inputs = {port.name: _spec(port) for port in model.graph.input if port.name not in stored}
        self._outputs = [port.name for port in model.graph.output]
        return model


def _spec(port: onnx.ValueInfoProto) -> TensorSpec:
    tensor = port.type.tensor_type
    shape = tuple(size.dim_value if size.HasField("dim_value") else None for size in tensor.shape.dim)
    return TensorSpec(shape, np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)))


class OpenCv(_FileRunner):
    def __init__(self, path: Path, options: RunOptions) -> None:
        cv2 = runtimes.load("cv2")
        self.runtime = f"OpenCV {cv2.__version__}"
        if int(cv2.__version__.partition(".")[0]) < 5:
            raise runtimes.NotRunnable(
                f"this needs OpenCV 5, not {self.runtime}",
                f"Install it with: {runtimes.PIP_INSTALL} 'opencv-python>=5'",
            )
        model = self._load(path, options)
        with reporting(self.runtime, "load", path.name):
            if options.expose:
                onnx.load_external_data_for_model(model, str(path.parent))
                self._net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
            else:
                del model
                self._net = cv2.dnn.readNetFromONNX(str(path))

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        with reporting(self.runtime, "run", self._path.name):
            for name in self.inputs:
                self._net.setInput(np.asarray(feeds[name], order="C"), name)
            results = self._net.forward(self._outputs)
        return {name: np.array(result) for name, result in zip(self._outputs, results, strict=True)}


class Tvm(_FileRunner):
    """Compiles for this processor, with open sizes left symbolic."""

    def __init__(self, path: Path, options: RunOptions) -> None:
        self._tvm = tvm = runtimes.load("tvm")
        frontend = runtimes.load("tvm.relax.frontend.onnx.onnx_frontend")
        self.runtime = f"TVM {tvm.__version__}"
        model = self._load(path, options)
        # The front end prints to standard output, and warns of every name that it respells. It alone is silenced:
        # the streams and the warning filters belong to the whole process.
        quietly = mock.patch.multiple(frontend, create=True, print=mock.DEFAULT, warnings=mock.DEFAULT)
        with reporting(self.runtime, "compile", path.name), _tvm_lock, quietly:
            onnx.load_external_data_for_model(model, str(path.parent))
            module = frontend.from_onnx(model, dtype_dict={})
            self._machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        with reporting(self.runtime, "run", self._path.name):
            tensors = (self._tvm.runtime.tensor(np.asarray(feeds[name], order="C")) for name in self.inputs)
            results = self._machine["main"](*tensors)
        results = [results] if len(self._outputs) == 1 else results
        return {name: result.numpy() for name, result in zip(self._outputs, results, strict=True)}
