"""Synthesize templates into a test set, which X-Talk's script can also run."""

import io
import json
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

import soundfile
import yaml
from filelock import FileLock, Timeout

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import SILENCE_THRESHOLD, convert_to_pcm16, downmix_to_mono, read_audio
from ttsgauge.core.credentials import mask_settings
from ttsgauge.core.errors import UserError, raise_problems
from ttsgauge.core.filesystem import remove_partial_files, track_files, write_atomically
from ttsgauge.core.hashing import compute_file_digest
from ttsgauge.core.logging import get_logger
from ttsgauge.dialogue.cases.discovery import (
    CRITERIA_FILENAME,
    SCRIPT_FILENAME,
    TEST_CONFIG_FILENAMES,
    TTS_CONFIG_FILENAMES,
    CaseDirectory,
)
from ttsgauge.dialogue.cases.noise_files import NoiseCopy, plan_noise_copies
from ttsgauge.dialogue.cases.options import is_shared_config, read_test_config
from ttsgauge.dialogue.cases.script import ScriptLine
from ttsgauge.dialogue.cases.test_set import (
    CreationSummary,
    GeneratedTestSet,
    ManifestEntry,
    get_audio_filename,
)
from ttsgauge.dialogue.config import Criteria, RunOptionsConfig
from ttsgauge.engines.base import Request
from ttsgauge.engines.batch_synthesis import synthesize_files
from ttsgauge.engines.cache_key import SynthesisCacheKey
from ttsgauge.engines.key_migration import migrate_keys
from ttsgauge.engines.request_builder import RequestBuilder
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.io.text import read_text

logger = get_logger(__name__)

# Clips are staged under this prefix until all exist, so that a failure leaves the old set intact.
_STAGING_PREFIX = ".ttsgauge-line-"
_LOCK_FILENAME = ".ttsgauge-lock"


