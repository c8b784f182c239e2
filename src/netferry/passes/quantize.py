"""Where int8 quantisers go. The ranges that they get come from calibration.

Every convolution and fully connected layer that feeds another gets int8 weights and a quantised input. The last ones,
and all the decoding after them, stay in float. With steps s and t, and the input's zero point z:

    x = s (X - z)  and  w = t W,  so that  w x + b = s t (W (X - z) + B)  with  B = round(b / (s t))
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from netferry import ops
from netferry.errors import at
from netferry.ir import FLOAT, Array, Network, Node, Rebuild, Rewrite, Weights, constant, reachable
from netferry.ops.quantization import largest_safe_weight
from netferry.passes.integer_body import IntegerBody

_LAYERS = ops.Conv | ops.Linear
_CLAMPS = ops.Relu | ops.Clip


@dataclass(frozen=True)
class Int8Style:
    """How a runtime wants its quantisers."""

    symmetric: bool  # Activations are int8 without a zero point, and not uint8.
    layer_outputs: bool  # Its integer kernels must also write integers, and take an integer bias.
    own_inputs: bool = False  # Each layer rounds its own input, to -127..127. Whatever else reads it gets floats.
    takes: Callable[[Node], bool] = lambda layer: True  # The layers that it has integer kernels for.
    body: IntegerBody | None = None  # Its last layers and the steps between layers are integer too.

    @property
    def dtype(self) -> str:
        return "int8" if self.symmetric else "uint8"


def _keeps_steps(node: Node) -> bool:
    """Stored files list their quantisers by position, so changing this set needs a new metadata version."""
    return node.op.is_view or isinstance(node.op, ops.MaxPool | ops.Upsample | ops.ChannelShuffle)


@dataclass(frozen=True)
class Plan:
    layers: frozenset[Node]
    # Each quantised tensor, with the one whose range it takes: moving values about does not change their steps.
    tensors: Mapping[Node, Node]


def plan(network: Network, style: Int8Style) -> Plan:
    layers = [node for node in network.nodes if isinstance(node.op, _LAYERS) and node.dtype == FLOAT]
    body = set(layers if style.body else reachable(layer.inputs[0] for layer in layers))
    chosen = frozenset(node for node in layers if node in body and all(used.weights for used in node.inputs[1:]))
    chosen = frozenset(filter(style.takes, chosen))
    if style.body:
        return Plan(chosen, style.body.tensors(network, chosen))
    wanted = {layer.inputs[0] for layer in chosen}
    if style.own_inputs:
        return Plan(chosen, {node: node for node in network.nodes if node in wanted})
    clamped = {
        node.inputs[0]: node
        for node in network.nodes
        if isinstance(node.op, _CLAMPS) and network.uses[node.inputs[0]] == 1
    }
    if style.layer_outputs:
        wanted |= {clamped.get(layer, layer) for layer in chosen}
    # Between two layers the values stay integers, through joins and residual sums too.
    for node in reversed(network.nodes):
        is_sum = isinstance(node.op, ops.Add) and not any(used.weights for used in node.inputs)
        passes_on = _keeps_steps(node) or isinstance(node.op, ops.Concat)
        if (passes_on and node in wanted) or (is_sum and clamped.get(node, node) in wanted):
            wanted.update(used for used in node.inputs if not used.weights)
    tensors: dict[Node, Node] = {}
    for node in network.nodes:
        if node in wanted:
            tensors[node] = tensors.get(node.inputs[0], node) if _keeps_steps(node) else node
    return Plan(chosen, tensors)


def _integers(weights: Weights, steps: Array, dtype: str) -> Node:
    """A constant as whole numbers of one step per row."""
    column, largest = steps.reshape(-1, *[1] * (len(weights.shape) - 1)), np.iinfo(dtype).max
    whole = weights.map_rows(lambda rows, which: np.rint(rows / column[which]).clip(-largest, largest), np.dtype(dtype))
    return ops.Dequantize(0)(constant(whole), constant(steps), constant(np.zeros(len(steps), dtype)))


def _quantized_weights(layer: Node, input_step: float, style: Int8Style) -> list[Node]:
    kernel, *stored = (used.weights for used in layer.inputs[1:] if used.weights)
    bias = stored[0] if stored else Weights.filled(kernel.shape[:1], 0)
    is_signed = style.symmetric or style.body
    largest = 127 if is_signed else min(127, largest_safe_weight(layer))  # uint8 products may saturate.
    steps = np.abs(kernel.read()).reshape(kernel.shape[0], -1).max(1) / largest
    # A nearly dead filter keeps a step at which its bias still fits the accumulator.
    steps = np.maximum(steps, np.maximum(np.abs(bias.read()) / input_step / 2**30, 1e-20)).astype(FLOAT)
    biases = [_integers(bias, steps * np.float32(input_step), "int32")] if style.layer_outputs else layer.inputs[2:]
    return [_integers(kernel, steps, "int8"), *biases]


def quantize(network: Network, chosen: Plan, steps: Mapping[Node, tuple[float, int]], style: Int8Style) -> Network:
    """`steps` has each calibrated tensor's step and zero point."""
    exact: dict[Node, Node] = {}  # What each quantiser rounds. An output is not rounded.

    def build(node: Node, inputs: list[Node]) -> Node:
        if node in chosen.layers:
            input_step, _ = steps[chosen.tensors[node.inputs[0]]]
            inputs[1:] = _quantized_weights(node, input_step, style)
            if style.own_inputs:
                cut = ops.Clip(-127 * input_step, 127 * input_step)(inputs[0])
                inputs[0] = ops.QuantizeDequantize()(cut, constant(input_step, FLOAT), constant(0, style.dtype))
        new = node.op(*inputs) if inputs else node
        if node not in chosen.tensors or style.own_inputs:
            return new
        # An input is no layer, so its quantiser belongs to the first layer that reads it.
        owner = node if inputs else next(user for user in network.nodes if node in user.inputs)
        step, zero = steps[chosen.tensors[node]]
        with at(owner.location):
            rounded = ops.QuantizeDequantize()(new, constant(step, FLOAT), constant(np.array(zero).astype(style.dtype)))
        exact[rounded] = new
        return rounded

    result = Rebuild(build).network(network, lambda new: new if style.body else exact.get(new, new))
    layers = dict.fromkeys(node.location for node in network.nodes if node in chosen.layers)
    records = (Rewrite("Computed in int8.", layer) for layer in layers)
    return replace(result, inputs=network.inputs, aliases={}, rewrites=(*network.rewrites, *records))
