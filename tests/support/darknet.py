"""Small Darknet models for tests."""

import struct

import numpy as np

from netferry.options import ReadOptions
from netferry.readers.loading import load

from support.programs import ROOT

SHAPES = ROOT / "examples" / "shapes.cfg"
PICTURE = ROOT / "examples" / "shapes.png"
NET = "[net]\nwidth=32\nheight=32\nchannels=3\n"


def conv(filters=4, size=3, stride=1, activation="leaky", more=""):
    return f"[convolutional]\nfilters={filters}\nsize={size}\nstride={stride}\npad=1\nactivation={activation}\n{more}"


def yolo(classes=2, more=""):
    return conv(2 * (5 + classes), 1, 1, "linear") + f"[yolo]\nnum=2\nanchors=4,5,9,7\nclasses={classes}\n{more}"


def write_model(folder, text, name="net", dialect=None, low=-0.3):
    """A cfg with seeded weights of the right length beside it. Batch norms need a positive `low`."""
    cfg = folder / f"{name}.cfg"
    cfg.write_text(text, encoding="utf-8")
    cfg.with_suffix(".weights").unlink(missing_ok=True)
    needed = load(cfg, None, ReadOptions(dialect=dialect), needs_weights=False).network.facts.weights_bytes
    values = np.random.default_rng(0).uniform(low, 0.3, (needed - 20) // 4).astype("<f4")
    cfg.with_suffix(".weights").write_bytes(struct.pack("<3iq", 0, 2, 5, 0) + values.tobytes())
    return cfg
