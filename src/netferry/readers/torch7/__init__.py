"""The Torch7 reader: Lua Torch's `nn`, `nngraph` and `cudnn` modules, as they run after `evaluate()`."""

import re

from netferry.readers.base import Reader

# The tag of a table or an object and its id, in binary or as lines of text.
_SIGN = rb"(?s)[\x03\x04]\0\0\0[^\0]\0\0\0|(\xef\xbb\xbf)?[34]\r?\n\d+\r?\n\d+\r?\n"
READER = Reader(lambda opening: re.match(_SIGN, opening.head), f"{__name__}.network")
