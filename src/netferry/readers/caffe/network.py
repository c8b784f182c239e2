"""A prototxt and its caffemodel to a network: the inputs, the outputs, and what they mean."""

from collections.abc import Mapping

from netferry.errors import Error, Location, Obstacles, at, require, warn
from netferry.ir import Facts, InputMeaning, Network, Node, metadata
from netferry.options import ReadOptions
from netferry.readers.base import ModelFiles
from netferry.readers.caffe import schema
from netferry.readers.caffe.blobs import Blobs, Custom, warn_of_unread
from netferry.readers.caffe.layer import Ranges
from netferry.readers.caffe.store import Store
from netferry.readers.caffe.structure import Entry, Keys, Outline, outline, without
from netferry.readers.heads import RAW_MEANINGS, Outputs, endings
from netferry.readers.inputs import Declared, declare_inputs, meaning_of


def read(files: ModelFiles, options: ReadOptions) -> Network:
    return build(outline(files), options)


def build(net: Outline, options: ReadOptions, custom: Custom | None = None) -> Network:
    with at(Location(net.files.model.name)):
        warn_of_unread(net.net, schema.HARMLESS | {"layer", "layers"})
        network, ranges = _build(net, options, custom or {}, {})
        # Only building shows which inputs hold indices, and an input's meaning is fixed when it is made.
        return _build(net, options, custom or {}, ranges)[0] if ranges else network


def _build(net: Outline, options: ReadOptions, custom: Custom, ranges: Ranges) -> tuple[Network, Ranges]:
    replaced = options.head not in (None, "native")
    heads = [entry for entry in net.layers if entry.type == "DetectionOutput" and replaced]
    layers = without(net.layers, heads)
    _refuse_cascades(net, layers, heads)
    store = Store(net, options)
    recorded = metadata.input_meanings(metadata.in_comments(net.files.model.text()))
    declared = {name: _declared(net, name, options, ranges, recorded.get(name)) for name in net.inputs}
    inputs = declare_inputs(declared, options)
    blobs = Blobs(inputs, store, custom)
    for entry in layers:
        blobs.add(entry)
    originals = tuple(blobs.originals)
    for entry in heads if options.head != "none" else ():
        blobs.add(entry)
    latest = {name: name for name in inputs}
    latest.update((top, key) for entry in layers for top, key in zip(entry.tops, entry.taps, strict=True))
    taps = {key: blobs.nodes[key] for entry in layers for key in entry.taps if key in blobs.nodes}
    _raise_obstacles(blobs, options, latest, taps)
    outputs = _ending(blobs, heads, options)
    if options.head != "none":
        taps.update({name: node for name, (node, _) in outputs.items() if name not in taps})
    names = Keys([*inputs, *outputs], latest)
    for name, key in _unread(layers, heads, latest).items():
        if blobs.has(key):
            node = blobs.value(key)
            outputs[names.unique(name)] = node, meaning_of(node)
    input_layers = {name: entry.name for name, entry in net.feeders.items() if entry.type == "Input"}
    network = Network(
        inputs,
        {name: node for name, (node, _) in outputs.items()},
        {name: meaning for name, (_, meaning) in outputs.items()},
        taps=taps,
        aliases={name: blobs.value(key) for name, key in latest.items() if blobs.has(key)},
        facts=Facts(weights_bytes=4 * store.values, input_layers=dict.fromkeys(inputs) | input_layers),
        originals=originals,
    )
    return network, blobs.ranges


def _refuse_cascades(net: Outline, layers: list[Entry], heads: list[Entry]) -> None:
    kept = {None, *net.inputs, *(key for entry in layers for key in entry.taps)}
    for head in heads:
        if not kept.issuperset(head.reads):
            cause = "it depends on an earlier DetectionOutput, which --head would replace"
            raise Error(cause, "Use --head native", head.location)


def _declared(net: Outline, name: str, options: ReadOptions, ranges: Ranges, recorded: InputMeaning | None) -> Declared:
    shape = options.input_shape.get(name) or options.input_shape.get("") or net.inputs[name] or ()
    if recorded and recorded.layout and len(shape) == 4:  # netferry wrote it, perhaps from a source that takes RGB.
        return Declared(net.inputs[name], recorded)
    pixels = _pixel_range(net.feeders[name]) if name in net.feeders else None
    if name not in ranges and len(shape) == 4 and shape[1] in (1, 3):
        channels = "BGR" if shape[1] == 3 else "grey"
        return Declared(net.inputs[name], InputMeaning("NCHW", channels, pixels, channels_assumed=shape[1] == 3))
    return Declared(net.inputs[name], InputMeaning(range=ranges.get(name)))


def _pixel_range(feeder: Entry) -> tuple[float, float] | None:
    """What a data layer makes of 0..255, where that is the same for every value."""
    if not feeder.params.has("transform_param"):
        return None
    with at(feeder.location):
        params = feeder.params.child("transform_param")
        means, scale = set(params.numbers("mean_value") or [0]), params.number("scale", 1)
        if params.has("mean_file") or means != {0} or scale != 1:
            cause = "its `transform_param` is not applied: the input is what this layer would have given"
            warn(cause, "Bake in what you need with --mean, and --std for the reciprocal of its scale")
    if params.has("mean_file") or len(means) > 1 or scale <= 0:
        return None
    mean = means.pop()
    return (0 - mean) * scale, (255 - mean) * scale


def _raise_obstacles(blobs: Blobs, options: ReadOptions, latest: Mapping[str, str], taps: Mapping[str, Node]) -> None:
    """All of them, or with `--outputs` those that come before the cut."""
    obstacles = [error for errors in blobs.obstacles.values() for error in errors]
    if options.outputs and all(name in latest or name in taps for name in options.outputs):
        keys = []
        for name in options.outputs:
            key = latest.get(name, name)
            if name in taps and not blobs.has(key):
                warn(f"--outputs {name} is that layer's own result, as a later layer cannot rewrite its blob")
                key = name
            keys.append(key)
        obstacles = blobs.obstacles_before(keys)
    if obstacles:
        raise Obstacles(obstacles)


def _ending(blobs: Blobs, heads: list[Entry], options: ReadOptions) -> Outputs:
    """The outputs that take the place of the detection layers."""
    if options.head == "none":
        for head in heads:
            with at(head.location):
                require(len(head.reads) >= 3 and all(head.reads), "it lacks one of its three bottoms")
        fed = (each for head in heads for each in zip(head.bottoms, head.reads, RAW_MEANINGS, strict=False))
        return {name: (blobs.value(key), meaning) for name, key, meaning in fed if key and blobs.has(key)}
    built = [blobs.nodes[key] for head in heads for key in head.taps if key in blobs.nodes]
    return endings(built, options) if built else {}


def _unread(layers: list[Entry], heads: list[Entry], latest: Mapping[str, str]) -> dict[str, str]:
    """The blobs whose last version nothing reads. Silence counts as reading unless that leaves no output."""
    written = {key: top for entry in layers for top, key in zip(entry.tops, entry.taps, strict=True)}
    used = {key for entry in [*layers, *heads] if entry.type != "Silence" for key in entry.reads}
    silenced = {key for entry in layers if entry.type == "Silence" for key in entry.reads}
    unused = {top: key for key, top in written.items() if latest[top] == key and key not in used}
    heard = {top: key for top, key in unused.items() if key not in silenced}
    return heard if heard or heads else unused
