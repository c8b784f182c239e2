"""Runs a prototxt and its caffemodel in real Caffe, in a Python of its own."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from netferry.errors import Error
from netferry.ir import FLOAT, Array
from netferry.system import child
from netferry.system.files import File
from netferry.targets.base import TensorSpec
from netferry.targets.shared.child_runner import ChildRunner

_STRINGS_AND_COMMENTS = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?""")
# Caffe would import the module, or write the file, that these name.
_SIDE_EFFECTS = re.compile("python_param|hdf5_output_param|save_output_param")


def _child(python: Path) -> child.Child:
    return child.shared(python, Path(__file__).with_name("in_pycaffe.py"), "pycaffe")


def layer_types(python: Path) -> set[str]:
    return set(_child(python).call("layer_types"))


class PyCaffe(ChildRunner):
    """Inputs are reshaped to what is fed. `expose` takes layers (their first top, as they left it), or else blobs.

    An output blob wins over a layer of the same name.
    """

    def __init__(self, model: Path, weights: Path | None, python: Path, expose: Sequence[str] = ()) -> None:
        super().__init__("Caffe", _child(python), model)
        self._expose = list(expose)
        text = File.at(model).text()
        if found := _SIDE_EFFECTS.search(_STRINGS_AND_COMMENTS.sub(" ", text)):
            cause = f"its {found[0]} would make Caffe run code or write files"
            raise Error(cause, "Take that out of the prototxt", self.location)
        stored = weights and str(File.at(weights).path)
        self._files = {"model": str(model.absolute()), "weights": stored}
        described = self.call("load", **self._files)
        self.runtime = f"Caffe {described['version']}".strip()
        self.inputs = {name: TensorSpec(tuple(shape), FLOAT) for name, shape in described["inputs"].items()}

    def reworded(self, words: str) -> str:
        return re.sub(r"\b[EF]\d{4} [\d:.]+ +\d+ ", "", words)  # Without glog's time and process.

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        return dict(self.call("run", feeds=dict(feeds), expose=self._expose, **self._files))
