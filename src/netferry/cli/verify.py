"""netferry verify."""

from argparse import Namespace

from netferry.api import verify
from netferry.cli.printing import keywords, show, verification_lines


def run(given: Namespace) -> bool:
    verdict = verify(**keywords(given))
    show(given, verdict, verification_lines(verdict))
    return verdict.status != "mismatch"
