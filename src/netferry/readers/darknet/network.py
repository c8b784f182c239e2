"""A cfg and its weights to a network."""

from collections.abc import Callable

from netferry.errors import Error, Location, Obstacles, at, require, warn
from netferry.formats import cfg
from netferry.ir import Facts, InputMeaning, Network, Node, OutputMeaning, SourceFiles
from netferry.options import ReadOptions, changed, flag
from netferry.readers.base import ModelFiles
from netferry.readers.darknet import joins, sections
from netferry.readers.darknet.heads import Head
from netferry.readers.darknet.layer import Layer
from netferry.readers.darknet.store import Store
from netferry.readers.heads import Outputs, boxes_ending, nms_ending
from netferry.readers.inputs import Declared, declare_inputs, own
from netferry.system.files import File

Ending = Callable[[dict[Layer, Head], ReadOptions, dict[str, Node]], Outputs]


def read(files: ModelFiles, options: ReadOptions, ending: Ending | None = None) -> Network:
    net, layers = _layers(files.model, options.dialect)
    store = Store(files.needed_weights(), pjreddie=net.pjreddie)
    with at(net.location):
        inputs = declare_inputs({"input": _declared(net, options)}, options)
        _warn_of_unread_keys(net)
    heads: dict[Layer, Head] = {}
    for layer in layers:
        layer.store, layer.image = store, inputs["input"]
        with at(layer.location):
            layer.refuse("dontload", "dontloadscales", "numload")
            result = sections.LAYERS[_long_name(layer.section)](layer)
            if isinstance(result, Head):
                heads[layer], result = result, result.buffer
            layer.output = own(result)
            _warn_of_unread_keys(layer)
    classes = {head.classes for head in heads.values()}
    store.finish(max(classes, default=0), _values_per_class(heads) if len(classes) == 1 else 0)
    taps = {layer.name: layer.output for layer in layers}
    ending = ending or _ENDINGS[options.head or "boxes"]
    outputs = ending(heads, options, taps) if heads else _last_layer(layers)
    return Network(
        inputs,
        {name: node for name, (node, _) in outputs.items()},
        {name: meaning for name, (_, meaning) in outputs.items()},
        taps=taps,
        facts=Facts("pjreddie" if net.pjreddie else "alexeyab", store.needed, files=_as_stored(files, store, options)),
    )


def _as_stored(files: ModelFiles, store: Store, options: ReadOptions) -> SourceFiles:
    newline = "\r\n" if b"\r\n" in files.model.head() else "\n"
    header = files.weights.read(0, store.header.length) if files.weights else b""
    lost = [flag(name) for name in changed(options) if name not in ("input_shape", "dialect", "classes", "tuned")]
    text = files.model.text().replace("\n", newline)
    return SourceFiles(text, header, tuple(store.taken), store.ways_back, tuple(lost))


def _long_name(section: cfg.Section) -> str:
    return sections.ALIASES.get(section.name, section.name)


def _layers(file: File, dialect: str | None) -> tuple[Layer, list[Layer]]:
    """[net], and the layers after it, not yet built."""
    parsed = cfg.parse(file)
    if not parsed or _long_name(parsed[0]) != "net":
        raise file.error("the first section must be [net]", line=parsed[0].line if parsed else None)
    require(parsed[1:], "there are no layers after [net]")
    names = {_long_name(section) for section in parsed}
    pjreddie = dialect == "pjreddie" if dialect else bool(names & sections.ONLY_PJREDDIE)
    layers: list[Layer] = []
    net, *rest = (
        Layer(section, _long_name(section).lower(), index, layers, file, pjreddie)
        for index, section in enumerate(parsed, -1)
    )
    layers += rest
    recurrent = [layer for layer in layers if layer.kind in sections.RECURRENT]
    if obstacles := [error for layer in recurrent or layers if (error := _obstacle(layer))]:
        raise Obstacles(obstacles)
    joins.mark_joined(layers)
    return net, layers


