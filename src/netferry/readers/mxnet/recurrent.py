"""The fused RNN operator. Its sequences are [time, batch, features], and one vector holds all its weights."""

import math

from netferry import ops
from netferry.errors import require, require_supported
from netferry.ir import Node, shape_text
from netferry.readers.mxnet.operators import choice, operator
from netferry.readers.shared import recurrent
from netferry.readers.shared.layout import with_new_axis

_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}
_MOST_LAYERS = 64


class _Parameters:
    """Hands out the vector's values in order."""

    def __init__(self, vector: Node) -> None:
        self._vector, self.taken = ops.reshape(vector, -1), 0

    def take(self, *shape: int) -> Node:
        start, self.taken = self.taken, self.taken + math.prod(shape)
        require(self.taken <= self._vector.shape[0], "it has too few weights for its options and its input")
        return ops.reshape(self._vector[start : self.taken], *shape)


def _cell(mode: str, matrix: Node, bias: Node, recurrent_bias: Node) -> tuple[recurrent.Cell, Node]:
    """With the bias that goes with the input."""
    if mode == "gru":
        return recurrent.Gru(matrix, "rzn", reset_after=True, recurrent_bias=recurrent_bias), bias
    if mode == "lstm":
        return recurrent.Lstm(matrix, "ifgo"), bias + recurrent_bias
    return recurrent.Plain(matrix, ops.Relu() if mode == "rnn_relu" else ops.Tanh()), bias + recurrent_bias


@operator("RNN")
def rnn(
    x: Node, parameters: Node, hidden: Node, memory: Node | None = None, *, state_size: int, num_layers: int, mode: str,
    bidirectional: bool = False, p: float = 0.0, state_outputs: bool = False, projection_size: int = 0,
    lstm_state_clip_min: float | None = None, lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False, use_sequence_length: bool = False,
) -> list[Node]:  # fmt: skip
    is_clipped = lstm_state_clip_min is not None or lstm_state_clip_max is not None
    is_plain = not (projection_size or use_sequence_length or is_clipped)
    require_supported(is_plain, "projections, clipped states and sequence lengths are not supported")
    require(x.rank == 3, f"it needs time, a batch and features, and its input is {shape_text(x.shape)}")
    require(0 < num_layers <= _MOST_LAYERS and state_size > 0, "its `num_layers` or `state_size` is out of range")
    rows, ways = _GATES[choice("mode", mode, *_GATES)] * state_size, 1 + bidirectional
    given = [hidden, memory] if memory else [hidden]
    require(len(given) == 1 + (mode == "lstm"), f"it cannot take {len(given)} states")
    states = [ops.Broadcast((num_layers * ways, x.shape[1], state_size))(state) for state in given]
    stored = _Parameters(parameters)
    widths = [x.shape[2]] * ways + [state_size * ways] * (ways * (num_layers - 1))
    matrices = [(stored.take(rows, width), stored.take(rows, state_size)) for width in widths]
    biases = [(stored.take(rows), stored.take(rows)) for _ in widths]
    require(stored.taken == math.prod(parameters.shape), "it has too many weights for its options and its input")
    finals = []
    for layer in range(num_layers):
        results = []
        for index in range(layer * ways, (layer + 1) * ways):
            cell, bias = _cell(mode, matrices[index][1], *biases[index])
            driven = recurrent.input_terms(x, matrices[index][0], bias)
            first = [recurrent.at_step(state, index, 0) for state in states]
            y, last = recurrent.unroll(cell, driven, first, time_axis=0, backwards=index % ways == 1)
            results.append(y)
            finals.append([with_new_axis(state, 0) for state in last])
        x = ops.concat(results, 2)
    return [x, *(ops.concat(parts, 0) for parts in zip(*finals, strict=True))] if state_outputs else [x]
