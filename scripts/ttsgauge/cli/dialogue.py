"""`ttsgauge dialogue`: create or play test cases, with the flags of X-Talk's test script."""

import argparse
import json
import re
from contextlib import suppress
from pathlib import Path

from ttsgauge.cli.options import add_encoding_argument, move_to_environment, omit_none
from ttsgauge.core.errors import UserError, raise_problems
from ttsgauge.dialogue.client.protocols.registry import CONNECTOR_PATHS

SUMMARY = "synthesize test cases, or play them against an agent"
_CONDITION_OPTIONS = ("noise", "snr_db", "noise_seed", "telephone")
# Options that have the name of their key under `dialogue`.
_CONFIG_OPTIONS = (
    "url",
    "protocol",
    "adapter",
    "model",
    "voice",
    "instructions",
    "asr",
    "audio_only",
    "reply_gap_ms",
    "concurrency",
    "with_vad",
    "vad_redemption_ms",
    "repeats",
    "timeout",
    "load_timeout",
    "resume",
    *_CONDITION_OPTIONS,
)
_KEY_AT_LINE_START = r"(?m)^(?:dialogue\.\w+|results):"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    mode_group = parser.add_mutually_exclusive_group(required=True)
    mode_group.add_argument("--create", type=Path, metavar="DIR", help="synthesize these templates")
    mode_group.add_argument("--input", type=Path, metavar="DIR", help="play this test set")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="for the test set, or the results"
    )
    parser.add_argument(
        "--python", help="the Python that runs X-Talk or your adapter; default: ttsgauge's own"
    )
    _add_play_arguments(parser)
    _add_condition_arguments(parser)
    add_encoding_argument(parser)


def _add_play_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "with --input",
        "Without --config, --url or --adapter, cases are played against our reference agent.",
    )
    agent_group = group.add_mutually_exclusive_group()
    vad_group = group.add_mutually_exclusive_group()
    agent_group.add_argument(
        "--config", type=Path, metavar="F", help="start X-Talk with this config"
    )
    agent_group.add_argument("--url", help="of an agent that is already running")
    add_option = group.add_argument
    add_option(
        "--protocol",
        choices=list(CONNECTOR_PATHS),
        help="of that agent; default: auto, which detects xtalk and openai",
    )
    add_option(
        "--audio-only",
        action="store_const",
        const=True,
        help="find the replies in the agent's audio, without its events or transcripts",
    )
    add_option(
        "--reply-gap-ms",
        type=int,
        metavar="N",
        help="the silence that ends a reply in audio-only mode; default: 2500",
    )
    add_option("--api-key", metavar="KEY", help="for that agent; env:NAME reads a variable")
    add_option(
        "--adapter", metavar="FILE.py:CLASS", help="your own class that connects to an agent"
    )
    add_option("--model", metavar="NAME", help="of an OpenAI Realtime agent")
    add_option("--voice", metavar="NAME", help="of an OpenAI Realtime agent")
    add_option("--instructions", metavar="TEXT", help="for an OpenAI Realtime agent")
    add_option(
        "--option",
        action="append",
        metavar="KEY=VALUE",
        help="a setting of OpenAI's session (audio.output.speed=1.2), a custom parameter of "
        "Twilio's stream, or an argument of your adapter; may be repeated",
    )
    add_option(
        "--asr",
        metavar="MODEL",
        help="the Whisper that transcribes replies for reply_contains if the agent sends no text "
        "(default: small; large-v3-turbo for Chinese), and the reference agent's (default: base)",
    )
    add_option("--concurrency", type=int, metavar="N", help="cases at once")
    vad_group.add_argument("--with-vad", action="store_const", const=True, help="client VAD")
    vad_group.add_argument(
        "--without-vad", action="store_const", const=False, dest="with_vad", help="server VAD"
    )
    add_option("--vad-redemption-ms", type=int, metavar="N", help="the silence that ends a turn")
    add_option("--judge-llm-model", metavar="NAME")
    add_option("--judge-llm-base-url", metavar="URL")
    add_option("--judge-llm-api-key", metavar="KEY", help="env:NAME reads a variable")
    add_option("--case", action="append", metavar="NAME", help="only this case; may be repeated")
    add_option("--repeats", type=int, metavar="N", help="of each case; default: 1")
    add_option("--resume", action="store_true", help="keep the completed case runs in --out")
    add_option("--timeout", type=float, metavar="S", help="of each wait for the agent; default: 20")
    add_option(
        "--load-timeout", type=float, metavar="S", help="for the agent to start; default: 600"
    )


def _add_condition_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "the user's voice, with --input",
        "These override the keys noise, snr_db, noise_seed and telephone of each case's "
        "criteria.yaml, which override those of test_config.json.",
    )
    add_option = group.add_argument
    add_option(
        "--snr-db",
        "--snr",
        type=float,
        metavar="DB",
        help="add continuous background noise, this far below the active speech level",
    )
    add_option("--noise", metavar="KIND|FILE", help="pink (default), white, an audio file, or none")
    add_option("--noise-seed", type=int, metavar="N", help="default: 0")
    add_option(
        "--telephone",
        action=argparse.BooleanOptionalAction,
        help="pass the voice through 300-3400 Hz at 8 kHz with G.711",
    )
    add_option("--clean", action="store_true", help="short for --noise none --no-telephone")


