"""Constants, and the ops that only pass a tensor on."""

from netferry.errors import require_supported
from netferry.ir import constant
from netferry.readers.shared.tensorflow.call import COPIES, Call, builds, computing_type
from netferry.readers.shared.tensorflow.tensors import Tensor


@builds("Const")
def const(call: Call) -> Tensor:
    is_text = isinstance(call.node.attributes.get("value"), tuple)
    require_supported(not is_text, "tensors of the type string are not supported")
    stored = call.tensor("value")
    return Tensor.of(constant(stored.astype(computing_type(stored.dtype))))


@builds(*COPIES)
def copy(call: Call, x: Tensor) -> Tensor:
    return x


@builds("IdentityN")
def copies(call: Call, *tensors: Tensor) -> tuple[Tensor, ...]:
    return tensors
