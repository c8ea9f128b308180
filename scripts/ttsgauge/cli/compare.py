"""`ttsgauge compare`: paired differences between two runs, checked against budgets."""

import argparse
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ttsgauge.cli import options
from ttsgauge.core.errors import UserError, suppress_broken_pipe

if TYPE_CHECKING:
    from ttsgauge.comparison.result import Comparison

SUMMARY = "show whether a run is better or worse than another, and check budgets"
BUDGET_EXIT_CODE = 1
_LOG_WIDTH = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The exit code is 1 if a budget is exceeded, 2 for invalid input, and otherwise 0. A "
        "budget is exceeded if B is significantly worse on these items and the estimate is over "
        "it, or if most of B failed."
    )
    parser.add_argument(
        "run_a", type=Path, metavar="RUN_A", help="the baseline's results directory"
    )
    parser.add_argument(
        "run_b",
        type=Path,
        nargs="?",
        metavar="RUN_B",
        help="the new run's; without it, the vendors or systems of RUN_A are compared",
    )
    parser.add_argument(
        "--budget",
        action="extend",
        type=options.parse_list,
        default=[],
        metavar="METRIC=X",
        help="how much worse B may be, such as first_chunk_ms=20, latency_ms=10%% or "
        "accuracy=0.05; for the tail of a time, such as first_chunk_ms.p90=50; repeatable",
    )
    parser.add_argument(
        "--strict", action="store_true", help="also exit with 1 if the data cannot decide a budget"
    )
    parser.add_argument(
        "--pair",
        action="append",
        nargs=2,
        default=[],
        metavar=("NAME_A", "NAME_B"),
        help="the vendors or systems to compare; repeatable; default: those of the same name",
    )
    parser.add_argument(
        "--metrics", type=options.parse_list, metavar="A,B", help="default: the suite's main ones"
    )
    parser.add_argument(
        "--suite", choices=("intensity", "latency", "dialogue"), help="default: all that both have"
    )
    parser.add_argument("--judge", help="of accuracies and span; default: as in the main table")
    parser.add_argument(
        "--drift",
        metavar="X",
        help="the most by which the runs' times differ by chance, in ms or such as 5%%; "
        "default: 5 ms or 1%% (5%% for local engines), or what the runs show if that is more",
    )
    parser.add_argument(
        "--format",
        choices=("text", "markdown", "json", "csv"),
        default="text",
        help="of the standard output; default: text",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write the figure, Markdown, JSON and CSV there"
    )


def run_command(arguments: argparse.Namespace) -> None:
    from ttsgauge.comparison.runs import compare_directories

    if arguments.strict and not arguments.budget:
        raise UserError("--strict applies to budgets. Add one, such as --budget first_chunk_ms=20.")
    comparison = compare_directories(
        arguments.run_a,
        arguments.run_b,
        budgets=_parse_budgets(arguments.budget),
        name_pairs=[(name_a, name_b) for name_a, name_b in arguments.pair],
        metric_names=arguments.metrics or (),
        suite=arguments.suite,
        judge=arguments.judge,
        drift=arguments.drift,
    )
    with suppress_broken_pipe():  # The files and the exit code must survive `| head`.
        _print_comparison(comparison, arguments.format)
    if arguments.out:
        directory = comparison.save_files(arguments.out)
        print(f"The figure and the tables are in {directory.absolute()}", file=sys.stderr)
    elif arguments.format == "text":
        print("For the figure and the tables as files, add --out DIR.", file=sys.stderr)
    if comparison.exceeds_budget or (arguments.strict and comparison.has_undecided_budget):
        sys.exit(BUDGET_EXIT_CODE)


def _parse_budgets(entries: list[str]) -> dict[str, str]:
    budgets: dict[str, str] = {}
    for entry in entries:
        name, separator, value = map(str.strip, entry.partition("="))
        if not separator:
            raise UserError(f"--budget is '{entry}'. Write METRIC=X, such as first_chunk_ms=20.")
        if budgets.setdefault(name, value) != value:
            raise UserError(f"--budget has two values for {name}. Remove one.")
    return budgets


def _print_comparison(comparison: Comparison, output_format: str) -> None:
    from ttsgauge.rendering.terminal import render_document_lines

    match output_format:
        case "text":
            width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _LOG_WIDTH
            print("\n".join(render_document_lines(comparison.build_document(), width)))
        case "markdown":
            print(comparison.to_markdown(), end="")
        case "json":
            print(comparison.to_json(), end="")
        case "csv":
            print(comparison.to_csv().decode("utf-8-sig"), end="")
