"""TensorFlow's ops, applied to what Python code gives them: tensors, numbers, and lists of both."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from netferry import ops
from netferry.errors import Error, Unsupported, require
from netferry.formats.graphdef import NodeDef
from netferry.ir import BOOL, FLOAT, INDEX, DType, Node, constant, is_open
from netferry.readers.shared.indexing import size_vector
from netferry.readers.shared.tensorflow import (
    batching,
    constants,
    convolutions,
    indexing,
    layout,
    mathematics,
    normalization,
    reductions,
    resampling,
)
from netferry.readers.shared.tensorflow.call import BUILDERS, Call, Scope
from netferry.readers.shared.tensorflow.tensors import Tensor, elementwise, folded
from netferry.readers.shared.walking import accepts

# Importing them fills the table of builders.
_TABLES = (batching, constants, convolutions, indexing, layout, mathematics, normalization, reductions, resampling)


def flattened(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in flattened(item)] if isinstance(value, list | tuple) else [value]


def tensor(value: Any, dtype: DType | None = None) -> Tensor:
    """Numbers become `dtype`, if they fit it."""
    if isinstance(value, Tensor):
        return value
    leaves = flattened(value)
    if any(isinstance(leaf, Tensor) for leaf in leaves):
        return op("Pack", *alike(*value))
    require(all(isinstance(leaf, int | float) for leaf in leaves), "it is given something else in place of a tensor")
    try:
        shape = np.shape(value)
        if any(map(is_open, leaves)):
            return Tensor.of(ops.cast(ops.reshape(size_vector(tuple(leaves)), *shape), dtype or INDEX))
        if leaves and dtype is None and all(isinstance(leaf, bool) for leaf in leaves):
            return Tensor.of(constant(value, BOOL))
        is_float = dtype == FLOAT or any(isinstance(leaf, float) for leaf in leaves)
        with np.errstate(over="ignore"):
            return Tensor.of(constant(np.asarray(value, FLOAT if is_float else INDEX)))
    except (ValueError, OverflowError):
        raise Error("it is given numbers that form no tensor") from None


def alike(*values: Any) -> list[Tensor]:
    """Numbers take the type of the tensors that they meet."""
    dtype = next((leaf.node.dtype for leaf in flattened(values) if isinstance(leaf, Tensor)), None)
    return [tensor(value, dtype) for value in values]


def floats(value: Any) -> Tensor:
    x = tensor(value, FLOAT)
    return x if x.node.dtype == FLOAT else x.holding(ops.cast(x.node, FLOAT))


def mapped(function: Callable[..., Node], *values: Any) -> Tensor:
    """A function of floats, with broadcasting."""
    return elementwise(function, *map(floats, values))


def applied(call: Call, operands: Sequence[Tensor]) -> list[Tensor]:
    if call.op not in BUILDERS:
        raise Unsupported(f"the op {call.op[:200]} is not supported")
    require(accepts(BUILDERS[call.op], 1 + len(operands)), f"{call.op} cannot take {len(operands)} inputs")
    built = BUILDERS[call.op](call, *operands)
    results = [built] if isinstance(built, Tensor) else list(built)
    is_fixed = all(each.node.weights for each in operands)
    return [each.holding(folded(each.node)) for each in results] if is_fixed else results


def results(name: str, /, *operands: Any, **attributes: Any) -> list[Tensor]:
    return applied(Call(NodeDef("", name, (), lambda: attributes), Scope()), [tensor(each) for each in operands])


def op(name: str, /, *operands: Any, **attributes: Any) -> Tensor:
    return results(name, *operands, **attributes)[0]


def indexed(x: Tensor, index: Any) -> Tensor:
    """`x[index]`, as the StridedSlice that TensorFlow makes of it."""
    masks = dict.fromkeys(("begin", "end", "ellipsis", "new_axis", "shrink_axis"), 0)
    bounds = []
    for place, entry in enumerate(index if isinstance(index, list | tuple) else [index]):
        if isinstance(entry, slice):
            masks["begin"] |= (entry.start is None) << place
            masks["end"] |= (entry.stop is None) << place
            bounds.append((entry.start or 0, entry.stop or 0, 1 if entry.step is None else entry.step))
        else:
            kind = "ellipsis" if entry is ... else "new_axis" if entry is None else "shrink_axis"
            masks[kind] |= 1 << place
            bounds.append((entry if kind == "shrink_axis" else 0, 0, 1))
    columns = ([bound[column] for bound in bounds] for column in range(3))
    return op("StridedSlice", x, *columns, **{f"{kind}_mask": mask for kind, mask in masks.items()})
