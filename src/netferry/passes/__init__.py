"""Rewrites that keep a network's meaning, one per file."""

from netferry.ir import Network, rewrite
from netferry.passes.fold_affine import fold_affine_into_weights, fold_batch_norm, merge_affines, recognize_affine
from netferry.passes.fold_constants import fold_constants
from netferry.passes.fold_permutations import fold_permutation
from netferry.passes.identities import drop_identity, merge_reshapes


def simplify(network: Network) -> Network:
    """What helps every target."""
    network = rewrite(network, fold_constants, drop_identity, merge_reshapes, fold_permutation)
    network = rewrite(network, fold_constants, fold_batch_norm, recognize_affine, merge_affines)
    return rewrite(network, fold_constants, fold_affine_into_weights)
