"""ONNX as TVM takes it."""

from netferry.targets.legalize import Table
from netferry.targets.onnx.consumers import PLAIN, Consumer
from netferry.targets.onnx.other_runners import Tvm

TABLE = Table(PLAIN)

CONSUMER = Consumer("TVM", TABLE, runner=Tvm)
