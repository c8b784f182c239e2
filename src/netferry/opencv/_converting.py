"""OpenCV's own classes that took Caffe files and now take ONNX. Their files are converted on the way."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from netferry.ir import Network, open_sizes
from netferry.opencv._cv import cv2
from netferry.opencv._net import Net
from netferry.opencv._reading import readNetFromCaffe
from netferry.options import WriteOptions
from netferry.targets import onnx

_OPTIONS = WriteOptions(for_="opencv")
_SAMPLE_SIDE = 96


def _write(net: Net, path: Path) -> str:
    """The net's last layer, for grey images of any size."""
    last = net.getLayerNames()[-1]
    with net._working() as origin:
        shapes = dict.fromkeys(origin.inputs, (1, 1, _SAMPLE_SIDE, _SAMPLE_SIDE))

        def prepared() -> Network:
            graph = origin.graph(shapes, "size")
            return onnx.prepare(Network(graph.inputs, {last: graph.tops[last][0]}), _OPTIONS)

        network = prepared()
        open_sizes.require_same_graph(network, open_sizes.at_second_size(network, prepared) or network)
        onnx.write(network, path, _OPTIONS, dict)
    return str(path)


def _taking_caffe_files(native: Any, keywords: Sequence[str]) -> type:
    """`keywords` are OpenCV 4's: a prototxt and a caffemodel for each ONNX file that `native` takes."""

    class Converting(type):
        def __call__(cls, *arguments: Any, **given: Any) -> Any:
            is_onnx = any(os.fspath(path).lower().endswith(".onnx") for path in arguments)
            if is_onnx or not given.keys() <= {*keywords} or not (arguments or given):
                return native(*arguments, **given)
            given |= zip(keywords, arguments, strict=False)
            paths = [given.get(keyword, "") for keyword in keywords]
            with tempfile.TemporaryDirectory() as folder:
                models = [
                    _write(readNetFromCaffe(*pair), Path(folder, f"{index}.onnx")) if all(pair) else ""
                    for index, pair in enumerate(zip(paths[::2], paths[1::2], strict=True))
                ]
                return native(*models)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, native)

    return Converting(native.__name__, (), {})


_WECHAT = [f"{part}_{file}_path" for part in ("detector", "super_resolution") for file in ("prototxt", "caffe_model")]
_KEYWORDS = {
    ("barcode", "BarcodeDetector"): ["prototxt_path", "model_path"],
    ("wechat_qrcode", "WeChatQRCode"): _WECHAT,  # In the contrib wheels only.
}
_NATIVE = {(module, name): getattr(getattr(cv2, module, None), name, None) for module, name in _KEYWORDS}


def install() -> None:
    for (module, name), native in _NATIVE.items():
        if native:
            replacement = _taking_caffe_files(native, _KEYWORDS[module, name])
            setattr(getattr(cv2, module), name, replacement)
            setattr(cv2, f"{module}_{name}", replacement)
