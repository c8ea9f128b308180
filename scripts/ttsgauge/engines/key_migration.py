"""Find the clips that are stored under version 1 keys, and alias them to the current digest.

A version 1 key hashed the bytes of our source, whose digests are in `version_1_keys.json`. It
omitted named files that looked like outputs, so each of those is now classified by its mtime.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path
from statistics import median

from ttsgauge.core.credentials import FREE_FORM_SETTINGS, resolve_placeholders
from ttsgauge.core.filesystem import read_json
from ttsgauge.core.hashing import compute_digest, compute_file_digest
from ttsgauge.core.logging import get_logger
from ttsgauge.engines import text_segmentation
from ttsgauge.engines.base import Request
from ttsgauge.engines.cache_key import SynthesisCacheKey, compute_clip_key
from ttsgauge.engines.checkpoints import WEIGHT_SUFFIXES
from ttsgauge.engines.external.base import UserCodeSettings
from ttsgauge.engines.external.command import CommandSettings, get_resolved_words, list_module_paths
from ttsgauge.engines.model_outputs import get_glob_pattern, update_model_outputs
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.engines.watched_files import (
    LOG_SUFFIXES,
    UNWATCHED_REMEDY,
    WatchScope,
    list_files,
)

_CONSTANTS_PATH = Path(__file__).with_name("version_1_keys.json")
_UNWATCHED_SUFFIXES = LOG_SUFFIXES | {".txt", ".csv", ".tsv", ".jsonl"}
_UNWATCHED_DIRECTORY = re.compile(
    r"(?i)(?<![a-z])(out|outdir|output|result|log|logdir|cache|tmp|temp|scratch)s?(?![a-z])"
)
# Two clips are of one job if the gap between them is at most this many median gaps, plus a margin.
_MAX_GAP_RATIO = 5
_GAP_MARGIN_SECONDS = 0.5
# Files of one directory and suffix that were written for this many clips are a series of outputs.
_MIN_SERIES_LENGTH = 3

_Versions = dict[str, str | None]

logger = get_logger(__name__)


def migrate_keys(
    cache_key: SynthesisCacheKey,
    requests: Sequence[Request],
    clip_files: dict[str, Path],
    results_directory: Path,
) -> None:
    """Give `cache_key` an alias for version 1 clips of the same, unchanged model.

    `clip_files` are the stored clips by key. `results_directory` is searched for the provenance
    of the previous run and for other systems' clips.
    """
    has_new_segmentation = (
        cache_key.settings.split_sentences and text_segmentation.OUTPUT_VERSION > 1
    )
    if has_new_segmentation or cache_key.variables:
        return
    is_missing = (
        clip_files.keys().isdisjoint(cache_key.list_clip_keys(request)) for request in requests
    )
    if not (clip_files and any(is_missing)):
        return
    for old_digest, old_inputs in _compute_old_digests(cache_key, results_directory):
        keys = (compute_clip_key(old_digest, request) for request in requests)
        clips = [clip_files[key] for key in keys if key in clip_files]
        # An alias is valid only for the file contents at the time of its migration.
        if clips and not cache_key.has_alias_conflict(old_digest):
            clip_groups = [list(clip_files.values())]
            for pattern in ("systems/*/audio", "trial/systems/*/audio", "latency/audio"):
                clip_groups += (
                    list(path.rglob("*.wav")) for path in results_directory.glob(pattern)
                )
            if _classify_unwatched_files(cache_key, old_inputs, clips, clip_groups):
                cache_key.add_alias(old_digest)
            return


def _compute_old_digests(
    cache_key: SynthesisCacheKey, results_directory: Path
) -> Iterator[tuple[str, list[Path]]]:
    """Yield each digest that the model may have had, with the files that it covered."""
    constants = read_json(_CONSTANTS_PATH)
    engine_constants = constants["engines"].get(cache_key.settings.engine)
    if not engine_constants:
        return
    all_versions = _list_old_versions(cache_key, constants["libraries"], results_directory)
    for settings, versions in product(_list_old_settings(cache_key.settings), all_versions):
        if cache_key.engine_class.get_output_version(settings) != 1:
            continue
        files = [*cache_key.engine_class.list_input_files(settings), *_find_old_inputs(settings)]
        file_digests = {
            file: cache_key.file_digests.get(file) or compute_file_digest(file) for file in files
        }
        named_digests = [(file.name, digest) for file, digest in file_digests.items()]
        hashed_keys = engine_constants["settings"]
        old_digest = compute_digest(
            {key: value for key, value in settings.to_dict().items() if key in hashed_keys},
            [*engine_constants["worker_files"], *named_digests],
            cache_key.weights.digest if cache_key.weights else None,
            engine_constants["source_sha256"],
            constants["cutting_sha256"] if settings.split_sentences else False,
            versions,
        )
        yield old_digest, files


def _list_old_settings(settings: EngineSettings) -> list[EngineSettings]:
    """Return `settings`, also as they were before the upgrade steps of the changelog.

    Those steps move a credential to `env:NAME`, and add a first entry to `files`.
    """
    candidates = [settings]
    values = settings.to_dict()
    free_form_values = {key: values[key] for key in FREE_FORM_SETTINGS if key in values}
    with suppress(ValueError):  # A variable is unset.
        candidates.append(settings.replace_fields(**resolve_placeholders(free_form_values)))
    if isinstance(settings, UserCodeSettings) and settings.files:
        candidates += [candidate.replace_fields(files=[]) for candidate in candidates]
    return candidates


def _list_old_versions(
    cache_key: SynthesisCacheKey, tested_versions: _Versions, results_directory: Path
) -> list[_Versions]:
    """Return each set of library versions that the previous release may have hashed."""
    # An upgrade of ttsgauge replaces its own libraries, but not a model's environment.
    if (
        cache_key.engine_class.get_environment(cache_key.settings)
        or not cache_key.engine_class.libraries
    ):
        return [cache_key.versions]
    candidates = [cache_key.versions, tested_versions]
    with suppress(OSError, ValueError, LookupError):
        candidates.append(read_json(results_directory / "provenance.json")["versions"]["packages"])
    return [{name: versions.get(name) for name in cache_key.versions} for versions in candidates]


def _find_old_inputs(settings: EngineSettings) -> list[Path]:
    """Return the named files that a version 1 key hashed."""
    scope = WatchScope.from_settings(settings)
    files = replace(scope, named_paths=(), unwatched_patterns=()).find_files()
    named_paths = scope.named_paths
    if isinstance(settings, CommandSettings):
        arguments = get_resolved_words(settings)
        named_paths = [
            *(argument.rpartition("=")[2] for argument in arguments),
            *list_module_paths(arguments),
        ]
        named_paths = scope.expand_placeholders(named_paths)
    for path in scope.resolve_paths(named_paths):
        for file in list_files(path):
            suffix = file.suffix.lower()
            directories = "/".join(file.relative_to(path.parent).parts[:-1])
            is_unwatched = suffix in _UNWATCHED_SUFFIXES or _UNWATCHED_DIRECTORY.search(directories)
            if suffix in WEIGHT_SUFFIXES or not is_unwatched:
                files.add(file)
    return scope.add_imported_files(files)


def _classify_unwatched_files(
    cache_key: SynthesisCacheKey,
    old_inputs: list[Path],
    clips: list[Path],
    clip_groups: list[list[Path]],
) -> bool:
    """Record the model's outputs, and return whether every other file is older than `clips`."""
    first_clip_time = min(map(_get_mtime, clips))
    unwatched_files = cache_key.file_digests.keys() - old_inputs
    model_files = _find_model_files(unwatched_files, clip_groups)
    edited_files = [
        file for file in unwatched_files - model_files if _get_mtime(file) > first_clip_time
    ]
    if edited_files:
        logger.warning(
            f"{min(edited_files)} is newer than the clips in {clips[0].parent}, which an earlier "
            f"ttsgauge synthesized without hashing it. They are synthesized again. "
            f"{UNWATCHED_REMEDY} The clips are then reused."
        )
        return False
    if model_files:
        with update_model_outputs() as outputs:
            for file in model_files:
                outputs.add_written_once_file(file)
        cache_key.exclude_model_outputs()
    return True


