"""How many of a trained detector's confident detections int8 keeps, on images that calibration did not see.

    python benchmarks/int8_accuracy.py

No labelled data set ships with the project, and none is needed: the float model is the judge. The images are random
crops, mirrorings and exposures of the photographs that come with scikit-image (in the Caffe environment that
`.ci/run` makes) and matplotlib, so the held-out ones are new views of the same few scenes.
"""

import logging
import tempfile
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from common import case_files, print_row
from PIL import Image, ImageEnhance, ImageOps

import netferry

from support.programs import caffe_python

PEOPLE = ["astronaut.png", "camera.png", "grace_hopper.jpg"]
THINGS = [*PEOPLE, "chelsea.png", "coffee.png", "motorcycle_left.png"]
MODELS: dict[str, tuple[list[str], dict[str, Any]]] = {
    "darknet/trained-yolo-fastest-1.1": (THINGS, {}),
    "darknet/trained-mobilenetv2-yolo-fastest": (THINGS, {}),
    "darknet/trained-yoloface-500k-v2-boxes": (PEOPLE, {}),
    "caffe/trained-yufacedetect-v1": (PEOPLE, {"mean": (104, 117, 123)}),
}


def photograph(name: str) -> Image.Image:
    folders = [
        *caffe_python().parents[1].glob("lib/*/site-packages/skimage/data"),
        Path(matplotlib.get_data_path(), "sample_data"),
    ]
    return Image.open(next(folder / name for folder in folders if (folder / name).exists())).convert("RGB")


def write_pictures(names: list[str], folder: Path) -> None:
    """Two views side by side in each."""
    random, photographs = np.random.default_rng(0), [photograph(name) for name in names]
    for index in range(400):
        picture = Image.new("RGB", (640, 400))
        for left in (0, 320):
            view = photographs[random.integers(len(photographs))]
            cut = random.uniform(0, [0.15, 0.08, 0.15, 0.25]) * np.tile(view.size, 2)
            view = ImageOps.crop(view, tuple(cut.astype(int).tolist())).resize((320, 400))
            view = ImageOps.mirror(view) if random.random() < 0.5 else view
            picture.paste(ImageEnhance.Brightness(view).enhance(random.uniform(0.7, 1.2)), (left, 0))
        picture.save(folder / f"{index:03}.jpg", quality=92)


def main() -> None:
    logging.getLogger("netferry").setLevel(logging.ERROR)
    print_row(["model", "ONNX Runtime", "OpenVINO"], header=True)
    for name, (scenes, options) in MODELS.items():
        with tempfile.TemporaryDirectory() as folder:
            write_pictures(scenes, Path(folder))
            settings = {"precision": "int8", "calibrate": folder, "verify": False, **options}
            results = [
                netferry.convert(*case_files(name), Path(folder, out), **settings) for out in ("m.onnx", "m.xml")
            ]
        print_row([name, *(result.notes[0].partition("kept ")[2] for result in results)])


if __name__ == "__main__":
    main()
