"""Find speech and noise that a clip's transcript does not account for.

A recognizer can transcribe a repeated sentence once, and ignore noise and babble. Noise is found in
the audio profile. A clip that may hold extra speech has excerpts of it transcribed.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from ttsgauge.asr.audio_profile import AudioProfile
from ttsgauge.asr.cer import find_closest_normalization
from ttsgauge.asr.voice_activity import FRAME_SAMPLES, FRAME_SECONDS
from ttsgauge.core.audio import ANALYSIS_RATE, MIN_SECONDS, Samples

MAX_NOISE_SECONDS = 1.5
# No speaker takes this long over sounds that a recognizer could infer from the rest of the text.
MAX_EXTRA_SPEECH_SECONDS = 1.5
# Both limits rise by this much if the text has a tag, a stage direction or a stretched word.
NONVERBAL_SECONDS = 2.0
_NONVERBAL_PATTERN = re.compile(r"[\[<(（【*~～]|([^\W\d])\1\1", re.IGNORECASE)
# The VAD's speech outlasts the words by about this much.
VAD_OVERHANG_SECONDS = 0.4
MAX_SPEEDUP = 2.5  # of the fastest speech over slow speech
# In a text or transcript too short for `min_repeat_length`, a repeat needs this proportion of it.
MIN_REPEAT_PROPORTION = 0.7


class _LanguageLimits(NamedTuple):
    """Rates and lengths, in characters of normalized text."""

    slow_rate: float  # per second of speech
    min_repeat_length: int
    recognition_tolerance: int  # how much more an excerpt may lack than the whole clip


_LIMITS = {"en": _LanguageLimits(13, 8, 2), "zh": _LanguageLimits(3.4, 3, 1)}


class Excerpt(NamedTuple):
    """A range of a clip, in frames of the VAD. `end` is None for the end of the clip."""

    start: int
    end: int | None

    def cut_samples(self, clip: Samples) -> Samples:
        """Return this range of `clip`, padded so that it is not too short for a recognizer."""
        end = None if self.end is None else self.end * FRAME_SAMPLES
        return np.pad(clip[self.start * FRAME_SAMPLES : end], int(MIN_SECONDS * ANALYSIS_RATE / 2))


@dataclass(frozen=True)
class CoverageCheck:
    """The tests of one clip, whose `text` has at least one pronounceable character."""

    profile: AudioProfile
    text: str
    transcript: str
    language: str

    def find_noise(self) -> str:
        """Return the reason to reject the clip for noise, or ""."""
        noise_seconds = self.profile.noise_seconds
        if noise_seconds <= MAX_NOISE_SECONDS + self._nonverbal_seconds:
            return ""
        return f"the clip has {noise_seconds:.1f} s of noise besides its speech"

    def list_parts(self) -> list[Excerpt]:
        """Split the clip where repeats may start. Return [] if no repeat is plausible."""
        frames, cut_frames = self.profile.speech_frames, self.profile.repeat_frames
        if not cut_frames and self._is_slow:
            # Takes can sound too different to align, so cut at the longest pause near the middle.
            indices = np.arange(len(frames) // 4, 3 * len(frames) // 4)
            indices = indices[np.abs(indices - len(frames) / 2).argsort(stable=True)]
            index = indices[np.diff(frames)[indices].argmax()]
            cut_frames = [(frames[index] + frames[index + 1] + 1) // 2]
        boundaries = zip([0, *cut_frames], [*cut_frames, None], strict=True)
        return [Excerpt(start, end) for start, end in boundaries] if cut_frames else []

    def find_omitted_repeat(self, part_transcripts: list[str]) -> str:
        """Return the reason for rejection if `transcript` omits a repeated phrase, or ""."""
        text, transcript = self._normalize(self.transcript)
        short_text_length = MIN_REPEAT_PROPORTION * min(len(text), len(transcript))
        min_length = min(self._limits.min_repeat_length, short_text_length)
        if sum(map(self._count_matches, part_transcripts)) - len(transcript) < min_length:
            return ""
        part_pairs = pairwise(self._normalize(part)[1] for part in part_transcripts)
        for (earlier, later), excerpt in zip(part_pairs, self.list_parts()[1:], strict=True):
            matcher = SequenceMatcher(None, earlier, later, autojunk=False)
            if matcher.find_longest_match().size >= min_length:
                seconds = excerpt.start * FRAME_SECONDS
                return f"the clip repeats itself at {seconds:.1f} s, which the transcript omits"
        return ""

    def list_crops(self) -> list[Excerpt]:
        """Return excerpts of a slow clip that lack the end, or the start, of its speech."""
        frames = self.profile.speech_frames
        counts = [round(seconds / FRAME_SECONDS) for seconds in self._list_crop_seconds()]
        return [
            crop
            for count in counts
            for crop in (Excerpt(0, frames[-count]), Excerpt(frames[count], None))
        ]

    def find_extra_speech(self, crop_transcripts: list[str]) -> str:
        """Return the reason to reject the clip if a crop's transcript has the whole text, or ""."""
        match_count = self._count_matches(self.transcript)
        tolerance = min(self._limits.recognition_tolerance, match_count // 8)
        removed_parts = product(self._list_crop_seconds(), ("last", "first"))
        for (seconds, position), transcript in zip(removed_parts, crop_transcripts, strict=True):
            if self._count_matches(transcript) >= match_count - tolerance:
                return (
                    "the clip has extra speech or babble: its text is complete without the "
                    f"{position} {seconds:.1f} s of speech"
                )
        return ""

    def _list_crop_seconds(self) -> list[float]:
        """Return the durations of speech to remove. A crop must have time for the whole text."""
        speech_seconds = self.profile.speech_seconds
        limit_seconds = MAX_EXTRA_SPEECH_SECONDS + self._nonverbal_seconds
        fastest_seconds = max(MIN_SECONDS, self._slow_seconds / MAX_SPEEDUP)
        if not self._is_slow or speech_seconds - limit_seconds < fastest_seconds:
            return []
        # Long babble that remains in a crop can garble its transcript, so remove most of it too.
        excess_seconds = speech_seconds - self._slow_seconds - MAX_EXTRA_SPEECH_SECONDS
        is_long_excess = excess_seconds > limit_seconds + MAX_EXTRA_SPEECH_SECONDS / 2
        return [limit_seconds, excess_seconds] if is_long_excess else [limit_seconds]

    @property
    def _limits(self) -> _LanguageLimits:
        return _LIMITS[self.language]

    @property
    def _nonverbal_seconds(self) -> float:
        return NONVERBAL_SECONDS if _NONVERBAL_PATTERN.search(self.text) else 0

    @property
    def _slow_seconds(self) -> float:
        return len(self._normalize(self.transcript)[0]) / self._limits.slow_rate

    @property
    def _is_slow(self) -> bool:
        return self.profile.speech_seconds > self._slow_seconds + VAD_OVERHANG_SECONDS

    def _normalize(self, transcript: str) -> tuple[str, str]:
        normalized_texts = find_closest_normalization(self.text, transcript, self.language)
        assert normalized_texts
        return normalized_texts

    def _count_matches(self, transcript: str) -> int:
        """Return how many characters of the text `transcript` has, in order."""
        return LCSseq.similarity(*self._normalize(transcript))
