"""Decides, without running it, whether a Python file is a module of the kind that netferry writes.

A mark or a checksum would prove nothing, as anyone can paste one in. So the code itself is read: the fixed parts must
be netferry's own, and `Net` may only apply the listed PyTorch operations to its arguments and members.
"""

import ast
from collections.abc import Collection
from copy import deepcopy
from functools import cache

from netferry.system import limits
from netferry.system.files import File
from netferry.targets.torch.helpers import HELPERS
from netferry.targets.torch.syntax import MODULE_ATTRIBUTES
from netferry.targets.torch.writer import LOAD

_CURE = "Give a module that netferry wrote. To use one that you changed or trust, import it in your own program"
# Whatever a release has written stays here, so that its modules keep running.
_FIXED_TEXT = """
import re
from pathlib import Path
import torch
from safetensors.torch import load_file
from safetensors.torch import load_model
from torch import nn
from torch.nn import functional as F

def load(weights=None):
    net = Net()
    load_model(net, weights or Path(__file__).with_suffix(".safetensors"))
    return net.eval()

@torch.no_grad()
def suppress(boxes, scores, score_threshold, iou_threshold, limit, eta=1.0):
    kept = torch.zeros_like(scores, dtype=torch.bool)
    candidates = scores > score_threshold
    areas = (boxes[..., 2:] - boxes[..., :2]).prod(2)
    for image, label in candidates.any(2).nonzero().tolist():
        waiting = candidates[image, label].nonzero()[:, 0]
        waiting = waiting[scores[image, label, waiting].argsort(descending=True, stable=True)]
        worst = scores.new_zeros(len(waiting))
        threshold = scores.new_tensor(iou_threshold)
        for _ in range(limit):
            if not len(waiting):
                break
            best, waiting = waiting[0], waiting[1:]
            kept[image, label, best] = True
            if eta < 1 and threshold > 0.5:
                threshold = threshold * eta
            box, others = boxes[image, best], boxes[image, waiting]
            sides = torch.minimum(box[2:], others[:, 2:]) - torch.maximum(box[:2], others[:, :2])
            shared = sides.clamp(min=0).prod(1)
            overlap = shared / (areas[image, best] + areas[image, waiting] - shared)
            worst = torch.maximum(worst[1:], torch.where(shared > 0, overlap, 0))
            waiting, worst = waiting[worst <= threshold], worst[worst <= threshold]
    return kept
"""
_LAYERS = ("Conv", "ConvTranspose", "BatchNorm", "InstanceNorm", "MaxPool", "AvgPool")
_LIBRARY = {
    "torch": {
        "abs", "arange", "cat", "div", "erf", "exp", "finfo", "floor", "log", "maximum", "minimum", "sigmoid", "sqrt",
        "tanh", "tensor", "where", "zeros", "inf", "nan",
        "bfloat16", "bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8",
    },
    "nn": {
        "LayerNorm", "Linear", "LocalResponseNorm", "PReLU", "Parameter",
        *(f"{layer}{rank}d" for layer in _LAYERS for rank in "123"),
    },
    "F": {
        "elu", "gelu", "interpolate", "leaky_relu", "mish", "pad", "relu", "relu6", "silu", "softmax", "softplus",
        *(f"{layer}{rank}d" for layer in ("conv", "conv_transpose") for rank in "123"),
    },
}  # fmt: skip
_OF_VALUES = {
    "amax", "argsort", "clamp", "device", "expand", "flatten", "gather", "long", "max", "mean", "min", "narrow",
    "permute", "reshape", "shape", "sum", "to", "transpose", "unflatten",
    "weight", "bias", "running_mean", "running_var",
}  # fmt: skip
_FUNCTIONS = {"min", "max", *HELPERS}
_ROOTS = {"self", *_LIBRARY}
# These have no effect but through their parts.
_PLAIN = (
    ast.Assign, ast.Expr, ast.Return, ast.Call, ast.keyword, ast.Constant, ast.Tuple, ast.List, ast.Dict, ast.Subscript,
    ast.Slice, ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop, ast.expr_context,
)  # fmt: skip


