"""A detector in one binary file: a magic number, then the weights of two convolutions."""

from netferry import ops
from netferry.errors import Location, at
from netferry.ir import InputMeaning, Network, OutputMeaning, Weights, constant
from netferry.readers.base import Reader
from netferry.readers.heads import boxes_ending, nms_ending
from netferry.readers.inputs import Declared, declare_inputs

READER = Reader(lambda opening: opening.head.startswith(b"TOY\0"), __name__)


def read(files, options):
    inputs = declare_inputs({"image": Declared((1, 3, 8, 12), InputMeaning("NCHW", "RGB", (0, 1)))}, options)
    x, taps, offset = inputs["image"], {}, 4
    for name, filters in {"first": 5, "second": 6}.items():
        with at(Location(files.model.name, layer=name, kind="conv")):
            kernel = Weights.stored(files.model, offset, (filters, x.shape[1], 1, 1)).finite()
            x = taps[name] = ops.Sigmoid()(ops.Conv(ops.Window.square(1))(x, constant(kernel)))
            offset += kernel.nbytes
    outputs = {"second": (x, OutputMeaning())}
    if options.head != "none":
        with at(Location(files.model.name, layer="head", kind="head", is_head=True)):
            rows = ops.reshape(ops.transpose(x, 0, 2, 3, 1), x.shape[0], -1, 6)
            outputs = boxes_ending([rows[..., :4]], [rows[..., 4:]])
            outputs = nms_ending(outputs, options) if options.head == "nms" else outputs
    nodes = {name: node for name, (node, _) in outputs.items()}
    return Network(inputs, nodes, {name: meaning for name, (_, meaning) in outputs.items()}, taps)
