"""The Caffe reader: BVLC Caffe and the SSD fork in the TEST phase, and the common layers of other forks."""

from netferry.readers.caffe.blobs import Custom
from netferry.readers.caffe.network import build, read
from netferry.readers.caffe.structure import Entry, Outline, outline

__all__ = ["Custom", "Entry", "Outline", "build", "outline", "read"]
