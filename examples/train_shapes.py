"""Trains shapes.cfg on drawn shapes, and writes shapes.weights and shapes.png beside it.

python examples/train_shapes.py        (needs PyTorch; a few minutes on one core)
"""

import struct
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

HERE = Path(__file__).parent
# These repeat shapes.cfg.
LAYERS = ((12, 2), (24, 2), (32, 2), (48, 2), (48, 1), (64, 1))
ANCHORS, CLASSES, STRIDE, SCALE_X_Y = (26, 44), 3, 16, 1.1
SIDE, STEPS, BATCH = 128, 2000, 16

Shape = tuple[int, float, float, float]  # Label, centre x, centre y, size.


def draw(random: np.random.Generator, side: int, count: int, zoom: int = 2) -> tuple[Image.Image, list[Shape]]:
    """Shapes that do not touch, on a plain ground. The picture is `zoom` times the size that they are measured in."""
    ground = random.integers(0, 256, 3)
    picture = Image.new("RGB", (side * zoom,) * 2, tuple(ground.tolist()))
    pen = ImageDraw.Draw(picture)
    shapes: list[Shape] = []
    for _ in range(count * 8):
        size, colour = random.uniform(20, 52), random.integers(0, 256, 3)
        x, y = random.uniform(size / 2, side - size / 2, 2)
        apart = all(max(abs(x - u), abs(y - v)) > (size + other) / 2 + 2 for _, u, v, other in shapes)
        if len(shapes) == count or not apart or np.abs(colour - ground).sum() < 150:
            continue
        label, fill = int(random.integers(CLASSES)), tuple(colour.tolist())
        left, top, right, bottom = (zoom * (centre + way * size / 2) for way in (-1, 1) for centre in (x, y))
        if label == 2:
            pen.polygon([(left, bottom), (right, bottom), (zoom * x, top)], fill)
        else:
            (pen.rectangle if label else pen.ellipse)((left, top, right, bottom), fill)
        shapes.append((label, x, y, size))
    return picture, shapes


def batch(random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Pictures, and for each anchor and cell: x, y, log size twice, objectness and the class."""
    pictures = np.zeros((BATCH, SIDE, SIDE, 3), np.float32)
    wanted = torch.zeros(BATCH, len(ANCHORS), SIDE // STRIDE, SIDE // STRIDE, 5 + CLASSES)
    for index in range(BATCH):
        picture, shapes = draw(random, SIDE, int(random.integers(1, 6)))
        pictures[index] = np.asarray(picture.reduce(2)) / 255
        for label, x, y, size in shapes:
            anchor = int(np.argmin(np.abs(np.log(size / np.array(ANCHORS)))))
            cell, growth = wanted[index, anchor, int(y // STRIDE), int(x // STRIDE)], np.log(size / ANCHORS[anchor])
            cell[:5] = torch.tensor([x / STRIDE % 1, y / STRIDE % 1, growth, growth, 1])
            cell[5 + label] = 1
    return torch.from_numpy(pictures).permute(0, 3, 1, 2), wanted


def loss(raw: Tensor, wanted: Tensor) -> Tensor:
    cells = raw.unflatten(1, (len(ANCHORS), -1)).permute(0, 1, 3, 4, 2)
    got, want = cells[wanted[..., 4] > 0], wanted[wanted[..., 4] > 0]
    boxes = torch.cat([got[:, :2].sigmoid() * SCALE_X_Y - (SCALE_X_Y - 1) / 2, got[:, 2:4]], 1)
    presence = cross_entropy(cells[..., 4], wanted[..., 4], reduction="sum")
    labels = cross_entropy(got[:, 5:], want[:, 5:], reduction="sum")
    return (3 * (boxes - want[:, :4]).abs().sum() + presence + labels) / BATCH


def main() -> None:
    torch.manual_seed(0)
    random, channels, blocks, stored = np.random.default_rng(0), 3, [], []
    for filters, stride in LAYERS:
        conv, norm = nn.Conv2d(channels, filters, 3, stride, 1, bias=False), nn.BatchNorm2d(filters)
        blocks += [conv, norm, nn.LeakyReLU(0.1)]
        stored += [norm.bias, norm.weight, norm.running_mean, norm.running_var, conv.weight]
        channels = filters
    head = nn.Conv2d(channels, len(ANCHORS) * (5 + CLASSES), 1)
    model = nn.Sequential(*blocks, head)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=STEPS)
    for step in range(STEPS):
        pictures, wanted = batch(random)
        error = loss(model(pictures), wanted)
        optimizer.zero_grad()
        error.backward()
        optimizer.step()
        schedule.step()
        if step % 200 == 0:
            print(f"step {step}: loss {error.item():.2f}", flush=True)
    values = b"".join(part.detach().numpy().astype("<f4").tobytes() for part in [*stored, head.bias, head.weight])
    (HERE / "shapes.weights").write_bytes(struct.pack("<3iq", 0, 2, 5, STEPS * BATCH) + values)
    draw(np.random.default_rng(197), 160, 6, zoom=6)[0].reduce(2).save(HERE / "shapes.png", optimize=True)


if __name__ == "__main__":
    main()
