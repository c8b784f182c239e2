"""The ONNX reader: standard operators, and those that NNCF writes for OpenVINO."""

import re

from netferry.readers.base import Reader

# A ModelProto starts with its IR version, a small number, and then one of its other fields.
_SIGN = rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42\x72]"
READER = Reader(lambda opening: re.match(_SIGN, opening.head), f"{__name__}.network")
