"""Teaches a Darknet detector new classes in PyTorch, brings it back, and measures the gain.

python examples/fine_tune.py FOLDER        (needs the torch and evaluate extras; a minute or two on a CPU)

FOLDER/train and FOLDER/valid hold images, with Darknet's labels beside them. If they are missing, diamonds and
hourglasses are drawn there, which the demo's detector has never seen.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from yolo_training import Sample, draw, save, to_pytorch, train

import netferry

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", type=Path)
parser.add_argument(
    "--cfg", type=Path, default=Path(__file__).with_name("shapes.cfg"), help="with its weights beside it"
)
parser.add_argument("--classes", type=int, default=2)
parser.add_argument("--steps", type=int, default=500)
given = parser.parse_args()
folder, random = given.folder, np.random.default_rng(0)
torch.manual_seed(0)

for part, count in {"train": 300, "valid": 40}.items():
    if not (folder / part).exists():
        (folder / part).mkdir(parents=True)
        for index in range(count):
            image, boxes = draw(random, ["diamond", "hourglass"], 160, 4)
            image.save(folder / part / f"{index}.png")
            (folder / part / f"{index}.txt").write_text("".join(" ".join(map(str, box)) + "\n" for box in boxes))

net, heads, size = to_pytorch(given.cfg, None, folder, given.classes)
paths = sorted(path for path in (folder / "train").iterdir() if path.suffix.lower() in (".jpg", ".jpeg", ".png"))


def sample() -> Sample:
    path = paths[random.integers(len(paths))]
    rows = [line.split() for line in path.with_suffix(".txt").read_text().splitlines() if line.strip()]
    return Image.open(path).convert("RGB").resize(size), [(int(label), *map(float, box)) for label, *box in rows]


train(net, heads, sample, given.steps, 5e-3)
for name, tuned in {"before": None, "after": save(net, folder)}.items():
    netferry.convert(given.cfg, output=folder / f"{name}.onnx", classes=given.classes, tuned=tuned)
    result = netferry.evaluate(folder / f"{name}.onnx", image=folder / "valid")
    print(f"AP50 {name}: {result.metrics['ap50']:.2f}")
