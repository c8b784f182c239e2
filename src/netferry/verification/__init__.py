"""Proof: the artefact, run in its real runtime, against the NumPy evaluation of the network as read."""

from pathlib import Path

import numpy as np

from netferry import targets
from netferry.ir import Array, Network, evaluate, shape_text
from netferry.options import CheckOptions, WriteOptions
from netferry.results import Comparison, Verification
from netferry.runtimes import NotRunnable
from netferry.sources import Loaded
from netferry.targets.base import RunOptions
from netferry.verification.compare import difference

_REFERENCE = "the NumPy evaluation of the source"


def noise(network: Network, seed: int = 0) -> dict[str, Array]:
    """Seeded noise in each input's range."""
    random = np.random.default_rng(seed)
    feeds = {}
    for name, node in network.inputs.items():
        low, high = network.input_meaning(name).range or (-1, 1)
        feeds[name] = random.uniform(low, high, node.shape).astype(node.dtype)
    return feeds


def check(
    loaded: Loaded, prepared: Network | None, path: Path, writing: WriteOptions, options: CheckOptions
) -> Verification:
    try:
        runner = targets.for_path(path).open(path, RunOptions(writing.for_))
    except NotRunnable as missing:
        return Verification(status="not run", summary=f"written, not run: {missing}")
    tolerance = 1e-4 if options.tolerance is None else options.tolerance
    comparisons = []
    for network in loaded.networks:
        feeds = noise(network)
        inputs = "noise of " + ", ".join(shape_text(array.shape) for array in feeds.values())
        got = runner.run(feeds)
        for name, want in evaluate(network, feeds).items():
            error = difference(network.output_meaning(name).kind, got[name], want)
            passed = error <= tolerance
            comparisons.append(
                Comparison(
                    name=name, against=_REFERENCE, inputs=inputs, error=error, tolerance=tolerance, passed=passed
                )
            )
    worst, passed = max(item.error for item in comparisons), all(item.passed for item in comparisons)
    summary = f"{runner.runtime} {'matches' if passed else 'differs from'} {_REFERENCE}: largest error {worst:.1e}"
    return Verification(status="verified" if passed else "mismatch", summary=summary, comparisons=tuple(comparisons))
