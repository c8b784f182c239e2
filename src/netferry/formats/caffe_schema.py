"""The layers of Caffe 1.0 and of its SSD fork: each type's block of parameters, and the fields in it."""

_CONVOLUTION = (
    "convolution_param",
    "num_output bias_term pad kernel_size stride dilation pad_h pad_w kernel_h kernel_w stride_h stride_w group axis",
)
_RECURRENT = ("recurrent_param", "num_output expose_hidden")
STOCK = {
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
# Caffe gives rubbish where these have one blob for both bottom and top.
NOT_IN_PLACE = frozenset((
    "ArgMax", "Concat", "Convolution", "Crop", "Deconvolution", "Eltwise", "Im2col", "InnerProduct", "Interp", "LRN",
    "Permute", "Pooling", "Reduction", "SPP", "ShuffleChannel", "Tile", "Upsample",
))  # fmt: skip
