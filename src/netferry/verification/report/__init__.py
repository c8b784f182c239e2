"""`--report`: one page that needs no other file, no script and no network."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from netferry import __version__
from netferry.ir import Network, ports
from netferry.readers.loading import Loaded
from netferry.results import Comparison, Port, Verification
from netferry.verification.proof import Finding
from netferry.verification.report import pictures
from netferry.verification.report.markup import Markup, joined, table, tag, without_folders
from netferry.verification.report.plot import plot

_HEADLINES = {"verified": "Verified", "mismatch": "Mismatch", "not run": "Written, not run", "unproven": "Unproven"}
_NAMED = 6
HEAD = """<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1c2330; --soft: #5b6575; --rule: #dde1e8; --paper: #fff;
  --good: #14763c; --bad: #c22a2a; --open: #8a6100; --bar: #8fb0dc; --line: #1d4f96 }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ef; --soft: #a0a9b8; --rule: #343b48; --paper: #14181f;
  --good: #5fd08c; --bad: #ff8080; --open: #e5b84b; --bar: #476a9c; --line: #a9c8f5 } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 960px;
  margin: 24px auto; padding: 0 16px; overflow-wrap: anywhere }
header { border-left: 6px solid var(--tone); padding: 2px 16px }
.verified, .yes { --tone: var(--good) } .mismatch, .no { --tone: var(--bad) }
.not-run, .unproven { --tone: var(--open) }
h1 { font-size: 24px; margin: 0 } h1 b, .yes, .no { color: var(--tone) } h1 span { font-weight: 400; font-size: 18px }
h2 { font-size: 17px; margin: 22px 0 6px } h3 { font-size: 14px; margin: 8px 0 4px } p, ul { margin: 4px 0 }
header ul, figcaption, footer, th { color: var(--soft); font-size: 13px } footer { margin-top: 28px }
.number { white-space: nowrap }
.scrolls { overflow-x: auto } table { border-collapse: collapse; width: 100%; font-size: 14px }
th, td { text-align: left; vertical-align: top; padding: 4px 14px 4px 0; border-bottom: 1px solid var(--rule);
  overflow-wrap: normal }
figure { margin: 0 } .sides { display: flex; gap: 14px } .sides figure { flex: 0 1 300px }
img { width: 100%; display: block; border-radius: 4px }
svg text { fill: var(--soft); font-size: 12px } svg .culprit { fill: var(--bad); font-weight: 600 }
.grid { stroke: var(--rule) } .limit { stroke: var(--soft); stroke-dasharray: 5 4 }
.own { fill: var(--bar) } .wrong { fill: var(--bad) } .drift { fill: none; stroke: var(--line); stroke-width: 2 }
</style>"""


def _comparison(item: Comparison) -> list[object]:
    result = tag("b", "passed", class_="yes") if item.passed else tag("b", "failed", class_="no")
    numbers = (tag("span", f"{number:.1e}", class_="number") for number in (item.error, item.tolerance))
    return [item.name, item.against, item.inputs, *numbers, result, item.note]


def _port(role: str, port: Port) -> list[object]:
    return [role, port.name, ports.shape_words(port), port.dtype, ", ".join([port.kind, *ports.meaning_words(port)])]


def _rewrites(prepared: Network | None) -> Markup:
    if prepared is None:
        return tag("p", "The file was written earlier. The report of netferry convert lists the rewrites.")
    rows = []
    for reason, names in prepared.rewritten_layers.items():
        listed = ", ".join(names)
        rows.append(
            [reason, listed if len(names) <= _NAMED else tag("details", tag("summary", f"{len(names)} layers"), listed)]
        )
    return table(["What and why", "Layers"], rows) if rows else tag("p", "Nothing was rewritten.")


def _sections(
    result: Verification,
    findings: Sequence[Finding],
    loaded: Loaded,
    prepared: Network | None,
    source: Network | None,
    names: Sequence[str],
) -> Iterator[tuple[str, Markup]]:
    # For each other side, the sample that failed or else the first.
    walked = [finding for finding in findings if finding.steps]
    plotted = {finding.against: finding for finding in [*walked[::-1], *(each for each in walked if not each.passed)]}
    if plotted:
        yield "Error by layer", joined(plot(finding) for finding in walked if plotted[finding.against] is finding)
    by_image: dict[Path, list[Finding]] = {}
    for finding in findings:
        if finding.sample.image:
            by_image.setdefault(finding.sample.image, []).append(finding)
    if by_image:
        shown = sorted(by_image.values(), key=lambda group: all(each.passed for each in group))[: pictures.SHOWN]
        title = "Images" if len(shown) == len(by_image) else f"Images ({len(shown)} of {len(by_image)})"
        yield title, joined(pictures.side_by_side(group, loaded.options, source, names) for group in shown)
    if result.comparisons:
        headings = ["Tensor", "Against", "On", "Error", "Allowed", "Result", "Note"]
        yield "Comparisons", table(headings, map(_comparison, result.comparisons))
    rows = [_port("input", port) for port in ports.input_ports(loaded.network)]
    rows += [_port("output", port) for port in ports.output_ports(loaded.network)]
    yield "Inputs and outputs", table(["", "Name", "Shape", "Type", "Meaning"], rows)
    yield "Rewrites", _rewrites(prepared)


def page(
    result: Verification,
    findings: Sequence[Finding],
    loaded: Loaded,
    prepared: Network | None,
    paths: Sequence[Path],
    source: Network | None,
    names: Sequence[str],
) -> str:
    """`paths` are the artefact and the other files given. `source` is the float network, if `loaded` is quantised."""
    headline, files = _HEADLINES[result.status], f"{os.path.basename(loaded.files.model.name)} → {paths[0].name}"
    named = [file.path for file in (loaded.files.model, loaded.files.weights) if file and file.path]
    summary, *notes = (without_folders(text, [*named, *paths]) for text in (result.summary, *result.notes))
    header = tag(
        "header",
        tag("h1", tag("b", headline), " ", tag("span", files)),
        tag("p", summary[:1].upper() + summary[1:] + "."),
        tag("ul", *(tag("li", note + ".") for note in notes)),
        class_=result.status.replace(" ", "-"),
    )
    parts = _sections(result, findings, loaded, prepared, source, names)
    sections = (tag("section", tag("h2", title), body) for title, body in parts)
    footer = tag("footer", f"netferry {__version__}. Errors are shares of a tensor's largest expected value.")
    head = tag("head", Markup(HEAD), tag("title", f"{headline}: {files}"))
    return "<!DOCTYPE html>\n" + tag("html", head, tag("body", header, *sections, footer), lang="en") + "\n"
