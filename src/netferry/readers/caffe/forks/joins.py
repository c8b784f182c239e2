"""The meanings that Intel's fork and Cascade R-CNN give to Concat."""

from netferry import ops
from netferry.errors import require
from netferry.ir import Node
from netferry.readers.caffe import layout
from netferry.readers.caffe.forks import cascade
from netferry.readers.caffe.layer import Layer


def concat(layer: Layer, first: Node, *others: Node) -> Node:
    if layer.params.flag("per_fla_fuse"):  # Intel's fork takes in the Permute and the Flatten of SSD's heads.
        require(layer.axis(first, 1) == 1, "`per_fla_fuse` needs `axis` 1")
        joined = ops.concat([ops.flatten(ops.transpose(part, 0, 2, 3, 1)) for part in (first, *others)], 1)
        return ops.reshape(joined, *joined.shape, 1, 1)
    if cascade.joins_routes(layer) and layer.axis(first, 1) == 0:
        layer.implied["joins_routes"] = [True]
        return sum(others, first)
    return layout.concat(layer, first, *others)
