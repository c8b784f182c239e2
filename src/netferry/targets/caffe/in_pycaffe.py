"""Runs in the Python that has pycaffe, through `child.Child`. It holds one network at a time."""

from __future__ import annotations

import os
from typing import Any

os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112

import caffe  # type: ignore[import-not-found, unused-ignore]

_loaded: dict[str, Any] = {}


def _net(key: str, model: str, weights: str | None) -> Any:
    if key not in _loaded:
        _loaded.clear()
        caffe.set_mode_cpu()
        net = caffe.Net(model, caffe.TEST)
        if weights:
            net.copy_from(weights)
        _loaded[key] = net
    return _loaded[key]


def layer_types() -> list[str]:
    return list(caffe.layer_type_list())


def load(**files: Any) -> dict[str, Any]:
    net = _net(**files)
    shapes = {name: list(net.blobs[name].shape) for name in net.inputs}
    return {"version": getattr(caffe, "__version__", ""), "inputs": shapes}


def close(key: str) -> None:
    _loaded.pop(key, None)


def run(feeds: dict[str, Any], expose: list[str], **files: Any) -> dict[str, Any]:
    net = _net(**files)
    for name, array in feeds.items():
        net.blobs[name].reshape(*array.shape)
    net.reshape()
    for name, array in feeds.items():
        net.blobs[name].data[...] = array
    # Layer by layer, because a later layer may overwrite a result in place.
    wanted, results = set(expose), {}
    for index, layer in enumerate(net._layer_names):
        net._forward(index, index)
        if layer in wanted and net.top_names[layer]:
            results[layer] = net.blobs[net.top_names[layer][0]].data.copy()
    for name in [*((wanted - set(results)) & set(net.blobs)), *net.outputs]:
        results[name] = net.blobs[name].data.copy()
    return results
