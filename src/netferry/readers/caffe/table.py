"""Each layer type, with the function that builds it and the block that holds its parameters.

A function takes the layer and then its bottoms, so its signature says how many it accepts. It gives the tops.
"""

from collections.abc import Callable, Sequence

from netferry import ops
from netferry.ir import Node
from netferry.readers.caffe import layout, mathematics, pooling, recurrent, regions, ssd, weighted

Builder = Callable[..., Node | Sequence[Node]]

LAYERS: dict[str, tuple[Builder, str]] = {
    "AbsVal": (mathematics.plain(ops.Abs()), ""),
    "ArgMax": (mathematics.argmax, "argmax_param"),
    "Axpy": (mathematics.axpy, ""),
    "BatchNorm": (weighted.batch_norm, "batch_norm_param"),
    "BatchReindex": (layout.batch_reindex, ""),
    "Bias": (weighted.bias, "bias_param"),
    "BNLL": (mathematics.plain(ops.Softplus()), ""),
    "Clip": (mathematics.clip, "clip_param"),
    "Concat": (layout.concat, "concat_param"),
    "Convolution": (weighted.convolution, "convolution_param"),
    "ConvolutionDepthwise": (weighted.convolution, "convolution_param"),
    "Crop": (layout.crop, "crop_param"),
    "Deconvolution": (weighted.convolution, "convolution_param"),
    "DepthwiseConvolution": (weighted.convolution, "convolution_param"),
    "DetectionOutput": (ssd.detection_output, "detection_output_param"),
    "Dropout": (mathematics.dropout, "dropout_param"),
    "DummyData": (weighted.dummy_data, "dummy_data_param"),
    "Eltwise": (mathematics.eltwise, "eltwise_param"),
    "ELU": (mathematics.elu, "elu_param"),
    "Embed": (weighted.embed, "embed_param"),
    "Exp": (mathematics.exp, "exp_param"),
    "Flatten": (layout.flatten, "flatten_param"),
    "Im2col": (weighted.im2col, "convolution_param"),
    "InnerProduct": (weighted.inner_product, "inner_product_param"),
    "Interp": (pooling.interp, "interp_param"),
    "Log": (mathematics.log, "log_param"),
    "LRN": (pooling.lrn, "lrn_param"),
    "LSTM": (recurrent.lstm, "recurrent_param"),
    "MVN": (mathematics.mvn, "mvn_param"),
    "Normalize": (weighted.normalize, "norm_param"),
    "Parameter": (weighted.parameter, "parameter_param"),
    "Permute": (layout.permute, "permute_param"),
    "Pooling": (pooling.pooling, "pooling_param"),
    "Power": (mathematics.power, "power_param"),
    "PReLU": (weighted.prelu, "prelu_param"),
    "PriorBox": (ssd.prior_box, "prior_box_param"),
    "Proposal": (regions.proposal, "proposal_param"),
    "PSROIPooling": (regions.psroi_pooling, "psroi_pooling_param"),
    "Reduction": (mathematics.reduction, "reduction_param"),
    "ReLU": (mathematics.relu, "relu_param"),
    "ReLU6": (mathematics.plain(ops.Clip(0, 6)), "relu6_param"),
    "Reshape": (layout.reshape, "reshape_param"),
    "RNN": (recurrent.rnn, "recurrent_param"),
    "ROIPooling": (regions.roi_pooling, "roi_pooling_param"),
    "Scale": (weighted.scale, "scale_param"),
    "ShuffleChannel": (layout.shuffle_channel, "shuffle_channel_param"),
    "Sigmoid": (mathematics.plain(ops.Sigmoid()), "sigmoid_param"),
    "Silence": (layout.silence, ""),
    "Slice": (layout.slice_, "slice_param"),
    "Softmax": (mathematics.softmax, "softmax_param"),
    "Split": (layout.split, ""),
    "SPP": (pooling.spatial_pyramid, "spp_param"),
    "Swish": (mathematics.swish, "swish_param"),
    "TanH": (mathematics.plain(ops.Tanh()), "tanh_param"),
    "Threshold": (mathematics.threshold, "threshold_param"),
    "Tile": (layout.tile, "tile_param"),
    "Upsample": (pooling.upsample, "upsample_param"),
}
