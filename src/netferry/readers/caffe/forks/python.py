"""What the known Python layers share: settings in YAML, which are read as data. No code of theirs is run."""

from netferry.errors import Error, require
from netferry.formats.prototxt import Message, Scalar
from netferry.ir import Node
from netferry.readers.caffe.fields import Fields
from netferry.readers.caffe.layer import Layer

_LONGEST = 2000


def settings(layer: Layer) -> Fields:
    """`param_str` as if it were a block of the prototxt. The loader passes over tags such as `!!python/tuple`."""
    import yaml  # Few models need it, and it would add a twentieth to every Caffe conversion.

    text, line = layer.params.text("param_str", ""), layer.params.location("param_str").line or 0
    cure = "Write it as {'name': value, 'name': [value, value]}"
    require(len(text) <= _LONGEST, f"`param_str` is over the limit of {_LONGEST:,} characters")
    try:
        given = yaml.load(text, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError, ValueError):
        given = None
    if not isinstance(given, dict):
        raise layer.params.error("param_str", "`param_str` is not a YAML mapping", cure)
    message = Message(line)
    for name, value in given.items():
        values = value if isinstance(value, list) else [value]
        message.fields[name] = [
            Scalar(each, False, line) if isinstance(each, str) else Message(line) for each in values
        ]
    return layer.params.adopt("param_str", message)


def spatial_dropout(layer: Layer, x: Node) -> Node:
    """ENet's scales at test time as it does in training."""
    given = settings(layer)
    if given.text("phase") != "TEST":
        raise Error("its result is random unless its `param_str` has the phase TEST", "Use the deploy prototxt")
    share = given.number("p")
    require(0 <= share < 1, "`p` must be at least 0 and below 1")
    return x * (1 / (1 - share))
