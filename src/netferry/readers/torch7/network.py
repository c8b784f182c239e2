"""A Torch7 file to a network."""

from contextlib import suppress
from dataclasses import replace

from netferry.errors import Location, at
from netferry.formats import t7
from netferry.ir import InputMeaning, Network, Shape
from netferry.options import ReadOptions
from netferry.readers.base import ModelFiles
from netferry.readers.inputs import Declared, declare_inputs, given_shape
from netferry.readers.shared import ports
from netferry.readers.shared.results import meaning_or_embedding
from netferry.readers.torch7.table import name_of
from netferry.readers.torch7.values import Tensor, Value, flattened
from netferry.readers.torch7.walk import Reached, Walk, modules
from netferry.system.files import File


def read(files: ModelFiles, options: ReadOptions) -> Network:
    return build(top_module(files.model), files.model.name, options)


def top_module(file: File) -> t7.Instance:
    """The file's object, or the `model` of a checkpoint's table."""
    top = t7.read(file)
    model = top.entries.get("model") if isinstance(top, t7.Table) else top
    if isinstance(model, t7.Instance):
        return model
    what = "a table with no module under `model`" if isinstance(top, t7.Table) else "a lone tensor or value"
    raise file.error(f"it holds no network, only {what}", "Give the file that torch.save wrote of the model itself")


def build(root: t7.Instance, file_name: str, options: ReadOptions) -> Network:
    with at(Location(file_name)):
        if not options.input_shape:
            raise ports.missing_shape(
                _likely_shapes(root), lambda shape: build(root, file_name, ReadOptions(input_shape={"": shape}))
            )
        is_list = not options.input_shape.keys() & {"", "input"}
        names = [f"input_{index}" for index in range(len(options.input_shape))] if is_list else ["input"]
        inputs = declare_inputs({name: Declared(None, _meaning(root, name, options)) for name in names}, options)
        given: list[Value] = [Tensor.new(node) for node in inputs.values()]
        walk, outputs = Walk(root, options.outputs), {}
        with suppress(Reached):
            result = walk.run(root, (), given if is_list else given[0])
            outputs = {f"output_{index}": each.read() for index, each in enumerate(flattened(result))}
            outputs = {"output": result.read()} if isinstance(result, Tensor) else outputs
        meanings = {name: meaning_or_embedding(node) for name, node in outputs.items()}
        return Network(inputs, outputs, meanings, walk.taps)


def _meaning(root: t7.Instance, name: str, options: ReadOptions) -> InputMeaning:
    meaning = ports.input_meaning(given_shape(options, name))
    if meaning.channels == "RGB" and any(module.kind == "nn.TotalVariation" for module in modules(root)):
        meaning = replace(meaning, channels="BGR")  # It is fast-neural-style's, which prepares images as VGG does.
    return meaning if meaning.layout == "NCHW" else InputMeaning()


def _likely_shapes(root: t7.Instance) -> list[Shape]:
    """Going by the first layer that says how many values it takes."""
    for module in modules(root):
        planes, weight = module.fields.get("nInputPlane"), module.fields.get("weight")
        if isinstance(planes, float) and 1 <= planes < 2**20:
            return ports.image_shapes(int(planes))
        if name_of(module.kind) == "Linear" and isinstance(weight, t7.Tensor) and min(weight.shape, default=0) > 0:
            return [weight.shape[1:]]
    return []
