"""Every op, and random networks, in real PyTorch."""

import pytest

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
