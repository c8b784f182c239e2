"""ONNX as OpenCV takes it."""

from netferry.targets.legalize import Table
from netferry.targets.onnx.consumers import PLAIN, Consumer
from netferry.targets.onnx.other_runners import OpenCv

TABLE = Table(PLAIN)

CONSUMER = Consumer("OpenCV", TABLE, runner=OpenCv)
