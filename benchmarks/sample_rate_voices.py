"""The voices on which the sample rate check is fitted, and the others on which it is measured."""

import io
import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import soundfile

from ttsgauge import bundled
from ttsgauge.cache.model_weights import resolve_weights
from ttsgauge.core.audio import ANALYSIS_RATE, Audio, concatenate_chunks, read_audio, resample_audio
from ttsgauge.corpora.crema_d import SENTENCES
from ttsgauge.engines.base import Request
from ttsgauge.engines.local.piper import PiperEngine, PiperSettings
from ttsgauge.latency.sample_rate import SpeechClip
from ttsgauge.latency.texts import LatencyText, read_texts

# Each pair has the tuning voices, then the held-out ones.
PIPER_VOICES = (["en_US-ljspeech-medium"], ["en_US-john-medium", "en_GB-cori-high"])
ESPEAK_VARIANTS = (
    [
        *("", "m1", "m3", "m5", "m7", "f1", "f3", "f5", "klatt", "Annie", "david", "steph"),
        *("Andrea", "belinda", "aunty", "anika", "edward", "grandpa"),
    ],
    ["m2", "m4", "m6", "m8", "f2", "f4", "klatt2", "klatt3", "linda", "paul", "grandma", "Andy"],
)
ESPEAK_VOICES = {"en": "en-us", "zh": "cmn-latn-pinyin"}
ESPEAK_DEFAULT_STYLE = (175, 50)  # words per minute, and pitch from 0 to 99
ESPEAK_STYLES = [(120, 50), (250, 50), (175, 15), (175, 85), (130, 20), (230, 80)]
CLIP_COUNT = 5


@dataclass(frozen=True)
class Voice:
    group: str
    name: str
    clips: list[tuple[LatencyText, Audio]]

    def read_at_ratio(self, ratio: float) -> list[SpeechClip]:
        """Return the clips as a run stores them if it assumes `ratio` times their true rate."""
        return [
            SpeechClip(
                resample_audio(Audio(audio.samples, round(audio.rate * ratio)), ANALYSIS_RATE),
                text.text,
                text.language,
            )
            for text, audio in self.clips
        ]


def iter_voices(crema_d: Path, is_held_out: bool) -> Iterator[Voice]:
    """Yield voices with up to CLIP_COUNT clips. Actors with an odd ID are held out."""
    yield from _iter_actors(crema_d, is_held_out)
    rng = random.Random(is_held_out)
    texts = read_texts(bundled.LATENCY_TEXTS, "en")

    def sample_texts(language: str) -> list[LatencyText]:
        candidates = [text for text in texts if text.language == language and len(text.text) < 130]
        return rng.sample(candidates, CLIP_COUNT)

    for name in PIPER_VOICES[is_held_out]:
        settings = PiperSettings(engine="piper", voice=name)
        engine = PiperEngine(settings, resolve_weights(PiperEngine.get_weight_source(settings)))
        for seed in range(2):
            clips = [
                (text, concatenate_chunks(list(engine.stream_audio(Request(text.text, seed=seed)))))
                for text in sample_texts("en")
            ]
            yield Voice("Piper", f"{name} {seed}", clips)
    for variant in ESPEAK_VARIANTS[is_held_out]:
        for language, base_voice in ESPEAK_VOICES.items():
            for style in (ESPEAK_DEFAULT_STYLE, *rng.sample(ESPEAK_STYLES, 2)):
                name = f"{base_voice}+{variant}".rstrip("+")
                clips = [(text, _run_espeak(text, name, *style)) for text in sample_texts(language)]
                yield Voice(f"eSpeak {language}", f"{name} {style}", clips)


def _iter_actors(crema_d: Path, is_held_out: bool) -> Iterator[Voice]:
    """Yield each actor's neutral speech, and for each of three emotions, that speech."""
    paths = sorted(path for path in crema_d.rglob("*_XX.*") if path.stem != "1076_MTI_SAD_XX")
    for actor in sorted({path.stem[:4] for path in paths if int(path.stem[:4]) % 2 == is_held_out}):
        for emotion in ("NEU", "ANG", "HAP", "SAD"):
            clips = [
                (LatencyText(path.stem, SENTENCES[path.stem[5:8]], "en"), read_audio(path))
                for path in paths
                if path.stem.startswith(actor) and emotion in path.stem
            ]
            group = "CREMA-D neutral" if emotion == "NEU" else "CREMA-D emotional"
            if clips:
                yield Voice(group, f"{actor} {emotion}", clips[:CLIP_COUNT])


def _run_espeak(text: LatencyText, voice: str, words_per_minute: int, pitch: int) -> Audio:
    options = ["-v", voice, "-s", str(words_per_minute), "-p", str(pitch), "-b", "1", "--stdout"]
    process = subprocess.run(
        ["espeak-ng", *options], input=text.text.encode(), capture_output=True, check=True
    )
    return Audio(*soundfile.read(io.BytesIO(process.stdout), dtype="float32"))
