"""Where int8 quantisers go. The ranges that they get come from calibration.

A convolution or fully connected layer gets int8 weights and a quantised input. The decoding after the last layers stays
in float. With steps s and t, and the input's zero point z:

    x = s (X - z)  and  w = t W,  so that  w x + b = s t (W (X - z) + B)  with  B = round(b / (s t))

Rounding moves the weights by e = t W - w, and so the result by e x. The bias takes back the mean of that.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from netferry import ops
from netferry.errors import at
from netferry.ir import FLOAT, Array, Network, Node, Rebuild, Weights, constant, reachable
from netferry.ops.quantization import largest_safe_weight
from netferry.passes.equalize import is_layer
from netferry.passes.integer_body import IntegerBody as IntegerBody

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
    metadata_bytes: int | None = None  # The room that its file has for recording the quantisers, if that is limited.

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

    @property
    def ordered(self) -> list[Node]:
        return sorted(self.layers, key=lambda layer: layer.serial)

    @property
    def ranged(self) -> list[Node]:
        """The tensors that need a range."""
        return list(dict.fromkeys(self.tensors.values()))


def possible(network: Network, style: Int8Style) -> list[Node]:
    """The layers that could be int8."""
    return [node for node in network.nodes if is_layer(node) and style.takes(node)]


def last_layers(network: Network) -> set[Node]:
    """Those that feed no other layer."""
    layers = [node for node in network.nodes if isinstance(node.op, _LAYERS) and node.dtype == FLOAT]
    return set(layers).difference(reachable(layer.inputs[0] for layer in layers))


def plan(network: Network, style: Int8Style, layers: Collection[Node] | None = None) -> Plan:
    """For these layers, or else as in the first release: for all but the last ones."""
    if layers is None:
        layers = set(possible(network, style)).difference(() if style.body else last_layers(network))
    chosen = frozenset(layers)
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


def largest_weight(layer: Node, style: Int8Style) -> int:
    is_signed = style.symmetric or style.body
    return 127 if is_signed else min(127, largest_safe_weight(layer))  # uint8 products may saturate.


def _balanced(values: Array, largest: int) -> Array:
    """Rounded so that each window's errors nearly sum to zero. Neighbouring pixels are alike, so they cancel."""
    windows = values.reshape(*values.shape[:2], -1)
    whole = np.rint(windows)
    errors = (windows - whole).astype(float)
    short = np.rint(errors.sum(2, keepdims=True))
    can_move = np.abs(whole + np.sign(short)) <= largest
    places = np.where(can_move, -errors * np.sign(short), 1).argsort(2, kind="stable").argsort(2, kind="stable")
    return np.asarray(whole + np.sign(short) * (can_move & (places < np.abs(short)))).reshape(values.shape)


def _integers(weights: Weights, steps: Array, dtype: str, rounding: Callable[[Array], Array] = np.rint) -> Weights:
    """Whole numbers of one step per row."""
    column, largest = steps.reshape(-1, *[1] * (len(weights.shape) - 1)), np.iinfo(dtype).max
    return weights.map_rows(lambda rows, which: rounding(rows / column[which]).clip(-largest, largest), np.dtype(dtype))


def _dequantized(whole: Weights, steps: Array) -> Node:
    return ops.Dequantize(0)(constant(whole), constant(steps), constant(np.zeros(len(steps), whole.dtype)))


def _mean_shift(kernel: Array, whole: Array, steps: Array, means: Array) -> Array:
    """What rounding a kernel adds to each filter's result, on average."""
    groups = len(means) // kernel.shape[1]
    before, after = (each.reshape(*each.shape[:2], -1).sum(2, np.float32) for each in (kernel, whole))
    errors = (after * steps[:, None] - before).reshape(groups, -1, kernel.shape[1])
    return np.asarray(np.einsum("gfc,gc->gf", errors, means.reshape(groups, -1))).reshape(-1)


def _quantized_weights(
    layer: Node, input_step: float, style: Int8Style, means: Mapping[Node, Array] | None
) -> list[Node]:
    kernel, *stored = (used.weights for used in layer.inputs[1:] if used.weights)
    bias, biases = stored[0] if stored else Weights.filled(kernel.shape[:1], 0), layer.inputs[2:]
    values, largest = kernel.read(), largest_weight(layer, style)
    steps = np.abs(values).reshape(kernel.shape[0], -1).max(1) / largest
    # A nearly dead filter keeps a step at which its bias still fits the accumulator.
    steps = np.maximum(steps, np.maximum(np.abs(bias.read()) / input_step / 2**30, 1e-20)).astype(FLOAT)
    is_balanced = means is not None and math.prod(kernel.shape[2:]) > 1
    whole = _integers(kernel, steps, "int8", partial(_balanced, largest=largest) if is_balanced else np.rint)
    if means:
        whole = Weights.of(whole.read())
        bias = Weights.of(bias.read() - _mean_shift(values, whole.read(), steps, means[layer]), FLOAT)
        biases = (constant(bias),)
    if style.layer_outputs:
        bias_steps = steps * np.float32(input_step)
        biases = (_dequantized(_integers(bias, bias_steps, "int32"), bias_steps),)
    return [_dequantized(whole, steps), *biases]


def quantize(
    network: Network,
    chosen: Plan,
    steps: Mapping[Node, tuple[float, int]],
    style: Int8Style,
    means: Mapping[Node, Array] | None = None,
) -> Network:
    """`steps` has each calibrated tensor's step and zero point, and `means` each layer's mean input, if that is known.

    With None for `means` each weight goes to its nearest integer, as in the files of the first release.
    """
    exact: dict[Node, Node] = {}  # What each quantiser rounds. An output is not rounded.

    def build(node: Node, inputs: list[Node]) -> Node:
        if node in chosen.layers:
            input_step, _ = steps[chosen.tensors[node.inputs[0]]]
            inputs[1:] = _quantized_weights(node, input_step, style, means)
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
    layers = (layer.location for layer in chosen.ordered)
    return replace(result, inputs=network.inputs, aliases={}).with_rewrite("Computed in int8.", layers)
