"""Rewrites that make a network faster in one runtime.

Merging sibling convolutions lost as often as it won, and decoding takes under 5% of the time, so neither is rewritten.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from netferry import ops
from netferry.ir import Network, Node, Rule, rewrite
from netferry.passes import simplify, winograd
from netferry.passes.hoist_strides import hoist_strides
from netferry.passes.pad_channels import pad_channels
from netferry.passes.split_concats import pool_before_concat, sum_instead_of_concat
from netferry.passes.winograd import Tiling

FEWER_COPIES = (pool_before_concat, sum_instead_of_concat)
_WORTH_THE_START = 5e9  # FLOPs. Below this, transforming the kernels would weigh on the time to load.


@dataclass(frozen=True)
class SpeedRules:
    rules: tuple[Rule, ...]
    gathers_tiles: bool = False  # See `Tiling.gathered`.


def signature(node: Node) -> Hashable:
    """Convolutions of one network that share this take the same time. The batch stays out, as it may be open."""
    return node.inputs[0].shape[1:] + node.shape[1:]


def _wins_clearly(node: Node) -> bool:
    """For when there is no time to measure: many channels, and enough tiles to pay for reading the larger kernel."""
    return winograd.saving(node, 4) >= 2.7 and math.prod(winograd.tile_counts(node, 4)) >= 49


def accelerate(network: Network, speed: SpeedRules | None) -> Network:
    """Simplify, and apply what always helps in a runtime."""
    network = simplify(network)
    return rewrite(hoist_strides(network), *speed.rules) if speed else network


def grow(network: Network, speed: SpeedRules, tilings: Mapping[Hashable, Tiling] | None = None) -> Network:
    """Accelerate, and trade size for speed: with the Winograd forms that tuning chose, or else by rule."""
    network = accelerate(network, speed)
    if tilings is None and sum(map(ops.flops, network.nodes)) >= _WORTH_THE_START:
        clear = (node for node in network.nodes if winograd.fits(node) and _wins_clearly(node))
        tilings = {signature(node): Tiling(4, gathered=speed.gathers_tiles) for node in clear}
    if tilings:
        network = rewrite(network, winograd.winograd(lambda node: tilings.get(signature(node))))
    return rewrite(network, pad_channels)
