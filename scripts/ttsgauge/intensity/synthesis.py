"""Synthesize the clips that a system's directory does not have yet."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.credentials import register_masked_values
from ttsgauge.core.filesystem import sanitize_file_name, write_atomically
from ttsgauge.core.labels import NEUTRAL
from ttsgauge.core.logging import get_logger
from ttsgauge.core.progress import track_progress
from ttsgauge.engines.base import Request
from ttsgauge.engines.batch_synthesis import synthesize_files
from ttsgauge.engines.cache_key import KEY_LENGTH, EngineProvenance, SynthesisCacheKey
from ttsgauge.engines.key_migration import migrate_keys
from ttsgauge.engines.references import store_reference
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.intensity.clip_tables import AudioCheck, build_audio_table, check_audio_file
from ttsgauge.intensity.clips import FAILED, OK, Clip, select_trial_clips
from ttsgauge.intensity.plan import plan_clips, plan_neutral_clips, select_sentences_and_references
from ttsgauge.intensity.sentences import Sentence

logger = get_logger(__name__)


@dataclass(frozen=True)
class SynthesisResult:
    audio_table: pd.DataFrame
    provenance: EngineProvenance  # the contents of engine.json


def synthesize_system(
    system: str,
    settings: EngineSettings,
    sentences: list[Sentence],
    directory: Path,
    *,
    seed: int = 0,
    weights: Weights | None = None,
    recordings: pd.DataFrame | None = None,
    speaker: str | None = None,
    is_trial: bool = False,
    shard: tuple[int, int] = (1, 1),
) -> SynthesisResult:
    """Synthesize the missing clips of the system named `system`, and list all its clips.

    `directory` is the system's own, as in results/systems/NAME, and caches clips and references.
    Without `sentences`, they are the test sentences of `speaker` in `recordings`, the corpus's
    index. `shard` is (n, shard count), and selects the nth contiguous part of the planned clips.
    """
    register_masked_values(settings.to_dict())
    directory = directory.absolute()
    sentences, reference_clips = select_sentences_and_references(
        settings, sentences, speaker, recordings
    )
    references = {
        emotion: store_reference(clips, directory / "references")
        for emotion, clips in reference_clips.items()
    }
    requirements = get_engine_class(settings.engine).get_reference_requirements(settings)
    # Seeds derive from the entry's name, so the points of a sweep differ only in the swept value.
    entry_name = settings.get_entry_name(system)
    planned_clips = list(plan_clips(entry_name, settings, sentences, seed))
    if NEUTRAL in references or not requirements:
        planned_clips += plan_neutral_clips(entry_name, settings, sentences, seed)
    voice = references[NEUTRAL] if requirements and requirements.voice else None
    requests = {
        replace(clip, system=system): replace(
            request, voice=voice, emotion_clip=references.get(clip.emotion)
        )
        for clip, request in planned_clips
    }
    entry_directory = directory
    if settings.expanded_from:
        entry_directory = directory.with_name(sanitize_file_name(entry_name))
    cache_key = SynthesisCacheKey(settings, weights, entry_directory / "aliases")
    files_by_key = {file.stem[-KEY_LENGTH:]: file for file in entry_directory.glob("audio/*.wav")}
    migrate_keys(cache_key, list(requests.values()), files_by_key, directory.parents[1])

    clips = select_trial_clips(list(requests)) if is_trial else list(requests)
    shard_number, shard_count = shard
    start_index, stop_index = (
        len(clips) * shard_index // shard_count for shard_index in (shard_number - 1, shard_number)
    )
    label = f"synthesize {system}"
    if shard_count > 1:
        label += f" ({shard_number} of {shard_count})"
    shard_requests = {clip: requests[clip] for clip in clips[start_index:stop_index]}
    stored_files = _find_entry_clips(directory, entry_name)
    audio_table = _synthesize_missing_clips(
        shard_requests, cache_key, directory / "audio", stored_files, label
    )
    provenance = cache_key.build_provenance(reference_clips)
    if references:
        provenance["voice_prompts"] = {
            request.emotion: os.path.relpath(prompt.file, directory)
            for request in requests.values()
            if (prompt := request.voice or request.emotion_clip)
        }
    return SynthesisResult(audio_table, provenance)


def _find_entry_clips(directory: Path, entry_name: str) -> dict[str, Path]:
    """Return, by key, the entry's clips. Those in the system's `directory` have precedence.

    A system's name, and so its directory, changes when its entry gains a language or a sweep. A
    clip's file name changes when its level gains or loses a tier.
    """
    # The directory of "NAME (...)" starts with this, which has no glob metacharacter.
    prefix = sanitize_file_name(f"{entry_name} ").rpartition("_")[0]
    directories = {
        directory.with_name(sanitize_file_name(entry_name)),
        *directory.parent.glob(f"{prefix}*_{'[0-9a-f]' * 8}"),
    }
    return {
        file.stem[-KEY_LENGTH:]: file
        for system_directory in (*sorted(directories - {directory}), directory)
        for file in sorted(system_directory.glob("audio/*.wav"))
    }


def _synthesize_missing_clips(
    requests: dict[Clip, Request],
    cache_key: SynthesisCacheKey,
    audio_directory: Path,
    stored_files: dict[str, Path],
    label: str,
) -> pd.DataFrame:
    """Synthesize each clip without a usable cached file, and return the audio table of all.

    A clip whose key is in `stored_files` is copied from there.
    """
    checks: dict[Path, AudioCheck] = {}

    def build_path(clip: Clip, key: str) -> Path:
        stem = NEUTRAL if clip.emotion == NEUTRAL else f"{clip.emotion}_{clip.tier or 'extra'}"
        return audio_directory / f"{sanitize_file_name(stem)}_{key}.wav"

    def find_cached_file(clip: Clip) -> Path | None:
        for key in cache_key.list_clip_keys(requests[clip]):
            file = build_path(clip, key)
            if key in stored_files and not file.exists() and stored_files[key].exists():
                write_atomically(file, stored_files[key].read_bytes())
            checks[file] = check_audio_file(file)
            if checks[file].status == OK:
                return file
        return None

    files: dict[Clip, Path] = {}
    new_files: dict[Clip, Path] = {}
    for clip in track_progress(list(requests), f"{label}, looking up"):
        if cached_file := find_cached_file(clip):
            files[clip] = cached_file
        else:
            new_files[clip] = build_path(clip, cache_key.compute_clip_key(requests[clip]))
    clips_by_file = {file: clip for clip, file in new_files.items()}
    logger.debug(f"{label}: {len(files)} stored, {len(clips_by_file)} new")
    failures = synthesize_files(
        {file: requests[clip] for file, clip in clips_by_file.items()},
        cache_key,
        label,
        lambda file: bool(find_cached_file(clips_by_file[file])),
        optional_files={file for file, clip in clips_by_file.items() if clip.emotion == NEUTRAL},
    )
    for clip in track_progress(list(new_files), f"{label}, checking"):
        files[clip] = find_cached_file(clip) or new_files[clip]

    checked_clips = []
    for clip in requests:
        file = files[clip]
        if file in failures:
            checked_clips.append((clip, AudioCheck(FAILED, failures[file])))
        else:
            checked_clips.append((replace(clip, file=str(file)), checks[file]))
    return build_audio_table(checked_clips)
