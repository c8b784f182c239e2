"""What a target is: a table of emitters that says what it accepts, a writer and a runner."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from netferry.errors import counted
from netferry.ir import Array, DType, Network
from netferry.options import CheckOptions, WriteOptions, gather
from netferry.passes.speed import SpeedRules
from netferry.targets.shared.int8_style import Int8Style

# Called late, so that checksums can be worked out while the weights are written.
Metadata = Callable[[], Mapping[str, str]]
RECORD_KEY = "netferry.companion.v1"  # Begins the line that ties an artefact to its weights file.


@dataclass(frozen=True)
class TensorSpec:
    """An artefact's input as its runtime sees it. An open size is None."""

    shape: tuple[int | None, ...]
    dtype: DType

    def takes(self, shape: Sequence[int]) -> bool:
        return len(shape) == len(self.shape) and all(a in (None, b) for a, b in zip(self.shape, shape, strict=True))


class Runner:
    """An artefact, loaded in its real runtime. Arrays are in the artefact's own layouts: see `targets.open`."""

    runtime: str  # The runtime's name and version.
    inputs: Mapping[str, TensorSpec]
    on_cpu: str = ""  # On a GPU, how much of the network stayed on the CPU, in words.
    streams: int = 1  # How many threads may call `run` at once.
    default_precision: str = ""  # What the runtime computes in here when it is left alone, unless that is float32.

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        raise NotImplementedError

    def close(self) -> None:
        """Frees whatever outlives the object, such as a model in another process."""


@dataclass(frozen=True)
class RunOptions:
    """`expose` asks for inner tensors as further outputs. Those that the artefact lacks are left out."""

    consumer: str | None = None
    expose: Sequence[str] = ()
    threads: int | None = None
    streams: int = 1  # How many images the caller would run at once. A runner that can do so shares out its threads.
    fast: bool = False  # Let the runtime trade the file's exact float meaning for speed, as it does by default.
    quick_start: bool = False  # Skip the runtime's own clean-up passes, which ours have made idle.
    oracle_path: Path | None = None  # A Python that has the runtime, where ours cannot.
    device: str = "cpu"
    defaults: bool = False  # Compute in the runner's `default_precision`.


def left_on_cpu(count: int, total: int, noun: str) -> str:
    return f"{count or 'None'} of its {counted(total, noun)} stayed on the CPU"


def running(device: str | None, threads: int | None) -> RunOptions:
    """How a user's model runs, from `--device` and `--threads`."""
    where, count = gather(CheckOptions, {"device": device}).device, gather(WriteOptions, {"threads": threads}).threads
    return RunOptions(fast=True, device=where, threads=count)


@dataclass(frozen=True)
class Contents:
    """The names of a file's inner tensors, and whether it stores weights in float16."""

    names: tuple[str, ...] = ()
    half: bool = False
    class_limits: tuple[int, ...] = ()  # The most boxes of one class that each suppression keeps, where it says.


@dataclass(frozen=True)
class Runtime:
    """The program that will run an artefact."""

    # For `--example`, by the program's suffix: the template of its lines that load and run an artefact.
    examples: Mapping[str, Path]
    int8_style: Int8Style = Int8Style(symmetric=False, layer_outputs=True)  # noqa: RUF009
    speed_rules: SpeedRules | None = None
    loads_in_thread: bool = False  # It is always installed and starts no process, so it may load beside other work.


def templates(module: str, runtime: str, *suffixes: str) -> dict[str, Path]:
    """A runtime's `examples`, from the folder of that name beside a module's file."""
    return {suffix: Path(module).with_name("examples") / f"{runtime}{suffix}.in" for suffix in suffixes}


@dataclass(frozen=True)
class Companion:
    """The file beside an artefact that holds its weights. `targets.companions` keeps the two together."""

    path: Callable[[Path], Path]  # Given the artefact's.
    # A line of text, as bytes that the runtime ignores at the artefact's end.
    comment: Callable[[str], bytes] = lambda line: f"# {line}\n".encode()
    is_optional: bool = False  # Only some artefacts have one.
    is_trained: Callable[[Path], bool] = lambda weights: False  # The user may have trained it, so it may differ.
    fits: Callable[[Path], bool] = lambda path: True  # What the artefact's layers say, where it has no fingerprint.
    header_bytes: Callable[[Path], int] = lambda weights: 0  # What comes before the values, and varies by release.


@dataclass(frozen=True)
class Target:
    # Optimise and legalise. Raises `Obstacles` with everything that the target cannot express; writes nothing.
    prepare: Callable[[Network, WriteOptions], Network]
    # Write a prepared network to the path, and any companion files beside it. The caller makes that atomic.
    write: Callable[[Network, Path, WriteOptions, Metadata], None]
    # Raises `NotRunnable` where this machine lacks the runtime, and `Error` where the runtime rejects the file.
    open: Callable[[Path, RunOptions], Runner]
    # The metadata that `write` recorded, without loading the artefact in a runtime. Empty for another tool's file.
    recorded: Callable[[Path], Mapping[str, str]]
    runtime: Callable[[str | None], Runtime]  # For each choice of `--for`.
    inner_tensors: Callable[[Path], Contents] = lambda path: Contents()  # Of a file that its runtime has loaded.
    advice: Callable[[Network, WriteOptions], list[str]] = lambda source, options: []  # Notes for the summary.
    # A prepared network in its runtime, with no file written. A target that `--tune` serves has this.
    in_memory: Callable[[Network, WriteOptions, RunOptions], Runner] | None = None
    stand_in: bool = False  # Our reader of the same format evaluates the file where its runtime is missing.
    any_batch: bool = False  # Leave the batch open wherever the source allows, without being asked.
    is_repeatable: bool = True  # Writing a network again is quick, and gives the same bytes.
    companion: Companion | None = None
