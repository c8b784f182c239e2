"""OpenCV's own classes that took Caffe or TensorFlow files and now take ONNX. Their files are converted on the way."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from netferry.errors import Error
from netferry.ir import Network, open_sizes
from netferry.opencv._cv import as_cv_errors, cv2
from netferry.opencv._net import Net
from netferry.opencv._reading import framework_of, readNet, readNetFromCaffe
from netferry.options import WriteOptions
from netferry.targets import onnx

_OPTIONS = WriteOptions(for_="opencv")
_SAMPLE_SIDE = 96
_NATIVE = {
    (module, name): getattr(getattr(cv2, module), name)
    for module, name in [
        ("barcode", "BarcodeDetector"),
        ("wechat_qrcode", "WeChatQRCode"),
        ("dnn_superres", "DnnSuperResImpl"),
    ]
    if hasattr(getattr(cv2, module, None), name)  # The last two are in the contrib wheels only.
}


def _write(net: Net, channels: int, path: Path) -> str:
    """The net's last layer, for images of any size."""
    last = net.getLayerNames()[-1]
    with net._working() as origin:
        shapes = dict.fromkeys(origin.inputs, (1, channels, _SAMPLE_SIDE, _SAMPLE_SIDE))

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
                    _write(readNetFromCaffe(*pair), 1, Path(folder, f"{index}.onnx")) if all(pair) else ""
                    for index, pair in enumerate(zip(paths[::2], paths[1::2], strict=True))
                ]
                return native(*models)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, native)

    return Converting(native.__name__, (), {})


class DnnSuperResImpl:
    """OpenCV's own, whose `readModel` takes a TensorFlow graph again."""

    def __init__(self) -> None:
        self._native = _NATIVE["dnn_superres", "DnnSuperResImpl"].create()

    @classmethod
    def create(cls) -> "DnnSuperResImpl":
        return cls()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._native, name)

    def readModel(self, path: str) -> None:
        if not framework_of(path):
            self._native.readModel(path)
            return
        with tempfile.TemporaryDirectory() as folder, as_cv_errors():
            net, converted = readNet(path), Path(folder, "model.onnx")
            try:  # EDSR takes colour and the others brightness, and `setModel` may not have said which yet.
                _write(net, 3, converted)
            except Error:
                _write(net, 1, converted)
            self._native.readModel(str(converted))


_WECHAT = [f"{part}_{file}_path" for part in ("detector", "super_resolution") for file in ("prototxt", "caffe_model")]
_REPLACEMENTS: dict[str, Callable[[Any], type]] = {
    "BarcodeDetector": lambda native: _taking_caffe_files(native, ["prototxt_path", "model_path"]),
    "WeChatQRCode": lambda native: _taking_caffe_files(native, _WECHAT),
    "DnnSuperResImpl": lambda native: DnnSuperResImpl,
}


def install() -> None:
    for (module, name), native in _NATIVE.items():
        replacement = _REPLACEMENTS[name](native)
        setattr(getattr(cv2, module), name, replacement)
        setattr(cv2, f"{module}_{name}", replacement)
    if ("dnn_superres", "DnnSuperResImpl") in _NATIVE:
        cv2.dnn_superres.DnnSuperResImpl_create = DnnSuperResImpl.create
