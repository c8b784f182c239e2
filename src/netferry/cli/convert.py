"""netferry convert."""

import sys
from argparse import Namespace

from netferry.api import convert
from netferry.cli.printing import keywords, port_lines, show, verification_lines
from netferry.cli.usage import usage_lines
from netferry.results import Mismatch


def run(given: Namespace) -> bool:
    try:
        result = convert(**keywords(given))
    except Mismatch as mismatch:
        show(given, {"files": [], "verification": mismatch.verification}, verification_lines(mismatch.verification))
        print(f"error: {mismatch}", file=sys.stderr)
        return False
    lines = [f"Wrote  {path} ({path.stat().st_size / 1e6:,.2f} MB)" for path in result.files]
    lines += [*port_lines(result.inputs, result.outputs), *result.notes, *verification_lines(result.verification)]
    lines += ["", "To run it on an array x:", *(f"    {line}" for line in usage_lines(result, given.for_))]
    show(given, result, lines)
    return True
