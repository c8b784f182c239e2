"""Rewrites that make a network faster in one runtime."""

from netferry.ir import Network
from netferry.options import WriteOptions


def accelerate(network: Network, options: WriteOptions, runtime: str | None) -> Network:
    return network
