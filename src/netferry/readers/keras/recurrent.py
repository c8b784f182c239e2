"""LSTM, GRU, SimpleRNN and Bidirectional. Further inputs are the first states."""

from netferry import ops
from netferry.errors import require, require_supported
from netferry.ir import Node, Weights, constant
from netferry.readers.keras.activations import activation
from netferry.readers.keras.call import Call, builds
from netferry.readers.keras.store import RECURRENT
from netferry.readers.shared import recurrent
from netferry.readers.shared.layout import flipped
from netferry.readers.shared.tensorflow import kernels
from netferry.readers.shared.tensorflow.tensors import Tensor

_GATES = {"LSTM": 4, "GRU": 3, "SimpleRNN": 1}


def _function(call: Call, setting: str, default: str) -> recurrent.Activation:
    function = activation(call, setting, default)
    return lambda node: function(Tensor.of(node)).plain


def _matrix(call: Call, role: str, inputs: int, outputs: int) -> Node:
    return constant(kernels.outputs_first(call.weights(role, inputs, outputs)).finite())


def _cell(call: Call, units: int) -> tuple[recurrent.Cell, list[Node]]:
    """With the bias that is added to the input's product, if there is one."""
    width = units * _GATES[call.kind]
    matrix, candidate = _matrix(call, "recurrent_kernel", units, width), _function(call, "activation", "tanh")
    if call.kind == "SimpleRNN":
        return recurrent.Plain(matrix, candidate), call.biases(width)
    gate = _function(call, "recurrent_activation", "hard_sigmoid")
    if call.kind == "LSTM":
        return recurrent.Lstm(matrix, "ifgo", gate, candidate, candidate), call.biases(width)
    reset_after = call.flag("reset_after")
    if not (reset_after and call.flag("use_bias", True)):
        return recurrent.Gru(matrix, "zrn", reset_after, None, gate, candidate), call.biases(width)
    both = call.weights("bias", 2, width).read()
    first, second = (constant(Weights.of(row).finite()) for row in both)
    return recurrent.Gru(matrix, "zrn", True, second, gate, candidate), [first]


def _run(call: Call, x: Tensor, first: tuple[Tensor, ...]) -> tuple[Node, list[Node]]:
    """The last result or, in the input's order, all of them; and the last states."""
    require_supported(call.kind in RECURRENT, f"the layer class {call.kind[:200]} is not supported")
    require_supported(call.era.major > 1, "Keras 1's recurrent layers are not supported")
    if any([call.get("dropout"), call.get("recurrent_dropout")]):
        call.require_predicting()
    units, node = call.integer("units"), x.view((0, 1, 2))
    require(units > 0 and node.shape[2], "it needs units and features")
    matrix = _matrix(call, "kernel", node.shape[2], units * _GATES[call.kind])
    cell, biases = _cell(call, units)
    require(len(first) in (0, len(cell.state_sizes)), f"it cannot start from {len(first)} states")
    driven, given = recurrent.input_terms(node, matrix, *biases), [each.plain for each in first]
    sequence, states = recurrent.unroll(cell, driven, given, time_axis=1, backwards=call.flag("go_backwards"))
    return sequence if call.flag("return_sequences") else states[0], states if call.flag("return_state") else []


@builds(*RECURRENT)
def recurrent_layer(call: Call, x: Tensor, *first: Tensor) -> list[Tensor]:
    """Run backwards, it lists its results in the order in which it made them."""
    y, states = _run(call, x, first)
    return list(map(Tensor.of, (flipped(y, 1) if y.rank == 3 and call.flag("go_backwards") else y, *states)))


@builds("Bidirectional")
def bidirectional(call: Call, x: Tensor, *first: Tensor) -> list[Tensor]:
    call.ignore("layer", "backward_layer")
    results, states, half = [], [], len(first) // 2
    for layer, given, is_second in zip(call.layer.inner, (first[:half], first[half:]), (False, True), strict=True):
        inner = call.inner(layer)
        y, last = _run(inner, x, given)
        inner.require_all_asked()
        results.append(flipped(y, 1) if y.rank == 3 and inner.flag("go_backwards") != is_second else y)
        states += last
    a, b = results
    if call.layer.config.get("merge_mode", "concat") is not None:
        mode = call.choice("merge_mode", "concat", "sum", "mul", "ave")
        total = ops.concat(results, a.rank - 1) if mode == "concat" else a * b if mode == "mul" else a + b
        results = [total / 2 if mode == "ave" else total]
    return list(map(Tensor.of, (*results, *states)))
