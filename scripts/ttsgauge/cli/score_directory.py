"""`ttsgauge score DIR`: build the manifest from file names, or suggest a pattern for it."""

import argparse
import shlex
import sys
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.intensity.discovery.files import AudioFiles, list_audio_files
from ttsgauge.intensity.discovery.manifest import (
    MANIFEST_FILE,
    DirectoryManifest,
    NoMatchError,
    build_directory_manifest,
)
from ttsgauge.intensity.discovery.pattern import EXAMPLE_PATTERN
from ttsgauge.intensity.discovery.suggestion import Suggestion, suggest_patterns

_NO_TEXT_REMEDY = (
    "The intelligibility gate needs the texts: list them with --texts FILE (lines of id|text), or "
    "put a .txt or .lab file beside each clip."
)


def match_directory(directory: Path, arguments: argparse.Namespace) -> DirectoryManifest:
    """Print what the patterns match and skip. Without a match, raise UserError with suggestions."""
    audio_files = list_audio_files(directory)
    if not arguments.pattern:
        introduction = f"{directory} is a directory, so --pattern must say how its clips are named."
        raise UserError("\n".join([introduction, *_describe_suggestions(audio_files, arguments)]))
    try:
        manifest = build_directory_manifest(
            audio_files, arguments.pattern, _get_texts_path(arguments)
        )
    except NoMatchError as error:
        lines = [str(error), *_describe_suggestions(audio_files, arguments)]
        raise UserError("\n".join(lines)) from None
    if not arguments.quiet:
        print("\n".join(manifest.describe_matches()), flush=True)
    for warning in manifest.list_warnings():
        print(warning, file=sys.stderr)
    return manifest


def save_manifest(manifest: DirectoryManifest, arguments: argparse.Namespace) -> Path:
    """Write the manifest under --out. Then raise UserError if the gate lacks a text."""
    path = manifest.write_file(arguments.out.expanduser().absolute(), arguments.language)
    if manifest.files_without_text and not arguments.no_gate:
        raise UserError(
            f"{manifest.describe_missing_texts()}. {_NO_TEXT_REMEDY} You can also fill in the "
            f"column 'text' of {path} and score that file. With --no-gate, no text is needed, and "
            "unintelligible clips count too."
        )
    if not arguments.quiet:
        print(f"The manifest is {path}. You can edit it, and score it in place of the directory.")
    return path


def _get_texts_path(arguments: argparse.Namespace) -> Path | None:
    return arguments.texts.expanduser() if arguments.texts else None


def _describe_suggestions(audio_files: AudioFiles, arguments: argparse.Namespace) -> list[str]:
    suggestions = suggest_patterns(audio_files, _get_texts_path(arguments))
    lines = []
    if (audio_files.directory / MANIFEST_FILE).is_file():
        lines.append(f"To score its {MANIFEST_FILE}, name that file in place of the directory.")
    if not suggestions:
        return [
            *lines,
            f"No pattern could be inferred from names such as {audio_files.paths[0]}. Write one "
            f"like '{EXAMPLE_PATTERN}', in which * ignores a part. If the names have codes for the "
            "emotions, write {emotion:21=sad,22=happy}, and if they have none, {emotion=angry}.",
        ]
    lines.append("Check that the labels are right and that a larger knob is stronger, then run:")
    for suggestion in suggestions:
        description = suggestion.manifest.describe_matches()
        lines += [
            "",
            _format_command(suggestion, arguments),
            *(f"  {line}" for line in description),
        ]
        if suggestion.texts_error:
            lines.append(f"  --texts does not fit this pattern: {suggestion.texts_error}")
    if any(_needs_no_gate(suggestion, arguments) for suggestion in suggestions):
        lines += ["", f"With --no-gate, unintelligible clips count too. {_NO_TEXT_REMEDY}"]
    return lines


def _needs_no_gate(suggestion: Suggestion, arguments: argparse.Namespace) -> bool:
    has_gate_option = arguments.no_gate or arguments.asr or arguments.texts
    return bool(suggestion.manifest.files_without_text) and not has_gate_option


def _format_command(suggestion: Suggestion, arguments: argparse.Namespace) -> str:
    """Return the user's command, with the suggested patterns in place of its own."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--pattern")
    words = ["ttsgauge", *parser.parse_known_args(arguments.argv)[1]]
    for pattern in suggestion.patterns:
        words += [f"--pattern={pattern}"] if pattern.startswith("-") else ["--pattern", pattern]
    if suggestion.texts_path and not arguments.texts:
        words += ["--texts", str(suggestion.texts_path)]
    if _needs_no_gate(suggestion, arguments):
        words.append("--no-gate")
    if not arguments.out:
        words += ["--out", f"results/{suggestion.manifest.directory.name}"]
    return shlex.join(words)
