"""Read training steps from the names of checkpoints, and tell a sweep's checkpoints apart."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from ttsgauge.engines.settings import SweepPoint

STEP, EPOCH = "step", "epoch"
WEIGHT_SUFFIXES = {".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".onnx", ".gguf", ".h5"}

_NUMBER = re.compile(r"(\d+(?:\.\d+)?)([kKM](?![A-Za-z]))?")
_MULTIPLIERS = {None: 1, "k": 1000, "K": 1000, "M": 1_000_000}
_STEP_WORD = r"(?:steps?|iters?|iterations?|updates?)"
_EPOCH_WORD = r"(?:epochs?|ep)"
# In order of precedence, with the unit that each implies.
_NAMED_NUMBERS = [
    (unit, re.compile(pattern))
    for unit, word in ((STEP, _STEP_WORD), (EPOCH, _EPOCH_WORD))
    for pattern in (
        rf"(?<![A-Za-z])(?i:(?:global|train)?{word})[-_= ]?{_NUMBER.pattern}",
        rf"{_NUMBER.pattern}[-_ ]?(?i:{word})(?![A-Za-z]|[-_= ]?\d)",
    )
]
# A number after one of these words identifies a model, but is no amount of training.
_OTHER_WORD = re.compile(
    r"(?i)(?<![a-z])(run|seed|v|version|fold|speaker|spk|exp|trial|loss|acc|lr|cfg)[-_= ]?$"
)
_AUDIO_SUFFIX = re.compile(r"(?i)\.(wav|flac|mp3|ogg|opus|m4a)$")
_SHARD_NUMBER = re.compile(r"\d-of-\d")


class TrainingStep(NamedTuple):
    unit: str  # STEP or EPOCH
    number: int


def read_training_steps(paths: Sequence[str]) -> list[TrainingStep | None]:
    """Return the step of each checkpoint in `paths`, or None where its path states none.

    A number beside a word such as "step" or "epoch" has precedence. Otherwise it is the first
    number that differs among the paths that are alike but for their numbers. No two are equal.
    """
    stems = [re.sub(r"\.[A-Za-z]\w*$", "", path) for path in paths]
    candidates = [
        [_find_named_number(stem, unit, pattern) for stem in stems]
        for unit, pattern in _NAMED_NUMBERS
    ]
    if not any(map(_AUDIO_SUFFIX.search, paths)):
        candidates.append([_find_varying_number(stem, stems) for stem in stems])
    distinct_candidates = [
        steps for steps in candidates if len(set(filter(None, steps))) == _count_steps(steps)
    ]
    return max(distinct_candidates, key=_count_steps, default=[None] * len(paths))


def _count_steps(steps: list[TrainingStep | None]) -> int:
    return len(steps) - steps.count(None)


def _find_named_number(stem: str, unit: str, pattern: re.Pattern[str]) -> TrainingStep | None:
    matches = list(pattern.finditer(stem))
    return _create_step(unit, matches[-1]) if matches else None


def _find_varying_number(stem: str, stems: list[str]) -> TrainingStep | None:
    similar_stems = [other for other in stems if _mask_numbers(other) == _mask_numbers(stem)]
    columns = zip(*map(_NUMBER.findall, similar_stems), strict=True)
    matches = [
        match
        for match, column in zip(_NUMBER.finditer(stem), columns, strict=True)
        if len(set(column)) > 1 or (len(stems) == 1 and "/" not in stem[match.end() :])
    ]
    if not matches:
        return None
    match = matches[0]
    # As in model-1B and model-300M.
    is_size = match[2] == "M" or stem[match.end() :][:1].isalpha()
    if is_size or _OTHER_WORD.search(stem[: match.start()]):
        return None
    return _create_step(STEP, match)


def _create_step(unit: str, match: re.Match[str]) -> TrainingStep | None:
    number = _parse_number(match)
    return TrainingStep(unit, int(number)) if number.is_integer() else None


def _parse_number(match: re.Match[str]) -> float:
    return round(float(match[1]) * _MULTIPLIERS[match[2]], 6)


def _mask_numbers(name: str) -> str:
    return _NUMBER.sub("\0", name)


def build_series_pattern(path: str) -> str:
    """Return a glob pattern for the paths that differ from `path` in its numbers."""
    return _mask_numbers(glob.escape(path)).replace("\0", "[0-9]*")


def select_other_checkpoints(
    files: Collection[Path], directory: Path, point: SweepPoint
) -> set[Path]:
    """Return those of `files`, all under `directory`, that belong to other points of a sweep.

    If they were watched, each new checkpoint would change the keys of every point's clips.
    """
    if not directory.is_dir():
        return set()
    other_files: set[Path] = set()
    if point.axis in (STEP, EPOCH) and point.position is not None:
        other_files = _select_other_steps(files, directory, point.position)
    if not point.checkpoint:
        return other_files
    own_path, root = _locate_entry(point.checkpoint), directory.resolve()
    matches = (glob.glob(pattern, recursive=True) for pattern in point.series)  # noqa: PTH207
    other_paths = {_locate_entry(path) for paths in matches for path in paths}
    # A directory that a setting names is an input, even if it is another point's checkpoint.
    other_paths = {path for path in other_paths if root in path.parents}
    own_files = set()
    for file in files:
        location = root / file.relative_to(directory)
        if location.is_relative_to(own_path) or root.is_relative_to(own_path.resolve()):
            own_files.add(file)
        elif not other_paths.isdisjoint([location, *location.parents]):
            other_files.add(file)
    return other_files - own_files


def _locate_entry(path: str) -> Path:
    """Resolve the directory of `path` but not its name, since last.pt may link to another point."""
    absolute_path = Path(os.path.abspath(path))  # noqa: PTH100
    return absolute_path.parent.resolve() / absolute_path.name


def _select_other_steps(files: Collection[Path], directory: Path, step: float) -> set[Path]:
    """Return those of `files`, all under `directory`, that a checkpoint of another step has.

    Beside weights or a directory that is named after `step`, these are the entries whose names
    differ from one with `step` only in their numbers, as D_2000.pth does from D_1000.pth.
    """
    files_by_entry = defaultdict(list)
    for file in files:
        parts = file.relative_to(directory).parts
        for length in range(1, len(parts) + 1):
            files_by_entry[PurePath(*parts[:length])].append(file)
    own_entries = {
        entry
        for entry in files_by_entry
        if step in map(_parse_number, _NUMBER.finditer(entry.name))
        and not _SHARD_NUMBER.search(entry.name)
    }
    checkpoint_directories = {
        entry.parent
        for entry in own_entries
        if entry.suffix.lower() in WEIGHT_SUFFIXES or (directory / entry).is_dir()
    }
    series = {
        (entry.parent, _mask_numbers(entry.name))
        for entry in own_entries
        if entry.parent in checkpoint_directories and own_entries.isdisjoint(entry.parents)
    }
    return {
        file
        for entry, entry_files in files_by_entry.items()
        if entry not in own_entries and (entry.parent, _mask_numbers(entry.name)) in series
        for file in entry_files
    }
