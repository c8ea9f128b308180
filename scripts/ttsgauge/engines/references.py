"""Select and store the recordings that a model clones. They are the same for all its clips."""

import filecmp
import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ttsgauge.core.audio import Audio, encode_wav, read_audio, read_mono_audio, resample_audio
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.core.filesystem import write_atomically
from ttsgauge.core.hashing import compute_file_digest
from ttsgauge.core.labels import HAN_CHARACTER, NEUTRAL, extract_alphanumerics
from ttsgauge.corpora.base import TEST, TRAIN
from ttsgauge.engines.base import Reference, ReferenceRequirements
from ttsgauge.engines.settings import EngineSettings

if TYPE_CHECKING:
    import pandas as pd

DECODER_TOLERANCE = 1e-5  # a third of the quantization step of 16-bit audio


@dataclass(frozen=True)
class ReferenceClip:
    """One source recording of a reference."""

    file: str
    text: str
    audio: Audio


ReferenceClips = dict[str, list[ReferenceClip]]  # by emotion


def list_reference_emotions(
    requirements: ReferenceRequirements, emotions: Sequence[str]
) -> list[str]:
    """Return the emotions that need a reference in order to synthesize `emotions`."""
    reference_emotions = [NEUTRAL] if requirements.voice else []
    if requirements.emotion_clip:
        reference_emotions.extend(emotions)
    return reference_emotions


def get_configured_references(settings: EngineSettings) -> dict[str, tuple[Path, str]]:
    """Return the file and the transcript, or "", of each emotion under `references`."""
    references = {}
    for emotion, entry in (settings.references or {}).items():
        if isinstance(entry, str):
            references[emotion] = Path(entry).expanduser(), ""
        else:
            references[emotion] = Path(entry.file).expanduser(), entry.text or ""
    return references


def load_configured_references(
    settings: EngineSettings,
    requirements: ReferenceRequirements,
    tested_texts: Iterable[str] = (),
    recordings: pd.DataFrame | None = None,
) -> ReferenceClips:
    """Read the files under `references`.

    Raise UserError if one is unreadable, has a duration outside `requirements`, has the transcript
    of one of `tested_texts`, or is a copy of a test clip in the corpus index `recordings`.
    """
    configured_references = get_configured_references(settings)
    test_sentences = set(map(extract_alphanumerics, tested_texts))
    test_files = [] if recordings is None else list(recordings["file"][recordings["split"] == TEST])
    references = {}
    for emotion in list_reference_emotions(requirements, settings.get_emotions()):
        file, text = configured_references[emotion]
        try:
            references[emotion] = [ReferenceClip(str(file), text, read_mono_audio(file))]
        except ClipError as error:
            raise UserError(
                f"The reference {file} is unusable: {error}. Specify another file."
            ) from None
        duration = _compute_duration(references[emotion])
        if duration > requirements.max_seconds:
            raise UserError(
                f"The reference {file} is over {requirements.max_seconds:g} s "
                f"({duration:.1f} s). Shorten it."
            )
        if emotion == NEUTRAL and duration < requirements.min_voice_seconds:
            raise UserError(
                f"The voice {file} is under {requirements.min_voice_seconds:g} s "
                f"({duration:.1f} s). Specify a longer recording."
            )
        if extract_alphanumerics(text) in test_sentences or _is_duplicate_file(file, test_files):
            raise UserError(
                f"The reference {file} is of a test sentence, which the model could copy. "
                "Specify a recording of another sentence."
            )
    return references


