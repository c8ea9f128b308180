"""Infer patterns from the paths in a directory, for the user to check and run.

Each number or tier word in a path may be its level. Paths that have their level, emotion and
language at the same positions form a layout, whose other columns get a role from their values.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import permutations
from pathlib import Path, PurePosixPath

from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import LANGUAGE_NAMES, NEUTRAL, find_tier_or_language, is_known_emotion
from ttsgauge.intensity.discovery.files import AudioFiles
from ttsgauge.intensity.discovery.manifest import DirectoryManifest, build_directory_manifest
from ttsgauge.intensity.discovery.matching import (
    ENCODED_DECIMAL,
    NO_MATCH_REASON,
    guess_emotion,
    parse_level,
)
from ttsgauge.intensity.discovery.pattern import SEPARATORS

MAX_SUGGESTIONS = 3
_MAX_GUESSED_SYSTEMS = 4  # A single column with more values is taken for the sentence.
_MAX_TRIED_LAYOUTS, _MAX_INTEGER_LEVELS, _MAX_SAMPLED_PATHS = 12, 12, 20_000
_LEVEL, _EMOTION, _LANGUAGE, _OTHER = "{knob}", "{emotion}", "{language}", "*"
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\x00-\x7f]+")
# A hyphen is a sign only after another separator, or at the start of a name.
_SIGN = r"(?:(?<![^/_= ])-|(?<=[^-]-)-)?"
_NUMBER = re.compile(rf"{_SIGN}(?<![\d.])(?:\d+[.p]\d+|0?\d\d?|[01]\d\d)(?!\.?\d)")
_UNDERSCORE_DECIMAL = re.compile(rf"{_SIGN}(?<![^\W_])\d_\d\d?(?![\d.])")
_LEVEL_PREFIX = re.compile(r"(level|lv|alpha|scale|intensity|strength|knob|weight)[-_=]?$", re.I)
_SENTENCE_PREFIX = r"(s|sent|sentence|utt|utterance|text|sample|line)[-_]?"
_SENTENCE_PREFIX_END = re.compile(rf"(?<![a-z]){_SENTENCE_PREFIX}$", re.I)
_SENTENCE_ID = re.compile(rf"{_SENTENCE_PREFIX}\d+|.*\d{{3}}.*", re.I)
_SPEAKER_ID = re.compile(r"(spk|speaker|voice|actor).*|(fe)?male\d*|[fm]\d*|p\d{3}|00\d\d", re.I)
_TEXT_LIST_NAME = re.compile(r"text|sentence|transcript|meta|prompt", re.I)

type Row = tuple[str, ...]  # the text of each column
type Layout = tuple[str, ...]  # the role of each column, or a separator


@dataclass(frozen=True)
class Suggestion:
    patterns: list[str]
    texts_path: Path | None
    manifest: DirectoryManifest
    texts_error: str = ""  # why the given list of texts does not fit `patterns`


def suggest_patterns(audio_files: AudioFiles, texts_path: Path | None = None) -> list[Suggestion]:
    """Return up to MAX_SUGGESTIONS, best first. Each builds a manifest from different files."""
    paths = audio_files.paths[:_MAX_SAMPLED_PATHS]
    directory_emotion = audio_files.directory.name
    rows_by_layout = defaultdict[tuple[Layout, bool, int], dict[str, Row]](dict)
    for path in paths:
        occurrence_counts = Counter[tuple[Layout, bool]]()
        for layout, row in _iter_layouts(path.rpartition(".")[0]):
            if _EMOTION in layout or is_known_emotion(directory_emotion):
                key = layout, _LEVEL in layout and "_" in row[layout.index(_LEVEL)]
                occurrence_counts[key] += 1
                rows_by_layout[*key, occurrence_counts[key]][path] = row
    candidates = [
        (score, layout, rows)
        for (layout, *_), rows in rows_by_layout.items()
        if (score := _score_layout(layout, list(rows.values())))
    ]
    candidates.sort(key=lambda candidate: candidate[0], reverse=True)
    suggestions: list[Suggestion] = []
    covered_paths: set[str] = set()
    for _, layout, rows in candidates[:_MAX_TRIED_LAYOUTS]:
        if 2 * len(covered_paths & rows.keys()) > len(rows) or (
            suggestions and _LEVEL not in layout
        ):
            continue
        parts = _assign_fields(layout, list(rows.values()))
        if _EMOTION not in layout:
            parts.insert(0, f"{{emotion={directory_emotion.lower()}}}")
        suffixes = {PurePosixPath(path).suffix.lower() for path in rows}
        for suffix in [".*"] * (len(suffixes) > 1) + sorted(suffixes, reverse=True):
            if suggestion := _try_pattern(audio_files, [*parts, suffix], texts_path):
                suggestions.append(suggestion)
                unmatched_paths = suggestion.manifest.skipped.get(NO_MATCH_REASON, ())
                covered_paths |= set(paths).difference(unmatched_paths)
                break
    return suggestions[:MAX_SUGGESTIONS]


@lru_cache(maxsize=4096)
def _classify_word(word: str) -> str | None:
    if is_known_emotion(word) or (len(word) > 2 and guess_emotion(word)):
        return _EMOTION
    if find_tier_or_language(word) in LANGUAGE_NAMES:
        return _LANGUAGE
    return _LEVEL if parse_level(word) else None


def _iter_layouts(stem: str) -> Iterator[tuple[Layout, Row]]:
    """Yield the columns of `stem` without a level, and with each of its possible levels."""
    spans: dict[str, tuple[int, int]] = {}
    level_spans = [
        match.span()
        for match in _UNDERSCORE_DECIMAL.finditer(stem)
        if not _SENTENCE_PREFIX_END.search(stem[: match.start()])
    ]
    for match in _WORD.finditer(stem):
        role = _classify_word(match[0])
        if role == _LEVEL:
            level_spans.append(match.span())
        elif role:
            spans[role] = match.span()  # An earlier emotion may be that of a reference clip.
    for match in _NUMBER.finditer(stem):
        prefix = stem[: match.start()]
        is_part_of_id = match[0].isdecimal() and (
            prefix[-1:].isalpha() or _SENTENCE_PREFIX_END.search(prefix)
        )
        follows_emotion = match.start() == spans.get(_EMOTION, (-1, -1))[1]
        if not is_part_of_id or follows_emotion or _LEVEL_PREFIX.search(prefix):
            level_spans.append(match.span())
    yield _split_columns(stem, spans)
    for span in level_spans:
        yield _split_columns(stem, spans | {_LEVEL: span})


def _split_columns(stem: str, spans: dict[str, tuple[int, int]]) -> tuple[Layout, Row]:
    columns = []
    offset = 0
    for (start, end), role in [
        *sorted(zip(spans.values(), spans, strict=True)),
        ((len(stem), 0), ""),
    ]:
        for part in filter(None, re.split("(/)", stem[offset:start])):
            text = part.strip(f"{SEPARATORS}/")
            before, _, after = part.partition(text) if text else (part, "", "")
            columns += [(before, before), (_OTHER, text), (after, after)]
        columns.append((role, stem[start:end]))
        offset = end
    layout, row = zip(*(column for column in columns if column[1]), strict=True)
    return layout, row


def _score_layout(layout: Layout, rows: list[Row]) -> float:
    """Return the number of rows in sweeps, weighted by how much the level resembles a knob."""
    if _LEVEL not in layout:
        return len(rows) / _MAX_SAMPLED_PATHS / 10
    index = layout.index(_LEVEL)
    sweep_sizes = Counter(row[:index] + row[index + 1 :] for row in rows)
    swept_count = sum(size for size in sweep_sizes.values() if size > 1)
    levels = {row[index] for row in rows}
    if all(map(ENCODED_DECIMAL.fullmatch, levels)):
        return swept_count * (0.9 if any(level.startswith("0") for level in levels) else 0.1)
    if not all(level.removeprefix("-").isdecimal() for level in levels):
        return swept_count
    if _LEVEL_PREFIX.search("".join(rows[0][:index])):
        return swept_count
    if len(levels) > _MAX_INTEGER_LEVELS:
        return 0
    # Of two integers, the knob is more often the one without zero padding, or else the later one.
    is_padded = any(re.match(r"0\d", level) for level in levels)
    return swept_count * ((0.15 if is_padded else 0.2) + index / 1000)


def _assign_fields(layout: Layout, rows: list[Row]) -> list[str]:
    """Return the pattern's text for each column."""
    values = [sorted(set(column)) for column in zip(*rows, strict=True)]
    parts = list(layout)
    other_indices = [index for index, role in enumerate(layout) if role == _OTHER]
    name_start = max((index for index, role in enumerate(layout) if "/" in role), default=-1)
    varying_indices = []
    for index in other_indices:
        has_emotions = all(_EMOTION in map(_classify_word, _WORD.findall(v)) for v in values[index])
        if len(values[index]) == 1:
            parts[index] = re.sub(r"[{}*]", "?", values[index][0])
        elif not has_emotions or len({row[:index] + row[index + 1 :] for row in rows}) < len(rows):
            varying_indices.append(index)

    def assign_last(name: str, indices: list[int], pattern: str | re.Pattern[str]) -> None:
        matches = [i for i in indices if all(re.fullmatch(pattern, value) for value in values[i])]
        if matches and name not in parts:
            parts[matches[-1]] = name
            if matches[-1] in varying_indices:
                varying_indices.remove(matches[-1])

    name_indices = [index for index in other_indices if index > name_start]
    assign_last("{sentence}", name_indices, _SENTENCE_ID)
    assign_last("{speaker}", varying_indices, _SPEAKER_ID)
    assign_last("{sentence}", varying_indices, _SENTENCE_ID)
    assign_last("{sentence}", varying_indices, r"\d+")
    has_many_values = varying_indices and len(values[varying_indices[0]]) > _MAX_GUESSED_SYSTEMS
    assign_last("{sentence}", varying_indices[0 if has_many_values else 1 :], ".*")
    # Any other column distinguishes systems, which never pools clips that do not belong together.
    for number, index in enumerate(varying_indices, 1):
        parts[index] = f"{{system{number if number > 1 else ''}}}"
    if _EMOTION in layout:
        index = layout.index(_EMOTION)
        guesses = [f"{v}={guess_emotion(v)}" for v in values[index] if not is_known_emotion(v)]
        if guesses:
            parts[index] = f"{{emotion:{','.join(guesses)},*}}"
    if _LEVEL in layout:
        index = layout.index(_LEVEL)
        neighbors = ["".join(row[max(index - 2, 0) : index + 3]) for row in rows]
        may_be_misread = any(re.search(r"_\d\d?_\d|\d_\d+_", text) for text in neighbors)
        parts[index] = _format_level_field(values[index], may_be_misread)
    return parts


