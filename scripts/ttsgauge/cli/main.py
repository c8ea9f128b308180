"""Entry point of the `ttsgauge` command, whose subcommands build a config and run Snakemake.

Each subcommand is a module with `SUMMARY`, `add_arguments(parser)` and `run_command(arguments)`.
It imports the library inside its functions, so that `--help` stays fast.
"""

import argparse
import io
import sys
from collections.abc import Sequence

from ttsgauge import __version__
from ttsgauge.cli import (
    compare,
    dialogue,
    fit_scale,
    init,
    latency,
    list_components,
    path,
    score,
    setup,
    study,
    validate,
)
from ttsgauge.core.errors import (
    INTERRUPTED_EXIT_CODE,
    STOP_MESSAGE,
    UserError,
    format_user_error,
    suppress_broken_pipe,
)
from ttsgauge.core.runtime import raise_gc_threshold

_COMMANDS = {
    "init": init,
    "setup": setup,
    "study": study,
    "list": list_components,
    "path": path,
    "score": score,
    "run": latency,
    "dialogue": dialogue,
    "compare": compare,
    "fit-scale": fit_scale,
    "validate": validate,
}
_USER_ERROR_EXIT_CODE = 2


def main(argv: Sequence[str] | None = None) -> int:
    raise_gc_threshold()
    parser = _build_parser()
    arguments, unknown_arguments = parser.parse_known_args(argv)
    if unknown_arguments and arguments.command is not study:
        parser.error(f"unrecognized arguments: {' '.join(unknown_arguments)}")
    arguments.snakemake_arguments = unknown_arguments
    arguments.argv = list(sys.argv[1:] if argv is None else argv)
    return _run_command(arguments)


def _run_command(arguments: argparse.Namespace) -> int:
    """Run the selected subcommand, and return the exit code."""
    from ttsgauge.core.logging import configure_cli_logging
    from ttsgauge.io.text import ENCODING

    configure_cli_logging()
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.encoding.startswith("utf"):
        sys.stdout.reconfigure(errors="backslashreplace")  # as on stderr
    try:
        with suppress_broken_pipe(), ENCODING.set(arguments.encoding):
            arguments.command.run_command(arguments)
    except (UserError, OSError) as error:
        print(f"Error: {format_user_error(error)}", file=sys.stderr)
        return _USER_ERROR_EXIT_CODE
    except KeyboardInterrupt:
        print(STOP_MESSAGE, file=sys.stderr)
        return INTERRUPTED_EXIT_CODE
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ttsgauge",
        description="Test emotion control and latency in TTS models, and test voice agents.",
    )
    parser.add_argument("--version", action="version", version=f"ttsgauge {__version__}")
    parser.set_defaults(encoding=None)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in _COMMANDS.items():
        # With abbreviations, Snakemake's --config would be parsed as our --configfile.
        subparser = subparsers.add_parser(
            name, help=command.SUMMARY, description=command.SUMMARY, allow_abbrev=False
        )
        subparser.set_defaults(command=command)
        command.add_arguments(subparser)
    return parser
