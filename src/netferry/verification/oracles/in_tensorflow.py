"""Runs in a Python that has TensorFlow 2, through `child.Child`."""

from __future__ import annotations

import importlib
import os
from typing import Any

os.environ.update(CUDA_VISIBLE_DEVICES="", TF_CPP_MIN_LOG_LEVEL="2")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # Without oneDNN, the CPU has no NCHW kernels.
tensorflow = importlib.import_module("tensorflow")
text_format = importlib.import_module("google.protobuf.text_format")
tf = tensorflow.compat.v1


def _tensor(name: str) -> str:
    return name if ":" in name else name + ":0"


def run(model: str, text: str | None, feeds: dict[str, Any], names: list[str]) -> dict[str, Any]:
    definition = tf.GraphDef()
    if text is None:
        with open(model, "rb") as file:
            definition.ParseFromString(file.read())
    else:
        text_format.Parse(text, definition)
    needed = tf.graph_util.extract_sub_graph(definition, [name.split(":")[0] for name in [*names, *feeds]])
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(needed, name="")
    placeholders = [op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"]
    fed = {tensor.name: False for tensor in placeholders if tensor.dtype == tf.bool}
    fed.update((_tensor(name), array) for name, array in feeds.items())
    settings = tf.ConfigProto(allow_soft_placement=True)
    with tf.Session(graph=graph, config=settings) as session:
        results = session.run({name: _tensor(name) for name in names}, fed)
    return {"version": tensorflow.__version__, "tensors": results}