class _Foreign(Exception):
    """Its argument is the node that netferry would not have written."""


def _require(condition: object, node: ast.AST) -> None:
    if not condition:
        raise _Foreign(node)


def _without_docstring(body: list[ast.stmt]) -> list[ast.stmt]:
    match body:
        case [ast.Expr(ast.Constant(str())), *rest]:
            return rest
    return body


def _form(statement: ast.stmt) -> str:
    """The same for two statements that differ only in layout, comments and docstrings."""
    copy = deepcopy(statement)
    for node in ast.walk(copy):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.body = _without_docstring(node.body)
    return ast.dump(copy)


@cache
def _fixed_forms() -> set[str]:
    return {_form(part) for text in (_FIXED_TEXT, LOAD, *HELPERS.values()) for part in ast.parse(text).body}


def _is_public(name: str) -> bool:
    return not name.startswith("_")


def _vet(node: ast.AST, variables: Collection[str]) -> None:
    """`self` and the libraries appear only before a dot, so no variable can ever hold them."""
    match node:
        case ast.Attribute(ast.Name("self"), "register_buffer", ast.Load()):
            pass
        case ast.Attribute(ast.Name("self"), name):
            _require(_is_public(name) and name not in MODULE_ATTRIBUTES, node)
        case ast.Attribute(ast.Name(library), name, context) if library in _LIBRARY:
            _require(name in _LIBRARY[library] and isinstance(context, ast.Load), node)
        case ast.Attribute(value, name, context):
            # Only a member's tensors are assigned, which ties them.
            _require(name in _OF_VALUES and (isinstance(context, ast.Load) or _is_member(value)), node)
            _vet(value, variables)
        case ast.Name(name):
            _require(name in variables or name in _FUNCTIONS, node)
        case _:
            _require(isinstance(node, _PLAIN), node)
            for part in ast.iter_child_nodes(node):
                _vet(part, variables)


def _is_member(node: ast.expr) -> bool:
    return isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"


def _vet_method(method: ast.stmt) -> None:
    if not isinstance(method, ast.FunctionDef):
        raise _Foreign(method)
    names = [argument.arg for argument in method.args.args]
    has_plain_arguments = ast.unparse(method.args) == ", ".join(["self", *names[1:]])
    has_extras = method.decorator_list or method.returns or getattr(method, "type_params", None)
    _require(method.name in ("__init__", "forward") and has_plain_arguments and not has_extras, method)
    stored = [node.id for node in ast.walk(method) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    variables = {*names[1:], *stored}  # Python never looks these up outside the method.
    _require(all(map(_is_public, variables)) and not variables & _ROOTS, method)
    for statement in method.body:
        if ast.unparse(statement) != "super().__init__()" or "super" in variables:
            _vet(statement, variables)


def _vet_part(part: ast.stmt) -> None:
    match part:
        case ast.Assign([ast.Name("INPUTS" | "OUTPUTS")], ast.Dict() as ports):
            _vet(ports, ())
        case ast.ClassDef(name="Net", bases=[base], keywords=[], decorator_list=[]):
            _require(ast.unparse(base) == "nn.Module" and not getattr(part, "type_params", None), part)
            for method in _without_docstring(part.body):
                _vet_method(method)
        case _:
            _require(_form(part) in _fixed_forms(), part)


def vetted(file: File) -> tuple[bytes, ast.Module]:
    """The file's source, and the tree that may be executed."""
    cause = "netferry runs only the Python modules that it writes"
    if file.size > limits.TEXT_BYTES:
        raise file.error(f"{cause}, and this file is too large for one", _CURE)
    source = file.read(0, file.size)
    try:
        tree = ast.parse(source, file.name)
        for part in _without_docstring(tree.body):
            _vet_part(part)
    except _Foreign as foreign:
        raise file.error(f"{cause}, and this is other code", _CURE, foreign.args[0].lineno) from None
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise file.error(f"{cause}, and this is not valid Python", _CURE, getattr(error, "lineno", None)) from None
    return source, tree
