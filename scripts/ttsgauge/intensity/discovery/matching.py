"""Label audio files by the fields of their paths, and refuse labels that could be wrong."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from pathlib import PurePosixPath

from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import (
    NEUTRAL,
    TIERS,
    find_tier_or_language,
    get_natural_sort_key,
    is_known_emotion,
    normalize_label,
    parse_emotion,
    resolve_language,
)
from ttsgauge.core.progress import track_progress
from ttsgauge.intensity.discovery.files import AudioFiles
from ttsgauge.intensity.discovery.pattern import JOINED_FIELD_NAMES, Capture, PathPattern, Split
from ttsgauge.io.user_values import parse_number

NO_MATCH_REASON = "no match for the pattern"
TIER_INITIALS = dict(zip("lmh", TIERS, strict=True))
# 0_4 and 0p4 stand for 0.4. The limits exclude the parts of an ID, such as 0011_000021.
ENCODED_DECIMAL = re.compile(r"-?(0|[1-9]\d?)[_p]\d{1,3}")
_LEVEL_FIELDS = ("knob", "tier")
_EMOTION_NAMES = ("angry", "happy", "sad", "surprise", "fear", "disgust", NEUTRAL)


@dataclass
class LabelledFile:
    """A future manifest row. `labels` has a normalized value for each column that is known."""

    path: str
    labels: dict[str, str]
    captures: Split

    @property
    def sweep_key(self) -> tuple[str, ...]:
        """The labels shared by the clips whose levels are compared with each other."""
        columns = ("system", "emotion", "language", "speaker", "sentence")
        sentence = self.labels.get("sentence") or self.labels.get("text", "")
        return tuple((self.labels | {"sentence": sentence}).get(name, "") for name in columns)

    @property
    def level(self) -> str:
        return self.labels.get("tier") or self.labels.get("knob", "")


@dataclass
class Matches:
    files: list[LabelledFile] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason


def match_files(audio_files: AudioFiles, patterns: Sequence[PathPattern]) -> Matches:
    """Label each file by the first of `patterns` that matches it.

    Raise UserError if a path has several readings, or an emotion or a knob has no certain one.
    """
    matches = Matches()
    reasons = dict.fromkeys(audio_files.paths, NO_MATCH_REASON)
    for pattern in patterns:
        readings_by_path = {}
        for path in track_progress(list(reasons), "matching", "files"):
            readings, reason = _list_readings(pattern, path)
            if readings:
                readings_by_path[path] = readings
            elif reason:
                reasons[path] = reason
        files = _select_readings(readings_by_path)
        _check_emotions(files)
        _check_zero_padding(files)
        matches.files += files
        reasons = {path: reasons[path] for path in reasons if path not in readings_by_path}
    for path, reason in reasons.items():
        matches.skipped[reason].append(path)
    for reason, paths in audio_files.skipped.items():
        matches.skipped[reason] += paths
    for file in matches.files:
        file.labels.setdefault("system", audio_files.directory.name or "system")
    return matches


def _list_readings(pattern: PathPattern, path: str) -> tuple[list[LabelledFile], str]:
    """Return the plausible readings of `path`, or else the reason for skipping it, if specific."""
    readings, reasons = {}, []
    splits = pattern.list_splits(path)
    # Of several readings, the reason comes from the one whose knob or language is shortest.
    for split in sorted(
        list(filter(_has_known_emotion, splits)) or splits, key=_get_split_sort_key
    ):
        try:
            labels = _parse_captures(split)
        except ValueError as error:
            reasons.append(str(error))
        else:
            readings[tuple(labels.items())] = LabelledFile(path, labels, split)
    suffix = PurePosixPath(path).suffix.lower()
    if readings and pattern.suffix not in ("", suffix):
        return [], f"{suffix}, not {pattern.suffix}; end the pattern with .* for any extension"
    return list(readings.values()), next(iter(reasons), "")


def _has_known_emotion(split: Split) -> bool:
    emotions = (capture for capture in split if capture.name == "emotion")
    return all(capture.is_listed or is_known_emotion(capture.value) for capture in emotions)


def _get_split_sort_key(split: Split) -> tuple[int, list[str]]:
    code_fields = (*_LEVEL_FIELDS, "language", "emotion")
    code_length = sum(len(capture.text) for capture in split if capture.name in code_fields)
    return code_length, [capture.text for capture in split]


def _parse_captures(split: Split) -> dict[str, str]:
    """Return the labels by column, or raise ValueError with the reason for skipping the file."""
    labels: dict[str, str] = {}
    for capture in split:
        column, value = _parse_value(capture.name, capture.value)
        if normalize_label(labels.setdefault(column, value)) != normalize_label(value):
            raise ValueError(f"two different values for {{{column}}}; replace one by *")
    for column in JOINED_FIELD_NAMES:
        if part_names := sorted(name for name in labels if name.startswith(column)):
            labels[column] = "-".join([labels.pop(name) for name in part_names])
    return labels


@lru_cache(maxsize=4096)
def _parse_value(name: str, text: str) -> tuple[str, str]:
    """Return the column and the normalized value of the field `name`, or raise ValueError."""
    if name in _LEVEL_FIELDS:
        if level := parse_level(text):
            return level
        raise ValueError(
            f"{{{name}}} is neither a number nor weak, medium or strong; for other words, write "
            "{knob:WORD=1,WORD=2,*}"
        )
    if name == "language":
        # Only a region may follow the code, so that en_angry is not read as English.
        if not re.fullmatch(r"[^\W_]+([-_][A-Za-z]{2})?", text):
            raise ValueError("{language} is not a language code")
        try:
            return name, resolve_language(text, "", "")
        except ValueError:
            raise ValueError(f"the language '{text}', which is neither en nor zh") from None
    if name == "emotion" and is_known_emotion(text):
        return name, parse_emotion(text)
    return name, text.replace("_", " ") if name == "text" else text


def parse_level(text: str) -> tuple[str, str] | None:
    """Return ("tier", its name) or ("knob", a number) for a part of a path, or None."""
    tier = TIER_INITIALS.get(text.lower()) or find_tier_or_language(text)
    if tier in TIERS:
        return "tier", tier
    try:
        number = parse_number(
            re.sub("[_p]", ".", text) if ENCODED_DECIMAL.fullmatch(text) else text
        )
    except ValueError:
        return None
    return None if number is None else ("knob", f"{number + 0.0:.15g}")


def _select_readings(readings_by_path: dict[str, list[LabelledFile]]) -> list[LabelledFile]:
    """Return the one reading of each path, or raise UserError.

    s1_0_4 is the knob 0.4 of s1, or the knob 4 of s1_0. One of these conventions is chosen only
    if the other leaves most clips without a second level, or if other knobs have a point.
    """
    all_readings = list(readings_by_path.values())
    ambiguous_readings = next((readings for readings in all_readings if len(readings) > 1), None)
    if not ambiguous_readings:
        return [file for [file] in all_readings]
    has_decimal_point = any(_knob_contains(readings[0], ".") for readings in all_readings)
    viable_selections = []
    for is_encoded in (False,) if has_decimal_point else (True, False):
        selection = [
            [file for file in readings if _knob_contains(file, "_") == is_encoded] or readings
            for readings in all_readings
        ]
        files = [readings[0] for readings in selection]
        is_unique = all(len(readings) == 1 for readings in selection)
        if not is_unique or 2 * len(list_unpaired_files(files)) <= len(files):
            viable_selections.append(files if is_unique else [])
    if len(viable_selections) == 1 and viable_selections[0]:
        return viable_selections[0]
    raise UserError(_describe_ambiguity(ambiguous_readings))


def _knob_contains(file: LabelledFile, character: str) -> bool:
    return any(item.name in _LEVEL_FIELDS and character in item.text for item in file.captures)


def _describe_ambiguity(readings: list[LabelledFile]) -> str:
    varying_indices = [
        index
        for index in range(len(readings[0].captures))
        if len({file.captures[index].text for file in readings}) > 1
    ]
    lines = [f"The pattern splits {readings[0].path} in {len(readings)} ways:"]
    for file in readings[:4]:
        captures = [file.captures[index] for index in varying_indices]
        anchor = next((item for item in captures if item.name in _LEVEL_FIELDS), captures[0])
        shape = re.sub(r"[^\W_]", "?", anchor.text)
        values = ", ".join(f"{capture.name} '{capture.text}'" for capture in captures)
        lines.append(f"  {values}: for this, write {{{anchor.name}:{shape}}}")
    lines.append("Each ? is one character. A field can also list its values: {system:base,ours_v2}")
    return "\n".join(lines)


def _list_unlisted_captures(files: Iterable[LabelledFile], *names: str) -> list[Capture]:
    captures = {item for file in files for item in file.captures if item.name in names}
    unlisted = (capture for capture in captures if not capture.is_listed)
    return sorted(unlisted, key=lambda capture: get_natural_sort_key(capture.text))


def _check_emotions(files: list[LabelledFile]) -> None:
    """Raise UserError for codes, abbreviations and misspellings, which would have no scale."""
    replacements = {
        capture.text: guess_emotion(capture.text) or "EMOTION"
        for capture in _list_unlisted_captures(files, "emotion")
        if not is_known_emotion(capture.text)
        and (guess_emotion(capture.text) or re.search(r"\d|^[A-Za-z]{1,2}$", capture.text))
    }
    if replacements:
        items = [f"{text}={emotion}" for text, emotion in list(replacements.items())[:12]]
        example = next(file.path for file in files if file.labels["emotion"] in replacements)
        raise UserError(
            f"{example}: {{emotion}} matches {', '.join(list(replacements)[:12])}, which ttsgauge "
            f"does not know. Say what each means: in place of {{emotion}}, write "
            f"{{emotion:{','.join(items)},*}}"
        )


def guess_emotion(text: str) -> str | None:
    """Return the only emotion that `text` may abbreviate or misspell, for the user to confirm."""
    label = normalize_label(text)
    candidates = [name for name in _EMOTION_NAMES if name.startswith(label)]
    candidates = candidates or get_close_matches(label, _EMOTION_NAMES, n=1, cutoff=0.8)
    return candidates[0] if len(candidates) == 1 else None


def _check_zero_padding(files: list[LabelledFile]) -> None:
    """Raise UserError for knobs such as 025, 05 and 1, whose order as integers may be wrong."""
    files_by_system = defaultdict(list)
    for file in files:
        files_by_system[file.labels.get("system")].append(file)
    for system_files in files_by_system.values():
        captures = _list_unlisted_captures(system_files, *_LEVEL_FIELDS)
        texts = [capture.text for capture in captures if capture.text.isdecimal()]
        if len(set(map(len, texts))) > 1 and any(re.match(r"0\d", text) for text in texts):
            items = ",".join(f"{text}=NUMBER" for text in texts[:12])
            raise UserError(
                f"The knobs {', '.join(texts[:12])} may be decimals without their point, so their "
                f"order is uncertain. Give their values: {{knob:{items}}}"
            )


def list_unpaired_files(files: list[LabelledFile]) -> list[LabelledFile]:
    """List the files that have a level, but no other level in their sweep."""
    levelled_files = [file for file in files if file.level and file.labels["emotion"] != NEUTRAL]
    level_counts = Counter(key for key, _ in {(f.sweep_key, f.level) for f in levelled_files})
    return [file for file in levelled_files if level_counts[file.sweep_key] == 1]


def check_no_duplicates(files: list[LabelledFile]) -> None:
    """Raise UserError if two files have the same labels."""
    first_paths: dict[tuple[object, ...], str] = {}
    for file in files:
        first_path = first_paths.setdefault((file.sweep_key, file.level), file.path)
        if first_path == file.path:
            continue
        if first_path.rpartition(".")[0] == file.path.rpartition(".")[0]:
            remedy = "End the pattern with one extension, or remove one file."
        else:
            remedy = (
                "Capture the part in which they differ as {sentence}, {speaker}, {system} or "
                "{knob}, or spell it out to select one."
            )
        labels = ", ".join(f"{name} '{value}'" for name, value in file.labels.items() if value)
        raise UserError(f"{first_path} and {file.path} would be one clip ({labels}). {remedy}")
