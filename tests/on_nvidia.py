"""`make test-gpu`: runs the conformance cases as TensorRT engines, times one against PyTorch, and writes the results.

Usage: python tests/on_nvidia.py RESULTS.json [CASE ...], where a case may be a pattern such as 'darknet/*'.
Without a card the engines are only built, if the installed TensorRT can do that. The file holds no path of yours.
"""

import io
import json
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import netferry
from netferry import cli, targets
from netferry.system import runtimes
from netferry.targets.base import RunOptions

from support import cases
from support.darknet import PICTURE

PRECISIONS = ("fp32", "fp16", "int8")
FAILURES = ("mismatch", "differs from the original", "error")
_CONFIG = "MODEL:\n  BACKBONE: {DEPTH: 50x}\nINPUT: {SIZE_TEST: [256, 128]}\n"
_WARM_UP, _ROUNDS = 10, 100


def calibration_images(folder):
    folder.mkdir()
    picture = Image.open(PICTURE).convert("RGB")
    for index in range(12):
        (ImageOps.mirror(picture) if index % 2 else picture).rotate(30 * index).save(folder / f"{index}.png")
    return folder


def _converted(case, path, *flags):
    """The exit status, and what was printed."""
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()):
        status = case.convert(path, "--json", *flags)
    if status == cli.EXIT_INTERRUPTED:
        sys.exit(status)  # The results so far are in the file.
    return status, json.loads(printed.getvalue())


def try_case(case, precision, path, images):
    """netferry's own verdict. A float32 engine is also held to what the original framework computed."""
    flags = ["--precision", precision, *(["--calibrate", images] if precision == "int8" else [])]
    status, result = _converted(case, path, *flags)
    if precision == "int8" and "--scale" in result.get("error", {}).get("message", ""):
        status, result = _converted(case, path, *flags, "--scale", "1/255")
    if error := result.get("error"):
        # Every case has a float32 engine. Float16 overflows in some, and int8 needs images and layers with weights.
        is_expected = precision != "fp32" and error["kind"] in ("usage", "input", "unsupported")
        is_expected &= "TensorRT" not in error["message"]
        return "refused" if is_expected else "error", error["message"]
    verdict = result.get("verification", result)
    if "overflows where it runs in true float16" in verdict["summary"]:
        return "refused", verdict["summary"]
    if precision == "fp32" and status == 0 and verdict["status"] != "not run":
        try:
            case.check_artefact(path)
        except (AssertionError, netferry.Error) as failure:
            return "differs from the original", str(failure)
    return verdict["status"], verdict["summary"]


def _milliseconds(function):
    times = []
    for _ in range(_WARM_UP + _ROUNDS):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[_WARM_UP:])


def time_resnet(folder, device="cuda"):
    """fast-reid's ResNet-50 on one image of 256x128. Each time includes the copies to the card and back."""
    torch = runtimes.load("torch")
    from support import resnets

    backbone = resnets.randomized(resnets.ResNet(50))
    torch.save({"model": {f"backbone.{key}": value for key, value in backbone.state_dict().items()}}, folder / "r.pth")
    (folder / "r.yml").write_text(_CONFIG)
    image = np.random.default_rng(0).uniform(0, 255, (1, 3, 256, 128)).astype(np.float32)
    want = resnets.feature_map(backbone, image).mean((2, 3)).numpy()
    results = {}
    for precision in PRECISIONS[:2]:
        path = folder / f"{precision}.engine"
        netferry.convert(folder / "r.yml", folder / "r.pth", path, precision=precision, verify=False)
        with closing(targets.open(path, RunOptions())) as engine:
            error = np.abs(engine.run({"images": image})["features"] - want).max() / np.abs(want).max()
            results[precision] = {"ms": _milliseconds(lambda: engine.run({"images": image})), "error": float(error)}
    if device == "cuda" and not torch.cuda.is_available():
        return results | {"pytorch": "not run: this PyTorch finds no GPU"}
    backbone.to(device)
    mean, std = (torch.tensor(values, device=device).view(1, 3, 1, 1) for values in (resnets.MEAN, resnets.STD))
    with torch.no_grad():
        own = _milliseconds(lambda: backbone((torch.from_numpy(image).to(device) - mean) / std).mean((2, 3)).cpu())
    speeds = {precision: each | {"times_faster": own / each["ms"]} for precision, each in results.items()}
    return speeds | {"pytorch": {"ms": own, "version": torch.__version__}}


def machine():
    card = "none"
    with suppress(OSError, subprocess.CalledProcessError):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        card = subprocess.check_output(query, text=True).strip()
    return {
        "netferry": netferry.__version__,
        "python": platform.python_version(),
        "system": platform.platform(),
        "card": card,
    }


def main(output, *patterns):
    """The exit status is 1 if anything failed, and 2 if no engine ran."""
    results = {"format_version": 1, "machine": machine(), "resnet50": None, "totals": Counter(), "cases": []}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def save():
            text = json.dumps(results, indent=1)
            for private in (scratch, cases.SUITE.absolute(), cases.ROOT, Path.home()):
                text = text.replace(json.dumps(str(private))[1:-1], "...")
            Path(output).write_text(text + "\n", encoding="utf-8")

        try:
            results["resnet50"] = time_resnet(folder)
        except netferry.Error as error:
            results["resnet50"] = f"not run: {error}"
        images = calibration_images(folder / "images")
        for case in (each.values[0] for each in cases.select(*patterns)):
            for precision in PRECISIONS:
                row = {"case": case.name, "precision": precision, "status": "crashed"}
                results["cases"].append(row)
                save()  # First, so that the file names the case in which a driver ends the process.
                row["status"], row["summary"] = try_case(case, precision, folder / "model.engine", images)
                results["totals"][row["status"]] += 1
                print(f"{case.name} {precision}: {row['status']}", flush=True)
        save()
    totals = results["totals"]
    print(f"{dict(totals)}\nResNet-50: {results['resnet50']}\nPlease send {output} back to us.")
    return 1 if any(totals[status] for status in FAILURES) else 0 if totals["verified"] else 2


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