def run_command(arguments: argparse.Namespace) -> None:
    from ttsgauge.core.hashing import compute_digest
    from ttsgauge.workflow.launch import run_snakemake
    from ttsgauge.workflow.output_directory import check_conflicts, load_record
    from ttsgauge.workflow.study import Study

    results_directory = output_directory = arguments.out.expanduser()
    if arguments.create:
        if arguments.case or arguments.repeats or arguments.resume:
            raise UserError("--case, --repeats and --resume go with --input. Leave them out.")
        if arguments.clean or any(
            getattr(arguments, key) is not None for key in _CONDITION_OPTIONS
        ):
            raise UserError(
                "Noise and the telephone band are added while playing. Use their flags with "
                "--input, or their keys in the templates' criteria.yaml or test_config.json."
            )
        # X-Talk treats every directory of a test set as a case, so the logs go elsewhere.
        digest = compute_digest(str(output_directory.absolute()))
        results_directory = Path(".snakemake", "ttsgauge", f"create-{digest[:12]}")
        dialogue_config = {
            "templates": arguments.create,
            "test_set": output_directory,
            "play": False,
        }
        rule = "create_cases"
    else:
        _remove_stale_junit(output_directory)
        dialogue_config = _build_play_config(arguments)
        rule = "play_cases"
    config = {
        "study": "dialogue",
        "results": str(results_directory),
        "dialogue": omit_none(dialogue_config | {"python": arguments.python, "folder": "."}),
        "encoding": arguments.encoding,
    }
    try:
        study = Study(omit_none(config))
    except UserError as error:
        raise UserError(re.sub(_KEY_AT_LINE_START, _convert_key_to_flag, str(error))) from None
    assert study.dialogue
    if study.dialogue.plan:
        check_conflicts(
            load_record(study.results),
            study.dialogue.list_result_files(),
            study.dialogue.list_input_files(),
        )
    raise_problems(list(study.dialogue.find_missing_requirements()))
    output_directory.mkdir(parents=True, exist_ok=True)
    run_snakemake(study, ["--forcerun", rule])


def _remove_stale_junit(output_directory: Path) -> None:
    """Remove an earlier run's junit.xml, which CI would publish even if the input is invalid."""
    from ttsgauge.core.filesystem import remove_file, track_files
    from ttsgauge.dialogue.layout import DialogueLayout
    from ttsgauge.workflow.output_directory import check_unlocked, load_record

    if (junit_path := DialogueLayout(output_directory).junit).is_file():
        check_unlocked(output_directory)
        with track_files(load_record(output_directory)):
            remove_file(junit_path)


def _convert_key_to_flag(key: re.Match[str]) -> str:
    return "--" + key[0].removeprefix("dialogue.").replace("results", "out").replace("_", "-")


def _build_play_config(arguments: argparse.Namespace) -> dict[str, object]:
    if arguments.api_key and not (arguments.url or arguments.adapter):
        raise UserError("--api-key is for the agent at --url. Add that, or leave the key out.")
    has_own_agent = arguments.url or arguments.config or arguments.adapter
    judge_config = {
        "model": arguments.judge_llm_model,
        "base_url": arguments.judge_llm_base_url,
        "api_key": move_to_environment(arguments.judge_llm_api_key, "TTSGAUGE_JUDGE_KEY"),
    }
    options = {key: getattr(arguments, key) for key in _CONFIG_OPTIONS}
    if arguments.clean:
        if arguments.noise or arguments.snr_db is not None or arguments.telephone:
            raise UserError("--clean excludes --noise, --snr-db and --telephone. Remove one.")
        options |= {"noise": "none", "telephone": False}
    return options | {
        "test_set": _resolve_test_set(arguments.input.expanduser()),
        "server": arguments.config,
        "api_key": move_to_environment(arguments.api_key, "TTSGAUGE_AGENT_KEY"),
        "reference": omit_none({"asr": None if has_own_agent else arguments.asr}),
        "judge_llm": omit_none(judge_config),
        "cases": arguments.case,
        "options": _parse_options(arguments.option or [], arguments.protocol) or None,
    }


def _parse_options(assignments: list[str], protocol: str | None) -> dict[str, object]:
    """Read each value as JSON if it is valid as such. Twilio's parameters are always strings."""
    from ttsgauge.core.credential_detection import is_non_secret_value, is_possible_credential_name

    options: dict[str, object] = {}
    for index, assignment in enumerate(assignments):
        key, separator, text = assignment.partition("=")
        if not (key and separator):
            raise UserError("--option takes KEY=VALUE, such as audio.output.speed=1.2.")
        options[key] = text
        if protocol != "twilio":
            with suppress(ValueError):
                options[key] = json.loads(text, parse_constant=str)
        if (
            isinstance(value := options[key], str)
            and is_possible_credential_name(key)
            and not (is_non_secret_value(value, key) or "env:" in value)
        ):
            options[key] = move_to_environment(value, f"TTSGAUGE_OPTION_{index}")
    return options


def _resolve_test_set(path: Path) -> Path:
    """Accept tests/smoke for templates/smoke created into tests, as X-Talk's guide does."""
    from ttsgauge.dialogue.cases.test_set import GeneratedTestSet

    if not path.exists() and GeneratedTestSet(path.parent).templates_name == path.name:
        print(f"The cases of '{path.name}' are in {path.parent} itself. Playing those.")
        return path.parent
    return path
