"""Which format a model is in, and which of two files is the model and which its weights."""

import os
import re
from dataclasses import dataclass

from netferry.errors import Error
from netferry.system.files import CONTROL, File, decode

# How a model's text gives itself away, comments aside, and the suffixes that its weights usually have.
_TEXT_FORMATS = {
    "darknet": (r"\A\s*\[|^[ \t]*\[\s*net(work)?\s*\]", (".weights",)),
    "fastreid": (r"^[ \t{]*['\"]?(_BASE_|MODEL)['\"]?[ \t]*:", (".pth", ".safetensors", ".pt", ".wts")),
    "caffe": (r"\b(layers?|input_shape)\s*:?\s*[{<\[]|^[ \t]*(name|input|input_dim)[ \t]*:", (".caffemodel",)),
}


@dataclass(frozen=True)
class ModelFiles:
    format: str
    model: File
    weights: File | None = None

    def require_weights(self) -> File:
        if self.weights is None:
            suffix = _TEXT_FORMATS[self.format][1][0]
            cure = f"Name the weights file after the model, or put it beside it with the suffix {suffix}"
            raise self.model.error("no weights were given or found", cure)
        return self.weights


def _is_onnx(head: bytes) -> bool:
    """A ModelProto starts with its IR version, a small number, and then one of its other fields."""
    return re.match(rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42\x72]", head) is not None


def format_of(file: File) -> str | None:
    """The format of a model's description, or None for anything else, weights included."""
    if _is_onnx(file.head()):
        return "onnx"
    return _text_format(decode(file.read(0, min(file.size, 2**20)))) if file.is_text() else None


def _refuse_damaged_text(file: File) -> None:
    text = decode(file.head())
    if (stray := CONTROL.search(text)) and "\n" in (start := text[: stray.start()]).strip() and _text_format(start):
        cause = f"the text holds the control character {ord(stray[0]):#04x}, so it is damaged"
        raise file.error(cause, "Delete that character, or get the file again", start.count("\n") + 1)


def _text_format(text: str) -> str | None:
    text = re.sub(r"(?m)^[ \t]*[#;].*", "", text)
    text = re.sub(r"\s{2,}", lambda blank: "\n" if "\n" in blank[0] else " ", text)
    return next((name for name, (sign, _) in _TEXT_FORMATS.items() if re.search(sign, text, re.MULTILINE)), None)


def _beside(model: File, suffixes: tuple[str, ...]) -> File | None:
    """The weights with the model's stem. Suffixes may be upper-case or doubled, as in `net.CFG.txt`."""
    if model.path is None:
        return None
    stems = [model.path.stem]
    if model.path.suffix.lower() in (".txt", os.path.splitext(stems[0])[1].lower()):
        stems.append(os.path.splitext(stems[0])[0])
    folder = os.path.dirname(model.name)
    endings = [ending for suffix in suffixes for ending in (suffix, suffix.upper(), suffix * 2)]
    candidates = (os.path.join(folder, stem + ending) for stem in stems for ending in endings)
    return next((File.at(path) for path in candidates if os.path.isfile(path)), None)


def locate(first: File, second: File | None = None) -> ModelFiles:
    """Sort one or two files, given in either order."""
    files = [first, *([second] if second else [])]
    for file in files:
        file.refuse_impostor()
    formats = [format_of(file) for file in files]
    if not any(formats):
        for file in files:
            _refuse_damaged_text(file)
        cause = "this is not a Darknet cfg, a Caffe prototxt, a fast-reid config or an ONNX model"
        culprit = next((file for file in files if file.is_text()), first)
        raise culprit.error(cause, "Give the model's description as well as its weights")
    if second and all(formats):
        raise second.error("this is a second model, not weights for the first", "Give one model and its weights")
    name = formats[0] or formats[-1]
    assert name
    model, weights = (first, second) if formats[0] else (files[-1], first)
    if name == "onnx":
        if weights:
            raise Error("an ONNX model takes no separate weights file", f"Leave out {weights.name}")
    elif weights is None and (weights := _beside(model, _TEXT_FORMATS[name][1])):
        weights.refuse_impostor()
    return ModelFiles(name, model, weights)
