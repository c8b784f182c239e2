"""The MXNet reader: symbols of every version up to 1.9, at inference."""

import os
import re

from netferry.errors import either
from netferry.readers.base import Reader, beside
from netferry.system.files import File

_SIGN = r'(?s)\A\s*\{.*?"(arg_)?nodes"\s*:\s*\['


def _find_weights(model: File, suffixes: tuple[str, ...]) -> File | None:
    """`NAME-symbol.json` goes with `NAME-0000.params`, where the number is the epoch."""
    if model.path is None:
        return None
    prefix = re.sub(r"(?i)(-symbol)?(\.json|\.txt)*$", "", model.path.name)
    pattern = re.escape(prefix) + r"(-\d+)?(?i:\.params)"
    epochs = sorted(path.name for path in model.path.parent.glob("*") if re.fullmatch(pattern, path.name))
    if len(epochs) > 1:
        shown = epochs if len(epochs) <= 6 else [*epochs[:2], "...", *epochs[-3:]]
        raise model.error(f"the weights of {len(epochs)} epochs lie beside it", f"Name the one to use: {either(shown)}")
    return File.at(os.path.join(os.path.dirname(model.name), epochs[0])) if epochs else beside(model, suffixes)


READER = Reader(lambda opening: re.match(_SIGN, opening.text), f"{__name__}.network", _find_weights)
