"""Caffe to Caffe: a layer that Caffe 1.0 or SSD has is handed through whole, and any other is built from its ops."""

from dataclasses import replace
from typing import Any

from netferry import ops
from netferry.errors import at
from netferry.formats.caffe_schema import NOT_IN_PLACE, SSD, STOCK
from netferry.ir import Network, Node, Original, Rebuild
from netferry.options import WriteOptions
from netferry.targets.caffe.forms import Top, Whole

# These change no number. `engine: CUDNN` would stop a Caffe that was built without it.
_DROPPED = (
    "filler",
    "engine",
    "force_nd_im2col",
    "debug_info",
    "save_output_param",
    "visualize",
    "visualize_threshold",
)


def _settings(layer: Original, options: WriteOptions) -> dict[str, Any] | None:
    """What to write for a layer that can be handed through."""
    known = STOCK.get(layer.location.kind) or SSD.get(layer.location.kind)
    if not known:
        return None
    message, allowed = known
    fields = {key: value for key, value in layer.settings.get(message, {}).items() if not key.endswith(_DROPPED)}
    if not fields.keys() <= set(allowed.split()) or (options.for_ == "legacy" and "global_pooling" in fields):
        return None
    head = layer.tops[0][1] if layer.tops else None
    if head and isinstance(head.op, ops.DetectionOutput):  # `--classes` may have changed the count.
        fields["num_classes"] = [head.op.counts(*head.inputs)[2]]
    return {message: fields} if fields else {}


def handed_through(network: Network, options: WriteOptions) -> Network:
    """The network with `Whole` layers wherever its source allows. Its `aliases` are the blob names to keep."""
    if not network.originals:
        return replace(network, aliases={})
    new = Rebuild()
    new.update({node: node for node in network.inputs.values()})
    blobs: dict[str, Node] = {}
    for layer in network.originals:
        if (settings := _settings(layer, options)) is not None:
            names = tuple(name for name, _ in layer.tops)
            in_place = len(names) == 1 and names == tuple(name for name, _ in layer.bottoms[:1])
            in_place = in_place and layer.location.kind not in NOT_IN_PLACE
            bottoms = [new[node] for _, node in layer.bottoms]
            with at(layer.location):
                whole = Whole(layer.location.kind, names, in_place, settings, layer.weights)(*bottoms)
                new.update({old: Top(index, old.shape)(whole) for index, (_, old) in enumerate(layer.tops)})
        blobs.update({name: new[node] for name, node in layer.tops})
    for node in [*network.outputs.values(), *network.taps.values()]:
        new.reach([node])
    return replace(new.network(network), aliases=blobs)
