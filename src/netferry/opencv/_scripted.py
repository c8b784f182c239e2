"""Layers that a script wrote in Python and registered with `cv2.dnn_registerLayer`."""

import contextlib
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np

from netferry.errors import Error, at, here, require
from netferry.ir import FLOAT, Array, Node, Op, Shape, shape_text
from netferry.opencv._cv import NATIVE, cv2


def registered(kinds: Iterable[str]) -> dict[str, type]:
    """The classes that are registered for any of these layer types.

    OpenCV has no call that lists them, and wrapping `dnn_registerLayer` would miss earlier registrations. So we have
    it make one layer of each type, and see which Python constructor it enters. That takes a profile function, which
    gets a thread of its own to leave the caller's profiler or debugger alone.
    """
    entered: dict[str, object] = {}
    if not hasattr(NATIVE["Net"], "addLayer"):  # Older bindings cannot make a layer.
        return {}

    def look() -> None:
        for kind in kinds:

            def stop_at_call(frame: FrameType, event: str, _: object, kind: str = kind) -> None:
                if event == "call":
                    code = frame.f_code
                    is_constructor = code.co_name == "__init__" and code.co_argcount
                    entered[kind] = frame.f_locals[code.co_varnames[0]] if is_constructor else None
                    raise LookupError

            with contextlib.suppress(cv2.error, SystemError, ValueError):
                net = NATIVE["Net"]()
                layer = net.addLayer("probe", kind, cv2.CV_32F, {})
                sys.setprofile(stop_at_call)
                try:
                    net.getLayer(layer)
                finally:
                    sys.setprofile(None)

    thread = threading.Thread(target=look)
    thread.start()
    thread.join()
    for kind, instance in entered.items():
        cure = "Register a class with an undecorated __init__(self, params, blobs)"
        require(instance is not None, f"what is registered for {kind} layers is not a plain class", cure)
    return {kind: type(instance) for kind, instance in entered.items()}


class ScriptedLayer:
    """One instance of a registered class."""

    def __init__(self, made_by: type, params: Mapping[str, Any], blobs: Sequence[Array]) -> None:
        self._name, self._location = made_by.__name__, here()
        with self._calling("__init__"):
            self._instance = made_by(dict(params), tuple(np.array(blob) for blob in blobs))

    @contextlib.contextmanager
    def _calling(self, method: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = f"the registered {self._name}.{method} failed with {type(error).__name__}: {error}"
            raise Error(cause, location=self._location) from error

    def _shapes(self, inputs: Iterable[Shape]) -> list[Shape]:
        with self._calling("getMemoryShapes"):
            return [tuple(map(int, shape)) for shape in self._instance.getMemoryShapes(list(inputs))]

    def tops(self, bottoms: Sequence[Node]) -> list[Node]:
        shapes = self._shapes(node.shape for node in bottoms)
        return [ScriptedTop(self, index, shape)(*bottoms) for index, shape in enumerate(shapes)]

    def forward(self, inputs: Sequence[Array]) -> list[Array]:
        # Asked each time: a class may note its offsets there, as HED's does, and the size may have changed since.
        shapes = self._shapes(array.shape for array in inputs)
        with self._calling("forward"):
            results = [np.array(result, FLOAT) for result in self._instance.forward(tuple(map(np.array, inputs)))]
        if [result.shape for result in results] != shapes:
            given, promised = (", ".join(map(shape_text, each)) for each in ([r.shape for r in results], shapes))
            with at(self._location):
                raise Error(f"{self._name}.forward gave {given or 'nothing'} where getMemoryShapes said {promised}")
        return results


@dataclass(frozen=True)
class ScriptedTop(Op):
    """One result of such a layer. No target sees it: the graph is cut here."""

    layer: ScriptedLayer
    index: int
    shape: Shape

    foldable = False

    def infer(self, *inputs: Node) -> Shape:
        return self.shape

    def result_type(self, *inputs: Node) -> np.dtype[Any]:
        return FLOAT
