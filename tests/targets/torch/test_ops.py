"""Every op, and random networks, in real PyTorch."""

import numpy as np
import pytest

from netferry import ops
from netferry.targets.torch.helpers import HELPERS

from support import graphs, programs


@pytest.fixture(autouse=True)
def torch():
    return programs.module("torch")


@pytest.mark.parametrize("name", graphs.EXAMPLES)
def test_an_op_at_any_batch(name, tmp_path):
    network, other = (graphs.example(name, (batch, 8, 6, 10), (0,)) for batch in (2, 3))
    graphs.assert_target_matches(network, tmp_path / "net.py", [other])


@pytest.mark.parametrize(
    "name",
    ["MaxPool-uneven", "AveragePool", "Deconv-uneven", "Slice-Concat", "grid", "Bilinear-half_pixel", "SpaceToDepth",
     "PriorBox", "detections-nms", "detections-ssd"],
)  # fmt: skip
def test_an_op_at_any_size(name, tmp_path):
    network, other = (graphs.example(name, shape, (0, 2, 3)) for shape in [(2, 8, 6, 10), (1, 8, 10, 8)])
    graphs.assert_target_matches(network, tmp_path / "net.py", [other])


@pytest.mark.parametrize("seed", range(40))
def test_a_random_network(seed, tmp_path):
    network = graphs.random_network(seed, open_batch=seed % 2)
    graphs.assert_target_matches(network, tmp_path / "net.py", optimize=seed % 5 > 0)


@pytest.mark.parametrize(("limit", "eta"), [(3, 1), (150, 1), (1000, 1), (1000, 0.99)])
def test_suppressing_in_blocks_keeps_the_same_boxes(limit, eta, torch):
    random, scope = np.random.default_rng(limit), {"torch": torch}
    corners = random.random((2, 600, 2), np.float32)
    boxes, scores = np.dstack([corners, corners + 0.3]), random.random((2, 3, 600), np.float32).round(2)
    exec(HELPERS["suppress"], scope)
    kept = scope["suppress"](torch.from_numpy(boxes), torch.from_numpy(scores), 0.1, 0.7, limit, eta)
    np.testing.assert_array_equal(kept, ops.Suppress(0.1, 0.7, limit, eta).compute(boxes, scores))
