"""`ttsgauge run`: measure the latency of engines, of servers, or of a vendors.json."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ttsgauge.cli import options, url_vendors
from ttsgauge.core.errors import UserError, find_closest_match

if TYPE_CHECKING:
    from ttsgauge.io.config_file import ConfigFile

SUMMARY = "time how soon engines speak, and whether they keep up"
# Options that have the name of their key under `latency`.
_CONFIG_OPTIONS = ("repeats", "warmups", "reused", "paced", "tokens_per_second", "concurrency")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--vendors", type=options.parse_list, metavar="A,B", help="default: all in --config"
    )
    parser.add_argument("--config", type=Path, metavar="F", help="a vendors.json")
    parser.add_argument(
        "--texts", type=Path, metavar="F", help="a list of texts: plain, JSON lines or a table"
    )
    parser.add_argument("--repeats", type=int, metavar="N", help="of each text; default: 3")
    parser.add_argument("--warmups", type=int, metavar="N", help="default: 1")
    parser.add_argument("--reused", action="store_true", help="also time reused connections")
    parser.add_argument("--paced", action="store_true", help="also feed text at an LLM's pace")
    parser.add_argument("--tokens-per-second", type=float, metavar="X", help="default: 30")
    parser.add_argument(
        "--concurrency", type=_parse_integers, metavar="4,16", help="also N streams at once"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: results/<timestamp>")
    parser.add_argument(
        "--reuse-timings", action="store_true", help="those in --out, if they are of the same run"
    )
    options.add_gate_arguments(parser)
    options.add_encoding_argument(parser)
    url_vendors.add_url_arguments(parser)


def run_command(arguments: argparse.Namespace) -> None:
    from ttsgauge.workflow.launch import run_snakemake
    from ttsgauge.workflow.study import Study

    vendors, file = _collect_vendors(arguments)
    latency_config = {key: getattr(arguments, key) for key in _CONFIG_OPTIONS}
    latency_config |= {"vendors": vendors, "texts": arguments.texts, "folder": "."}
    config = {
        "study": "run",
        "gate": options.build_gate_config(arguments),
        "latency": options.omit_none(latency_config),
        "results": str(arguments.out or _choose_run_directory()),
        "encoding": arguments.encoding,
    }
    rerun_arguments = [] if arguments.reuse_timings else ["--forcerun", "time_vendors"]
    study = Study(options.omit_none(config), file)
    run_snakemake(study, rerun_arguments)


def _collect_vendors(arguments: argparse.Namespace) -> tuple[dict[str, object], ConfigFile | None]:
    """Return the vendors of --vendors or --config, followed by those of --url."""
    servers = url_vendors.parse_url_vendors(arguments)
    if not servers:
        return select_vendors(arguments.vendors, arguments.config)
    has_other_vendors = arguments.vendors or arguments.config
    vendors, file = (
        select_vendors(arguments.vendors, arguments.config) if has_other_vendors else ({}, None)
    )
    if duplicate_names := vendors.keys() & servers.keys():
        raise UserError(f"Two vendors are named '{min(duplicate_names)}'. Set --name for --url.")
    reused_run = arguments.out.expanduser() if arguments.out and arguments.reuse_timings else None
    return {
        **vendors,
        **url_vendors.discover_url_vendors(servers, arguments.texts, reused_run),
    }, file


def select_vendors(
    names: list[str] | None, path: Path | None
) -> tuple[dict[str, object], ConfigFile | None]:
    """Return the unvalidated settings of each vendor in `names`, and the vendors.json at `path`.

    `names` defaults to all vendors in the file. An engine's name needs no entry there.
    """
    from ttsgauge.engines.registry import list_engine_names
    from ttsgauge.io.config_file import ConfigFile

    file = ConfigFile(path) if path else None
    file_vendors = _read_vendors(file) if file else {}
    names = names or list(file_vendors)
    if not names:
        raise UserError(
            "Say what to time, as in --vendors piper,espeak or --url URL. See `ttsgauge list`."
        )
    spellings = {name.casefold(): name for name in (*list_engine_names(), *file_vendors)}
    vendors = {}
    for name in names:
        if name.casefold() not in spellings:
            raise UserError(
                f"'{name}' is neither an engine nor a vendor in {path or 'a --config file'}. "
                f"Did you mean '{find_closest_match(name, spellings.values())}'?"
            )
        vendor_name = name if name in file_vendors else spellings[name.casefold()]
        vendors[vendor_name] = file_vendors.get(vendor_name, {})
    return vendors, file


def _read_vendors(file: ConfigFile) -> dict[str, object]:
    """Return the entries without comment keys. A key such as "notes" with settings is a vendor."""
    from ttsgauge.io.config_file import strip_comment_keys

    non_comment_keys = strip_comment_keys(file.values).keys()
    return {
        str(name): strip_comment_keys(settings) if isinstance(settings, dict) else settings
        for name, settings in file.values.items()
        if isinstance(settings, dict) or name in non_comment_keys
    }


def _choose_run_directory() -> Path:
    """Return results/<timestamp>, waiting for the next second if that directory exists."""
    while (directory := Path("results", time.strftime("%Y%m%d-%H%M%S"))).exists():
        time.sleep(0.2)
    return directory


def _parse_integers(text: str) -> list[int]:
    return sorted(set(map(int, options.parse_list(text))))
