"""`Net` and its layers, with OpenCV 4's methods."""

import numbers
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from netferry.errors import collecting_warnings
from netferry.ir import FLOAT, Array, Shape
from netferry.opencv import _backends
from netferry.opencv._cv import BAD_ARGUMENT, NATIVE, NOT_FOUND, as_cv_errors, cv2, failure
from netferry.opencv._origin import Listed, Origin
from netferry.opencv._program import Program, Programs
from netferry.readers.inputs import unknown_name

_INPUT_LAYER = Listed("_input", "__NetInputLayer__")
_ABSENT: Any = object()
_SCALAR_LENGTH = 4


def _as_blob(given: Any, what: str) -> Array:
    """A float32 copy, so that the caller may reuse its array."""
    array = given.get() if isinstance(given, cv2.UMat) else given
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "buif" or not array.size:
        raise failure(f"{what} must be a NumPy array of numbers, and not empty", code=BAD_ARGUMENT)
    return np.array(array, FLOAT, order="C", ndmin=1)


def _as_mat(array: Array) -> Array:
    """OpenCV 4 has no array of fewer than two axes."""
    return array if array.ndim > 1 else array.reshape(-1, 1)


def _normalize(blob: Array, scale: float, mean: Any) -> None:
    """The mean is OpenCV's Scalar: what it leaves out is 0, so a lone number counts for the first channel only."""
    try:
        means, factor = np.zeros(_SCALAR_LENGTH, FLOAT), np.float32(float(scale))
        given = np.ravel(() if mean is None else mean)
        means[: len(given)] = given
    except (TypeError, ValueError):
        raise failure("`scalefactor` takes a number, and `mean` up to four", code=BAD_ARGUMENT) from None
    means = means[: blob.shape[1] if blob.ndim > 1 else 1]
    if (means != means[0]).any():
        if len(means) != blob.shape[1]:
            raise failure("a mean for each channel needs a blob of at most four channels", code=BAD_ARGUMENT)
        blob -= means.reshape(-1, *[1] * (blob.ndim - 2))
    elif means[0]:
        blob -= means[0]
    if factor != 1:
        blob *= factor


class Layer:
    """What `Net.getLayer` gives. Assigning to `blobs` replaces the layer's weights."""

    preferableTarget = 0

    def __init__(self, net: "Net", listed: Listed) -> None:
        self._net, self._is_input = net, listed is _INPUT_LAYER
        self.name, self.type = listed.name, "" if self._is_input else listed.type

    @property
    def blobs(self) -> tuple[Array, ...]:
        with self._net._working() as origin:
            return () if self._is_input else tuple(_as_mat(np.array(blob)) for blob in origin.blobs(self.name))

    @blobs.setter
    def blobs(self, blobs: Sequence[Array]) -> None:
        if self._is_input or not isinstance(blobs, Sequence | np.ndarray):
            raise failure("`blobs` takes a list of arrays, for a layer that has weights", code=BAD_ARGUMENT)
        with self._net._working() as origin:
            origin.set_blobs(self.name, [_as_blob(blob, "a layer's blob") for blob in blobs])
        self._net._programs.clear()

    def outputNameToIndex(self, outputName: str) -> int:
        if not self._is_input:
            return 0
        names = list(self._net._input_shapes())
        return names.index(outputName) if outputName in names else -1