def create_test_set(
    templates: CaseDirectory,
    output_directory: Path,
    voices: Mapping[str, tuple[EngineSettings, Weights | None]],
    *,
    seed: int,
    reference_directory: Path,
    mask_judge_key: bool,
) -> CreationSummary:
    """Create or update the test set in `output_directory`, synthesizing only the missing clips.

    `voices` has the engine settings and weights for each language of the templates, and
    `reference_directory` stores their reference clips. `mask_judge_key` masks the API key in the
    copy of test_config.json. Raise UserError if a line fails or a user's file would be replaced.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    try:
        # The test set's own manifest replaces the results' file record, so that it can be moved.
        with FileLock(output_directory / _LOCK_FILENAME, timeout=0), track_files(None):
            remove_partial_files(output_directory, marker_name=_LOCK_FILENAME)
            test_set = GeneratedTestSet(output_directory)
            test_set.check_conflicts(templates)
            clips, synthesized_count = dict[str, Path](), 0
            for language, (settings, weights) in voices.items():
                lines = [line for line in templates.lines if line.language == language]
                request_builder = RequestBuilder(settings, seed, reference_directory)
                requests = {
                    line.text: request_builder.build_request(line.text, settings.get_language())
                    for line in lines
                }
                cache_key = SynthesisCacheKey(settings, weights)
                staged_clips, new_clip_count = _stage_clips(lines, requests, cache_key, test_set)
                clips |= staged_clips
                synthesized_count += new_clip_count
            _write_test_set(templates, test_set, clips, mask_judge_key)
    except Timeout:
        message = f"Another run is writing to {output_directory.absolute()}. Wait for it."
        raise UserError(message) from None
    return CreationSummary(
        folder=str(output_directory),
        cases=len(templates.cases),
        lines=len(templates.lines),
        new=synthesized_count,
        skipped_folders=templates.skipped_names,
    )


def _stage_clips(
    lines: list[ScriptLine],
    requests: dict[str, Request],
    cache_key: SynthesisCacheKey,
    test_set: GeneratedTestSet,
) -> tuple[dict[str, Path], int]:
    """Return a staged clip for each text in `requests`, and the synthesized clip count."""
    reusable_clips = test_set.find_reusable_clips()
    migrate_keys(cache_key, list(requests.values()), reusable_clips, test_set.directory)

    def get_staging_path(text: str) -> Path:
        clip_key = cache_key.compute_clip_key(requests[text])
        return test_set.directory / f"{_STAGING_PREFIX}{clip_key}.wav"

    staging_paths = {text: get_staging_path(text) for text in requests}
    for text, path in staging_paths.items():
        for clip_key in reusable_clips.keys() & cache_key.list_clip_keys(requests[text]):
            if not path.exists():
                write_atomically(path, reusable_clips[clip_key].read_bytes())
    pending_requests = {
        path: requests[text] for text, path in staging_paths.items() if not path.exists()
    }
    failures = synthesize_files(pending_requests, cache_key, "dialogue voice")
    raise_problems(
        [
            f"{line.location}: synthesis of {line.text[:40]!r} failed: "
            f"{failures[staging_paths[line.text]]}"
            for line in lines
            if staging_paths[line.text] in failures
        ]
    )
    # The keys change during synthesis if a watched file is detected to be a model output.
    clips = {text: path.replace(get_staging_path(text)) for text, path in staging_paths.items()}
    return clips, len(pending_requests)


def _write_test_set(
    templates: CaseDirectory,
    test_set: GeneratedTestSet,
    clips: dict[str, Path],
    mask_judge_key: bool,
) -> None:
    """Write the manifest and each changed file, and delete the staged `clips`."""
    noise_copies = plan_noise_copies(templates)
    text_files = _build_config_files(templates, noise_copies, mask_judge_key)
    audio_files = {copy.relative_path: copy.source_path for copy in noise_copies.values()}
    manifest_entries = {
        relative_path: ManifestEntry(key="", sha256=compute_file_digest(path))
        for relative_path, path in audio_files.items()
    }
    for case in templates.cases:
        script_rows = []
        for line_index, line in enumerate(case.lines):
            relative_path = f"{case.name}/{get_audio_filename(line_index)}"
            audio_files[relative_path] = clips[line.text]
            manifest_entries[relative_path] = _finalize_clip(clips[line.text], line)
            script_rows.append(f"{line.cue.text}:{get_audio_filename(line_index)}:{line.text}\n")
        text_files[f"{case.name}/{SCRIPT_FILENAME}"] = "".join(script_rows)
        if case.criteria_path:
            text = read_text(case.criteria_path)
            if (noise_copy := noise_copies.get(case.criteria_path)) and noise_copy.new_value:
                criteria = Criteria.normalize_keys(yaml.safe_load(text))
                criteria["noise"] = noise_copy.new_value
                text = yaml.safe_dump(criteria, allow_unicode=True, sort_keys=False)
            text_files[f"{case.name}/{CRITERIA_FILENAME}"] = text
    for relative_path, text in text_files.items():
        manifest_entries[relative_path] = ManifestEntry(
            key="", sha256=sha256(text.encode()).hexdigest()
        )
    test_set.update_manifest(templates.root, manifest_entries)
    for relative_path, staged_path in audio_files.items():
        _write_file_if_changed(test_set.directory / relative_path, staged_path.read_bytes())
    for relative_path, text in text_files.items():
        _write_file_if_changed(test_set.directory / relative_path, text.encode())
    for staged_path in test_set.directory.glob(f"{_STAGING_PREFIX}*"):
        staged_path.unlink()


def _finalize_clip(staged_path: Path, line: ScriptLine) -> ManifestEntry:
    """Convert a staged clip to mono 16-bit PCM in place, and return its manifest entry."""
    audio, buffer = downmix_to_mono(read_audio(staged_path)), io.BytesIO()
    soundfile.write(buffer, convert_to_pcm16(audio.samples), audio.rate, format="WAV")
    content = buffer.getvalue()
    _write_file_if_changed(staged_path, content)
    clip_key = staged_path.stem.removeprefix(_STAGING_PREFIX)
    if abs(audio.samples).max() < SILENCE_THRESHOLD:
        logger.warning("%s: the synthesized clip is silent. The next run retries.", line.location)
        clip_key = ""
    return ManifestEntry(key=clip_key, sha256=sha256(content).hexdigest())


def _write_file_if_changed(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == content):
        write_atomically(path, content)


def _build_config_files(
    templates: CaseDirectory, noise_copies: dict[Path, NoiseCopy], mask_judge_key: bool
) -> dict[str, str]:
    """Return the text of each JSON config by filename, decoded since X-Talk reads only UTF-8."""
    voice_path = templates.find_config_file(TTS_CONFIG_FILENAMES)
    test_config_path = templates.find_config_file(TEST_CONFIG_FILENAMES)
    assert voice_path
    texts_by_filename = {TTS_CONFIG_FILENAMES[0]: _mask_json(read_text(voice_path))}
    if not test_config_path:
        return texts_by_filename
    text = read_text(test_config_path)
    if is_shared_config(json.loads(text)):
        options = read_test_config(test_config_path).to_dict()
        if not options:
            return texts_by_filename
        text = _format_json(options)
    if (noise_copy := noise_copies.get(test_config_path)) and noise_copy.new_value:
        options = RunOptionsConfig.normalize_keys(json.loads(text))
        text = _format_json(options | {"noise": noise_copy.new_value})
    texts_by_filename[TEST_CONFIG_FILENAMES[0]] = _mask_json(text) if mask_judge_key else text
    return texts_by_filename


def _mask_json(json_text: str) -> str:
    """Mask the credentials in `json_text`. Return it unchanged if it has none."""
    settings = json.loads(json_text)
    masked_settings = mask_settings(settings)
    return json_text if masked_settings == settings else _format_json(masked_settings)


def _format_json(document: object) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
