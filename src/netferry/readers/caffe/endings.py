"""What `--head` puts in the place of a Caffe detector's last layers."""

from netferry import ops
from netferry.errors import at, require
from netferry.ir import OutputMeaning
from netferry.readers.caffe import schema
from netferry.readers.caffe.blobs import Blobs
from netferry.readers.caffe.forks import rcnn, yolo
from netferry.readers.caffe.structure import Entry
from netferry.readers.heads import RAW_MEANINGS, Outputs, chosen_ending, endings
from netferry.readers.shared.results import meaning_of

_REFINEDET = (
    OutputMeaning(layout="[image, prior * 2]: the first stage's scores for no object and for an object"),
    OutputMeaning(layout="[image, prior * 4]: the first stage's offsets, which move the prior boxes"),
)


def meaning(blobs: Blobs, key: str) -> OutputMeaning:
    maker = blobs.scope.makers.get(key)
    return ops.DETECTIONS if maker and maker.type in yolo.LISTING else meaning_of(blobs.value(key))


def ending(blobs: Blobs, heads: list[Entry], unread: dict[str, str]) -> tuple[Outputs, dict[str, str]]:
    """The new outputs, and those of the `unread` blobs that remain outputs beside them."""
    options = blobs.scope.options
    if options.head == "none":
        return {name: output for head in heads for name, output in _bottoms(blobs, head).items()}, unread
    built = [head for head in heads if head.taps and head.taps[0] in blobs.nodes]
    if any(head.type in schema.YOLO_HEADS for head in built):
        return _yolo(blobs, built), unread
    if built:
        return endings([blobs.nodes[head.taps[0]] for head in built], options), unread
    if options.head in ("boxes", "nms") and not heads and not blobs.obstacles:
        outputs = rcnn.ending(blobs.scope, blobs.nodes, list(unread.values()))
        return outputs, {} if outputs else unread
    return {}, unread


def _bottoms(blobs: Blobs, head: Entry) -> Outputs:
    with at(head.location):
        least = 1 if head.type in schema.YOLO_HEADS else 3
        require(len(head.reads) >= least and all(head.reads), "it lacks one of its bottoms")
        if head.type in schema.YOLO_HEADS:
            meanings = [OutputMeaning(layout=yolo.recipe(head))] * len(head.reads)
        else:
            meanings = [*RAW_MEANINGS, *_REFINEDET]
    fed = zip(head.bottoms, head.reads, meanings, strict=False)
    outputs = {name: (blobs.value(key), meant) for name, key, meant in fed if key and blobs.has(key)}
    # SSD's own fourth bottom is the image, for display.
    return {name: (node, meant) for name, (node, meant) in outputs.items() if meant not in _REFINEDET or node.rank != 4}


def _yolo(blobs: Blobs, heads: list[Entry]) -> Outputs:
    decoded = []
    for head in heads:
        with at(head.location):
            require(head.type == heads[0].type, "the detection layers are of different kinds", "Use --head native")
            decoded.append(blobs.scope.decoders[head]())
    boxes, scores = zip(*decoded, strict=True)
    with at(heads[-1].location):
        return chosen_ending(boxes, scores, blobs.scope.options, 0 if heads[0].type in yolo.LISTING else None)
