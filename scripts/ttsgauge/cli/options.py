"""Options that several commands share, and their conversion to a config."""

import argparse
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from ttsgauge.core.errors import UserError


def add_encoding_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding",
        type=_parse_encoding,
        metavar="NAME",
        help="of files that are not UTF-8, such as gbk; default: GB2312, then Windows-1252",
    )


def add_gate_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that `build_gate_config` reads."""
    model_group = parser.add_mutually_exclusive_group()
    model_group.add_argument(
        "--asr",
        metavar="MODEL",
        help="a Whisper size such as tiny or base, a name or directory, or paraformer-zh; "
        "default: small for English",
    )
    model_group.add_argument(
        "--no-gate", action="store_true", help="count unintelligible clips too"
    )
    parser.add_argument("--asr-python", metavar="PYTHON", help="of Paraformer's environment")
    parser.add_argument("--decoding", choices=("fast", "full"), help="of Whisper; default: fast")
    parser.add_argument("--max-cer", type=float, metavar="X", help="default: 0.15")


def add_scales_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scales", type=Path, metavar="DIR", help="default: the CREMA-D scales")


def add_emotions_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--emotions", type=_parse_lowercase_list, help="default: angry,happy,sad,surprise"
    )


def add_judge_arguments(parser: argparse.ArgumentParser, requires_out: bool = True) -> None:
    """Add the options that `run_judges` reads."""
    parser.add_argument("--out", type=Path, required=requires_out, help="the results directory")
    parser.add_argument("--judges", type=_parse_lowercase_list, help="default: ra,graded,loudness")
    parser.add_argument("--language", help="en (default) or zh, where the files do not tell")
    parser.add_argument("--raw", action="store_true", help="RA without level matching")
    parser.add_argument("--arousal-model", metavar="MODEL", help="a Hugging Face name or directory")
    parser.add_argument("--cores", type=int, metavar="N", help="default: all")
    add_encoding_argument(parser)


def build_gate_config(arguments: argparse.Namespace) -> dict[str, object]:
    return omit_none(
        {
            "enabled": not arguments.no_gate,
            "model": resolve_if_path(arguments.asr),
            "max_cer": arguments.max_cer,
            "decoding": arguments.decoding,
            "paraformer": omit_none({"python": resolve_if_path(arguments.asr_python)}),
        }
    )


def run_judges(
    command_config: Mapping[str, object],
    arguments: argparse.Namespace,
    snakemake_arguments: Sequence[str] = (),
    owner: str | None = None,
) -> None:
    """Add the judges' options to `command_config`, and run the workflow in the --out directory."""
    from ttsgauge.workflow.launch import run_snakemake
    from ttsgauge.workflow.study import Study

    config = {
        **command_config,
        "results": ".",
        "judges": arguments.judges,
        "language": arguments.language,
        "encoding": arguments.encoding,
        "ra": {"level_match": not arguments.raw},
        "arousal": omit_none({"model": resolve_if_path(arguments.arousal_model)}),
    }
    output_directory = arguments.out.expanduser()
    if output_directory.is_file():
        raise UserError(f"{output_directory} is a file. Give --out a directory.")
    output_directory.mkdir(parents=True, exist_ok=True)
    os.chdir(output_directory)
    core_arguments = ["--cores", str(arguments.cores)] if arguments.cores else []
    run_snakemake(Study(omit_none(config), owner=owner), [*snakemake_arguments, *core_arguments])


def move_to_environment(api_key: str | None, variable: str) -> str | None:
    """Set `variable` to a literal `api_key` and return a reference: Snakemake saves the config."""
    if not api_key:
        return None
    if api_key.startswith("env:"):
        return api_key
    os.environ[variable] = api_key
    return f"env:{variable}"


def omit_none(settings: Mapping[str, object]) -> dict[str, object]:
    """Return `settings` without the options that were not given, so that their defaults apply."""
    return {key: value for key, value in settings.items() if value is not None}


def format_absolute_path(path: Path | None) -> str | None:
    return str(path.expanduser().absolute()) if path else None


def parse_list(text: str) -> list[str]:
    """Split `text` at ASCII or full-width commas."""
    return [item.strip() for item in text.replace("，", ",").split(",") if item.strip()]


def _parse_lowercase_list(text: str) -> list[str]:
    return parse_list(text.lower())


def _parse_encoding(name: str) -> str:
    from ttsgauge.io.text import normalize_encoding

    try:
        return normalize_encoding(name)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def resolve_if_path(name_or_path: str | None) -> str | None:
    """Make an existing path absolute, since the workflow may run in the output directory."""
    if name_or_path and Path(name_or_path).expanduser().exists():
        return format_absolute_path(Path(name_or_path))
    return name_or_path
