"""Where OpenVINO's own operations are exact, and where its CPU plugin is wrong. IR and ONNX for it share this."""

import numpy as np

from netferry import ops
from netferry.ir import FLOAT, Context, Node, rule
from netferry.options import WriteOptions
from netferry.passes.suppression_loop import suppress_in_a_loop
from netferry.targets.legalize import Table
from netferry.targets.shared.native_detection import flatten_operands

FAULTS = Table()


def _is_permutation(node: Node) -> bool:
    if not isinstance(node.op, ops.Gather):
        return False
    x, indices = node.inputs
    if indices.weights is None or indices.shape != (x.shape[node.op.axis],):
        return False
    return len(np.unique(indices.weights.read())) == indices.shape[0]


FAULTS.rejects(ops.Gather, when=lambda op, node, options: _is_permutation(node))


@rule("Gave the indices a second axis, as OpenVINO folds a plain permutation into the next convolution wrongly.")
def hide_permutation(node: Node, context: Context) -> Node | None:
    if not _is_permutation(node):
        return None
    x, indices = node.inputs
    return ops.reshape(node.op(x, ops.reshape(indices, 1, -1)), *node.shape)


DETOURS = (hide_permutation, flatten_operands, suppress_in_a_loop)


def quantizes_exactly(op: ops.FakeQuantize, node: Node, options: WriteOptions) -> bool:
    """Equal input bounds give NaN and inverted ones other steps. Two levels invite a faulty binary convolution."""
    x, low, high, out_low, out_high = node.inputs
    if not (low.weights and high.weights and out_low.weights and out_high.weights):
        return False
    rising = (low.weights.read() < high.weights.read()).all()
    return bool(rising and op.levels > 2 and node.shape == x.shape and node.dtype == FLOAT)
