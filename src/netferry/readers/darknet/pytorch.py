"""The sections of the PyTorch projects that read cfgs: YOLOR, PyTorch_YOLOv4 and SpursLipu's toolkit."""

from collections.abc import Callable

import numpy as np

from netferry import ops
from netferry.errors import require, warn
from netferry.ir import Node, constant, shape_text
from netferry.readers.darknet import joins, spatial
from netferry.readers.darknet.activations import hard_sigmoid
from netferry.readers.darknet.layer import Layer


def _learnt(layer: Layer, name: str, *shape: int) -> Node:
    cause = f"the weights of this [{layer.section.name}] are kept only in PyTorch checkpoints"
    require(not layer.store.is_flat, cause, "Give the .pt file")
    return constant(layer.take(*shape, name=name))


def implicit(layer: Layer) -> Node:
    return _learnt(layer, "implicit", 1, layer.count("filters"), 1, 1)


def _with_source(layer: Layer, combine: Callable[[Node, Node], Node]) -> Node:
    x, source = layer.input, joins.sources_of(layer, "from")[0]
    if any(size not in (1, wanted) for size, wanted in zip(source.shape, x.shape, strict=True)):
        raise layer.error("from", f"it cannot apply {shape_text(source.shape[1:])} to {shape_text(x.shape[1:])}")
    return combine(x, source)


def shift_channels(layer: Layer) -> Node:
    return _with_source(layer, ops.Add())


def control_channels(layer: Layer) -> Node:
    return _with_source(layer, ops.Mul())


def route_lhalf(layer: Layer) -> Node:
    parts = joins.sources_of(layer, "layers")
    joins.require_one_size(layer, "layers", parts)
    return ops.concat([x[:, : x.shape[1] // 2] for x in parts], 1)


def squeeze_and_excite(layer: Layer) -> Node:
    x, channels = layer.input, layer.input.shape[1]
    if not layer.text("reduction") and layer.count("filters", channels) != channels:
        raise layer.error("filters", f"`filters` must be the {channels} channels of the layer before")
    hidden = channels // layer.count("reduction", 4)
    require(hidden, f"{channels} channels are too few to reduce")
    squeeze = constant(layer.take(hidden, channels, name="se.fc.0.weight"))
    excite = constant(layer.take(channels, hidden, name="se.fc.2.weight"))
    gates = ops.Linear()(ops.Relu()(ops.Linear()(ops.flatten(ops.ReduceMean((2, 3))(x)), squeeze)), excite)
    return x * ops.reshape(hard_sigmoid(gates), x.shape[0], channels, 1, 1)


def maxpool(layer: Layer) -> Node:
    """They pad tiny YOLO's last pooling with zeros, which can win."""
    x, size, stride = layer.input, layer.count("size"), layer.count("stride")
    if (size, stride) == (2, 1):
        x = ops.Pad((0, 0, 0, 0), (0, 0, 1, 1))(x)
    return ops.MaxPool(ops.Window.square(size, stride, (size - 1) // 2))(x)


def shortcut(layer: Layer) -> Node:
    y, sources = layer.input, joins.sources_of(layer, "from")
    joins.require_one_size(layer, "from", [y, *sources])
    if layer.text("activation", "linear") != "linear":
        cause = f"{layer.dialect.title} applies no activation in [shortcut], so none is applied here"
        warn(cause, location=layer.location_of("activation"))
    if layer.text("weights_type"):
        count = len(sources) + 1
        factors = ops.Sigmoid()(_learnt(layer, "w", count)) * (2 / count)
        y, *sources = (x * factors[index : index + 1] for index, x in enumerate([y, *sources]))
    for source in sources:
        y = joins.on_shared_channels(y, source, ops.Add())
    return y


def reorg(layer: Layer) -> Node:
    """YOLOR's takes the pixels of each 2x2 block column by column. The other projects have none."""
    if not layer.is_yolor:
        return spatial.reorg(layer)
    x = layer.input
    order = np.arange(4 * x.shape[1]).reshape(4, -1)[[0, 2, 1, 3]]
    return ops.take(ops.SpaceToDepth(2)(x), order.ravel(), 1)
