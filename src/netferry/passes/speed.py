"""Rewrites that make a network faster in one runtime. `docs/performance.md` has what each one measured."""

import math
from collections.abc import Hashable

from netferry import ops
from netferry.ir import Network, Node, Rule, rewrite
from netferry.options import WriteOptions
from netferry.passes import winograd
from netferry.passes.hoist_strides import hoist_strides
from netferry.passes.split_concats import pool_before_concat, sum_instead_of_concat
from netferry.passes.vector_maths import lrn_through_convolution, mish_through_sigmoid, power_through_logarithm
from netferry.passes.winograd import Tiling

_ALWAYS: dict[str, tuple[Rule, ...]] = {
    "onnxruntime": (
        mish_through_sigmoid,
        lrn_through_convolution,
        power_through_logarithm,
        pool_before_concat,
        sum_instead_of_concat,
    ),
    "openvino": (),
}
_WORTH_THE_START = 6e9  # FLOPs. Below this, transforming the kernels would weigh on the time to load.


def signature(node: Node) -> Hashable:
    """Convolutions that share this take the same time."""
    return tuple(map(int, node.inputs[0].shape + node.shape))


def _by_rule(node: Node) -> Tiling | None:
    """For when there is no time to measure: only where Winograd wins on every machine that we have tried."""
    enough_tiles = math.prod(winograd.tile_counts(node, 4)) >= 36
    return Tiling(4, separate=True) if enough_tiles and winograd.saving(node, 4) >= 2.5 else None


def accelerate(network: Network, options: WriteOptions, runtime: str | None) -> Network:
    if runtime is None or not options.optimize:
        return network
    network = rewrite(hoist_strides(network), *_ALWAYS[runtime])
    if options.tilings:
        return rewrite(network, winograd.winograd(lambda node: options.tilings.get(signature(node))))
    if options.may_grow and sum(map(ops.flops, network.nodes)) >= _WORTH_THE_START:
        return rewrite(network, winograd.winograd(_by_rule))
    return network
