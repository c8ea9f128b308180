"""`ttsgauge validate`: evaluate the judges on a corpus with intensity labels."""

import argparse
from pathlib import Path

from ttsgauge.cli import options

SUMMARY = "test the judges on real speech of known intensity"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "corpus",
        type=Path,
        metavar="CORPUS",
        help="CREMA-D's directory, or a table of graded clips",
    )
    options.add_scales_argument(parser)
    options.add_emotions_argument(parser)
    options.add_judge_arguments(parser)


def run_command(arguments: argparse.Namespace) -> None:
    config = {
        "study": "validate",
        "systems": {},
        "validation": {"path": options.format_absolute_path(arguments.corpus)},
        "scales": options.format_absolute_path(arguments.scales),
        "emotions": arguments.emotions,
    }
    options.run_judges(config, arguments)
