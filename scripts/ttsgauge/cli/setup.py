"""`ttsgauge setup`: clone, download and build what a study's models need."""

import argparse
import sys
from pathlib import Path

from ttsgauge.cli.options import add_encoding_argument, omit_none
from ttsgauge.core.errors import UserError

SUMMARY = "clone, download and build what the study's models need"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it again to resume. It never replaces a file that exists."
    parser.add_argument(
        "systems", nargs="*", metavar="SYSTEM", help="of the config; default: all that are enabled"
    )
    parser.add_argument("--configfile", type=Path, metavar="F", help="default: config/config.yaml")
    parser.add_argument("-y", "--yes", action="store_true", help="start without asking")
    parser.add_argument("-n", "--dry-run", action="store_true", help="only show the plan and size")
    parser.add_argument(
        "--no-environments", action="store_true", help="leave the environments to --sdm conda"
    )
    add_encoding_argument(parser)


def run_command(arguments: argparse.Namespace) -> None:
    from ttsgauge.core.progress import format_count
    from ttsgauge.io.config_file import ConfigFile
    from ttsgauge.model_setup import plan, runner, summary
    from ttsgauge.workflow.study import DEFAULT_CONFIG, Study

    if not arguments.configfile and not DEFAULT_CONFIG.exists():
        raise UserError(f"There is no {DEFAULT_CONFIG} here. Make one with `ttsgauge init . --esd`")
    file = ConfigFile(arguments.configfile or DEFAULT_CONFIG)
    values = file.values | omit_none({"encoding": arguments.encoding})
    if arguments.systems:
        values = plan.select_systems(values, arguments.systems)
    study, builds_environments = Study(values, file), not arguments.no_environments

    tasks = plan.plan_tasks(study, builds_environments)
    if tasks:
        print(f"Querying the sizes of {format_count(len(tasks), 'item')}.", file=sys.stderr)
    runner.prepare_tasks(tasks)
    if runnable_tasks := [task for task in tasks if not task.error]:
        file_systems = runner.measure_file_systems(runnable_tasks)
        print(summary.describe_plan(runnable_tasks, file_systems), end="\n\n", flush=True)
        if not arguments.dry_run:
            runner.check_free_space(file_systems)
            if error_count := len(tasks) - len(runnable_tasks):
                print(f"{error_count} more cannot be set up now; the reasons follow at the end.")
            if arguments.yes or _ask_confirmation():
                with runner.lock_setup():
                    runner.run_tasks(tasks)
                completed_count = sum(not task.error for task in tasks)
                print(f"Set up {completed_count} of {format_count(len(tasks), 'item')}.\n")
            else:
                print("Nothing was changed.\n")
    elif not tasks:
        print("Nothing to clone, download or build.\n")

    if remaining_work := summary.describe_remaining_work(study, tasks, builds_environments):
        print(remaining_work, flush=True)
    if failed_tasks := summary.list_failed_tasks(tasks):
        raise UserError(
            f"{format_count(len(failed_tasks), 'item')} could not be set up. Run the command again "
            "to retry; finished work is kept."
        )


def _ask_confirmation() -> bool:
    if not sys.stdin.isatty():
        raise UserError("There is no terminal to ask on. Add --yes to start the set-up.")
    try:
        return input("Start? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
