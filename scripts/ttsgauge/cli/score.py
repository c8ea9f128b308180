"""`ttsgauge score`: score the clips that a manifest lists, or those in a directory."""

import argparse
import io
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ttsgauge.cli import options
from ttsgauge.core.errors import UserError, format_user_error

SUMMARY = "score clips that already exist"
# The study marker of every run of this command, so that it can reuse --out for other clips.
_OWNER = "score"
_PATTERN_HELP = (
    "the clips' paths under DIR, as in '{system}/{emotion}/{sentence}_{knob}.wav'; may be "
    "repeated; without it, one is suggested"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A pattern has the fields {system}, {emotion}, {knob} or {tier}, {speaker}, {sentence}, "
        "{language} and {text}. * ignores part of a name, and **/ any directories. "
        "{system:a,b} selects values, {emotion:21=sad,22=happy} renames them, and {system=ours} "
        "sets one."
    )
    parser.add_argument("source", type=Path, metavar="DIR|MANIFEST")
    parser.add_argument("--pattern", action="append", help=_PATTERN_HELP)
    parser.add_argument(
        "--texts",
        type=Path,
        metavar="FILE",
        help="a list of the sentences; default: .txt or .lab files beside the clips",
    )
    parser.add_argument("--name", help="of the study; default: that of DIR or MANIFEST")
    options.add_judge_arguments(parser, requires_out=False)
    parser.add_argument(
        "--primary-judge",
        type=str.lower,
        metavar="JUDGE",
        help="the judge of the verdicts; default: graded, else ra, else the first",
    )
    parser.add_argument(
        "--protocol-tiers",
        type=_parse_protocol_tiers,
        metavar="A,B,C",
        help="the knobs of weak, medium and strong; default: the lowest, middle and highest",
    )
    options.add_gate_arguments(parser)
    options.add_scales_argument(parser)
    parser.add_argument(
        "--quality",
        action="store_const",
        const=True,
        help="also measure predicted MOS, speaker similarity, F0, speaking rate and loudness",
    )
    parser.add_argument(
        "--speaker-model",
        metavar="MODEL",
        help="a Hugging Face name or directory; implies --quality",
    )
    parser.add_argument("--listening-test", action="store_true", help="also build OUT/listening/")
    parser.add_argument("--quiet", "-q", action="store_true", help="print only warnings and errors")
    parser.add_argument("--json", action="store_true", help="print the results as JSON on stdout")


def run_command(arguments: argparse.Namespace) -> None:
    if not arguments.json:
        _score_clips(arguments, {})
        return
    document: dict[str, Any] = {}
    try:
        with redirect_stdout(sys.stderr):
            _score_clips(arguments, document)
    except (UserError, OSError) as error:
        document["error"] = format_user_error(error)
        raise
    finally:
        if "systems" not in document:
            document.setdefault("error", "The run did not finish. Its messages are on stderr.")
        print(json.dumps(document, indent=1, allow_nan=False))


def _score_clips(arguments: argparse.Namespace, document: dict[str, Any]) -> None:
    """Run the workflow and print its outcome. With --json, add the results to `document`."""
    from ttsgauge.workflow.forking.launcher import start_launcher_if_new

    if arguments.out:
        start_launcher_if_new(arguments.out.expanduser())

    from ttsgauge.core.hashing import compute_stat_digest
    from ttsgauge.intensity import layout, outcome

    manifest_path = _prepare_manifest(arguments, document)
    config = _build_config(manifest_path, arguments)
    output_directory = arguments.out.expanduser().absolute()
    table_path = output_directory / layout.TABLE_FILE
    initial_table_state = compute_stat_digest([table_path])
    exit_code = _run_workflow(config, arguments)
    has_new_table = (
        table_path.is_file() and compute_stat_digest([table_path]) != initial_table_state
    )
    if not (exit_code or has_new_table or arguments.quiet):
        print("\n".join(outcome.describe_study_outcome(output_directory)))
        print(f"The report is {output_directory / layout.REPORT_FILE}")
    if arguments.quiet and not exit_code:
        for line in outcome.describe_failed_clips(output_directory):
            print(line, file=sys.stderr)
    if arguments.json and (has_new_table or not exit_code):
        from ttsgauge.intensity.json_summary import build_json_summary

        document.update(build_json_summary(output_directory))
        document["paths"]["manifest"] = str(manifest_path)
    if exit_code:
        document["error"] = "The run failed. Its messages are on stderr."
        raise SystemExit(exit_code)


def _prepare_manifest(arguments: argparse.Namespace, document: dict[str, Any]) -> Path:
    """Return the path of the given manifest, or of the one that is built for a directory."""
    from ttsgauge.cli import score_directory
    from ttsgauge.workflow.output_directory import check_owner, check_unlocked

    source: Path = arguments.source.expanduser()
    if not source.is_dir() and (arguments.pattern or arguments.texts):
        raise UserError(
            f"{source} is not a directory. --pattern and --texts need the directory of the clips."
        )
    manifest = score_directory.match_directory(source, arguments) if source.is_dir() else None
    if not arguments.out:
        raise UserError("--out is missing. Give it the directory for the results.")
    if not manifest:
        return source.absolute()
    skipped_counts = {reason: len(paths) for reason, paths in manifest.skipped.items()}
    document["files"] = {"matched": len(manifest.files), "skipped": skipped_counts}
    check_owner(arguments.out.expanduser(), _OWNER)
    check_unlocked(arguments.out.expanduser())
    return score_directory.save_manifest(manifest, arguments)


def _build_config(manifest_path: Path, arguments: argparse.Namespace) -> dict[str, object]:
    from ttsgauge.intensity.discovery.manifest import get_study_name
    from ttsgauge.intensity.manifest import read_manifest
    from ttsgauge.intensity.manifest_tiers import list_protocol_systems

    manifest = read_manifest(
        manifest_path, arguments.language or "en", needs_text=not arguments.no_gate
    )
    systems: dict[str, dict[str, object]] = {
        name: {"manifest": str(manifest_path)} for name in manifest
    }
    if arguments.protocol_tiers:
        for name in list_protocol_systems(manifest, arguments.protocol_tiers):
            systems[name]["protocol_tiers"] = arguments.protocol_tiers
    speaker_model = options.resolve_if_path(arguments.speaker_model)
    return {
        "study": arguments.name or get_study_name(manifest_path) or _OWNER,
        "primary_judge": arguments.primary_judge,
        "gate": options.build_gate_config(arguments),
        "scales": options.format_absolute_path(arguments.scales),
        "quality": {"speaker_model": speaker_model} if speaker_model else arguments.quality,
        "systems": systems,
    }


def _run_workflow(config: dict[str, object], arguments: argparse.Namespace) -> int:
    """Return Snakemake's exit code."""
    snakemake_arguments = ["all", "listening_test"] if arguments.listening_test else []
    if arguments.quiet:
        snakemake_arguments += ["--quiet", "progress"]
    try:
        with redirect_stdout(io.StringIO() if arguments.quiet else sys.stdout):
            options.run_judges(config, arguments, snakemake_arguments, _OWNER)
    except SystemExit as system_exit:
        return int(system_exit.code or 0)
    return 0


def _parse_protocol_tiers(text: str) -> list[float]:
    from ttsgauge.engines.settings import check_protocol_tiers
    from ttsgauge.io.user_values import parse_number

    try:
        numbers = list(map(parse_number, options.parse_list(text)))
        if None in numbers:
            raise ValueError(f"expected numbers such as 0.5,0.75,1, but got {text!r}.")
        return check_protocol_tiers([number for number in numbers if number is not None])
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
