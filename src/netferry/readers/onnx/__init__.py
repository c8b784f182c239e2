"""The ONNX reader: standard operators, and those that NNCF writes for OpenVINO."""

from netferry.readers.onnx.network import read

__all__ = ["read"]
