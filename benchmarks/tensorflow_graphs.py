"""TensorFlow graphs: the cost of converting 200 MB, and ONNX Runtime's speed against OpenCV 4.14 and tf2onnx's files.

python benchmarks/tensorflow_graphs.py [conversion] [inference]

tf2onnx runs in the Python that NETFERRY_TEST_TENSORFLOW names. Inference is timed on one thread, in turns.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common import NETFERRY, case_files, measure, print_row

HERE = Path(__file__).parent
ROUNDS = 7


def generated(name: str, folder: str) -> Path:
    path = Path(folder, f"{name}.pb")
    subprocess.run([sys.executable, HERE / "tensorflow_networks.py", name, path], check=True)
    return path


def cost(*command: object) -> tuple[float, float, float]:
    """Wall time, processor time and peak memory."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall, memory = measure(command)
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, memory


def conversion() -> None:
    """As multiples of the floor of `conversion.py`. YOLOv4, whose kernels need no turning, is there to compare with."""
    print_row(["network", "weights", "wall time", "processor time", "peak memory"], header=True)
    for name in ("convolutions", "dense", "darknet/ab-yolov4"):
        with tempfile.TemporaryDirectory() as folder:
            files, rounds = case_files(name) if "/" in name else [generated(name, folder)], []
            for _ in range(ROUNDS):
                with tempfile.TemporaryDirectory() as out:
                    copy, imports = cost("cp", files[-1], out), cost(sys.executable, "-c", "import numpy, onnx")
                    took = cost(*NETFERRY, "convert", *files, "-o", f"{out}/a.onnx", "--no-verify")
                    rounds.append((*(took[kind] / (copy[kind] + imports[kind]) for kind in (0, 1)), took[2]))
            wall, processor, memory = map(statistics.median, zip(*rounds, strict=True))
            size = f"{Path(files[-1]).stat().st_size / 1e6:.0f} MB"
            print_row([name, size, f"{wall:.1f}x", f"{processor:.1f}x", f"{memory:.0f} MB"])


def in_onnxruntime(path: Path, image: object) -> Callable[[], float]:
    from netferry.system import runtimes

    runtime = runtimes.load("onnxruntime")
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = runtime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])

    def timed() -> float:
        start = time.process_time()
        session.run(None, {session.get_inputs()[0].name: image})
        return time.process_time() - start

    return timed


def compared(name: str, side: int, folder: str) -> list[float]:
    """The times of netferry's file, of OpenCV and, where it reads the graph, of tf2onnx's file."""
    import numpy as np

    from netferry.system.child import Child

    from support.programs import opencv4_python

    files, ours, theirs = [generated(name, folder)], Path(folder, "ours.onnx"), Path(folder, "theirs.onnx")
    blob = np.random.default_rng(0).random((1, 3, side, side), np.float32) * (255 if name == "ssd" else 1)
    image = blob if name == "ssd" else blob.transpose(0, 2, 3, 1).copy()
    if name == "ssd":
        files.append(Path(case_files("tensorflow/od-ssd-mobilenet-v1")[0]))
    measure([*NETFERRY, "convert", *files, "-o", ours, "--no-verify", "--input-shape", "x".join(map(str, image.shape))])
    with Child(opencv4_python(), HERE / "in_opencv_tensorflow.py", "OpenCV 4") as opencv:
        opencv.call("load", paths=list(map(str, files)), blob=blob)
        runners = [in_onnxruntime(ours, image), lambda: opencv.call("timed")]
        if name != "ssd" and (python := os.environ.get("NETFERRY_TEST_TENSORFLOW")):
            flags = ["--graphdef", files[0], "--inputs", "x:0", "--outputs", "y:0", "--opset", "17", "--output", theirs]
            subprocess.run([python, "-m", "tf2onnx.convert", *flags], check=True, capture_output=True)
            runners.append(in_onnxruntime(theirs, image))
        rounds = [[run() for run in runners] for _ in range(2 * ROUNDS + 1)]
    return list(map(statistics.median, zip(*rounds[2:], strict=True)))


def inference() -> None:
    print_row(["network", "netferry's ONNX", "OpenCV 4.14", "tf2onnx's ONNX"], header=True)
    for name, side in {"ssd": 300, "east": 320, "openpose": 368}.items():
        with tempfile.TemporaryDirectory() as folder:
            ours, *others = compared(name, side, folder)
        cells = [f"{1000 * other:.0f} ms ({other / ours:.2f}x)" for other in others]
        print_row([f"{name}, {side}x{side}", f"{1000 * ours:.0f} ms", *cells, ""][:4])


if __name__ == "__main__":
    for part in (conversion, inference):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
