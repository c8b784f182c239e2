"""Time and memory of `netferry convert`, against the floor: copying the weights, plus importing NumPy and onnx.

python benchmarks/conversion.py
"""

import statistics
import sys
import tempfile
from pathlib import Path

from common import NETFERRY, case_files, measure, print_row

CASES = {
    "darknet/ab-yolov4": ["--input-shape", "1x3x416x416"],
    "caffe/vgg-16": ["--input-shape", "1x3x224x224"],
    "caffe/resnet-50": [],
    "fastreid/sbs-r50-ibn": [],
    "mxnet/insightface-r50": ["--input-shape", "1x3x112x112"],
}
ROUNDS = 3


def main() -> None:
    print_row(["network", "weights", "floor", "`--no-verify`", "peak memory", "verified"], header=True)
    for name, flags in CASES.items():
        model, weights = case_files(name)
        rounds = []
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as folder:
                convert = [*NETFERRY, "convert", model, weights, *flags, "-o"]
                floor = measure(["cp", weights, folder])[0] + measure([sys.executable, "-c", "import numpy, onnx"])[0]
                plain, memory = measure([*convert, Path(folder, "a.onnx"), "--no-verify"])
                rounds.append((floor, plain, memory, measure([*convert, Path(folder, "b.onnx")])[0]))
        floor, plain, memory, verified = map(statistics.median, zip(*rounds, strict=True))
        times = [f"{seconds:.2f} s ({seconds / floor:.1f}x)" for seconds in (plain, verified)]
        size = f"{Path(weights).stat().st_size / 1e6:.0f} MB"
        print_row([name.partition("/")[2], size, f"{floor:.2f} s", times[0], f"{memory:.0f} MB", times[1]])


if __name__ == "__main__":
    main()
