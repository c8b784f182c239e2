"""The readers, each in a package that defines `read`. A model's format is told from its content."""

import importlib
from collections.abc import Callable
from dataclasses import replace

from netferry import ops
from netferry.errors import Error, Source, at, require, warn
from netferry.ir import Input, Names, Network, OutputMeaning, reachable
from netferry.options import ReadOptions
from netferry.readers import preprocessing
from netferry.readers.detect import ModelFiles, locate
from netferry.readers.inputs import unknown_name

__all__ = ["ModelFiles", "locate", "read"]

_DIALECTS = {"darknet": ("alexeyab", "pjreddie"), "fastreid": ("fastreid-2020",)}


def read(files: ModelFiles, options: ReadOptions) -> Network:
    """The network as its framework computes it, cut and extended as the options ask."""
    reader: Callable[[ModelFiles, ReadOptions], Network] = importlib.import_module(f"{__name__}.{files.format}").read
    with at(Source(files.model.name)):
        known = options.dialect in (None, *_DIALECTS.get(files.format, ()))
        require(known, f"--dialect {options.dialect} does not apply to a {files.format} model", "Leave it out")
        require(files.format == "caffe" or not options.blob, "--blob applies to Caffe models only", "Leave it out")
        network = reader(files, options)
        network = _with_true_inputs(replace(network, facts={**network.facts, "format": files.format}))
        if files.format == "fastreid" and preprocessing.rescales(options):
            warn("a fast-reid model takes 0..255 and normalises that itself", "Check that it is not normalised twice")
        if files.format == "onnx":
            _require_head(network, options.head)
        if options.outputs:
            network = _cut(network, options.outputs)
        require(network.outputs, "the network has no outputs")
        return _l2_normalized(network) if options.l2_normalize else network


def _with_true_inputs(network: Network) -> Network:
    """A reader takes a preprocessed input for the input itself."""
    inputs = {
        name: next(node for node in reachable([ready]) if isinstance(node.op, Input))
        for name, ready in network.inputs.items()
    }
    taps = {
        preprocessing.TAP.format(name): ready for name, ready in network.inputs.items() if ready is not inputs[name]
    }
    return replace(network, inputs=inputs, taps={**taps, **network.taps})


def _require_head(network: Network, head: str | None) -> None:
    """In an ONNX file that netferry wrote, a head is plain operators, which `--head` cannot take apart."""
    kinds = {network.output_meaning(name).kind for name in network.outputs} & {"boxes", "detections"}
    wanted = {"none": set(), "boxes": {"boxes"}, "nms": {"detections"}}.get(head or "", kinds)
    require(
        kinds <= wanted, f"its head is finished, and cannot become --head {head}", "Convert the model that it came from"
    )


def _cut(network: Network, names: tuple[str, ...]) -> Network:
    named = {**network.taps, **network.aliases, **network.outputs}
    for name in names:
        if name not in named:
            raise unknown_name("--outputs", name, "layer", named)
    # A blob that was changed in place, or preprocessed, cannot share its name with the input.
    taken = Names(replace(network, outputs={name: named[name] for name in names}))
    clashing = {name for name in names if network.inputs.get(name, named[name]) is not named[name]}
    return replace(network, outputs={taken.fresh(name) if name in clashing else name: named[name] for name in names})


def _l2_normalized(network: Network) -> Network:
    outputs = {}
    for name, node in network.outputs.items():
        if node.rank < 2 or any(size != 1 for size in node.shape[2:]):
            cause = f"--l2-normalize needs an embedding of N x D, and the output {name!r} is not one"
            raise Error(cause, "Pick the embedding's layer with --outputs")
        with at(replace(node.source, layer="l2_normalize", kind="L2Normalize")):
            # The epsilon is the square of PyTorch's floor on the norm: a zero vector stays zero.
            outputs[name] = ops.L2Normalize((1,), 1e-24)(node)
    meaning = OutputMeaning("embedding", "[image, feature], L2-normalised")
    return replace(network, outputs=outputs, meanings=dict.fromkeys(outputs, meaning))
