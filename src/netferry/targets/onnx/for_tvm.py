"""ONNX as TVM's Relax front end takes it."""

from netferry import ops
from netferry.targets.legalize import Table
from netferry.targets.onnx.consumers import PLAIN, Consumer
from netferry.targets.onnx.other_runners import Tvm

TABLE = Table(PLAIN)

# It has no Loop, and its NonMaxSuppression declares more rows than it gives, so nothing can safely follow one.
TABLE.rejects(ops.Suppress, needs="to be done outside the file, with --head boxes")
# It divides by the size less one.
TABLE.rejects(ops.Bilinear, when=lambda op, node, options: op.coordinates == "align_corners" and 1 in op.size)

CONSUMER = Consumer("TVM", TABLE, (), Tvm)