def _format_level_field(levels: list[str], may_be_misread: bool) -> str:
    """Spell out the shapes of `levels` if `may_be_misread`, as in 1_2, which may be 1.2."""
    if not any(re.search(r"\d", level) for level in levels):
        return "{tier}"
    characters = "".join(levels)
    if "_" in characters or (may_be_misread and "." not in characters):
        return f"{{knob:{','.join(sorted({re.sub(r'\d', '?', level) for level in levels}))}}}"
    return _LEVEL


def _try_pattern(
    audio_files: AudioFiles, parts: list[str], texts_path: Path | None
) -> Suggestion | None:
    """Return the suggestion for the pattern of `parts`, or None if it gives no manifest.

    Its texts are from `texts_path` or, without one, from a list in the directory that has them all.
    """
    suggestion = _match_parts(audio_files, parts)
    if not suggestion or not (texts_path or suggestion.manifest.files_without_text):
        return suggestion
    for path in [texts_path] if texts_path else _list_text_lists(audio_files):
        for patterns in _iter_sentence_splits(suggestion):
            with suppress(UserError):
                manifest = build_directory_manifest(audio_files, patterns, path)
                has_all_files = len(manifest.files) == len(suggestion.manifest.files)
                if has_all_files and not manifest.files_without_text:
                    return Suggestion(patterns, path, manifest)
    if not texts_path:
        return suggestion
    try:
        manifest = build_directory_manifest(audio_files, suggestion.patterns, texts_path)
    except UserError as error:
        return replace(suggestion, texts_error=str(error))
    return replace(suggestion, texts_error=f"{manifest.describe_missing_texts()}.")