def _find_model_files(files: set[Path], clip_groups: list[list[Path]]) -> set[Path]:
    """Return the logs, the files last written for a job's last clip, and per-clip output files."""
    job_timelines = [timeline for clips in clip_groups for timeline in _split_into_jobs(clips)]
    model_files = {file for file in files if file.suffix.lower() in LOG_SUFFIXES}
    clip_times_by_pattern: dict[str, dict[Path, float]] = defaultdict(dict)
    file_mtimes = {file: _get_mtime(file) for file in files}
    for file, clip_mtimes in product(files, job_timelines):
        clip_index = bisect_left(clip_mtimes, file_mtimes[file])
        if 0 < clip_index < len(clip_mtimes):
            clip_times_by_pattern[get_glob_pattern(file)][file] = clip_mtimes[clip_index]
            if clip_index == len(clip_mtimes) - 1:
                model_files.add(file)
    for clip_times in clip_times_by_pattern.values():
        if len(set(clip_times.values())) >= _MIN_SERIES_LENGTH:
            model_files.update(clip_times)
    return model_files


def _split_into_jobs(clips: list[Path]) -> list[list[float]]:
    """Return, for each job, the earliest start of its first clip and then the time of each clip."""
    clip_mtimes = sorted(map(_get_mtime, clips))
    if len(clip_mtimes) < 2:
        return []
    median_gap_seconds = median(
        next_mtime - previous_mtime for previous_mtime, next_mtime in pairwise(clip_mtimes)
    )
    max_gap_seconds = _MAX_GAP_RATIO * median_gap_seconds + _GAP_MARGIN_SECONDS
    job_timelines: list[list[float]] = []
    for mtime in clip_mtimes:
        if not job_timelines or mtime - job_timelines[-1][-1] > max_gap_seconds:
            job_timelines.append([mtime - max_gap_seconds])
        job_timelines[-1].append(mtime)
    # A job of one clip cannot be distinguished from an edit that was followed by that job.
    return [timeline for timeline in job_timelines if len(timeline) > 2]


def _get_mtime(file: Path) -> float:
    return file.stat().st_mtime
