"""Generate the gate benchmark's clips: half real, half synthesized, and some corrupted.

Run: python benchmarks/gate_clips.py CREMA_D OUT COUNT SEED DAMAGED_PROPORTION
"""

import math
import sys
from collections.abc import Callable, Iterator
from functools import cache
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
import yaml

from ttsgauge.cache.model_weights import resolve_weights
from ttsgauge.core.audio import (
    ANALYSIS_RATE,
    Samples,
    concatenate_chunks,
    read_speech,
    resample_audio,
)
from ttsgauge.core.errors import ClipError
from ttsgauge.core.labels import TIERS
from ttsgauge.corpora.crema_d import CremaD
from ttsgauge.engines.base import Request
from ttsgauge.engines.local.piper import PiperEngine, PiperSettings
from ttsgauge.judges.features.level import compute_level_db

EMOTIONS, KNOBS = ("angry", "happy", "sad"), (0.2, 0.6, 1.0)
VOICES = ("en_US-ljspeech-medium", "en_GB-cori-high")
SENTENCES = yaml.safe_load(Path(__file__).with_name("null_systems.yaml").read_text())["sentences"]
# The gate must reject these corruptions. Either decision is valid for the others.
FATAL_DAMAGE = ("silent", "another sentence", "start cut", "middle cut", "end cut")
Clip = tuple[dict[str, str], Samples]


def iter_real_clips(corpus: Path, generator: np.random.Generator) -> Iterator[Clip]:
    """Yield shuffled clips. Only one sentence has acted levels, and the others count as medium."""
    recordings = [
        recording for recording in CremaD(corpus).read_recordings() if recording.emotion in EMOTIONS
    ]
    for recording in (recordings[index] for index in generator.permutation(len(recordings))):
        try:
            samples = read_speech(Path(recording.file))
        except ClipError:
            continue
        row = {"system": "actors", "emotion": recording.emotion, "tier": recording.tier or TIERS[1]}
        yield row | {"speaker": recording.speaker, "text": recording.text}, samples


def iter_synthesized_clips(generator: np.random.Generator) -> Iterator[Clip]:
    voices = [PiperSettings(engine="piper", voice=voice, knob="prosody") for voice in VOICES]
    engines = [
        PiperEngine(voice, resolve_weights(PiperEngine.get_weight_source(voice)))
        for voice in voices
    ]
    cases = list(product(range(len(VOICES)), EMOTIONS, SENTENCES))
    for voice_index, emotion, text in (cases[index] for index in generator.permutation(len(cases))):
        for tier, knob in zip(TIERS, KNOBS, strict=True):
            request = Request(text, emotion, knob, seed=int(generator.integers(2**31)))
            audio = concatenate_chunks(list(engines[voice_index].stream_audio(request)))
            row = {"system": "piper", "emotion": emotion, "tier": tier}
            yield (
                row | {"speaker": VOICES[voice_index], "text": text},
                resample_audio(audio, ANALYSIS_RATE),
            )


@cache
def load_ctc_model() -> Any:
    """Load a CTC model, which aligns letters and is independent of the gate's recognizer."""
    from transformers import pipeline

    return pipeline("automatic-speech-recognition", "facebook/wav2vec2-base-960h")


def remove_letter_segment(clip: Samples, segment_index: int) -> Samples:
    """Delete the audio of one third of the letters. `segment_index` (0, 1 or 2) selects which."""
    chunks = load_ctc_model()(clip, return_timestamps="char")["chunks"]
    letter_spans = np.array([chunk["timestamp"] for chunk in chunks if chunk["text"].isalpha()])
    boundaries = (letter_spans[:-1, 1] + letter_spans[1:, 0]) / 2 * ANALYSIS_RATE
    sample_offsets = [0, *boundaries.astype(int), len(clip)]
    removed_count = math.ceil(len(letter_spans) / 3)
    start_index = (len(letter_spans) - removed_count) * segment_index // 2
    return np.concatenate(
        [clip[: sample_offsets[start_index]], clip[sample_offsets[start_index + removed_count] :]]
    )


def build_corruptions(
    generator: np.random.Generator, other_clip: Samples
) -> dict[str, Callable[[Samples], Samples]]:
    def generate_noise(clip: Samples, snr_db: float) -> Samples:
        return generator.normal(0, 10 ** ((compute_level_db(clip) - snr_db) / 20), len(clip))

    def add_dropouts(clip: Samples) -> Samples:
        return clip * np.repeat(generator.random(len(clip) // 800 + 1) > 0.3, 800)[: len(clip)]

    return {
        # Room tone, since digital silence is never transcribed.
        "silent": lambda clip: generate_noise(clip, 25),
        "another sentence": lambda clip: other_clip,
        "start cut": lambda clip: remove_letter_segment(clip, 0),
        "middle cut": lambda clip: remove_letter_segment(clip, 1),
        "end cut": lambda clip: remove_letter_segment(clip, 2),
        "noise": lambda clip: clip + generate_noise(clip, generator.uniform(-6, 3)),
        "clipping": lambda clip: (clip / np.abs(clip).max() * 60).clip(-0.5, 0.5),
        "dropouts": add_dropouts,
        "repeat": lambda clip: np.concatenate([clip, clip[len(clip) // 2 :]]),
        "babble": lambda clip: np.concatenate([clip, other_clip[len(other_clip) // 2 :][::-1]]),
    }


def write_clips(
    corpus: Path,
    output_directory: Path,
    clip_count: int,
    seed: int,
    damaged_proportion: float = 0.1,
) -> Path:
    """Write the clips, and return the manifest, whose `damage` column names each corruption."""
    generator = np.random.default_rng(seed)
    sources = iter_real_clips(corpus, generator), iter_synthesized_clips(generator)
    clips = [clip for source in sources for clip in islice(source, clip_count // 2)]
    damaged_indices = generator.choice(
        len(clips), round(damaged_proportion * len(clips)), replace=False
    )
    damage_by_index = dict(
        zip(damaged_indices, cycle(build_corruptions(generator, clips[0][1])), strict=False)
    )
    output_directory.mkdir(parents=True, exist_ok=True)
    rows = []
    for index, (row, samples) in enumerate(clips):
        if corruption := damage_by_index.get(index, ""):
            other_clips = [clip for labels, clip in clips if labels["text"] != row["text"]]
            other_clip = other_clips[generator.integers(len(other_clips))]
            samples = build_corruptions(generator, other_clip)[corruption](samples)
        soundfile.write(output_directory / f"{index}.wav", samples.clip(-1, 1), ANALYSIS_RATE)
        rows.append({"file": f"{index}.wav"} | row | {"damage": corruption})
    manifest = output_directory / "manifest.csv"
    pd.DataFrame(rows).to_csv(manifest, index=False)
    return manifest


if __name__ == "__main__":
    corpus, output_directory, clip_count, seed, damaged_proportion = sys.argv[1:]
    write_clips(
        Path(corpus), Path(output_directory), int(clip_count), int(seed), float(damaged_proportion)
    )
