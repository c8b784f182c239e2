"""Findings, put into words."""

import os
from collections.abc import Sequence

from netferry.errors import Location
from netferry.results import Divergence, Verification
from netferry.verification.layers import Fault
from netferry.verification.proof import Finding

_LISTED = 5


def _place(location: Location) -> str:
    return f"{location.layer} ({os.path.basename(location.file)}{'' if location.line is None else f':{location.line}'})"


def _amount(error: float) -> str:
    return "in shape, or by NaN or infinity" if error == float("inf") else f"by {error:.1e}"


def _located(fault: Fault) -> str:
    if not fault.located:
        ends = f"{_place(fault.span[0])} and {_place(fault.span[-1])}"
        return f"The fault lies between {ends}, with no tensor between them to compare"
    others = [location.layer for location in fault.span if location.layer != fault.location.layer]
    merged = (
        f", computed in one step with {', '.join(others[:_LISTED])}{' and more' if others[_LISTED:] else ''}"
        if others
        else ""
    )
    return f"The first layer that differs, {_amount(fault.error)}, is {_place(fault.location)}{merged}"


def _mismatch(finding: Finding) -> str:
    worst = max((item for item in finding.comparisons if not item.passed), key=lambda item: item.error)
    detail = worst.note if worst.error == float("inf") else f"off by {worst.error:.1e}, {worst.tolerance:.1e} allowed"
    text = f"{finding.subject} differs from {finding.against} on {finding.sample.label} ({worst.name}: {detail})"
    return f"{text}. {_located(finding.fault)}" if finding.fault else text


def _match(findings: Sequence[Finding]) -> str:
    claims: dict[str, dict[str, None]] = {}
    for finding in findings:
        claims.setdefault(finding.subject, {})[finding.against] = None
    sides = ". ".join(f"{subject} matches {' and '.join(others)}" for subject, others in claims.items())
    labels = list(dict.fromkeys(finding.sample.label for finding in findings))
    inputs = " and ".join(labels) if len(labels) < 4 else f"{len(labels)} inputs"
    worst = max(item.error for finding in findings for item in finding.comparisons)
    return f"{sides}, on {inputs}: largest error {worst:.1e}"


def verdict(findings: Sequence[Finding], notes: Sequence[str], not_run: str = "") -> Verification:
    """`not_run` is why the artefact could not be run, if it could not."""
    failed = next((finding for finding in findings if not finding.passed), None)
    notes = [*notes, *(note for finding in findings for note in finding.notes)]
    if failed:
        status, summary = "mismatch", _mismatch(failed)
    elif not_run:
        status, summary = "not run", f"written, not run: {not_run}"
        notes += [_match(findings)] if findings else []
    else:
        status, summary = "verified", _match(findings)
    divergence = None
    if failed and failed.fault and failed.fault.located:
        location = failed.fault.location
        divergence = Divergence(layer=location.layer, file=location.file, line=location.line, error=failed.fault.error)
    return Verification(
        status=status,
        summary=summary,
        comparisons=tuple(item for finding in findings for item in finding.comparisons),
        divergence=divergence,
        notes=tuple(dict.fromkeys(notes)),
    )
