"""A Torch7 network under OpenCV 4's layer names, which count the layers in running order: `l3_ReLU`."""

from collections.abc import Mapping
from typing import ClassVar

from netferry import ops
from netferry.errors import require
from netferry.formats import t7
from netferry.ir import Array, Node, Shape
from netferry.opencv._origin import Graph, Listed, ReadOnlyBlobs
from netferry.options import ReadOptions
from netferry.readers.base import ModelFiles
from netferry.readers.torch7.network import build, top_module
from netferry.system import limits

_CLASSES = {
    "Convolution": "SpatialConvolution SpatialConvolutionMM SpatialDilatedConvolution",
    "Deconvolution": "SpatialFullConvolution",
    "Pooling": "SpatialMaxPooling SpatialAveragePooling",
    "InnerProduct": "Linear",
    "Reshape": "View",
    "TanH": "Tanh",
    "BatchNorm": "SpatialBatchNormalization BatchNormalization InstanceNormalization",
    "Identity": "TotalVariation",
    "Softmax": "SoftMax LogSoftMax",
    "LRN": "SpatialCrossMapLRN",
    "Power": "Square Sqrt MulConstant",
    "Padding": "SpatialZeroPadding SpatialReflectionPadding",
    "Slice": "ShaveImage",
    "Resize": "SpatialUpSamplingNearest",
}
# OpenCV's type for each class. Any other keeps its name.
_TYPES = {name: kind for kind, names in _CLASSES.items() for name in names.split()}
_MERGE = ("torchMerge", "Concat")
# The label and type of the layers that are not named after their type.
_LABELLED = {
    **dict.fromkeys(("Concat", "DepthConcat", "Parallel", "JoinTable"), _MERGE),
    "CAddTable": ("torchCAddTable", "Eltwise"),
    "SpatialMaxUnpooling": ("torchMaxUnpooling", "MaxUnpool"),
}
_PASSING_ON = ("Sequential", "Inception", "SpatialLPPooling", "ConcatTable")
_SKIPPED_NUMBERS = {"ConcatTable": (1, 0), "Concat": (0, 1), "Parallel": (2, 0)}  # Before and after the children.


def _type(name: str, fields: Mapping[object, object]) -> str:
    if name == "PReLU":
        return "ChannelsPReLU" if fields.get("nOutputPlane") else "ReLU"
    if name in ("Dropout", "SpatialDropout"):
        return "Identity" if fields.get("v2") else "Power"
    return _TYPES.get(name, name)


def _standardized(node: Node) -> Node:
    """An instance normalisation before its scale and shift."""
    while isinstance(node.op, ops.Identity):
        node = node.inputs[0]
    if not isinstance(node.op, ops.InstanceNorm):
        return node
    x, channels = node.inputs[0], node.shape[1:2]
    return node.op(x, ops.full(channels, 1, x), ops.full(channels, 0, x))


class TorchOrigin(ReadOnlyBlobs):
    inputs: ClassVar[Mapping[str, Shape | None]] = {"input": None}

    def __init__(self, files: ModelFiles) -> None:
        self._file, self._root = files.model, top_module(files.model)
        self._taps: dict[Listed, str] = {}
        self._count = 0
        self._list(self._root, ())
        require(self._taps, "the network has no layers")
        *inner, self._last = self._taps
        self.layers = [*inner, Listed(self._last.name, self._last.type, is_output=True)]

    def _add(self, label: str, kind: str, tap: str) -> None:
        self._count += 1
        require(self._count <= limits.LAYERS, f"it has more layers than the limit of {limits.LAYERS:,}")
        self._taps[Listed(f"l{self._count}_{label}", kind)] = tap

    def _list(self, module: object, path: tuple[int, ...]) -> None:
        if not isinstance(module, t7.Instance):
            return
        require(len(path) <= limits.NESTING_DEPTH, "its containers are nested too deeply, or one holds itself")
        name, children = module.kind.rpartition(".")[2], module.fields.get("modules")
        before, after = _SKIPPED_NUMBERS.get(name, (0, 0))
        self._count += before
        if isinstance(children, t7.Table) and name in (*_PASSING_ON, *_LABELLED):
            for number, child in enumerate(children.items(), 1):
                self._list(child, (*path, number))
        self._count += after
        tap = "_".join(filter(None, [name, ".".join(map(str, path))]))
        if name == "InstanceNormalization":
            self._add("MVN", "MVN", tap)
        if name not in _PASSING_ON:
            self._add(*_LABELLED.get(name, (_type(name, module.fields),) * 2), tap)

    def graph(self, shapes: Mapping[str, Shape], dynamic: str | None = None) -> Graph:
        network = build(self._root, self._file.name, ReadOptions({"": shapes["input"]}, dynamic))
        tops = {
            layer.name: [_standardized(network.taps[tap]) if layer.type == "MVN" else network.taps[tap]]
            for layer, tap in self._taps.items()
            if tap in network.taps
        }
        self._latest = Graph(network.inputs, tops | {self._last.name: list(network.outputs.values())[-1:]})
        return self._latest

    def present(self, layer: str, result: Array, batch: int) -> Array:
        return result
