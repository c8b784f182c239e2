"""Whether the text parser of Caffe 1.0, or of its SSD fork, would take a prototxt. Our reader takes far more."""

import re

from netferry.formats import prototxt
from netferry.formats.caffe_schema import SSD, STOCK
from netferry.formats.prototxt import Message, Scalar
from netferry.system.files import File

_ENGINE = "engine:DEFAULT|CAFFE|CUDNN"
_FILLERS = "weight_filler:filler bias_filler:filler"
_POOL = "pool:MAX|AVE|STOCHASTIC"
_WINDOW = "pad_h:uint pad_w:uint kernel_h:uint kernel_w:uint stride_h:uint stride_w:uint"
# Each message's fields, as name:type. A star marks one that may repeat, and the fields of `any` are not looked at.
_BLOCKS = {
    "argmax_param": "out_max_val:bool top_k:uint axis:int",
    "batch_norm_param": "use_global_stats:bool moving_average_fraction:float eps:float",
    "bias_param": "axis:int num_axes:int filler:filler",
    "concat_param": "axis:int concat_dim:uint",
    "convolution_param": f"""num_output:uint bias_term:bool pad*:uint kernel_size*:uint stride*:uint dilation*:uint
        group:uint axis:int force_nd_im2col:bool {_WINDOW} {_FILLERS} {_ENGINE}""",
    "crop_param": "axis:int offset*:uint",
    "dropout_param": "dropout_ratio:float",
    "eltwise_param": "operation:PROD|SUM|MAX coeff*:float stable_prod_grad:bool",
    "elu_param": "alpha:float",
    "embed_param": f"num_output:uint input_dim:uint bias_term:bool {_FILLERS}",
    **dict.fromkeys(("exp_param", "log_param"), "base:float scale:float shift:float"),
    "flatten_param": "axis:int end_axis:int",
    "inner_product_param": f"num_output:uint bias_term:bool axis:int transpose:bool {_FILLERS}",
    "input_param": "shape*:shape",
    "lrn_param": f"local_size:uint alpha:float beta:float k:float norm_region:ACROSS_CHANNELS|WITHIN_CHANNEL {_ENGINE}",
    "mvn_param": "normalize_variance:bool across_channels:bool eps:float",
    "parameter_param": "shape:shape",
    "pooling_param": f"{_POOL} pad:uint kernel_size:uint stride:uint global_pooling:bool {_WINDOW} {_ENGINE}",
    "power_param": "power:float scale:float shift:float",
    "prelu_param": "filler:filler channel_shared:bool",
    "recurrent_param": f"num_output:uint debug_info:bool expose_hidden:bool {_FILLERS}",
    "reduction_param": "operation:SUM|ASUM|SUMSQ|MEAN axis:int coeff:float",
    "relu_param": f"negative_slope:float {_ENGINE}",
    "reshape_param": "shape:shape axis:int num_axes:int",
    "scale_param": "axis:int num_axes:int filler:filler bias_term:bool bias_filler:filler",
    **dict.fromkeys(("sigmoid_param", "tanh_param"), _ENGINE),
    "slice_param": "axis:int slice_point*:uint slice_dim:uint",
    "softmax_param": f"axis:int {_ENGINE}",
    "spp_param": f"pyramid_height:uint {_POOL} {_ENGINE}",
    "threshold_param": "threshold:float",
    "tile_param": "axis:int tiles:int",
}
_SSD_BLOCKS = {
    "norm_param": "across_spatial:bool scale_filler:filler channel_shared:bool eps:float",
    "permute_param": "order*:uint",
    "prior_box_param": """min_size*:float max_size*:float aspect_ratio*:float flip:bool clip:bool variance*:float
        img_size:uint img_h:uint img_w:uint step:float step_h:float step_w:float offset:float""",
    "detection_output_param": """num_classes:uint share_location:bool background_label_id:int nms_param:nms
        save_output_param:any code_type:CORNER|CENTER_SIZE|CORNER_SIZE variance_encoded_in_target:bool keep_top_k:int
        confidence_threshold:float visualize:bool visualize_threshold:float save_file:text""",
}
_TRAINING_BLOCKS = """transform loss accuracy contrastive_loss data dummy_data hdf5_data hdf5_output hinge_loss
    image_data infogain_loss memory_data python window_data"""
