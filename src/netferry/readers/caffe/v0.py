"""Caffe's oldest prototxt, where each `layers` block holds the wires and a flat `layer`, respelt in the V1 format."""

from dataclasses import replace

from netferry.errors import at, here, require
from netferry.formats.prototxt import Message, Scalar
from netferry.readers.caffe.fields import Fields

# The types that have parameters or another name now. Any other name is V1's, in lower case.
_TYPES = {
    "conv": ("CONVOLUTION", "convolution_param"),
    "im2col": ("IM2COL", "convolution_param"),
    "pool": ("POOLING", "pooling_param"),
    "innerproduct": ("INNER_PRODUCT", "inner_product_param"),
    "lrn": ("LRN", "lrn_param"),
    "dropout": ("DROPOUT", "dropout_param"),
    "concat": ("CONCAT", "concat_param"),
    "images": ("IMAGE_DATA", "image_data_param"),
    "data": ("DATA", "data_param"),
}
_RENAMED = {"kernelsize": "kernel_size", "biasterm": "bias_term", "meanfile": "mean_file"}
_OF_THE_LAYER = ("name", "blobs", "blobs_lr", "weight_decay")
_OF_THE_TRANSFORM = ("scale", "meanfile", "cropsize", "mirror")


def upgraded(blocks: list[Fields]) -> list[Fields]:
    """A `padding` layer goes, and the convolution or pooling that reads it gets its `pad`."""
    results = []
    paddings: dict[str, Fields] = {}
    for block in blocks:
        if not block.has("layer"):
            results.append(block)
            continue
        with at(replace(here(), line=block.message.line)):
            kind, bottoms, tops = block.child("layer").text("type"), block.texts("bottom"), block.texts("top")
            padding = next((paddings[bottom] for bottom in bottoms if bottom in paddings), None)
            fits = not padding or (kind in ("conv", "pool") and len(bottoms) == 1)
            require(fits, "only a convolution or a pooling of one bottom can read a padding layer")
            for top in tops:
                paddings.pop(top, None)
            if kind == "padding":
                require(len(bottoms) == len(tops) == 1, "a padding layer has one bottom and one top")
                paddings[tops[0]] = block
            else:
                results.append(_respelt(block, kind, padding))
    return results


def _respelt(block: Fields, kind: str, padding: Fields | None) -> Fields:
    line, flat = block.message.line, dict(block.child("layer").message.fields)
    fields = {name: values for name, values in block.message.fields.items() if name != "layer"}
    if padding:
        flat["pad"] = padding.child("layer").message.fields.get("pad", [])
        fields["bottom"] = padding.message.fields["bottom"]
    name, own = _TYPES.get(kind, (kind.upper(), ""))
    fields["type"] = [Scalar(name, False, line)]
    del flat["type"]
    blocks: dict[str, Message] = {}
    for key, values in flat.items():
        holder = "transform_param" if key in _OF_THE_TRANSFORM else own
        if key in _OF_THE_LAYER or not holder:
            fields[key] = values
        else:
            blocks.setdefault(holder, Message(line)).fields[_RENAMED.get(key, key)] = values
    return Fields(Message(line, fields | {holder: [message] for holder, message in blocks.items()}))
