"""Spelling Python. Text from a model file reaches the source only through `identifier`, `string` and `comment`."""

import ast
import builtins
import keyword
import math
import re
import textwrap
from collections.abc import Collection, Sequence

import numpy as np

WIDTH = 120
_NAME_LENGTH = 48
# What `nn.Module` already has, in the releases that we know.
MODULE_ATTRIBUTES = frozenset({
    "T_destination", "add_module", "apply", "bfloat16", "buffers", "call_super_init", "children", "compile", "cpu",
    "cuda", "double", "dump_patches", "eval", "extra_repr", "float", "forward", "get_buffer", "get_extra_state",
    "get_parameter", "get_submodule", "half", "ipu", "load_state_dict", "modules", "mtia", "named_buffers",
    "named_children", "named_modules", "named_parameters", "parameters", "register_backward_hook", "register_buffer",
    "register_forward_hook", "register_forward_pre_hook", "register_full_backward_hook",
    "register_full_backward_pre_hook", "register_load_state_dict_post_hook", "register_load_state_dict_pre_hook",
    "register_module", "register_parameter", "register_state_dict_post_hook", "register_state_dict_pre_hook",
    "requires_grad_", "set_extra_state", "set_submodule", "share_memory", "state_dict", "to", "to_empty", "train",
    "training", "type", "xpu", "zero_grad",
})  # fmt: skip
# What a variable may not hide, and the letters that linters find ambiguous. PyTorch itself calls arguments `input`.
GLOBAL_NAMES = frozenset({"self", "torch", "nn", "F", "l", "O", "I", *vars(builtins)} - {"input"})


def identifier(name: str, reserved: Collection[str]) -> str:
    word = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[-_NAME_LENGTH:].lstrip("_")
    word = word if word[:1].isalpha() else f"layer_{word}".rstrip("_")
    return f"{word}_layer" if word in reserved or keyword.iskeyword(word) else word


def string(text: str) -> str:
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'


def entry(key: str, value: str) -> list[str]:
    """The lines of one entry of a dictionary."""
    if len(line := f"    {string(key)}: {value},") <= WIDTH:
        return [line]
    parts = re.findall(r"[ !#-\[\]-~]{1,100}|.{1,10}", key, re.DOTALL)  # An escape takes up to ten characters.
    return ["    (", *(f"        {string(part)}" for part in parts or [""]), f"    ): {value},"]


def _inert(text: str) -> str:
    """Without what tools act on in a comment, such as the marks of a type comment or of a linter's exemption."""
    return re.sub(r"(?i)[#:]|(?<=no)(?=qa)", " ", text.encode("unicode_escape").decode())


def comment(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(_inert(text), WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


def number(value: float) -> str:
    """A float is given the fewest digits that make the same float32."""
    if isinstance(value, int):
        return str(value)
    with np.errstate(over="ignore"):
        single = np.float32(value)
    if abs(single) == np.finfo(np.float32).max:  # Its shortest spelling is too large for PyTorch.
        return f"torch.finfo(torch.float32).{'max' if single > 0 else 'min'}"
    return repr(float(str(single))) if math.isfinite(single) else re.sub(r"inf|nan", r"torch.\g<0>", str(single))


def sequence(items: Sequence[object]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(map(str, items))})"


def per_axis(sizes: Sequence[int]) -> str:
    return str(sizes[0]) if len(set(sizes)) == 1 else sequence(sizes)


def call(function: str, *arguments: object, **options: object) -> str:
    """An option of None is left out."""
    named = [f"{key}={value}" for key, value in options.items() if value is not None]
    return f"{function}({', '.join([*map(str, arguments), *named])})"


def statement(start: str, expression: str, remark: str = "") -> list[str]:
    """The lines of one statement of a method, with no more brackets than it needs."""
    tree = ast.parse(expression, mode="eval").body
    text, indent = ast.unparse(tree).replace("'", '"'), " " * 8
    bare = text[1:-1] if isinstance(tree, ast.Tuple) else text
    line, remark = f"{indent}{start}{bare}", _inert(remark)
    if len(line + remark) + (4 if remark else 0) <= WIDTH:
        return [f"{line}  # {remark}" if remark else line]
    remarks = comment(remark, indent)
    if len(line) <= WIDTH:
        return [*remarks, line]
    function = ast.unparse(tree.func) if isinstance(tree, ast.Call) else ""
    if not function or len(f"{indent}{start}{function}(") > WIDTH:
        function = ""
    inner = text[len(function) + 1 : -1] if function else bare
    lines = textwrap.wrap(inner, WIDTH - 12, break_long_words=False, break_on_hyphens=False)
    return [*remarks, f"{indent}{start}{function}(", *(f"{indent}    {line}" for line in lines), f"{indent})"]