_OTHER_LAYERS = """Input Silence Filter Python LSTMUnit Accuracy Data DummyData HDF5Data HDF5Output ImageData MemoryData
    WindowData ContrastiveLoss EuclideanLoss HingeLoss InfogainLoss MultinomialLogisticLoss SigmoidCrossEntropyLoss
    SoftmaxWithLoss"""
_MESSAGES = {
    "net": """name:text input*:text input_shape*:shape input_dim*:int force_backward:bool state:any debug_info:bool
        layer*:layer layers*:any""",
    "layer": " ".join([
        "name:text type:text bottom*:text top*:text phase:TRAIN|TEST loss_weight*:float param*:spec blobs*:any",
        "propagate_down*:bool include*:rule exclude*:rule",
        *(f"{block}:{block}" for block in _BLOCKS | _SSD_BLOCKS),
        *(f"{stem}_param:any" for stem in _TRAINING_BLOCKS.split()),
    ]),
    "shape": "dim*:int",
    "spec": "name:text share_mode:STRICT|PERMISSIVE lr_mult:float decay_mult:float",
    "rule": "phase:TRAIN|TEST min_level:int max_level:int stage*:text not_stage*:text",
    "filler": """type:text value:float min:float max:float mean:float std:float sparse:int
        variance_norm:FAN_IN|FAN_OUT|AVERAGE""",
    "nms": "nms_threshold:float top_k:int eta:float",
    **_BLOCKS,
    **_SSD_BLOCKS,
}  # fmt: skip
FIELDS = {name: dict(entry.split(":") for entry in text.split()) for name, text in _MESSAGES.items()}
_WORDS = {
    "uint": r"\d+|0[xX][0-9a-fA-F]+",
    "int": r"-?(\d+|0[xX][0-9a-fA-F]+)",
    "float": r"(?i)-?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?f?|inf|infinity|nan)",
    "bool": "true|True|t|1|false|False|f|0",
}


def _fits(value: Scalar | Message, kind: str) -> bool:
    if isinstance(value, Message):
        return kind in FIELDS or kind == "any"
    if value.quoted or kind == "text" or kind in FIELDS or kind == "any":
        return value.quoted and kind == "text"
    return bool(re.fullmatch(_WORDS.get(kind) or rf"{kind}|\d", value.text))  # An enum, by name or by number.


def _first_fault(message: Message, name: str) -> tuple[str, int] | None:
    fields = FIELDS[name]
    for key, values in message.fields.items():
        kind = fields.get(key) or fields.get(f"{key}*")
        if kind is None:
            return f"`{name}` has no field `{key}`", values[0].line if values else message.line
        if key in fields and len(values) > 1:
            return f"`{key}` may be given once only", values[1].line
        for value in values:
            if not _fits(value, kind):
                return f"`{key}` takes {kind.replace('|', ' or ')}, and its value is not that", value.line
            if isinstance(value, Message) and kind in FIELDS and (fault := _first_fault(value, kind)):
                return fault
    for value in message.fields.get("type", ()) if name == "layer" else ():
        if isinstance(value, Scalar) and value.text not in {*STOCK, *SSD, *_OTHER_LAYERS.split()}:
            return f"it has no layer of type {value.text!r}", value.line
    return None


def require_stock(file: File) -> None:
    if fault := _first_fault(prototxt.parse(file), "net"):
        cause, line = fault
        cure = "If the file is for a fork, name a Python that has its pycaffe with --oracle-path"
        raise file.error(f"Caffe would reject it: {cause}", cure, line)
