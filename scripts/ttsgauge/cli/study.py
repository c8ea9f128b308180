"""`ttsgauge study`: run the workflow on a config file."""

import argparse
from pathlib import Path

from ttsgauge.cli.options import add_encoding_argument, omit_none
from ttsgauge.core.errors import UserError

SUMMARY = "run the workflow in the current directory"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Targets, such as results/eit_table.md, and other options go to Snakemake."
    parser.add_argument("--configfile", type=Path, metavar="F", help="default: config/config.yaml")
    parser.add_argument("--retry-failed", action="store_true", help="try the failed clips again")
    parser.add_argument(
        "--trial", action="store_const", const=True, help="try one sentence of every system"
    )
    add_encoding_argument(parser)


def run_command(arguments: argparse.Namespace) -> None:
    from ttsgauge.io.config_file import ConfigFile
    from ttsgauge.workflow.launch import run_snakemake
    from ttsgauge.workflow.study import DEFAULT_CONFIG, Study

    if not arguments.configfile and not DEFAULT_CONFIG.exists():
        raise UserError(f"There is no {DEFAULT_CONFIG} here. Make one with `ttsgauge init .`")
    file = ConfigFile(arguments.configfile or DEFAULT_CONFIG)
    overrides = omit_none({"trial": arguments.trial, "encoding": arguments.encoding})
    snakemake_arguments = list(arguments.snakemake_arguments)
    if arguments.retry_failed:
        snakemake_arguments += ["--forcerun", "synthesize", "import_clips"]
    run_snakemake(Study(file.values | overrides, file), snakemake_arguments)
