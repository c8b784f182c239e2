"""The Darknet reader, for AlexeyAB's dialect and pjreddie's."""

from netferry.readers.darknet.network import read

__all__ = ["read"]
