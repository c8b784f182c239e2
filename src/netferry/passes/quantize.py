"""Where int8 quantisers go. The ranges that they get come from calibration.

Every convolution and fully connected layer that feeds another gets int8 weights and a quantised input. The last ones,
and all the decoding after them, stay in float.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from netferry import ops
from netferry.errors import at
from netferry.ir import FLOAT, Array, Network, Node, Rewrite, Weights, constant, reachable
from netferry.ops.quantization import largest_safe_weight

_LAYERS = ops.Conv | ops.Linear
_MOVES = ops.MaxPool | ops.Upsample | ops.Slice | ops.Reshape | ops.Transpose | ops.ChannelShuffle
_CLAMPS = ops.Relu | ops.Clip


@dataclass(frozen=True)
class Plan:
    layers: frozenset[Node]
    # Each quantised tensor, with the one whose range it takes: moving values about does not change their steps.
    tensors: Mapping[Node, Node]


def plan(network: Network, *, layer_outputs: bool) -> Plan:
    """`layer_outputs` is for runtimes whose integer kernels must also write integers."""
    layers = [node for node in network.nodes if isinstance(node.op, _LAYERS) and node.dtype == FLOAT]
    body = set(reachable(layer.inputs[0] for layer in layers))
    chosen = frozenset(node for node in layers if node in body and all(used.weights for used in node.inputs[1:]))
    wanted = {layer.inputs[0] for layer in chosen}
    clamped = {
        node.inputs[0]: node
        for node in network.nodes
        if isinstance(node.op, _CLAMPS) and network.uses[node.inputs[0]] == 1
    }
    if layer_outputs:
        wanted |= {clamped.get(layer, layer) for layer in chosen}
    # Between two layers the values stay integers, through joins and residual sums too.
    for node in reversed(network.nodes):
        is_sum = isinstance(node.op, ops.Add) and not any(used.weights for used in node.inputs)
        if (node in wanted and isinstance(node.op, _MOVES | ops.Concat)) or (
            is_sum and clamped.get(node, node) in wanted
        ):
            wanted.update(used for used in node.inputs if not used.weights)
    tensors: dict[Node, Node] = {}
    for node in network.nodes:
        if node in wanted:
            tensors[node] = tensors.get(node.inputs[0], node) if isinstance(node.op, _MOVES) else node
    return Plan(chosen, tensors)


def _integers(weights: Weights, steps: Array, dtype: str) -> Node:
    """A constant as whole numbers of one step per row."""
    column, largest = steps.reshape(-1, *[1] * (len(weights.shape) - 1)), np.iinfo(dtype).max
    whole = weights.map_rows(lambda rows, which: np.rint(rows / column[which]).clip(-largest, largest), np.dtype(dtype))
    return ops.Dequantize(0)(constant(whole), constant(steps), constant(np.zeros(len(steps), dtype)))


def _quantized_weights(layer: Node, input_step: float, integer_bias: bool, may_saturate: bool) -> list[Node]:
    kernel, *stored = (used.weights for used in layer.inputs[1:] if used.weights)
    bias = stored[0] if stored else Weights.filled(kernel.shape[:1], 0)
    largest = min(127, largest_safe_weight(layer)) if may_saturate else 127
    steps = np.abs(kernel.read()).reshape(kernel.shape[0], -1).max(1) / largest
    # A nearly dead filter keeps a step at which its bias still fits the accumulator.
    steps = np.maximum(steps, np.maximum(np.abs(bias.read()) / input_step / 2**30, 1e-20)).astype(FLOAT)
    biases = [_integers(bias, steps * np.float32(input_step), "int32")] if integer_bias else layer.inputs[2:]
    return [_integers(kernel, steps, "int8"), *biases]


def quantize(
    network: Network,
    chosen: Plan,
    parameters: Callable[[Node], tuple[float, Array]],
    *,
    integer_bias: bool,
    may_saturate: bool,
) -> Network:
    """`parameters` gives a calibrated tensor's step and zero point. `may_saturate` is for runtimes on the CPU."""
    exact: dict[Node, Node] = {}
    seen: dict[Node, Node] = {}  # What its readers get.
    for node in network.nodes:
        with at(node.source):
            inputs = [seen[used] for used in node.inputs]
            if node in chosen.layers:
                input_step = parameters(chosen.tensors[node.inputs[0]])[0]
                inputs[1:] = _quantized_weights(node, input_step, integer_bias, may_saturate)
            seen[node] = exact[node] = node.op(*inputs) if inputs else node
        if node in chosen.tensors:
            # An input is no layer, so its quantiser belongs to the first layer that reads it.
            owner = node if node.inputs else next(user for user in network.nodes if node in user.inputs)
            step, zero = parameters(chosen.tensors[node])
            with at(owner.source):
                seen[node] = ops.QuantizeDequantize()(exact[node], constant(step, FLOAT), constant(zero))
    records = dict.fromkeys(
        Rewrite("quantize", "Computed in int8.", node.source) for node in exact if node in chosen.layers
    )
    return replace(
        network,
        outputs={name: exact[node] for name, node in network.outputs.items()},
        taps={name: seen[node] for name, node in network.taps.items() if node in seen},
        aliases={},
        rewrites=(*network.rewrites, *records),
    )
