"""netferry's ncnn files against those that pnnx makes from netferry's ONNX, side by side on one thread.

    python benchmarks/ncnn_speed.py PATH/TO/pnnx [CASE ...]

`pip install --no-deps --target DIR pnnx` puts the program at DIR/pnnx/pnnx. Each file runs in a child of its own, as
some of pnnx's crash ncnn. A time is the least CPU time of several runs, taken in turns. Where pnnx's file does not run,
a detector is tried again with `--head boxes`.
"""

import logging
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
from common import EDGE_CASES, print_row

from support.cases import Case, case, netferry

TURNS, TURN_MS = 15, 40
_loaded: dict[Path, Any] = {}


def milliseconds(model: Path, image: Any) -> float:
    if model not in _loaded:
        net = _loaded[model] = ncnn.Net()
        net.opt.num_threads = 1
        if net.load_param(str(model)) or net.load_model(str(model.with_suffix(".bin"))):
            raise ValueError("it does not load")
    net, start = _loaded[model], time.process_time()
    with net.create_extractor() as extractor:
        extractor.input(net.input_names()[0], ncnn.Mat(image).clone())
        if any(extractor.extract(name)[0] for name in net.output_names()):
            raise ValueError("it does not run")
    return (time.process_time() - start) * 1e3


def turn_of(model: Path, image: Any) -> float:
    runs = [milliseconds(model, image)]
    while sum(runs) < TURN_MS:
        runs.append(milliseconds(model, image))
    return min(runs)


def times(found: Case, pnnx: str, *flags: str) -> list[float | None]:
    """Ours, and then pnnx's."""
    image = np.ascontiguousarray(found.arrays[0][0])
    own = found.spec.get("args", [])
    own = [word for before, word in zip(["", *own], own, strict=False) if "--input-shape" not in (before, word)]
    arguments = [*found.files, *own, *flags, "--no-verify", "--input-shape", "x".join(map(str, (1, *image.shape)))]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        with redirect_stdout(StringIO()):
            for name in ("ours.param", "m.onnx"):
                assert netferry("convert", *arguments, "-o", Path(folder, name)) == 0
        subprocess.run([pnnx, "m.onnx", "fp16=0"], cwd=folder, capture_output=True)
        models = [Path(folder, name) for name in ("ours.param", "m.ncnn.param")]
        children = {model: stack.enter_context(ProcessPoolExecutor(1)) for model in models}
        runs: dict[Path, list[float]] = {model: [] for model in models}
        for turn in range(TURNS):
            for model in (model for model in models if len(runs[model]) == turn):
                with suppress(ValueError, BrokenProcessPool):
                    runs[model].append(children[model].submit(turn_of, model, image).result())
    return [min(each) if len(each) == TURNS else None for each in runs.values()]


def main(pnnx: str, *names: str) -> None:
    logging.getLogger("netferry").setLevel(logging.ERROR)
    print_row(["network", "netferry, ms", "pnnx, ms", "ratio"], header=True)
    for name in names or EDGE_CASES:
        is_detector = "yolo" in name or "ssd" in name
        for flags in [(), ("--head", "boxes")][: 1 + is_detector]:
            ours, theirs = times(case(name), str(Path(pnnx).resolve()), *flags)
            assert ours
            against = [f"{theirs:.1f}", f"{ours / theirs:.2f}"] if theirs else ["does not run", ""]
            print_row([" ".join([name, *flags]), f"{ours:.1f}", *against])
            if theirs:
                break


if __name__ == "__main__":
    main(*sys.argv[1:])
