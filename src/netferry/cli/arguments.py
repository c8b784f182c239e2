"""The commands and their options. Each option's destination is the keyword argument of the same name."""

from argparse import ArgumentParser
from typing import Any

from netferry import __version__
from netferry.options import CHOICES, flag

_SWITCH: dict[str, Any] = {"action": "store_true"}
_Options = dict[str, tuple[str, dict[str, Any]]]

_READING: _Options = {
    "input_shape": (
        "replace the declared shape; once per input",
        {"action": "append", "metavar": "[NAME=]1x3x416x416"},
    ),
    "dynamic": ("leave the batch, or the height and width too, open", {}),
    "head": ("a detector's ending (default: boxes for Darknet, else native)", {}),
    "score_threshold": ("for --head nms (default: 0.25)", {"type": float, "metavar": "X"}),
    "iou_threshold": ("for --head nms (default: 0.45)", {"type": float, "metavar": "X"}),
    "max_detections": ("for --head nms (default: 300)", {"type": int, "metavar": "N"}),
    "outputs": ("cut the network at these source layers or blobs", {"metavar": "A,B"}),
    "dialect": ("which Darknet, or which era of fast-reid", {}),
    "blob": ("weights that a caffemodel lacks", {"action": "append", "metavar": "LAYER=FILE.npy"}),
    "l2_normalize": ("append L2 normalisation to an embedding", _SWITCH),
}
_PREPROCESSING: _Options = {
    "mean": ("numbers, or a .binaryproto mean image", {"metavar": "A,B,C"}),
    "std": ("one number, or one per channel", {"metavar": "A,B,C"}),
    "scale": ("such as 1/255", {"metavar": "X"}),
    "swap_rb": ("take the channels in the opposite order", _SWITCH),
    "layout": ("the input's layout", {}),
    "input_type": ("the input's type", {}),
}
_CONSUMER: _Options = {
    "for_": ("the program that will load the artefact", {}),
    "precision": ("default: fp32", {}),
}
_WRITING: _Options = {
    **_CONSUMER,
    "opset": ("ONNX's, from 11 to 21 (default: 17)", {"type": int, "metavar": "N"}),
    "max_batch": ("the largest batch of a TensorRT engine with an open batch", {"type": int, "metavar": "N"}),
    "no_optimize": ("keep the layers as they are", {"action": "store_false", "dest": "optimize"}),
}
_MEASURING: _Options = {
    "calibrate": ("a folder of images, for int8", {"metavar": "DIR"}),
    "tune": ("time the candidate spellings on this machine and keep the fastest", _SWITCH),
}
_IMAGES: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "FILE"}
_CHECKING: _Options = {
    "against": ("compare with the original too", {"metavar": "darknet|caffe|opencv|openvino|FILE.npz"}),
    "oracle_path": ("the original's library or Python", {"metavar": "PATH"}),
    "image": ("verify on pictures instead of noise", _IMAGES),
    "tolerance": ("the error allowed, as a share of the largest value", {"type": float, "metavar": "X"}),
    "report": ("write a page that shows the verification", {"metavar": "FILE.html"}),
}
_PRINTING: _Options = {
    "json": ("print one JSON object and nothing else", _SWITCH),
    "quiet": ("no summary and no progress bars", _SWITCH),
}
_SHARED = {"reading": _READING, "preprocessing to bake in: (x * scale - mean) / std": _PREPROCESSING}
_TARGETS = ["onnx", "openvino", "tensorrt", "caffe", "torch"]

_COMMANDS: dict[str, tuple[str, _Options, dict[str, _Options]]] = {
    "convert": (
        "read, rewrite, write and verify",
        {"output": (".onnx, .xml, .engine, .plan, .prototxt or .py", {"required": True, "metavar": "OUT"})},
        {
            "writing": _WRITING | _MEASURING,
            "verifying": {
                **_CHECKING,
                "no_verify": ("write it unchecked", {"action": "store_false", "dest": "verify"}),
            },
        },
    ),
    "verify": (
        "judge an artefact against its source",
        {"converted": ("the artefact, ours or another tool's", {"required": True, "metavar": "FILE"})},
        {"verifying": _CHECKING | _CONSUMER},
    ),
    "inspect": (
        "list a model's layers, and what converting it would take",
        {"to": ("list this target's rewrites and obstacles", {"choices": _TARGETS})},
        {"writing": _WRITING},
    ),
    "run": (
        "run a model or an artefact on images",
        {
            "image": ("images, or folders of them", {**_IMAGES, "required": True}),
            "names": ("the labels' names, one a line", {"metavar": "FILE"}),
            "output": ("write the results and the drawn pictures here", {"metavar": "DIR"}),
        },
        {},
    ),
}


def parser() -> ArgumentParser:
    about = "Converts Darknet, Caffe, fast-reid and NNCF models, and proves the numbers."
    status = "Exit status: 0 done; 1 the numbers differ; 2 bad input or usage."
    # Abbreviations would become promises that a later option breaks.
    top = ArgumentParser("netferry", description=about, epilog=status, allow_abbrev=False)
    top.add_argument("--version", action="version", version=f"netferry {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, own, groups) in _COMMANDS.items():
        usage = f"netferry {name} MODEL [WEIGHTS] [options]"
        command = commands.add_parser(name, help=purpose, description=purpose, usage=usage, allow_abbrev=False)
        command.add_argument("model", metavar="MODEL", help="a cfg, prototxt, fast-reid config or ONNX file")
        command.add_argument("weights", metavar="WEIGHTS", nargs="?", help="found by itself if it has the model's stem")
        for title, options in {name: own, **_SHARED, **groups, "printing": _PRINTING}.items():
            group = command.add_argument_group(title)
            for key, (text, settings) in options.items():
                flags = ["-o", flag(key)] if key == "output" else [flag(key)]
                choices = {"choices": CHOICES[key]} if key in CHOICES else {}
                group.add_argument(*flags, help=text, **{"dest": key, **choices, **settings})
    return top