def select_corpus_references(
    recordings: pd.DataFrame,
    speaker: str,
    language: str,
    emotions: Sequence[str],
    requirements: ReferenceRequirements,
    tested_texts: Iterable[str],
) -> ReferenceClips:
    """Select the first training sentences of `speaker` that are usable in all of `emotions`.

    `recordings` is the corpus index. Sentences of its test split and of `tested_texts` are skipped.
    Raise UserError if the remaining duration is below `requirements.min_seconds`.
    """
    recordings = recordings[recordings["language"] == language]
    test_texts = {*tested_texts, *recordings["text"][recordings["split"] == TEST]}
    test_sentences = set(map(extract_alphanumerics, test_texts)) - {""}
    candidates = recordings[(recordings["speaker"] == speaker) & (recordings["split"] == TRAIN)]
    candidates = candidates[candidates["emotion"].isin(emotions) & (candidates["note"] == "")]
    references: ReferenceClips = {emotion: [] for emotion in emotions}
    for _, rows in candidates.groupby("sentence", sort=False):
        sentence_recordings = rows.drop_duplicates("emotion")[
            ["emotion", "file", "text"]
        ].to_numpy()
        if len(sentence_recordings) < len(emotions) or (
            requirements.text and not all(rows["text"])
        ):
            continue
        if not test_sentences.isdisjoint(map(extract_alphanumerics, rows["text"])):
            continue
        try:
            sentence_clips = {
                emotion: ReferenceClip(file, text, read_mono_audio(Path(file)))
                for emotion, file, text in sentence_recordings
            }
        except ClipError:
            continue
        extended_references = {
            emotion: [*clips, sentence_clips[emotion]]
            for emotion, clips in references.items()
            if _compute_duration(clips) < requirements.min_seconds
        }
        if all(
            _compute_duration(clips) <= requirements.max_seconds
            for clips in extended_references.values()
        ):
            references |= extended_references
        durations = map(_compute_duration, references.values())
        if all(duration >= requirements.min_seconds for duration in durations):
            return references
    raise UserError(
        f"The corpus's training split lacks {requirements.min_seconds:g} s of the speaker "
        f"{speaker} with parallel non-test sentences in {', '.join(emotions)}. "
        f"Restore those clips, set corpus.speakers.{language} to another speaker, or list clips "
        "under references."
    )


def store_reference(clips: list[ReferenceClip], directory: Path) -> Reference:
    """Write each of `clips`, and their concatenation, as WAV files in `directory`.

    The files are named by content hash, since several models cache a reference by its path.
    """
    sample_rate = clips[0].audio.rate
    concatenation = Audio(
        np.concatenate([resample_audio(clip.audio, sample_rate) for clip in clips]), sample_rate
    )
    separator = "" if HAN_CHARACTER.search(clips[0].text) else " "
    clip_files = tuple(str(_store_audio(clip.audio, directory)) for clip in clips)
    return Reference(
        file=str(_store_audio(concatenation, directory)),
        text=separator.join(clip.text for clip in clips).strip(),
        clips=clip_files,
    )


def _store_audio(audio: Audio, directory: Path) -> Path:
    content = encode_wav(audio)
    file = directory / f"{hashlib.sha256(content).hexdigest()[:20]}.wav"
    if not file.is_file():
        equivalent_file = _find_equivalent_file(audio, len(content), directory)
        if equivalent_file:
            return equivalent_file
    if not file.is_file() or file.read_bytes() != content:
        write_atomically(file, content)
    return file


def _find_equivalent_file(audio: Audio, byte_count: int, directory: Path) -> Path | None:
    """Return a stored reference that differs from `audio` only by a decoder's rounding.

    Its name is part of the clips' keys, which another release of a decoder must not change.
    """
    for file in sorted(directory.glob("*.wav")):
        is_candidate = file.stat().st_size == byte_count
        if is_candidate and compute_file_digest(file).startswith(file.stem):
            stored_audio = read_audio(file, (0, math.inf))
            if (stored_audio.rate, stored_audio.samples.shape) == (
                audio.rate,
                audio.samples.shape,
            ) and (np.abs(stored_audio.samples - audio.samples).max() < DECODER_TOLERANCE):
                return file
    return None


def _is_duplicate_file(file: Path, original_files: Iterable[str]) -> bool:
    return any(
        Path(original_file).is_file() and filecmp.cmp(file, original_file, shallow=False)
        for original_file in original_files
    )


def _compute_duration(clips: list[ReferenceClip]) -> float:
    """Return the total duration of `clips` in seconds."""
    return sum(len(clip.audio.samples) / clip.audio.rate for clip in clips)
