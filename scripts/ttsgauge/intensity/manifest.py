"""Parse and check a manifest: the user's table of clips that already exist."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ttsgauge.core.errors import UserError, raise_problems
from ttsgauge.core.labels import (
    NEUTRAL,
    SINGLE_TIER,
    parse_emotion,
    parse_tier,
    resolve_language,
    validate_name,
    validate_text,
)
from ttsgauge.intensity.clips import Clip, describe_missing_files
from ttsgauge.intensity.manifest_tiers import assign_default_tiers, assign_protocol_tiers
from ttsgauge.io.input_tables import (
    Cells,
    find_inconsistent_spellings,
    read_input_table,
    resolve_listed_file,
    unify_sentences,
)
from ttsgauge.io.user_values import parse_number

Manifest = dict[str, list[Clip]]  # by system, in the order of the rows
NumberedClips = list[tuple[int, Clip]]
# Each system has jobs of its own, and each emotion a panel of the figure.
MAX_DISTINCT_VALUES = {"system": 200, "emotion": 50}
MAX_MISSING_EXAMPLES = 3


def read_manifest(path: Path, default_language: str, needs_text: bool) -> Manifest:
    """Read a manifest file, or raise UserError with every problem and its line.

    `default_language` applies where neither a `language` cell nor the text determines it.
    `needs_text` makes the `text` column required, as the gate does.
    """
    return build_manifest(_read_rows(path, default_language, needs_text), str(path), "line")


def list_manifest_columns(needs_text: bool) -> tuple[list[str], list[str]]:
    """Return the required and the optional columns."""
    required_columns, label_columns = (
        ["file", "system", "emotion"],
        ["speaker", "sentence", "language", "knob"],
    )
    if needs_text:
        return [*required_columns, "text"], ["tier", *label_columns]
    return required_columns, ["tier", "text", *label_columns]


def parse_clip(cells: Cells, default_language: str, resolve_file: Callable[[str], str]) -> Clip:
    """Parse one row, or raise ValueError. `resolve_file` converts the `file` cell to a path."""
    text = validate_text(cells["text"])
    tier, knob, wording = _parse_level(cells["tier"], cells["knob"])
    return Clip(
        system=validate_name(cells["system"]),
        emotion=parse_emotion(cells["emotion"]),
        tier=tier,
        speaker=validate_name(cells["speaker"]),
        sentence=validate_text(cells["sentence"]) or text,
        text=text,
        language=resolve_language(cells["language"], text, default_language),
        knob=knob,
        wording=wording,
        file=resolve_file(cells["file"]),
    )


def _parse_level(tier_cell: str, knob_cell: str) -> tuple[str, float | None, str]:
    """Return a row's tier, knob and wording. A number in either cell is the knob."""
    knob = parse_number(knob_cell) if knob_cell else None
    wording = knob_cell if knob is None else ""
    tier_number = parse_number(tier_cell) if tier_cell else None
    if tier_number is not None:
        if knob not in (None, tier_number):
            raise ValueError(
                f"the tier '{tier_cell}' and the knob '{knob_cell}' are both numbers. Remove one "
                "of the two columns."
            )
        return "", tier_number, wording
    if wording and not tier_cell:
        raise ValueError(f"the knob '{wording}' is not numeric, so the row needs a tier. Add one.")
    return parse_tier(tier_cell) if tier_cell else "", knob, wording


def build_manifest(rows: NumberedClips, source: str, unit: str) -> Manifest:
    """Check `rows` against each other, group them by system, and name the tiers of numeric levels.

    Raise UserError with every problem, which it locates as "`source`, `unit` NUMBER".
    """
    rows = unify_sentences(rows)
    for column, limit in MAX_DISTINCT_VALUES.items():
        if len({getattr(clip, column) for _, clip in rows}) > limit:
            raise UserError(
                f"{source} has over {limit} {column}s. Check the values of its '{column}' column."
            )
    problems: list[str] = []
    for column in ("system", "speaker", "sentence"):
        # Speakers and sentences are compared only within a system.
        scoped_names = (
            (row_number, "" if column == "system" else clip.system, getattr(clip, column))
            for row_number, clip in rows
        )
        problems += find_inconsistent_spellings(source, column, scoped_names, unit)

    systems_with_knob = {clip.system for _, clip in rows if clip.tier or clip.knob is not None}
    manifest: Manifest = defaultdict(list)
    first_numbers: dict[tuple[object, ...], int] = {}
    for row_number, clip in rows:
        location = f"{source}, {unit} {row_number}"
        if not clip.tier and clip.knob is None:
            if clip.system not in systems_with_knob:
                clip = replace(clip, tier=SINGLE_TIER)
            elif clip.emotion != NEUTRAL:
                problems.append(
                    f"{location}: 'tier' is empty. Give weak, medium or strong, or a knob."
                )
        group = (clip.system, clip.emotion, clip.language, clip.speaker, clip.sentence)
        first_number = first_numbers.setdefault((*group, clip.tier or clip.knob), row_number)
        if first_number != row_number:
            problems.append(
                f"{location}: {unit} {first_number} has the same system, emotion, tier, speaker "
                "and sentence. Remove the duplicate, or distinguish them in a 'speaker' or "
                "'sentence' column."
            )
        manifest[clip.system].append(clip)
    raise_problems(problems)
    return {system: assign_default_tiers(clips) for system, clips in manifest.items()}


def select_system_clips(
    manifest: Manifest,
    path: Path,
    system: str,
    listed_as: str | None,
    protocol_tiers: Sequence[float] | None = None,
) -> list[Clip]:
    """Return the clips of the configured `system`, which the manifest may name `listed_as`.

    A manifest of one system matches any name. Raise UserError, naming `path`, if none matches.
    """
    name = listed_as or (next(iter(manifest)) if len(manifest) == 1 else system)
    if name not in manifest:
        raise UserError(
            f"{path} has no rows of the system '{name}'. Set listed_as to one that it has: "
            f"{', '.join(manifest)}."
        )
    clips = manifest[name]
    if protocol_tiers:
        clips = assign_protocol_tiers(clips, protocol_tiers)
    return list(clips) if name == system else [replace(clip, system=system) for clip in clips]


def report_missing_files(path: Path, clips: list[Clip]) -> str:
    """Return a warning about the `clips` of the manifest `path` that have no file, or ""."""
    missing_files = {file for file in {clip.file for clip in clips} if _is_file_missing(file)}
    if not missing_files:
        return ""
    missing_count = sum(clip.file in missing_files for clip in clips)
    examples = [
        f"  line {line_number}: {clip.file}"
        for line_number, clip in _read_rows(path, "en", needs_text=False)
        if clip.file in missing_files
    ]
    is_only_neutral = all(clip.emotion == NEUTRAL for clip in clips if clip.file in missing_files)
    consequence = "" if is_only_neutral else ", which lowers the pass rate"
    summary = (
        f"Warning: {path}: {describe_missing_files(missing_count, len(clips))}. Those clips will "
        f"count as failed{consequence}. Correct the paths, which are relative to the manifest."
    )
    return "\n".join([summary, *examples[:MAX_MISSING_EXAMPLES]])


def _is_file_missing(file: str) -> bool:
    try:
        os.stat(file)  # noqa: PTH116
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _read_rows(path: Path, default_language: str, needs_text: bool) -> NumberedClips:
    required_columns, optional_columns = list_manifest_columns(needs_text)
    resolve_file = partial(resolve_listed_file, path.absolute())
    parse_row = partial(parse_clip, default_language=default_language, resolve_file=resolve_file)
    return read_input_table(path, required_columns, optional_columns, parse_row)
