"""Ports in a target's own layouts, and `--layout source`."""

import pytest

from netferry.ir import Layout
from netferry.options import ReadOptions
from netferry.passes.port_layouts import with_port_layouts
from netferry.readers.loading import load

from support.darknet import SHAPES


@pytest.mark.parametrize(
    ("option", "batch", "letters"),
    [("nchw", True, "NHWC"), ("source", True, "NCHW"), ("nchw", False, "HWC"), ("source", False, "CHW")],
)
def test_layout_source_keeps_the_order_of_the_axes(option, batch, letters):
    source = load(SHAPES, None, ReadOptions(layout=option, head="none")).network
    ports = {**source.inputs, **source.outputs}
    network = with_port_layouts(source, dict.fromkeys(ports, Layout((0, 2, 3, 1), batch)))
    assert [network.input_meaning(name).layout for name in network.inputs] == [letters]
    for name, node in {**network.inputs, **network.outputs}.items():
        assert node.shape == tuple(ports[name].shape["NCHW".index(letter)] for letter in letters)
