"""Darknet's vocabulary: its sections, and which keys only matter in training."""

from collections.abc import Callable

from netferry import ops
from netferry.ir import Node
from netferry.readers.darknet import heads, joins, pytorch, softmax, spatial, weighted
from netferry.readers.darknet.activations import activate
from netferry.readers.darknet.layer import Layer

LAYERS: dict[str, Callable[[Layer], Node | heads.Head]] = {
    "convolutional": weighted.convolutional,
    "deconvolutional": weighted.deconvolutional,
    "connected": weighted.connected,
    "batchnorm": weighted.batchnorm,
    "local": weighted.local,
    "implicit": weighted.implicit,
    "maxpool": spatial.maxpool,
    "local_avgpool": spatial.local_avgpool,
    "avgpool": spatial.avgpool,
    "upsample": spatial.upsample,
    "reorg": spatial.reorg,
    "reorg3d": spatial.reorg3d,
    "crop": spatial.crop,
    "normalization": spatial.normalization,
    "route": joins.route,
    "shortcut": joins.shortcut,
    "scale_channels": joins.scale_channels,
    "sam": joins.sam,
    "softmax": softmax.softmax,
    "yolo": heads.yolo,
    "Gaussian_yolo": heads.yolo,
    "region": heads.region,
    "detection": heads.detection,
    "activation": lambda layer: activate(layer, layer.passed_on, "linear"),
    "logistic": lambda layer: ops.Sigmoid()(layer.passed_on),
    "l2norm": lambda layer: ops.L2Normalize((1,))(layer.passed_on),
    **dict.fromkeys(("dropout", "empty"), lambda layer: layer.passed_on),
    **dict.fromkeys(("cost", "contrastive"), lambda layer: layer.previous),
    "depthwise": weighted.convolutional,
    "se": pytorch.squeeze_and_excite,
    "implicit_add": pytorch.implicit,
    "implicit_mul": pytorch.implicit,
    "shift_channels": pytorch.shift_channels,
    "control_channels": pytorch.control_channels,
    "route_lhalf": pytorch.route_lhalf,
}
# The sections that mean something else to the projects in PyTorch.
IN_PYTORCH = {"maxpool": pytorch.maxpool, "shortcut": pytorch.shortcut, "reorg": pytorch.reorg}
ALIASES = {
    "network": "net",
    "conv": "convolutional",
    "deconv": "deconvolutional",
    "conn": "connected",
    "max": "maxpool",
    "avg": "avgpool",
    "local_avg": "local_avgpool",
    "soft": "softmax",
    "lrn": "normalization",
    "silence": "empty",
}
RECURRENT = {"rnn", "gru", "lstm", "crnn", "conv_lstm", "history"}

# Sections none of whose keys act at inference.
INERT = {"dropout", "empty", "cost", "contrastive"}
_NET_KEYS = """
    adam adversarial_lr angle aspect attention augment_speed B1 B2 batch batches_cycle_mult batches_per_cycle beta1 blur
    burn_in center channels clip contrastive contrastive_color contrastive_jit_flip cutmix decay dynamic_minibatch
    ema_alpha eps equidistant_point exposure flip gamma gaussian_noise height hue init_sequential_subdivisions inputs
    label_smooth_eps learning_rate learning_rate_min letter_box loss_scale max_batches max_chart_loss max_crop
    max_epochs max_ratio min_crop min_ratio mixup momentum mosaic mosaic_bound notruth optimized_memory policy power
    random resize_step saturation scale scales seen seq_scales sequential_subdivisions sgdr_cycle sgdr_mult step steps
    subdivisions time_steps track try_fix_nan unsupervised use_cuda_graph weights_reject_freq width
    badlabels_rejection_percentage num_sigmas_reject_badlabels show_receptive_field workspace_size_limit_MB
"""
_TRAINING_KEYS = """
    absolute assisted_excitation beta_nms bias_match burnin_update class_scale classfix cls_normalizer
    coord_scale counters_per_class delta_normalizer dets_for_show dets_for_track dont_update dontsave dot
    embedding_layer focal_loss forced grad_centr ignore_thresh iou_loss iou_normalizer iou_thresh iou_thresh_kind jitter
    log map mask_scale max max_delta mean nms_kind nms_threshold noloss noobject_scale obj_normalizer object_scale
    objectness_smooth onlyforward reorg rescore resize reverse rotate shift show_details sim_thresh smooth sqrt std
    stopbackward stream stretch stretch_sway sway thresh track_ciou_norm track_history_size train_only_bn truth
    truth_thresh uc_normalizer wait_stream
"""
HARMLESS_KEYS = frozenset((_NET_KEYS + _TRAINING_KEYS).split())
