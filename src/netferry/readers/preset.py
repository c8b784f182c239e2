"""What a preset adds to a source of any format: what its image is, and a head for the tensors that it ends in."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from netferry import presets
from netferry.errors import BadUsage, here, warn
from netferry.ir import Classes, Detector, Node
from netferry.options import ReadOptions
from netferry.presets.row import AnchorMaps, Corners, Decoder, Preset, Priors, Yolo
from netferry.readers.inputs import Declared
from netferry.readers.shared import decoders
from netferry.readers.shared.ports import image_layout
from netferry.readers.source import ByClass, Head, Outputs, Source


def as_published(entry: Declared, preset: Preset) -> Declared:
    """A sized input, with all that its files leave open."""
    meaning, shape = entry.meaning, entry.fixed
    if not (layout := meaning.layout or image_layout(shape)) or preset.pixels is None:
        return entry
    channels, mean, std = preset.pixels
    if (count := shape[layout.index("C")]) != (1 if channels == "grey" else 3):
        cause = f"the preset {preset.name} is for {channels} images, and this input's channels number {count}"
        raise BadUsage(cause, "Use --preset none")
    if meaning.channels is None or meaning.channels_assumed:
        meaning = replace(meaning, channels=channels, channels_assumed=False)
    if meaning.normalization is None:
        meaning = replace(meaning.normalized(mean, std), resize=preset.resize)
    return replace(entry, meaning=replace(meaning, layout=layout))


def _decoder(options: ReadOptions) -> Decoder | None:
    preset = presets.named(options.preset)
    decoder = preset.decoder if preset else None
    if options.anchors is None:
        return decoder
    if not isinstance(decoder, Yolo):
        raise BadUsage("--anchors is for a YOLO whose preset decodes it", "Add --preset keras-yolo3, or leave it out")
    if len(options.anchors) != len(decoder.anchors) or min(options.anchors) <= 0:
        cause = f"--anchors needs {len(decoder.anchors)} positive numbers here, and has {len(options.anchors)}"
        raise BadUsage(cause, "Give each anchor's width and height in pixels, as the training's anchors file does")
    return replace(decoder, anchors=options.anchors)


def _head(source: Source, decoder: Decoder, names: Sequence[str], keys: Sequence[str]) -> Head:
    decoded: dict[tuple[Node, ...], decoders.Found] = {}

    def raw() -> Outputs:
        return {
            port: each for name, key in zip(names, keys, strict=True) for port, each in source.ports(name, key).items()
        }

    def found() -> decoders.Found:
        built = tuple(map(source.node, keys))  # `--classes` builds them again.
        if built not in decoded:
            shape = source.node(next(iter(source.inputs))).shape
            height, width = shape[1:3] if image_layout(shape) == "NHWC" else shape[2:]
            decoded[built] = decoders.decode(decoder, [node for node, _ in raw().values()], height, width)
        return decoded[built]

    def detector() -> Detector:
        result = found()
        classes = Classes(result.scores.shape[2], result.background)
        is_ordered = isinstance(decoder, Priors | Yolo)
        is_exclusive = isinstance(decoder, Priors) and decoder.is_exclusive
        return Detector(classes, lambda: (result.boxes, result.scores), is_ordered, is_exclusive=is_exclusive)

    def by_class() -> list[ByClass]:
        classes = detector().classes
        if isinstance(decoder, Corners | Priors):
            return [ByClass(keys[1], classes.count, classes.background)]
        return [] if isinstance(decoder, AnchorMaps) else [ByClass(key, classes.count, extra=5) for key in keys]

    location = replace(here(), layer="decoder", kind="preset")
    return Head(location, keys, keys, raw, detector, by_class, lambda: found().landmarks)


def attach_head(source: Source, options: ReadOptions) -> None:
    """A head in the files comes first. A network that starts further in has no image to measure boxes by."""
    decoder = _decoder(options)
    if decoder is None or source.heads or options.inputs:
        return
    names = decoder.tensors or list(source.outputs)
    keys = [source.outputs.get(name) or source.key(name) for name in names]
    missing = [name for name, key in zip(names, keys, strict=True) if key not in source.makers]
    if not missing:
        source.heads = [_head(source, decoder, names, keys)]
    elif not options.outputs:
        cause = f"the preset {options.preset} decodes the tensor {missing[0]!r}, which this model lacks"
        warn(f"{cause}, so the model gives no boxes")

        def refuse() -> NoReturn:
            raise BadUsage(cause, "Leave out --head")

        ends = list(source.outputs.values())
        source.heads = [Head(here(), ends, ends, refuse, refuse)]
