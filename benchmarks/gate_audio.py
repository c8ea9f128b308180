"""Measure the gate's audio check on clips with added speech or noise, and on harmless variants.

Run: python benchmarks/gate_audio.py CREMA_D OUT SPLIT MODEL DECODING

SPLIT is `development`, on which the thresholds were set, or `test`, which has other sentences,
actors and noise samples, and a third Piper voice.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, groupby
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
import soundfile
from scipy.signal import fftconvolve

from ttsgauge.asr.config import GateConfig
from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.asr.transcription import Transcriber, Utterance, build_transcript_table
from ttsgauge.cache.model_weights import resolve_weights
from ttsgauge.core.audio import (
    ANALYSIS_RATE,
    Samples,
    concatenate_chunks,
    read_speech,
    resample_audio,
)
from ttsgauge.corpora.crema_d import CremaD
from ttsgauge.engines.base import Request
from ttsgauge.engines.local.piper import PiperEngine, PiperSettings

SPLITS = ("development", "test")
VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
# Even indices are for development.
SENTENCES = (
    "Stop.",
    "Yes.",
    "Thank you.",
    "Not again.",
    "Where are my keys?",
    "Leave me alone.",
    "The train left ten minutes early.",
    "She painted the fence last summer.",
    "I never thought that you would come back here.",
    "Nobody told us that the shop had moved.",
    "No, no, no, no, that is wrong.",
    "Go away, go away, go away.",
    "I am so sorry. I am so sorry.",
    "We did it. We did it.",
    "If the weather holds until the weekend, we can walk along the river and have lunch in the "
    "village before the last bus leaves.",
    "When the meeting was finally over, the manager thanked everyone for their patience and "
    "promised to send the new schedule by Friday.",
)
ACTOR_COUNT, VARIANT_STRIDE = 12, 3
type Variant = Callable[[], Samples]


@dataclass(frozen=True)
class Takes:
    """Two takes of one text by one speaker."""

    speaker: str
    text: str
    first: Samples
    second: Samples


def iter_piper_takes(split_index: int) -> Iterator[Takes]:
    engines = {}
    for voice in VOICES[: 2 + split_index]:
        settings = PiperSettings(engine="piper", voice=voice)
        weights = resolve_weights(PiperEngine.get_weight_source(settings))
        engines[voice] = PiperEngine(settings, weights)
    for text, voice in zip(SENTENCES[split_index::2] * 2, cycle([*engines, VOICES[1]][::-1])):
        chunks = (list(engines[voice].stream_audio(Request(text, seed=seed))) for seed in (1, 2))
        first, second = (resample_audio(concatenate_chunks(c), ANALYSIS_RATE) for c in chunks)
        yield Takes(voice, text, first, second)


def iter_real_takes(corpus: Path, split_index: int) -> Iterator[Takes]:
    """Yield an actor's takes of one sentence, which differ in emotion or in intensity."""
    generator = np.random.default_rng(split_index)
    actors = groupby(CremaD(corpus).read_recordings(), lambda recording: recording.speaker)
    for actor, recordings in [(a, list(r)) for a, r in actors][split_index::2][:ACTOR_COUNT]:
        first = recordings[generator.integers(len(recordings))]
        others = [other for other in recordings if other.text == first.text and other != first]
        second = others[generator.integers(len(others))]
        yield Takes(actor, first.text, *(read_speech(Path(r.file)) for r in (first, second)))


