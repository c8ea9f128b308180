"""`ttsgauge path`: print the path of a bundled file."""

import argparse

from ttsgauge import bundled
from ttsgauge.core.errors import UserError

SUMMARY = "print where a file that comes with ttsgauge is"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", default=".", metavar="NAME", help="as in the checkout")


def run_command(arguments: argparse.Namespace) -> None:
    path = bundled.ROOT / arguments.name
    if not path.exists():
        raise UserError(f"No {arguments.name} comes with ttsgauge. See what {bundled.ROOT} holds.")
    print(path)
