"""What LiteRT lacks of arithmetic, and tensors with more axes than its kernels take."""

import itertools
import math
from dataclasses import replace

from netferry import ops
from netferry.ir import FLOAT, Context, Node, rule, same
from netferry.passes.vector_maths import lrn_through_slices, mish_through_sigmoid
from netferry.targets.litert.emit_tensors import BROADCAST_AXES, CUT_AXES, MOST_AXES
from netferry.targets.litert.lower_windows import padded_along
from netferry.targets.shared.transposes import transpose_in_steps

# Formula 7.1.26 of Abramowitz and Stegun, from the highest power down.
_ERF_SCALE, _ERF_TERMS = 0.3275911, (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


@rule("Rewrote Erf as a polynomial, which is good to 1.5e-7.")
def erf(node: Node, context: Context) -> Node | None:
    if not isinstance(node.op, ops.Erf) or node.dtype != FLOAT:
        return None
    [x] = node.inputs
    t = 1 / (ops.Abs()(x) * _ERF_SCALE + 1)
    series = t * _ERF_TERMS[0]
    for term in _ERF_TERMS[1:]:
        series = (series + term) * t
    magnitude = 1 - series * ops.Exp()(-x * x)
    return ops.select(x > 0, magnitude, -magnitude)


def on_integers(node: Node, context: Context) -> Node | None:
    if not isinstance(node.op, ops.Abs | ops.Relu) or node.dtype.kind != "i":
        return None
    [x] = node.inputs
    return ops.maximum(x, -x if isinstance(node.op, ops.Abs) else 0)


@rule(f"Merged the axes of {{op}}, as LiteRT broadcasts over {BROADCAST_AXES} at most.")
def merged_axes(node: Node, context: Context) -> Node | None:
    if not isinstance(node.op, ops.Binary | ops.Select) or node.rank <= BROADCAST_AXES:
        return None
    shapes = [(1,) * (node.rank - used.rank) + used.shape for used in node.inputs]
    long = [axis for axis, size in enumerate(node.shape) if not same(size, 1)]
    runs = [list(run) for _, run in itertools.groupby(long, lambda axis: [same(shape[axis], 1) for shape in shapes])]
    if len(runs) > BROADCAST_AXES:
        return node.op(*map(ops.Broadcast(node.shape), node.inputs))
    merged = ([math.prod(shape[axis] for axis in run) for run in runs] for shape in shapes)
    inputs = (ops.reshape(used, *shape) for used, shape in zip(node.inputs, merged, strict=True))
    return ops.reshape(node.op(*inputs), *node.shape)


def _around(x: Node, axis: int) -> Node:
    """With three axes, of which this is the middle one."""
    return ops.reshape(x, math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))


@rule(f"Merged the axes of {{op}}, as LiteRT takes {MOST_AXES} at most.")
def three_axes(node: Node, context: Context) -> Node | None:
    op = node.op
    if node.rank <= MOST_AXES:
        return None
    if isinstance(op, ops.Reduce) and op.axes[1:]:
        return replace(op, axes=op.axes[1:])(replace(op, axes=op.axes[:1])(*node.inputs))
    if isinstance(op, ops.Reduce):
        axis, op = op.axes[0], replace(op, axes=(1,))
    elif isinstance(op, ops.Softmax | ops.TopK | ops.Concat | ops.GatherAlong):
        axis, op = op.axis, replace(op, axis=1)
    elif isinstance(op, ops.Unary):
        axis = 0
    else:
        return None
    return ops.reshape(op(*(_around(used, axis) for used in node.inputs)), *node.shape)


@rule(f"Wrote {{op}} one axis at a time, as LiteRT takes {CUT_AXES} at most.")
def axis_by_axis(node: Node, context: Context) -> Node | None:
    if not isinstance(op := node.op, ops.Slice | ops.Pad) or node.rank <= CUT_AXES:
        return None
    [x] = node.inputs
    for axis, size in enumerate(node.shape):
        if not same(size, x.shape[axis]):
            y = _around(x, axis)
            if isinstance(op, ops.Slice):
                y = y[:, op.starts[axis] : op.stops[axis] : op.steps[axis]]
            else:
                y = padded_along(y, 1, op.before[axis], op.after[axis], op.value)
            x = ops.reshape(y, *ops.with_size(x.shape, axis, size))
    return x


RULES = (
    mish_through_sigmoid,
    lrn_through_slices,
    erf,
    on_integers,
    merged_axes,
    three_axes,
    axis_by_axis,
    transpose_in_steps,
)
