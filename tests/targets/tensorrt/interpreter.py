"""Executes a TensorRT network definition in NumPy, reading it back through TensorRT's own API."""

import itertools

import numpy as np

from targets.tensorrt import moving_layers  # noqa: F401 (It adds to LAYERS.)
from targets.tensorrt.layers import LAYERS


def _inputs(layer):
    return [layer.get_input(index) for index in range(layer.num_inputs)]


def _outputs(layer):
    return [layer.get_output(index) for index in range(layer.num_outputs)]


class Interpreter:
    """Float16 layers compute in float32 and round their results, as a GPU's do."""

    def __init__(self, trt, network):
        self.trt, self.network = trt, network
        self.layers = [network.get_layer(index) for index in range(network.num_layers)]
        # On an activation or a pooling layer, `type` changes its meaning with the class.
        self.kinds = {layer: trt.ILayer.type.__get__(layer).name for layer in self.layers}
        self.inputs = [network.get_input(index) for index in range(network.num_inputs)]
        for layer, kind in self.kinds.items():
            boundaries = {
                "TRIP_LIMIT": "ITripLimitLayer",
                "LOOP_OUTPUT": "ILoopOutputLayer",
                "RECURRENCE": "IRecurrenceLayer",
            }
            layer.__class__ = getattr(trt, boundaries.get(kind) or LAYERS[kind][0])
        self.makers = {tensor: layer for layer in self.layers for tensor in _outputs(layer)}

    def of_kind(self, *kinds):
        return [layer for layer, kind in self.kinds.items() if kind in kinds]

    def run(self, feeds):
        values = {}
        for tensor in self.inputs:
            self._store(tensor, feeds[tensor.name], values)
        outputs = [self.network.get_output(index) for index in range(self.network.num_outputs)]
        with np.errstate(all="ignore"):
            return {tensor.name: self._value(tensor, values) for tensor in outputs}

    def _store(self, tensor, value, values):
        values[tensor] = value = np.asarray(value).astype(self.trt.nptype(tensor.dtype), copy=False)
        assert all(size in (-1, got) for size, got in zip(tensor.shape, value.shape, strict=True)), tensor.name

    def _value(self, wanted, values):
        pending = [wanted]
        while pending:
            if pending[-1] in values:
                pending.pop()
                continue
            layer = self.makers[pending[-1]]
            if self.kinds[layer] == "LOOP_OUTPUT":
                self._loop(layer, values)
            elif missing := [tensor for tensor in _inputs(layer) if tensor is not None and tensor not in values]:
                pending += missing
            else:
                arrays = [values.get(tensor) for tensor in _inputs(layer)]
                arrays = [x.astype(np.float32) if x is not None and x.dtype == np.float16 else x for x in arrays]
                results = LAYERS[self.kinds[layer]][1](layer, *arrays)
                for pair in zip(_outputs(layer), results if isinstance(results, tuple) else [results], strict=True):
                    self._store(*pair, values)
        return values[wanted]

    def _loop(self, output, values):
        def boundary(kind):
            return [layer for layer in self.of_kind(kind) if layer.loop is output.loop]

        [limit], recurrences = boundary("TRIP_LIMIT"), boundary("RECURRENCE")
        assert (limit.kind.name, output.kind.name) == ("WHILE", "LAST_VALUE")
        inside = {layer.get_output(0) for layer in recurrences}
        for layer in self.layers:
            if self.kinds[layer] != "LOOP_OUTPUT" and inside.intersection(_inputs(layer)):
                inside.update(_outputs(layer))
        carried = [self._value(layer.get_input(0), values) for layer in recurrences]
        for trip in itertools.count():
            assert trip < 100_000
            for tensor in inside:
                values.pop(tensor, None)
            for layer, value in zip(recurrences, carried, strict=True):
                self._store(layer.get_output(0), value, values)
            if not self._value(limit.get_input(0), values):
                break
            carried = [self._value(layer.get_input(1), values) for layer in recurrences]
        self._store(output.get_output(0), values[output.get_input(0)], values)
