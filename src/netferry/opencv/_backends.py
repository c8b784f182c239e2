"""OpenCV's backends and targets, mapped to the runtimes that are installed."""

from dataclasses import dataclass, replace

from netferry.errors import warn
from netferry.ir import Network
from netferry.opencv._cv import NATIVE, NOT_IMPLEMENTED, cv2, failure
from netferry.options import WriteOptions
from netferry.passes.speed import grow
from netferry.system import runtimes
from netferry.targets import onnx
from netferry.targets.base import Runner, RunOptions

_ort = runtimes.load("onnxruntime")
_CUDA = "CUDAExecutionProvider"
# Each session has its own threads. A small network has many sessions, and too little work for more than a few.
_SMALL_BYTES, _SMALL_THREADS = 2**23, 4


def name_of(kind: str, number: int) -> str:
    """What follows DNN_BACKEND_ or DNN_TARGET_ in the constant's name."""
    prefix = f"DNN_{kind.upper()}_"
    for name, value in NATIVE.items():
        if name.startswith(prefix) and value == number:
            return name.removeprefix(prefix)
    raise failure(f"there is no {kind} {number!r}", f"Give one of the {prefix} constants", NOT_IMPLEMENTED)


@dataclass(frozen=True)
class Backend:
    options: WriteOptions
    providers: tuple[str, ...] = ()
    winograd: bool = False

    def prepare(self, network: Network) -> Network:
        speed = onnx.TARGET.runtime(self.options.for_).speed_rules
        if speed and self.winograd:
            return onnx.prepare(grow(network, speed), replace(self.options, optimize=False))
        return onnx.prepare(network, self.options)

    def open(self, prepared: Network, nbytes: int) -> Runner:
        threads = max(cv2.getNumThreads(), 1)
        threads = min(threads, _SMALL_THREADS) if nbytes < _SMALL_BYTES else threads
        run = RunOptions(threads=threads, fast=True, quick_start=not self.providers)
        return onnx.run_in_memory(prepared, self.options, run, self.providers)


def choose(backend: str, target: str, winograd: bool) -> Backend:
    """A preference that cannot be met gets a warning, and the CPU."""
    if backend == "CUDA" or target.startswith("CUDA"):
        if _CUDA in _ort.get_available_providers():
            return Backend(WriteOptions(), (_CUDA,))
        warn("ONNX Runtime has no CUDA here, so this net runs on the CPU", "Replace onnxruntime with onnxruntime-gpu")
    elif not target.startswith("CPU"):
        warn(f"netferry has no {target} target, so this net runs on the CPU")
    if backend == "INFERENCE_ENGINE":
        if runtimes.installed("openvino"):
            return Backend(WriteOptions(for_="openvino"), winograd=winograd)
        warn("OpenVINO is not installed, so this net runs in ONNX Runtime", "Install it with: pip install openvino")
    elif backend not in ("DEFAULT", "OPENCV", "CUDA"):
        warn(f"netferry has no {backend} backend, so this net runs in ONNX Runtime")
    return Backend(WriteOptions(for_="onnxruntime"), winograd=winograd)
