"""`ttsgauge fit-scale`: fit the judges' scales on a corpus."""

import argparse
from pathlib import Path

from ttsgauge.cli import options

SUMMARY = "fit the judges' scales on a corpus, into DIR/scales"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--type", required=True, help="esd, crema-d or table")
    options.add_emotions_argument(parser)
    options.add_judge_arguments(parser)


def run_command(arguments: argparse.Namespace) -> None:
    config = {
        "study": "fit-scale",
        "corpus": {"type": arguments.type, "path": options.format_absolute_path(arguments.corpus)},
        "emotions": arguments.emotions,
        "systems": {},
    }
    options.run_judges(config, arguments)
