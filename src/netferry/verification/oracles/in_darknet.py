"""Runs in a process of its own, through `child.Child`.

Darknet's structures differ between versions and builds. All that is assumed of them is that a network starts with its
number of layers, and that a layer has `outputs` straight after `inputs`.
"""

import contextlib
import ctypes
import os
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_float, c_int, c_void_p
from typing import Any

import numpy as np

_FUNCTION_POINTERS_END = 64  # In a layer, only its type and its functions come before this byte.


class _Image(ctypes.Structure):
    _fields_ = (("w", c_int), ("h", c_int), ("c", c_int), ("data", c_void_p))


class _ByValue(ctypes.Structure):
    """Larger than any network. The function that is handed it reads only its own length."""

    _fields_ = (("words", c_void_p * 256),)


def _function(library: Any, name: str, result: Any, *parameters: Any) -> Any:
    function = getattr(library, name)
    function.restype, function.argtypes = result, parameters
    return function


def _floats(address: Any, count: int) -> Any:
    if not address or count < 1:
        return np.zeros(0, np.float32)
    return np.ctypeslib.as_array(ctypes.cast(address, POINTER(c_float)), (count,)).copy()


def _pjreddie(library: Any, cfg: bytes, weights: bytes) -> Callable[[Any], list[Any]]:
    net = _function(library, "load_network", c_void_p, c_char_p, c_char_p, c_int)(cfg, weights, 0)
    predict = _function(library, "network_predict", c_void_p, c_void_p, c_void_p)
    picture = _function(library, "get_network_image_layer", _Image, c_void_p, c_int)
    count = _function(library, "network_outputs", c_int, c_void_p)

    def forward(image: Any) -> list[Any]:
        last = predict(net, image.ctypes.data)
        maps = [picture(net, index) for index in range(c_int.from_address(net).value)]
        return [*(_floats(each.data, each.w * each.h * each.c) for each in maps), _floats(last, count(net))]

    return forward


def _alexeyab(library: Any, cfg: bytes, weights: bytes) -> Callable[[Any], list[Any]]:
    net = _function(library, "load_network_custom", c_void_p, c_char_p, c_char_p, c_int, c_int)(cfg, weights, 0, 1)
    with open(cfg, "rb") as file:
        if b"xnor" in file.read():  # As `darknet detector test` does.
            _function(library, "calculate_binary_weights", None, _ByValue)(_ByValue.from_address(net))
    predict = _function(library, "network_predict_ptr", c_void_p, c_void_p, c_void_p)
    layer = _function(library, "get_network_layer", c_void_p, c_void_p, c_int)
    size, count = layer(net, 1) - layer(net, 0), c_int.from_address(net).value

    def words(index: int, dtype: Any) -> Any:
        return np.frombuffer(ctypes.string_at(layer(net, index), size), dtype)

    def forward(image: Any) -> list[Any]:
        last = predict(net, image.ctypes.data)
        # The fields are found by their values: the first layer's input size, and the address of the result.
        skipped = _FUNCTION_POINTERS_END // 4
        outputs = skipped + np.flatnonzero(words(0, np.int32)[skipped:] == image.size)[0] + 1
        output = next(at for index in range(count)[::-1] for at in np.flatnonzero(words(index, np.uintp) == last))
        places = [(int(words(index, np.uintp)[output]), int(words(index, np.int32)[outputs])) for index in range(count)]
        return [*(_floats(*place) for place in places), _floats(None, 0)]

    return forward


def run(library: str, cfg: str, weights: str, folder: str, images: Any) -> dict[str, Any]:
    loaded = ctypes.CDLL(library)
    with contextlib.suppress(ValueError):
        c_int.in_dll(loaded, "gpu_index").value = -1
    os.chdir(folder)  # Where `tree=` is looked for.
    dialect, load = ("alexeyab", _alexeyab) if hasattr(loaded, "network_predict_ptr") else ("pjreddie", _pjreddie)
    forward = load(loaded, os.fsencode(cfg), os.fsencode(weights))
    results = [forward(np.array(image, np.float32)) for image in images]
    *layers, last = (np.stack(batch) for batch in zip(*results, strict=True))
    return {"dialect": dialect, "layers": layers, "last": last if last.size else None}