def build_variants(
    takes: Takes, other_speech: Samples, generator: np.random.Generator
) -> dict[str, dict[str, Variant]]:
    """Return the variants of `takes.first`, by their expected status and their name."""
    clip, uniform = takes.first, generator.uniform
    power = np.convolve(clip**2, np.hanning(800), "same")
    start, end = np.flatnonzero(power > power.max() / 100)[[0, -1]]

    def join(*parts: Samples) -> Samples:
        return np.concatenate(parts)

    def create_silence(seconds: float) -> Samples:
        return np.zeros(int(seconds * ANALYSIS_RATE), np.float32)

    def set_level(sound: Samples, level_db: float) -> Samples:
        return sound / sound.std() * clip[start:end].std() * 10 ** (level_db / 20)

    def create_noise(seconds: float, level_db: float) -> Samples:
        """White, pink or brown noise."""
        spectrum = np.fft.rfft(generator.normal(size=(length := int(seconds * ANALYSIS_RATE))))
        frequencies = np.fft.rfftfreq(length, 1 / ANALYSIS_RATE).clip(min=100)
        shaped_spectrum = spectrum / frequencies ** generator.choice([0, 0.5, 1])
        return set_level(np.fft.irfft(shaped_spectrum, length), level_db)

    def create_buzz() -> Samples:
        times = np.arange(int(uniform(2.5, 5) * ANALYSIS_RATE)) / ANALYSIS_RATE
        return set_level(times * uniform(80, 300) % 1 - 0.5, uniform(-12, 0))

    def create_babble(talker_count: int) -> Samples:
        """Reversed speech."""
        length = int(uniform(2.5, 5) * ANALYSIS_RATE)
        offsets = generator.integers(len(other_speech) - length, size=talker_count)
        talkers = [other_speech[offset : offset + length][::-1] for offset in offsets]
        return set_level(np.sum(talkers, axis=0), uniform(-8, 0))

    def add_to_either_end(sound: Samples) -> Samples:
        parts = [clip, create_silence(generator.choice([0, 0.3])), sound]
        return join(*parts[:: generator.choice([1, -1])])

    def find_boundary(proportion: float) -> int:
        """The quietest sample near `proportion` of the speech."""
        low, high = (int(start + (proportion + d) * (end - start)) for d in (-0.08, 0.08))
        return low + int(power[low:high].argmin())

    def slow_down() -> Samples:
        sound = parselmouth.Sound(clip.astype(float), ANALYSIS_RATE)
        return sound.lengthen(75, 600, uniform(1.4, 1.9)).values[0]

    def add_background() -> Samples:
        padded_clip = join(create_silence(2), clip, create_silence(3))
        noise = create_noise(len(padded_clip) / ANALYSIS_RATE + 1, uniform(-20, -8))
        return padded_clip + noise[: len(padded_clip)]

    def add_reverberation() -> Samples:
        decay_times = np.linspace(0, 1, int(uniform(0.5, 1.5) * ANALYSIS_RATE))
        response = generator.normal(size=len(decay_times)) * 10 ** (-3 * decay_times)
        response[0] = np.linalg.norm(response)
        return set_level(fftconvolve(clip, response), -3)

    def create_breath() -> Samples:
        noise = create_noise(uniform(0.4, 0.8), uniform(-15, -8))
        return noise * np.hanning(len(noise))

    middle = find_boundary(0.5)
    gated: dict[str, Variant] = {
        "twice": lambda: join(clip, create_silence(uniform(0.1, 1)), clip),
        "twice, no gap": lambda: join(clip[:end], clip[start:]),
        "three times": lambda: join(clip, clip, clip),
        "another take": lambda: join(clip, create_silence(uniform(0.1, 1)), takes.second),
        "another take, no gap": lambda: join(clip[:end], takes.second),
        "noise": lambda: add_to_either_end(create_noise(uniform(2.5, 6), uniform(-15, 3))),
        "buzz": lambda: add_to_either_end(create_buzz()),
        "babble, one talker": lambda: add_to_either_end(create_babble(1)),
        "babble, five talkers": lambda: add_to_either_end(create_babble(5)),
    }
    passed: dict[str, Variant] = {
        "slow": slow_down,
        "silent padding": lambda: join(create_silence(2), clip, create_silence(5)),
        "room tone": lambda: join(create_noise(2, -30), clip, create_noise(4, -30)),
        "background noise": add_background,
        "reverberation": add_reverberation,
        "breaths": lambda: join(create_breath(), clip, create_breath()),
    }
    if len(takes.text.split()) > 4:
        gated["first half repeated"] = lambda: join(clip[:middle], clip[start:])
        gated["second half repeated"] = lambda: join(clip[:end], clip[middle:])
        passed["long pause"] = lambda: join(clip[:middle], create_silence(2.5), clip[middle:])
    return {"gated": gated, "ok": passed}


def write_clips(corpus: Path, output_directory: Path, split_index: int) -> pd.DataFrame:
    """Write each take, and a rotating third of its variants."""
    generator = np.random.default_rng(split_index)
    piper_takes = list(iter_piper_takes(split_index))
    other_speech = np.concatenate([takes.second for takes in piper_takes])
    rows = []
    for index, takes in enumerate([*piper_takes, *iter_real_takes(corpus, split_index)]):
        clips = [("ok", "unchanged", takes.first)]
        for expected, variants in build_variants(takes, other_speech, generator).items():
            names = list(variants)[index % VARIANT_STRIDE :: VARIANT_STRIDE]
            clips += [(expected, name, variants[name]()) for name in names]
        for expected, name, samples in clips:
            path = output_directory / f"{len(rows)}.wav"
            soundfile.write(path, samples / max(1, np.abs(samples).max()), ANALYSIS_RATE)
            rows.append((str(path), index, takes.speaker, takes.text, name, expected))
    return pd.DataFrame(rows, columns=["file", "take", "speaker", "text", "variant", "expected"])


def main(corpus: Path, output_directory: Path, split: str, model: str, decoding: str) -> None:
    manifest = output_directory / "manifest.csv"
    if not manifest.exists():
        output_directory.mkdir(parents=True, exist_ok=True)
        write_clips(corpus, output_directory, SPLITS.index(split)).to_csv(manifest, index=False)
    clips = pd.read_csv(manifest)
    gate = GateConfig.from_dict({"model": model, "decoding": decoding})
    spec = RecognizerSpec.from_gate(gate, "en")
    transcripts = build_transcript_table(
        [Utterance(file, text, "en") for file, text in clips[["file", "text"]].to_numpy()],
        [Transcriber(spec, resolve_weights(spec.weights), gate.batch_size)],
        cache_path=output_directory / "transcripts.sqlite",
        label=split,
    )
    clips = clips.join(transcripts)
    clips.to_csv(output_directory / f"{model}_{decoding}.csv", index=False)
    clips["passes_cer"] = clips["cer"] <= gate.max_cer
    clips["passes_both"] = clips["passes_cer"] & (clips["audio_problem"] == "")
    counts = clips.assign(clips=1)[["expected", "variant", "clips", "passes_cer", "passes_both"]]
    print(counts.groupby(["expected", "variant"]).sum().to_string())
    print(counts.drop(columns="variant").groupby("expected").sum().to_string())


if __name__ == "__main__":
    corpus, output_directory, split, model, decoding = sys.argv[1:]
    main(Path(corpus), Path(output_directory).absolute(), split, model, decoding)
