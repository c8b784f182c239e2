"""Inference time of each way to run a model, taking turns in one run on two threads, with decoded outputs on all sides.

    python benchmarks/inference.py [--plot docs/speed.png]
    python benchmarks/inference.py MODEL [WEIGHTS] [--input-shape 1x3x416x416]

Needs OpenVINO, OpenCV 5 and the OpenCV 4.14 environment that `.ci/run` makes; matplotlib for the plot.
"""

import argparse
import logging
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from common import ROOT, case_files, print_row

import netferry
from netferry import ops, targets
from netferry.ir import Input, Network
from netferry.options import ReadOptions, WriteOptions, gather
from netferry.readers import loading
from netferry.system.child import Child
from netferry.targets import onnx
from netferry.targets.base import Runner, RunOptions
from netferry.verification import noise

from support.programs import opencv4_python

NETWORKS = {
    "YOLOv3": ("darknet/ab-yolov3", "1x3x416x416"),
    "YOLOv3-tiny": ("darknet/ab-yolov3-tiny", "1x3x416x416"),
    "YOLOv4": ("darknet/ab-yolov4", "1x3x416x416"),
    "YOLOv4-tiny": ("darknet/ab-yolov4-tiny", "1x3x416x416"),
    "Yolo-Fastest": ("darknet/trained-yolo-fastest-1.1", "1x3x320x320"),
    "SqueezeNet 1.1": ("caffe/squeezenet-1.1", "10x3x227x227"),
    "GoogLeNet": ("caffe/googlenet", "1x3x224x224"),
    "ResNet-50": ("caffe/resnet-50", "1x3x224x224"),
    "MobileNet-SSD": ("caffe/mobilenet-ssd", "1x3x300x300"),
    "res10 face SSD": ("caffe/res10-face-ssd", "1x3x300x300"),
    "sbs-r50-ibn": ("fastreid/sbs-r50-ibn", None),
    "EAST": ("tensorflow/net-east", "1x320x320x3"),
    "MobileFaceNet": ("mxnet/insightface-mobilefacenet", "1x3x112x112"),
    "OpenFace": ("torch7/openface-small2", "1x3x96x96"),
}
THREADS, ROUNDS, STARTS, OPENCV = 2, 9, 2, "OpenCV 4.14"
RUNTIMES = {"ORT": ".onnx", "OV": ".xml"}
COLUMNS = [OPENCV, "drop-in", *(f"{runtime} {form}" for runtime in RUNTIMES for form in ("plain", "tuned", "int8"))]
Times = dict[str, float]


def timed(runner: Runner, feeds: Any) -> float:
    start = time.perf_counter()
    runner.run(feeds)
    return time.perf_counter() - start


def start_afresh(child: Child, **arguments: Any) -> Any:
    """In a new process each time, as a script starts."""
    child.close()
    return child.call("load", threads=THREADS, **arguments)


def take_turns(contestants: dict[str, Callable[[], float]], rounds: int) -> Times:
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds + 1):
        for name, run in contestants.items():
            time.sleep(0.02)  # The last runtime's threads spin for a moment after it returns.
            times[name].append(run())
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}


def matrix_rate() -> float:
    """This machine's FLOPs per second on a large float32 matrix product in ONNX Runtime, at best."""
    x = Input("x", (2048, 2048))()
    network = Network({"x": x}, {"y": ops.MatMul()(x, ops.full(x.shape, 0.5, x))})
    runner, feeds = onnx.run_in_memory(network, WriteOptions(), RunOptions(threads=THREADS)), noise(network)
    return 2 * 2048**3 / min(timed(runner, feeds) for _ in range(ROUNDS))


