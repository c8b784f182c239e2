"""Where OpenVINO's own operations are exact, and where its CPU plugin is wrong. IR and ONNX for it share this."""

from netferry import ops
from netferry.ir import FLOAT, Node
from netferry.options import WriteOptions
from netferry.targets.legalize import Table
from netferry.targets.native_detection import flatten_operands

FAULTS = Table()
DETOURS = (flatten_operands,)


def quantizes_exactly(op: ops.FakeQuantize, node: Node, options: WriteOptions) -> bool:
    """Equal input bounds give NaN and inverted ones other steps. Two levels invite a faulty binary convolution."""
    x, low, high, out_low, out_high = node.inputs
    if not (low.weights and high.weights and out_low.weights and out_high.weights):
        return False
    rising = (low.weights.read() < high.weights.read()).all()
    return bool(rising and op.levels > 2 and node.shape == x.shape and node.dtype == FLOAT)
