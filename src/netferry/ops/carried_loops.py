"""Bounds the loops of a carried model while onnx's reference implementation evaluates it."""

import itertools
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from netferry.ir import Array
from netferry.system import limits

_DOMAIN = "netferry"
_ALWAYS = "netferry/always"


class TooManyTrips(Exception):
    """The model's loops, taken together, go over the limit."""


def _keeps_condition(body: GraphProto) -> bool:
    """Whether only the trip count can end the loop."""
    given, result = body.input[1].name, body.output[0].name
    copies = (node for node in body.node if node.op_type == "Identity")
    return given == result or any((node.input[0], node.output[0]) == (given, result) for node in copies)


def _count_trips(loop: NodeProto, body: GraphProto) -> None:
    # The reference implementation takes an absent condition for false.
    loop.input[1] = loop.input[1] or _ALWAYS
    promised = loop.input[0] if _keeps_condition(body) else ""
    inputs = [promised or body.input[0].name]
    body.node.insert(0, helper.make_node("Trip", inputs, ["netferry/trip"], domain=_DOMAIN))


def evaluator(model: ModelProto) -> ReferenceEvaluator:
    """For one run. It changes the model: each loop's body gains a node that counts the trips."""
    made = itertools.count(1)

    class Trip(OpRun):
        op_domain = _DOMAIN

        def _run(self, at_least: Array, **_: Any) -> tuple[Array]:
            if max(next(made), np.max(at_least)) > limits.LOOP_TRIPS:
                raise TooManyTrips
            return (at_least,)

    nodes = list(model.graph.node)
    for node in nodes:
        for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
            nodes += body.node
            if node.op_type == "Loop":
                _count_trips(node, body)
    model.graph.initializer.append(numpy_helper.from_array(np.array(True), _ALWAYS))
    model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
    return ReferenceEvaluator(model, new_ops=[Trip])