def benchmark(files: list[str], shape: str | None, folder: Path, stack: ExitStack) -> tuple[Times, Times, float]:
    """Seconds per run, seconds to read and run once, and the network's FLOPs."""
    loaded = loading.load(files[0], files[1] if files[1:] else None, gather(ReadOptions, {"input_shape": shape}))
    feeds, contestants, loaders = noise(loaded.network), {}, {}
    if loaded.files.format in ("darknet", "caffe"):
        paths, [blob] = [loaded.files.model.name, loaded.files.require_weights().name], feeds.values()
        for name, python in ((OPENCV, opencv4_python()), ("drop-in", Path(sys.executable))):
            child = stack.enter_context(Child(python, Path(__file__).with_name("in_opencv.py"), name))
            loaders[name] = partial(start_afresh, child, drop_in=name != OPENCV, files=paths, blob=blob)
            contestants[name] = partial(child.call, "forward")
    starts = take_turns(loaders, STARTS)
    (folder / "images").mkdir()
    for index in range(2):  # The ranges do not change the speed.
        (folder / "images" / f"{index}.png").write_bytes((ROOT / "examples" / "shapes.png").read_bytes())
    is_normalized = all(loaded.network.input_meaning(name).normalization for name in feeds)
    forms: dict[str, dict[str, Any]] = {
        "plain": {},
        "tuned": {"tune": True},
        "int8": {"precision": "int8", "calibrate": folder / "images", "scale": None if is_normalized else 1},
    }
    for runtime, suffix in RUNTIMES.items():
        for form, options in forms.items():
            path, start = folder / (form + suffix), time.perf_counter()
            consumer = "onnxruntime" if (runtime, form) == ("ORT", "int8") else None
            netferry.convert(*files, output=path, input_shape=shape, verify=False, for_=consumer, **options)
            if form == "tuned":
                starts[f"{runtime} tuning"] = time.perf_counter() - start
            runner = targets.open(path, RunOptions(threads=THREADS, fast=True))
            contestants[f"{runtime} {form}"] = partial(timed, runner, feeds)
    return take_turns(contestants, ROUNDS), starts, sum(map(ops.flops, loaded.network.nodes))


def gains(times: Times) -> Times:
    """How many times as fast as OpenCV: with no flags in ONNX Runtime, and otherwise in the better runtime."""
    best = {form: min(times[f"{runtime} {form}"] for runtime in RUNTIMES) for form in ("tuned", "int8")}
    seconds = {"drop-in": times["drop-in"], "no flags": times["ORT plain"], **best}
    return {form: times[OPENCV] / each for form, each in seconds.items()}


def plot(ratios: dict[str, Times], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 3.8), layout="constrained")
    axes = figure.add_subplot()
    for index, form in enumerate(("drop-in", "no flags", "tuned", "int8")):
        places = [place + (index - 1.5) * 0.2 for place in range(len(ratios))]
        axes.bar(places, [each[form] for each in ratios.values()], 0.2, label=form)
    axes.axhline(1, color="black", linewidth=1)
    axes.set_xticks(range(len(ratios)), ratios, rotation=20, ha="right")
    axes.set_ylabel(f"times as fast as {OPENCV}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(ncols=4, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1))
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", help="a model and its weights, in place of the usual networks")
    parser.add_argument("--input-shape")
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # So that tuning and the drop-in get two cores as well.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    logging.getLogger("netferry").setLevel(logging.ERROR)
    usual = ((name, case_files(case), shape) for name, (case, shape) in NETWORKS.items())
    models = [(Path(given.files[0]).stem, given.files, given.input_shape)] if given.files else usual
    rate, ratios, loads = matrix_rate(), {}, {}
    print(f"Matrix multiplication: {rate / 1e9:.0f} GFLOP/s\n")
    print_row(["median ms", *COLUMNS, "tuned, share of the matrix rate"], header=True)
    for name, files, shape in models:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            times, loads[name], work = benchmark(files, shape, Path(folder), stack)
        share = work / min(times[f"{runtime} tuned"] for runtime in RUNTIMES) / rate
        print_row([name, *(f"{times[key] * 1e3:.1f}" if key in times else "" for key in COLUMNS), f"{share:.0%}"])
        if OPENCV in times:
            ratios[name] = gains(times)
    print(f"\nTimes as fast as {OPENCV}, geometric mean and worst:")
    for form in next(iter(ratios.values()), ()):
        each = [ratio[form] for ratio in ratios.values()]
        print(f"  {form}: {statistics.geometric_mean(each):.2f}, {min(each):.2f}")
    keys = [OPENCV, "drop-in", "ORT tuning", "OV tuning"]
    print("\nSeconds to read and run once, and to convert with --tune:\n")
    print_row(["seconds", *keys], header=True)
    for name, times in loads.items():
        print_row([name, *(f"{times[key]:.2f}" if key in times else "" for key in keys)])
    if given.plot:
        plot(ratios, given.plot)


if __name__ == "__main__":
    main()
