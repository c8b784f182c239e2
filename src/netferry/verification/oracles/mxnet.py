"""MXNet itself, in a Python that has it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from netferry.ir import Array
from netferry.readers.loading import Loaded
from netferry.system import child


def run(loaded: Loaded, feeds: Mapping[str, Array], python: Path) -> tuple[str, dict[str, Array]]:
    """Its version, and the result of each node that netferry built."""
    from netferry.readers.mxnet import detection, mathematics
    from netferry.readers.mxnet.graph import Graph

    files, network = loaded.files, loaded.network
    graph = Graph(files.model)
    # An ending's output may have the name of the node that it replaced.
    endings = {name for name, meaning in network.meanings.items() if meaning.kind in ("boxes", "scores", "detections")}
    links = {name: link for name in network.taps if name not in endings and (link := graph.link(name))}
    process = child.shared(python, Path(__file__).with_name("in_mxnet.py"), "MXNet")
    try:
        reply = process.call(
            "run",
            symbol=files.model.text(),
            weights=str(files.require_weights().path),
            heads=list(links.values()),
            labelled=graph.of_kind(mathematics.LABELLED, range(len(graph.nodes))),
            feeds=dict(feeds),
        )
    except child.ChildFailed as error:
        said = [line for line in error.args[0].splitlines() if line.strip() and not line.startswith((" ", "Stack"))]
        raise files.model.error(f"MXNet cannot run it: {' '.join(said)[:1000]}") from None
    tensors = dict(zip(links, reply["results"], strict=True))
    for name, (index, _) in links.items():
        if (source := graph.nodes[graph.uncopied(index)]).op in detection.MULTIBOX:
            tensors[name] = _without_leftovers(tensors[name], detection.most_rows(source))
    return reply["version"], tensors


def _without_leftovers(rows: Array, count: int | None) -> Array:
    """MXNet leaves old values beside the class -1 of the rows that `nms_topk` cuts."""
    is_cut = (np.arange(rows.shape[1]) >= (count or rows.shape[1]))[:, None]
    return np.where(is_cut & (rows[..., :1] < 0), np.float32(-1), rows)
