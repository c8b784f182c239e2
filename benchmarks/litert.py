"""netferry's LiteRT files against those that onnx2tf makes from netferry's ONNX, side by side on one thread.

    python benchmarks/litert.py PATH/TO/onnx2tf [CASE ...]

onnx2tf needs Python 3.12, so install it in an environment of its own. Both files run in this Python's LiteRT. A time
is the least CPU time of several runs, taken in turns. Where onnx2tf's file does not run, a detector is tried again with
`--head boxes`.
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from common import EDGE_CASES, print_row

from support.cases import Case, case, netferry

TURNS, TURN_MS = 11, 25


def loaded(model: Path, image: Any) -> Any:
    interpreter = Interpreter(str(model), num_threads=1)
    interpreter.allocate_tensors()
    [port] = interpreter.get_input_details()
    interpreter.set_tensor(port["index"], np.ascontiguousarray(image.transpose(0, 2, 3, 1)))
    interpreter.invoke()
    return interpreter


def turn_of(interpreter: Any) -> float:
    runs: list[float] = []
    while sum(runs) < TURN_MS:
        start = time.process_time()
        interpreter.invoke()
        runs.append((time.process_time() - start) * 1e3)
    return min(runs)


def times(found: Case, onnx2tf: Path, *flags: str) -> list[float]:
    """Ours, and then onnx2tf's if its file runs."""
    with tempfile.TemporaryDirectory() as folder:
        with redirect_stdout(StringIO()):
            for name in ("ours.tflite", "m.onnx"):
                assert netferry("convert", *found.arguments, *flags, "--no-verify", "-o", Path(folder, name)) == 0
        # It calls the programs that were installed with it.
        environment = {**os.environ, "PATH": f"{onnx2tf.parent}{os.pathsep}{os.environ['PATH']}"}
        command = [onnx2tf, "-i", "m.onnx", "-o", "theirs", "-coion", "-osd"]
        subprocess.run(command, cwd=folder, env=environment, capture_output=True)
        interpreters = [loaded(Path(folder, "ours.tflite"), found.arrays[0])]
        with suppress(ValueError, RuntimeError):
            interpreters.append(loaded(Path(folder, "theirs", "m_float32.tflite"), found.arrays[0]))
        turns = [[turn_of(interpreter) for interpreter in interpreters] for _ in range(TURNS)]
    return [min(each) for each in zip(*turns, strict=True)]


def main(onnx2tf: str, *names: str) -> None:
    logging.getLogger("netferry").setLevel(logging.ERROR)
    print_row(["network", "netferry, ms", "onnx2tf, ms", "ratio"], header=True)
    for name in names or EDGE_CASES:
        is_detector = "yolo" in name or "ssd" in name
        for flags in [(), ("--head", "boxes")][: 1 + is_detector]:
            ours, *theirs = times(case(name), Path(onnx2tf).absolute(), *flags)
            against = [f"{theirs[0]:.3g}", f"{ours / theirs[0]:.2f}"] if theirs else ["does not run", ""]
            print_row([" ".join([name, *flags]), f"{ours:.3g}", *against])
            if theirs:
                break


if __name__ == "__main__":
    main(*sys.argv[1:])
