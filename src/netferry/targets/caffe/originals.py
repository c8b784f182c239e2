"""Caffe to Caffe: a layer that Caffe 1.0 or SSD has is handed through whole, and any other is spelt from its ops."""

from dataclasses import replace
from typing import Any

from netferry.errors import at
from netferry.ir import Network, Node, Original, reachable
from netferry.options import WriteOptions
from netferry.targets.caffe.forms import Top, Whole

_CONVOLUTION = (
    "convolution_param",
    "num_output bias_term pad kernel_size stride dilation pad_h pad_w kernel_h kernel_w stride_h stride_w group axis",
)
_RECURRENT = ("recurrent_param", "num_output expose_hidden")
# Each type's message of parameters, and the fields that Caffe 1.0 has in it.
_STOCK = {
    **dict.fromkeys(("AbsVal", "BNLL", "BatchReindex", "Sigmoid", "Split", "TanH"), ("", "")),
    **dict.fromkeys(("Convolution", "Deconvolution", "Im2col"), _CONVOLUTION),
    **dict.fromkeys(("LSTM", "RNN"), _RECURRENT),
    "ArgMax": ("argmax_param", "out_max_val top_k axis"),
    "BatchNorm": ("batch_norm_param", "use_global_stats moving_average_fraction eps"),
    "Bias": ("bias_param", "axis num_axes"),
    "Concat": ("concat_param", "axis concat_dim"),
    "Crop": ("crop_param", "axis offset"),
    "Dropout": ("dropout_param", "dropout_ratio"),
    "ELU": ("elu_param", "alpha"),
    "Eltwise": ("eltwise_param", "operation coeff stable_prod_grad"),
    "Embed": ("embed_param", "num_output input_dim bias_term"),
    "Exp": ("exp_param", "base scale shift"),
    "Flatten": ("flatten_param", "axis end_axis"),
    "InnerProduct": ("inner_product_param", "num_output bias_term axis transpose"),
    "LRN": ("lrn_param", "local_size alpha beta norm_region k"),
    "Log": ("log_param", "base scale shift"),
    "MVN": ("mvn_param", "normalize_variance across_channels eps"),
    "PReLU": ("prelu_param", "channel_shared"),
    "Parameter": ("parameter_param", "shape"),
    "Pooling": (
        "pooling_param",
        "pool pad pad_h pad_w kernel_size kernel_h kernel_w stride stride_h stride_w global_pooling",
    ),
    "Power": ("power_param", "power scale shift"),
    "ReLU": ("relu_param", "negative_slope"),
    "Reduction": ("reduction_param", "operation axis coeff"),
    "Reshape": ("reshape_param", "shape axis num_axes"),
    "SPP": ("spp_param", "pyramid_height pool"),
    "Scale": ("scale_param", "axis num_axes bias_term"),
    "Slice": ("slice_param", "axis slice_point slice_dim"),
    "Softmax": ("softmax_param", "axis"),
    "Threshold": ("threshold_param", "threshold"),
    "Tile": ("tile_param", "axis tiles"),
}
SSD = {
    "Normalize": ("norm_param", "across_spatial channel_shared eps"),
    "Permute": ("permute_param", "order"),
    "PriorBox": (
        "prior_box_param",
        "min_size max_size aspect_ratio flip clip variance img_size img_h img_w step step_h step_w offset",
    ),
    "DetectionOutput": (
        "detection_output_param",
        "num_classes share_location background_label_id nms_param code_type variance_encoded_in_target keep_top_k "
        "confidence_threshold",
    ),
}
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
    known = _STOCK.get(layer.source.kind) or SSD.get(layer.source.kind)
    if not known:
        return None
    message, allowed = known
    fields = {key: value for key, value in layer.settings.get(message, {}).items() if not key.endswith(_DROPPED)}
    if not fields.keys() <= set(allowed.split()) or (options.for_ == "legacy" and "global_pooling" in fields):
        return None
    return {message: fields} if fields else {}


def handed_through(network: Network, options: WriteOptions) -> Network:
    """The network with `Whole` layers wherever its source allows. Its `aliases` are the blob names to keep."""
    if not network.originals:
        return replace(network, aliases={})
    new = {node: node for node in network.inputs.values()}

    def rebuilt(old: Node) -> Node:
        for node in reachable([old], new.__contains__):
            with at(node.source):
                new[node] = node.op(*(new[used] for used in node.inputs))
        return new[old]

    blobs: dict[str, Node] = {}
    for layer in network.originals:
        if (settings := _settings(layer, options)) is not None:
            names = tuple(name for name, _ in layer.tops)
            in_place = len(names) == 1 and names == tuple(name for name, _ in layer.bottoms[:1])
            bottoms = [rebuilt(node) for _, node in layer.bottoms]
            with at(layer.source):
                whole = Whole(layer.source.kind, names, in_place, settings, layer.weights)(*bottoms)
                new.update({old: Top(index, old.shape)(whole) for index, (_, old) in enumerate(layer.tops)})
        blobs.update({name: rebuilt(node) for name, node in layer.tops})
    outputs, taps = ({name: rebuilt(node) for name, node in named.items()} for named in (network.outputs, network.taps))
    return replace(network, outputs=outputs, taps=taps, aliases=blobs, originals=())
