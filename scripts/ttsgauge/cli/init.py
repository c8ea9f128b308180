"""`ttsgauge init`: copy an example config into a new study directory."""

import argparse
from pathlib import Path

from ttsgauge import bundled
from ttsgauge.core.errors import UserError

SUMMARY = "make a study directory with a commented config"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR")
    parser.add_argument("--esd", action="store_true", help="a study on ESD instead of the demo")


def run_command(arguments: argparse.Namespace) -> None:
    from ttsgauge.core.filesystem import write_atomically

    config_path = arguments.directory / "config" / "config.yaml"
    if config_path.exists():
        raise UserError(f"{config_path} already exists. Edit it, or choose another directory.")
    example_path = bundled.CONFIGS / ("esd.yaml" if arguments.esd else "config.yaml")
    write_atomically(config_path, example_path.read_bytes())
    commands = "`ttsgauge setup` and `ttsgauge study`" if arguments.esd else "`ttsgauge study`"
    print(f"Wrote {config_path}. Edit it, then run {commands} in {arguments.directory}.")
