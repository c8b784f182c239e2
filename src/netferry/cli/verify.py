"""netferry verify."""

from argparse import Namespace

from netferry.api import verify
from netferry.cli.printing import keywords, show, verification_lines
from netferry.errors import require


def run(given: Namespace) -> bool:
    verdict = verify(**keywords(given))
    show(given, verdict, verification_lines(verdict))
    # Exit status 0 would read as verified, and 1 as a difference in the numbers.
    require(verdict.status != "not run", f"nothing was verified: {verdict.summary}")
    return bool(verdict)
