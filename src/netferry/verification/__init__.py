"""Proof: the artefact, run in its real runtime, against the NumPy evaluation of the source and against the original."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from netferry.errors import require
from netferry.ir import Network, metadata
from netferry.options import CheckOptions, WriteOptions, warn_of_idle_limits
from netferry.readers.loading import Loaded
from netferry.results import Verification
from netferry.system import memory
from netferry.system.staging import staged
from netferry.verification.checking import Check
from netferry.verification.inputs import noise
from netferry.verification.verdict import verdict

if TYPE_CHECKING:
    from netferry.int8.cost import Quantized

__all__ = ["check", "noise"]


def check(
    loaded: Loaded,
    prepared: Network | None,
    path: Path,
    writing: WriteOptions,
    options: CheckOptions,
    quantized: "Quantized | None" = None,
    asked: Collection[str] = (),
) -> Verification:
    """`prepared` is what the file is known to be written from, or None for one that may hold anything.

    `quantized` is given where `loaded` has calibrated quantisers in it. `asked` names the options that the user gave.
    """
    memory.reuse_freed_blocks()
    with ExitStack() as stack:
        if options.report:
            html = options.report.suffix.lower() in (".html", ".htm")
            require(html, f"--report cannot be {options.report}", "End it in .html")
            staging = stack.enter_context(staged(options.report))
        checking = Check(loaded, prepared is not None, path, writing, options, quantized, asked)
        stack.callback(checking.close)
        warn_of_idle_limits(checking.loaded.options)
        evidence = checking.gather()
        result = verdict(evidence)
        if options.report:
            from netferry.verification.report import page

            source = quantized.source.network if quantized else None
            paths = [path, *options.image, *map(Path, filter(None, [options.against, options.oracle_path]))]
            names = metadata.names(checking.recorded)
            html_text = page(result, evidence.findings, checking.loaded, prepared, paths, source, names)
            staging.path.write_bytes(html_text.encode())
            staging.publish()
        return result
