"""One frozen dataclass per op: parameters, shape rule, NumPy meaning and lowering. Also functions that build them."""

from netferry.ops.activations import (
    Clip,
    Elu,
    Gelu,
    LeakyRelu,
    Mish,
    PRelu,
    Relu,
    Sigmoid,
    Softmax,
    Softplus,
    Swish,
    Tanh,
)
from netferry.ops.arithmetic import (
    Abs,
    Add,
    Binary,
    Cast,
    Comparison,
    Div,
    Equal,
    Erf,
    Exp,
    Floor,
    Greater,
    Identity,
    Log,
    Maximum,
    Minimum,
    Mul,
    Pow,
    Round,
    Select,
    Sqrt,
    Sub,
    Unary,
    broadcast_shapes,
    cast,
    equal,
    maximum,
    minimum,
    select,
)
from netferry.ops.layout import (
    Broadcast,
    Concat,
    Gather,
    GatherAlong,
    Pad,
    Reshape,
    Slice,
    Transpose,
    along_channels,
    concat,
    flatten,
    full,
    narrow,
    reshape,
    take,
    transpose,
    with_size,
)
from netferry.ops.linear import Conv, Convolution, Deconv, Linear, MatMul
from netferry.ops.normalization import (
    LRN,
    Affine,
    BatchNorm,
    InstanceNorm,
    L2Normalize,
    LayerNorm,
    average_over_channels,
    standardize,
)
from netferry.ops.pooling import AveragePool, MaxPool, Pool
from netferry.ops.reductions import Reduce, ReduceMax, ReduceMean, ReduceSum, TopK
from netferry.ops.resampling import Bilinear, ChannelShuffle, DepthToSpace, SpaceToDepth, Upsample, map_shape, patches
from netferry.ops.sequences import Range, Sizes
from netferry.ops.suppression import BOXES, DETECTIONS, SCORES, Suppress, best_detections
from netferry.ops.windows import Window

__all__ = [
    "BOXES", "DETECTIONS", "LRN", "SCORES", "Abs", "Add", "Affine", "AveragePool", "BatchNorm", "Bilinear", "Binary",
    "Broadcast", "Cast", "ChannelShuffle", "Clip", "Comparison", "Concat", "Conv", "Convolution", "Deconv",
    "DepthToSpace", "Div", "Elu", "Equal", "Erf", "Exp", "Floor", "Gather", "GatherAlong", "Gelu", "Greater",
    "Identity", "InstanceNorm", "L2Normalize", "LayerNorm", "LeakyRelu", "Linear", "Log", "MatMul", "MaxPool",
    "Maximum", "Minimum", "Mish", "Mul", "PRelu", "Pad", "Pool", "Pow", "Range", "Reduce", "ReduceMax", "ReduceMean",
    "ReduceSum", "Relu", "Reshape", "Round", "Select", "Sigmoid", "Sizes", "Slice", "Softmax", "Softplus",
    "SpaceToDepth", "Sqrt", "Sub", "Suppress", "Swish", "Tanh", "TopK", "Transpose", "Unary", "Upsample", "Window",
    "along_channels", "average_over_channels", "best_detections", "broadcast_shapes", "cast", "concat", "equal",
    "flatten", "full", "map_shape", "maximum", "minimum", "narrow", "patches", "reshape", "select", "standardize",
    "take", "transpose", "with_size",
]  # fmt: skip
