"""fast-reid: a YAML config says which network to build, and a checkpoint holds its weights by module name."""

import re

from netferry.readers.base import Reader

_SIGN = r"(?m)^[ \t{]*['\"]?(_BASE_|MODEL)['\"]?[ \t]*:"
READER = Reader(lambda opening: re.search(_SIGN, opening.text), f"{__name__}.network")
