"""The Caffe reader: BVLC Caffe and the SSD fork in the TEST phase, and the common layers of other forks."""

import re

from netferry.readers.base import Reader

_SIGN = r"(?m)\b(layers?|input_shape)\s*:?\s*[{<\[]|^[ \t]*(name|input|input_dim)[ \t]*:"
READER = Reader(lambda opening: re.search(_SIGN, opening.text), f"{__name__}.network")