def _match_parts(audio_files: AudioFiles, parts: list[str]) -> Suggestion | None:
    """Return the suggestion for `parts` and its neutral clips, without a list of texts."""
    patterns = ["".join(parts)]
    try:
        suggestion = Suggestion(patterns, None, build_directory_manifest(audio_files, patterns))
    except UserError:
        return None
    if neutral_pattern := _build_neutral_pattern(parts):
        with suppress(UserError):
            patterns = [*patterns, neutral_pattern]
            manifest = build_directory_manifest(audio_files, patterns)
            if len(manifest.files) > len(suggestion.manifest.files):
                return Suggestion(patterns, None, manifest)
    return suggestion


def _list_text_lists(audio_files: AudioFiles) -> list[Path]:
    return [
        path
        for path in sorted(audio_files.directory.iterdir())
        if _TEXT_LIST_NAME.match(path.name)
        and path.name not in audio_files.paths
        and path.is_file()
    ]


def _iter_sentence_splits(suggestion: Suggestion) -> Iterator[list[str]]:
    """Yield the patterns, and then those that read a part of {sentence} as the speaker."""
    yield suggestion.patterns
    if "{speaker}" in suggestion.patterns[0]:
        return
    sentences = {file.labels.get("sentence", "") for file in suggestion.manifest.files}
    for separator in SEPARATORS:
        if all(separator in sentence for sentence in sentences):
            for fields in permutations(["{speaker}", "{sentence}"]):
                replacement = separator.join(fields)
                yield [text.replace("{sentence}", replacement) for text in suggestion.patterns]


def _build_neutral_pattern(parts: list[str]) -> str | None:
    """Return the pattern of neutral clips, whose paths lack the level and a separator."""
    level_indices = [i for i, part in enumerate(parts) if part.startswith(("{knob", "{tier"))]
    if not level_indices:
        return None
    [index] = level_indices
    start = index - 1 if index and not parts[index - 1].strip(SEPARATORS) else index
    return "".join(
        f"{{emotion:{NEUTRAL}}}" if part.startswith("{emotion") else part
        for part in parts[:start] + parts[start + 2 :]
    )
