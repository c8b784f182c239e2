"""ONNX as ONNX Runtime takes it."""

from netferry.targets.legalize import Table
from netferry.targets.onnx.consumers import PLAIN, Consumer

TABLE = Table(PLAIN)

CONSUMER = Consumer("ONNX Runtime", TABLE)