def _obstacle(layer: Layer) -> Error | None:
    name, header = _long_name(layer.section), f"[{layer.section.name}]"
    if name in sections.RECURRENT:
        return Error(f"{header} is recurrent", "Only feed-forward Darknet networks can be converted", layer.location)
    if name not in sections.LAYERS:
        cure = "Check its spelling. Layers of other forks cannot be converted"
        return Error(f"unknown section {header}", cure, Location(layer.file.name, layer.section.line))
    if name in (sections.ONLY_ALEXEYAB if layer.pjreddie else sections.ONLY_PJREDDIE):
        mine, other = ("pjreddie", "alexeyab") if layer.pjreddie else ("alexeyab", "pjreddie")
        return Error(f"{header} does not exist in the {mine} dialect", f"Use --dialect {other}", layer.location)
    return None


def _declared(net: Layer, options: ReadOptions) -> Declared:
    channels, height, width = (net.integer(key) for key in ("channels", "height", "width"))
    if not (channels or height or width):
        channels, height, width = net.integer("inputs"), 1, 1
    fed = next((shape[1] for shape in options.input_shape.values() if len(shape) == 4), channels)
    resize = "letterbox" if net.pjreddie or net.integer("letter_box") else "stretch"
    return Declared((1, channels, height, width), InputMeaning("NCHW", {1: "grey", 3: "RGB"}.get(fed), (0, 1), resize))


def _warn_of_unread_keys(layer: Layer) -> None:
    if layer.kind in sections.INERT:
        return
    for key in layer.section.entries:
        if key not in layer.asked and key not in sections.HARMLESS_KEYS:
            dialect = "pjreddie's" if layer.pjreddie else "AlexeyAB's"
            cause = f"`{key}` is ignored, as {dialect} Darknet does not read it in [{layer.section.name}]"
            warn(cause, "Check its spelling and --dialect", layer.location_of(key))


def _values_per_class(heads: dict[Layer, Head]) -> int:
    """How many more weights one more class would take."""
    total = 0
    for layer, head in heads.items():
        feeder = layer.layers[layer.index - 1]
        if layer.index and feeder.stored:
            total += head.channels_per_class * sum(part.size for part in feeder.stored) // feeder.output.shape[1]
    return total


def _last_layer(layers: list[Layer]) -> Outputs:
    last = next((layer for layer in reversed(layers) if layer.kind != "cost"), layers[-1])
    meaning = OutputMeaning("classes", "[image, class] probabilities") if last.kind == "softmax" else OutputMeaning()
    return {last.name: (last.output, meaning)}


def _native(heads: dict[Layer, Head], options: ReadOptions, taps: dict[str, Node]) -> Outputs:
    return {
        layer.name: (layer.output, OutputMeaning(layout=f"{head.layout}, as Darknet holds it; {head.recipe}"))
        for layer, head in heads.items()
    }


def _none(heads: dict[Layer, Head], options: ReadOptions, taps: dict[str, Node]) -> Outputs:
    outputs: Outputs = {}
    for layer, head in heads.items():
        name = layer.layers[layer.index - 1].name if layer.index else layer.name
        layout = f"the input of [{layer.section.name}] with {head.classes} classes, to decode with {head.recipe}"
        outputs[name] = layer.previous, OutputMeaning(layout=layout)
    return outputs


def _boxes(heads: dict[Layer, Head], options: ReadOptions, taps: dict[str, Node]) -> Outputs:
    decoded = []
    for layer, head in heads.items():
        with at(layer.location):
            decoded.append(head.decode().boxes_and_scores())
            agree = decoded[0][1].shape[2] == head.classes
            require(agree, "the heads differ in their number of classes", "Use --head native")
    with at(list(heads)[-1].location):
        outputs = boxes_ending([boxes for boxes, _ in decoded], [scores for _, scores in decoded])
    taps.update({name: node for name, (node, _) in outputs.items()})
    return outputs


def _nms(heads: dict[Layer, Head], options: ReadOptions, taps: dict[str, Node]) -> Outputs:
    decoded = _boxes(heads, options, taps)
    with at(list(heads)[-1].location):
        return nms_ending(decoded, options)


def rows(heads: dict[Layer, Head], options: ReadOptions, taps: dict[str, Node]) -> Outputs:
    """Not a choice of `--head`: this is the layout of OpenCV's Region layer."""
    outputs: Outputs = {}
    for layer, head in heads.items():
        with at(layer.location):
            outputs[f"{layer.name}/rows"] = head.decode().rows(), OutputMeaning()
    return outputs


_ENDINGS = {"native": _native, "none": _none, "boxes": _boxes, "nms": _nms}
