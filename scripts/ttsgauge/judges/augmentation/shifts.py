"""Sample clips, modify them, and extract how each modification shifts a judge's features.

The samples come from a corpus and from the bundled probe speech. Real recordings already have
noise and reverberation, so they understate what a channel change does to clean synthetic speech.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ttsgauge import bundled
from ttsgauge.cache.result_cache import AudioSource, DerivedClip
from ttsgauge.cache.source_hash import compute_code_digest, compute_source_digest
from ttsgauge.core import psola
from ttsgauge.core.audio import ANALYSIS_RATE, Audio, Samples, read_speech
from ttsgauge.core.errors import ClipError
from ttsgauge.core.hashing import compute_digest, compute_file_digest, get_package_versions
from ttsgauge.core.psola import ProsodyChange
from ttsgauge.judges.augmentation import channel
from ttsgauge.judges.base import Features
from ttsgauge.judges.features.extraction import FeatureExtractor

# Each change is applied to this proportion of a corpus's clips, up to the maximum, and to half as
# many probe clips, down to the minimum.
CORPUS_PROPORTION, MAX_CORPUS_CLIPS, MIN_PROBE_CLIPS = 0.05, 64, 8
REAL_VOICE = "real"
# By name: the change that a shift starts from, and the one that it ends at. Both are resynthesized,
# so that the shift holds none of the resynthesis's artifacts.
FASTER, WIDER = "faster", "wider"
PROSODY_CHANGES = {
    FASTER: (ProsodyChange(duration_factor=1.2), ProsodyChange()),
    WIDER: (ProsodyChange(range_factor=0.5), ProsodyChange(range_factor=1.5)),
}
_LIBRARIES = ("scipy", "praat-parselmouth")


class _Draw(NamedTuple):
    change: str
    file: str
    speaker: str  # empty for probe speech
    voice: str  # REAL_VOICE, or the name of a probe voice
    seed: int


@dataclass(frozen=True)
class FeatureShifts:
    """A row of `differences` for each row of `labels`, whose columns are the fields of `_Draw`."""

    labels: pd.DataFrame
    differences: Features

    def select_rows(self, mask: pd.Series[bool]) -> FeatureShifts:
        return FeatureShifts(self.labels[mask], self.differences[mask.to_numpy()])

    def exclude_speakers(self, speakers: Iterable[str]) -> FeatureShifts:
        is_real = self.labels["voice"] == REAL_VOICE
        return self.select_rows(~(is_real & self.labels["speaker"].isin(list(speakers))))


def extract_channel_shifts(
    extractor: FeatureExtractor, clips: pd.DataFrame | None, cache_path: Path | None
) -> FeatureShifts:
    """Return the shifts of every channel family, on a sample of `clips` and of the probe speech."""
    draws = _draw_clips(channel.FAMILIES, clips)
    digest = _compute_modification_digest()
    pairs = [(draw.file, _derive_clip(draw, draw.change, digest)) for draw in draws]
    return _extract_shifts(extractor, draws, pairs, cache_path, "channel changes")


def extract_prosody_shifts(
    extractor: FeatureExtractor, clips: pd.DataFrame, cache_path: Path | None
) -> FeatureShifts:
    """Return the shifts of PROSODY_CHANGES, on a sample of `clips` and of the probe speech."""
    draws = _draw_clips(PROSODY_CHANGES, clips)
    digest = _compute_modification_digest()
    pairs = []
    for draw in draws:
        start, end = PROSODY_CHANGES[draw.change]
        pairs.append((_derive_clip(draw, start, digest), _derive_clip(draw, end, digest)))
    return _extract_shifts(extractor, draws, pairs, cache_path, "prosody changes")


def _draw_clips(changes: Iterable[str], clips: pd.DataFrame | None) -> list[_Draw]:
    """Draw another seeded sample for each change, with equally many clips of each probe voice."""
    probe_files = sorted(bundled.PROBE_SPEECH.glob("*.flac"))
    probe = pd.DataFrame({"file": map(str, probe_files), "speaker": ""})
    probe["voice"] = [file.stem.partition("_")[0] for file in probe_files]
    corpus = probe[:0] if clips is None else clips.sort_values("file").assign(voice=REAL_VOICE)
    corpus_count = min(math.ceil(CORPUS_PROPORTION * len(corpus)), MAX_CORPUS_CLIPS)
    count_per_voice = max(corpus_count // 2, MIN_PROBE_CLIPS) // probe["voice"].nunique()
    random = np.random.RandomState(0)
    draws: list[_Draw] = []
    for change in changes:
        for sample in (
            corpus.sample(corpus_count, random_state=random),
            probe.groupby("voice").sample(count_per_voice, random_state=random),
        ):
            for file, speaker, voice in sample[["file", "speaker", "voice"]].to_numpy():
                draws.append(_Draw(change, file, speaker, voice, seed=len(draws) + 1))
    return draws


def _compute_modification_digest() -> str:
    return compute_digest(
        compute_source_digest(channel.__name__),
        compute_source_digest(psola.__name__),
        compute_code_digest(Path(__file__)),
        get_package_versions(_LIBRARIES),
    )


def _derive_clip(draw: _Draw, change: str | ProsodyChange, code_digest: str) -> DerivedClip:
    def compute_speech() -> Samples:
        speech = read_speech(Path(draw.file))
        if isinstance(change, str):
            return channel.apply_channel_change(speech, change, draw.seed)
        return psola.modify_prosody(Audio(speech, ANALYSIS_RATE), change, draw.seed)

    key = compute_digest(compute_file_digest(Path(draw.file)), change, draw.seed, code_digest)
    return DerivedClip(key, compute_speech)


def _extract_shifts(
    extractor: FeatureExtractor,
    draws: list[_Draw],
    pairs: Iterable[tuple[AudioSource, AudioSource]],
    cache_path: Path | None,
    description: str,
) -> FeatureShifts:
    """Subtract each pair's first features from its second. A pair that lacks either is omitted."""
    pairs = list(pairs)
    results = extractor.extract_features(
        dict.fromkeys(source for pair in pairs for source in pair),
        cache_path=cache_path,
        label=f"{extractor.judge}, {description}",
    )
    usable_draws, differences = [], []
    for draw, (start_source, end_source) in zip(draws, pairs, strict=True):
        start, end = results[start_source], results[end_source]
        if not isinstance(start, ClipError) and not isinstance(end, ClipError):
            usable_draws.append(draw)
            differences.append(end - start)
    return FeatureShifts(pd.DataFrame(usable_draws, columns=_Draw._fields), np.array(differences))
