"""fast-reid: a YAML config says which network to build, and a checkpoint holds its weights by module name."""

from netferry.readers.fastreid.network import read

__all__ = ["read"]
