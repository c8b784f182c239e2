"""What a target is: a table of emitters that says what it accepts, a writer and a runner."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from netferry.errors import require
from netferry.ir import Array, DType, Network
from netferry.options import WriteOptions

# Called late, so that checksums can be worked out while the weights are written.
Metadata = Callable[[], Mapping[str, str]]


@dataclass(frozen=True)
class Slot:
    """An artefact's input as its runtime sees it. An open size is None."""

    shape: tuple[int | None, ...]
    dtype: DType


class Runner(Protocol):
    """An artefact, loaded in its real runtime."""

    @property
    def runtime(self) -> str:
        """The runtime's name and version."""

    @property
    def inputs(self) -> Mapping[str, Slot]: ...

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]: ...


@dataclass(frozen=True)
class RunOptions:
    """`expose` asks for inner tensors as further outputs. Those that the artefact lacks are left out."""

    consumer: str | None = None
    expose: Sequence[str] = ()
    threads: int | None = None
    fast: bool = False  # Let the runtime trade the file's exact float meaning for speed, as it does by default.
    quick_start: bool = False  # Skip the runtime's own clean-up passes, which ours have made idle.
    oracle_path: Path | None = None  # A Python that has the runtime, where ours cannot.


@dataclass(frozen=True)
class Target:
    name: str
    # Optimise and legalise. Raises `Obstacles` with everything that the target cannot express; writes nothing.
    prepare: Callable[[Network, WriteOptions], Network]
    # Write a prepared network to the path, and any companion files beside it. The caller makes that atomic.
    write: Callable[[Network, Path, WriteOptions, Metadata], None]
    # Raises `NotRunnable` where this machine lacks the runtime, and `Error` where the runtime rejects the file.
    open: Callable[[Path, RunOptions], Runner]
    consumers: tuple[str, ...] = ()
    precisions: tuple[str, ...] = ("fp32",)
    tunable: bool = False
    any_batch: bool = False  # Leave the batch open wherever the source allows, without being asked.
    # The metadata that `write` recorded, without loading the artefact in a runtime. Empty for another tool's file.
    recorded: Callable[[Path], Mapping[str, str]] = lambda path: {}

    def _require_among(self, flag: str, value: str | None, allowed: tuple[str, ...]) -> None:
        cure = f"Choose from {', '.join(allowed)}" if allowed else "Leave it out"
        require(value in (None, *allowed), f"{flag} {value} does not apply to the {self.name} target", cure)

    def check_consumer(self, consumer: str | None) -> None:
        self._require_among("--for", consumer, self.consumers)

    def check(self, options: WriteOptions) -> None:
        self.check_consumer(options.for_)
        self._require_among("--precision", options.precision, self.precisions)
        require(self.tunable or not options.tune, f"--tune does not apply to the {self.name} target", "Leave it out")
        if options.tune:
            timeable = options.for_ in (None, "onnxruntime", "openvino") and options.precision == "fp32"
            cause = "--tune times optimised float32 models in ONNX Runtime or OpenVINO"
            require(timeable and options.optimize, cause, "Leave it out, or else --for, --precision and --no-optimize")
        require(options.max_batch is None or self.name == "tensorrt", "--max-batch applies to TensorRT engines only")
        if options.opset != WriteOptions.opset:
            require(self.name == "onnx", f"--opset does not apply to the {self.name} target", "Leave it out")
            require(options.opset >= 13 or options.precision != "int8", "int8 weights need --opset 13 or later")
        paired = (options.precision == "int8") == (options.calibrate is not None)
        require(paired, "--precision int8 and --calibrate DIR go together", "Give both, with a folder of images")
