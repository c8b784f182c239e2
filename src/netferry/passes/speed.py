"""Rewrites that make a network faster in one runtime. `docs/performance.md` has what each one measured."""

import math
from collections.abc import Hashable

from netferry import ops
from netferry.ir import Network, Node, Rule, rewrite
from netferry.options import WriteOptions
from netferry.passes import winograd
from netferry.passes.hoist_strides import hoist_strides
from netferry.passes.pad_channels import pad_channels
from netferry.passes.split_concats import pool_before_concat, sum_instead_of_concat
from netferry.passes.vector_maths import lrn_through_convolution, mish_through_sigmoid, power_through_logarithm
from netferry.passes.winograd import Tiling

_FEWER_COPIES = (pool_before_concat, sum_instead_of_concat)
_ALWAYS: dict[str, tuple[Rule, ...]] = {
    "onnxruntime": (*_FEWER_COPIES, mish_through_sigmoid, lrn_through_convolution, power_through_logarithm),
    "openvino": _FEWER_COPIES,
}
_WORTH_THE_START = 5e9  # FLOPs. Below this, transforming the kernels would weigh on the time to load.


def signature(node: Node) -> Hashable:
    """Convolutions of one network that share this take the same time. The batch stays out, as it may be open."""
    return node.inputs[0].shape[1:] + node.shape[1:]


def tiling(tile: int, separate: bool, runtime: str | None) -> Tiling:
    return Tiling(tile, separate, gathered=runtime == "openvino")


def _wins_clearly(node: Node) -> bool:
    """For when there is no time to measure: many channels, and enough tiles to pay for reading the larger kernel."""
    return winograd.saving(node, 4) >= 2.7 and math.prod(winograd.tile_counts(node, 4)) >= 49


def accelerate(network: Network, options: WriteOptions, runtime: str | None) -> Network:
    if runtime is None or not options.optimize:
        return network
    network = rewrite(hoist_strides(network), *_ALWAYS[runtime])
    if not options.may_grow:
        return network
    chosen = options.tilings
    if chosen is None and sum(map(ops.flops, network.nodes)) >= _WORTH_THE_START:
        clear = (node for node in network.nodes if winograd.fits(node) and _wins_clearly(node))
        chosen = {signature(node): tiling(4, False, runtime) for node in clear}
    if chosen:
        network = rewrite(network, winograd.winograd(lambda node: chosen.get(signature(node))))
    return rewrite(network, pad_channels)
