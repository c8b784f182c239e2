"""ONNX as TensorRT's parser takes it. Suppression is a loop, as not every TensorRT builds NonMaxSuppression."""

from netferry import ops
from netferry.passes.tensorrt_forms import LIMITS, SPELLINGS, BareSoftplus
from netferry.targets.legalize import Table
from netferry.targets.onnx.consumers import PLAIN, Consumer
from netferry.targets.onnx.graph import Graph
from netferry.targets.onnx.loop import LOOP

TABLE = Table(LOOP, PLAIN)
TABLE.rejects(ops.Suppress, ops.Softplus)
for limited, (lacks, needs) in LIMITS.items():
    TABLE.rejects(*limited, when=lacks, needs=needs)


@TABLE.emits(BareSoftplus)
def softplus(g: Graph, op: BareSoftplus, x: str) -> str:
    return g.add("Softplus", x)


CONSUMER = Consumer("TensorRT", TABLE, SPELLINGS)