class Net:
    """A Caffe or Darknet network that behaves as `cv2.dnn.Net` did in OpenCV 4. The `readNet` functions make one."""

    def __init__(self, _origin: Origin | None = None) -> None:
        self._origin = _origin
        self._layers = [_INPUT_LAYER, *(_origin.layers if _origin else ())]
        self._ids = {layer.name: number for number, layer in enumerate(self._layers)}
        self._outputs = tuple(layer.name for layer in self._layers if layer.is_output)
        self._feeds: dict[str, Array] = {}
        self._programs = Programs()
        self._preferred = ("DEFAULT", "CPU", True)  # Backend, target and Winograd.
        self._ticks = np.zeros(len(self._layers) - 1)
        self._warnings: list[str] = []

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        # For `isinstance(net, cv2.dnn.Net)`. Deriving from that class crashes the interpreter.
        return NATIVE["Net"]

    @contextmanager
    def _working(self) -> Iterator[Origin]:
        """Errors become OpenCV's, and a warning is logged once however many sizes are built."""
        if self._origin is None:
            raise failure("the net is empty", "Make it with readNetFromCaffe or readNetFromDarknet")
        with as_cv_errors(), collecting_warnings() as seen:
            seen += self._warnings
            self._warnings = seen
            yield self._origin

    def _input_shapes(self) -> dict[str, Shape | None]:
        """As last fed, or else as declared."""
        declared = self._origin.inputs if self._origin else {}
        return {**declared, **{name: blob.shape for name, blob in self._feeds.items()}}

    def empty(self) -> bool:
        return len(self._layers) == 1

    def getLayerNames(self) -> tuple[str, ...]:
        return tuple(layer.name for layer in self._layers[1:])

    def getLayerId(self, layer: str) -> int:
        return self._ids.get(layer, -1)

    def getUnconnectedOutLayersNames(self) -> tuple[str, ...]:
        return self._outputs

    def getUnconnectedOutLayers(self) -> Array:
        """Their ids, which count from 1."""
        return np.array([self._ids[name] for name in self._outputs], np.int32)

    def getLayerTypes(self) -> tuple[str, ...]:
        return tuple(sorted({layer.type for layer in self._layers}))

    def getLayersCount(self, layerType: str) -> int:
        return sum(layer.type == layerType for layer in self._layers)

    def getLayer(self, layerId: int | str | None = None, *, layerName: str | None = None) -> Layer:
        key = layerId if layerName is None else layerName
        number = self.getLayerId(key) if isinstance(key, str) else key
        if not isinstance(number, numbers.Integral) or not 0 <= number < len(self._layers):
            raise failure(f"there is no layer {key!r}", "getLayerNames() lists them, from id 1", NOT_FOUND)
        return Layer(self, self._layers[number])

    def getParam(self, layer: int | str | None = None, numParam: int = 0, *, layerName: str | None = None) -> Array:
        return self._blobs_with(self.getLayer(layer, layerName=layerName), numParam)[numParam]

    def setParam(
        self, layer: int | str | None = None, numParam: int = 0, blob: Any = None, *, layerName: str | None = None
    ) -> None:
        found = self.getLayer(layer, layerName=layerName)
        blobs = self._blobs_with(found, numParam)
        found.blobs = (*blobs[:numParam], blob, *blobs[numParam + 1 :])

    @staticmethod
    def _blobs_with(layer: Layer, index: int) -> tuple[Array, ...]:
        blobs = layer.blobs
        if not 0 <= index < len(blobs):
            raise failure(f"the layer {layer.name!r} has no blob {index}: it has {len(blobs)}", code=NOT_FOUND)
        return blobs

    def _prefer(self, backend: str, target: str, winograd: bool) -> None:
        if (backend, target, winograd) != self._preferred:
            self._preferred = (backend, target, winograd)
            self._programs.clear()

    def setPreferableBackend(self, backendId: int) -> None:
        self._prefer(_backends.name_of("backend", backendId), *self._preferred[1:])

    def setPreferableTarget(self, targetId: int) -> None:
        self._prefer(self._preferred[0], _backends.name_of("target", targetId), self._preferred[2])

    def enableWinograd(self, useWinograd: bool) -> None:
        self._prefer(*self._preferred[:2], bool(useWinograd))

    def enableFusion(self, fusion: bool) -> None:
        """Nothing to do: whatever is fused, each layer that `forward` is asked for gives its own result."""

    def setInput(self, blob: Array, name: str = "", scalefactor: float = 1.0, mean: Any = None) -> None:
        """Feed `(blob - mean) * scalefactor` to the named input, or to the first."""
        with self._working() as origin:
            name = name or next(iter(origin.inputs), "")
            if name not in origin.inputs:
                raise failure(str(unknown_name("setInput", str(name), "input", origin.inputs)), code=NOT_FOUND)
        array = _as_blob(blob, "the input blob")
        _normalize(array, scalefactor, mean)
        self._feeds[name] = array

    def forward(
        self, outputName: Any = None, outputBlobs: Any = _ABSENT, *, outBlobNames: Sequence[str] | None = None
    ) -> Any:
        """The named or last layer's array; for a list of names, a tuple with one for each.

        `forward(outputBlobs, outputName)` gives a tuple of all the results of one layer.
        """
        is_list = isinstance(outputName, list | tuple | np.ndarray)
        if is_list and len(outputName) and isinstance(outputName[0], str):
            outBlobNames = outputName
        if outBlobNames is not None:
            return tuple(tops[0] for tops in self.forwardAndRetrieve(outBlobNames))
        if is_list or isinstance(outputBlobs, str):
            return self.forwardAndRetrieve([outputBlobs if isinstance(outputBlobs, str) else ""])[0]
        (tops,) = self.forwardAndRetrieve(["" if outputName is None else outputName])
        return tops[0] if outputBlobs is _ABSENT else tops

    def forwardAndRetrieve(self, outBlobNames: Sequence[str]) -> tuple[tuple[Array, ...], ...]:
        """All the results of each of these layers."""
        with self._working() as origin:
            names = [self._layer_to_run(name) for name in outBlobNames]
            if not names:
                return ()
            program = self._program(origin, names)
            start = cv2.getTickCount()
            results = program.run(self._feeds)
            batch = len(self._feeds[next(iter(origin.inputs))])
            shown = {
                name: tuple(_as_mat(origin.present(name, top, batch)) for top in results[name]) for name in {*names}
            }
        self._ticks[:] = 0
        self._ticks[max(map(self._ids.__getitem__, names)) - 1] = cv2.getTickCount() - start
        return tuple(shown[name] for name in names)

    def _layer_to_run(self, name: object) -> str:
        if not isinstance(name, str):
            raise failure(f"forward takes layer names, not {name!r}", code=BAD_ARGUMENT)
        name = name or self._layers[-1].name
        if self.getLayerId(name) < 1:
            raise unknown_name("forward", name, "layer", self.getLayerNames())
        return name

    def _program(self, origin: Origin, names: Sequence[str]) -> Program:
        for name in origin.inputs:
            if name not in self._feeds:
                raise failure(f"the input {name!r} has not been set", "Call setInput before forward")
        shapes = {name: self._feeds[name].shape for name in origin.inputs}
        # One program serves all the outputs, as scripts often ask for them one at a time.
        wanted = self._outputs if {*names} <= {*self._outputs} else tuple(sorted({*names}))
        return self._programs.get(origin, shapes, wanted, lambda: _backends.choose(*self._preferred))

    def getPerfProfile(self) -> tuple[int, Array]:
        """The ticks of the last `forward`. Layers are fused, so all are booked to the last one that it gave."""
        return int(self._ticks.sum()), self._ticks.copy()
