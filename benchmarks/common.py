"""What the benchmarks share. They take their networks from the conformance suite, as the tests do."""

import compileall
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT / "src"), str(ROOT / "tests")])
sys.path.insert(0, str(ROOT / "tests"))
NETFERRY = [sys.executable, "-m", "netferry"]
# As pip does. Under PYTHONDONTWRITEBYTECODE a checkout would be compiled anew by every timed process.
compileall.compile_dir(ROOT / "src", quiet=1)
# The networks on which the targets for phones and boards are timed.
EDGE_CASES = [
    "darknet/ab-yolov4-tiny",
    "darknet/trained-yolo-fastest-1.1",
    "darknet/trained-yolo-fastest-1.1-boxes",
    "darknet/trained-yoloface-500k-v2-nms",
    "darknet/ab-yolov4-csp-s-mish",
    "caffe/mobilenet-ssd",
    "caffe/squeezenet-1.0",
    "caffe/googlenet",
    "caffe/shufflenet-v1",
    "caffe/trained-ultraface-rfb",
    "fastreid/distill-overhaul-r18-ibn",
    "fastreid/osnet-ibn-x1_0",
    "nncf/resnet-int8",
    "nncf/ssd-int8",
]


def case_files(name: str) -> list[str]:
    """A case's model and weights. A child makes them, as children inherit this process's peak memory."""
    code = "import sys; from support.cases import case; print(*case(sys.argv[1]).files, sep='\\n')"
    return subprocess.check_output([sys.executable, "-c", code, name], text=True).splitlines()


def measure(command: Sequence[object], status: int = 0) -> tuple[float, float]:
    """A whole process's wall time in seconds and peak memory in MB. Linux only."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL if status else None
    child = subprocess.Popen([str(part) for part in command], stdout=subprocess.DEVNULL, stderr=quiet)
    _, ended, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(ended)
    if child.returncode != status:
        raise SystemExit(f"exit status {child.returncode} from {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e3


def measure_apart(command: Sequence[object]) -> tuple[float, float]:
    """The same from a fresh process, as a child inherits this one's peak memory."""
    code = "import sys; from common import measure; print(*measure(sys.argv[1:]))"
    printed = subprocess.check_output([sys.executable, "-c", code, *map(str, command)], cwd=ROOT / "benchmarks")
    seconds, memory = map(float, printed.split())
    return seconds, memory


def print_row(cells: Iterable[object], header: bool = False) -> None:
    texts = [str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |" + ("\n|" + " --- |" * len(texts) if header else ""), flush=True)
