"""Runs a prototxt and its caffemodel in real Caffe, in a Python of its own."""

import re
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from netferry.errors import Error, Location
from netferry.ir import FLOAT, Array
from netferry.system import child
from netferry.system.files import File
from netferry.targets.base import Runner, TensorSpec

_STRINGS_AND_COMMENTS = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?""")
# Caffe would import the module, or write the file, that these name.
_SIDE_EFFECTS = re.compile("python_param|hdf5_output_param|save_output_param")


def _child(python: Path) -> child.Child:
    return child.shared(python, Path(__file__).with_name("in_pycaffe.py"), "pycaffe")


def layer_types(python: Path) -> set[str]:
    return set(_child(python).call("layer_types"))


class PyCaffe(Runner):
    """Inputs are reshaped to what is fed. `expose` takes layers (their first top, as they left it), or else blobs.

    An output blob wins over a layer of the same name.
    """

    def __init__(self, model: Path, weights: Path | None, python: Path, expose: Sequence[str] = ()) -> None:
        self._location, self._expose = Location(model.name), list(expose)
        text = File.at(model).text()
        if found := _SIDE_EFFECTS.search(_STRINGS_AND_COMMENTS.sub(" ", text)):
            cause = f"its {found[0]} would make Caffe run code or write files"
            raise Error(cause, "Take that out of the prototxt", self._location)
        self._child = _child(python)
        stored = weights and str(File.at(weights).path)
        self._files = {"key": uuid.uuid4().hex, "model": str(model.absolute()), "weights": stored}
        described = self._call("load", "describe")
        self.runtime = f"Caffe {described['version']}".strip()
        self.inputs = {name: TensorSpec(tuple(shape), FLOAT) for name, shape in described["inputs"].items()}

    def _call(self, action: str, function: str, **arguments: Any) -> Any:
        try:
            return self._child.call(function, **self._files, **arguments)
        except child.ChildFailed as error:
            words = re.sub(r"\b[EF]\d{4} [\d:.]+ +\d+ ", "", error.args[0])  # Less glog's time and process.
            raise Error(f"Caffe cannot {action} it: {words}", location=self._location) from None

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        return dict(self._call("run", "run", feeds=dict(feeds), expose=self._expose))
