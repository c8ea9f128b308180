"""Piper, a small neural TTS model, with optional knobs whose true effect is known."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ttsgauge.cache.model_weights import Weights, WeightSource
from ttsgauge.core.audio import PCM16_FULL_SCALE, Audio, Samples
from ttsgauge.core.errors import ClipError
from ttsgauge.core.filesystem import read_json
from ttsgauge.engines.base import Engine, Knob, Request, check_emotions, check_knobs
from ttsgauge.engines.local.prosody import FULL_EFFECTS, MAX_STRENGTH, apply_prosody
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.io.config_types import PathText

VOICES_REPOSITORY = "rhasspy/piper-voices"
_VOICE_NAME = re.compile(r"(?P<locale>(?P<language>[a-z]+)_[A-Z]+)-(?P<name>\w+)-(?P<quality>\w+)")
PEAK_AMPLITUDE = 0.9
MAX_CACHE_BYTES = 2**28  # about 50 minutes of speech


class PiperSettings(EngineSettings):
    voice: PathText = "en_US-ljspeech-medium"  # a name in VOICES_REPOSITORY, or an .onnx file
    knob: Literal["prosody", "volume", "eq", "none"] | None = None


class PiperStreamSettings(PiperSettings):
    split_sentences: bool = True


class PiperEngine(Engine[PiperSettings]):
    settings_model = PiperSettings
    summary = "Piper neural TTS, with a prosody, volume or EQ knob, or none"
    output_version = 1
    timing_note = (
        "So that it repeats exactly, Piper runs on one thread and is given seeded noise for each "
        "sentence. Both make it slower than plain Piper."
    )
    libraries = ("piper-tts", "onnxruntime", "praat-parselmouth")
    speaks_neutrally = True

    def __init__(self, settings: PiperSettings, weights: Weights | None) -> None:
        from piper_tts import PiperConfig, PiperVoice

        from ttsgauge.engines.local.seeded_onnx import SeededSession

        assert weights
        self._knob = settings.knob
        self._session = SeededSession(weights.get_path("model"))
        config: dict[str, Any] = read_json(weights.get_path("config"))
        self._voice = PiperVoice(self._session, PiperConfig.from_dict(config))
        self._language = _get_voice_language(config)
        self._cache: dict[tuple[str, int], list[Audio]] = {}
        self._free_cache_bytes = 0

    def enable_caching(self) -> None:
        self._free_cache_bytes = MAX_CACHE_BYTES

    def _get_sentences(self, text: str, seed: int) -> Iterable[Audio]:
        # Requests arrive in random order, so evicting an entry would not raise the hit rate.
        if (text, seed) not in self._cache:
            if self._free_cache_bytes <= 0:
                return self._synthesize_sentences(text, seed)
            sentences = self._cache[text, seed] = list(self._synthesize_sentences(text, seed))
            self._free_cache_bytes -= sum(speech.samples.nbytes for speech in sentences)
        return self._cache[text, seed]

    def _synthesize_sentences(self, text: str, seed: int) -> Iterator[Audio]:
        """Yield the model's audio for each sentence of `text`, to which the knob is applied."""
        self._session.set_seed(seed)
        for chunk in self._voice.synthesize(text):
            yield Audio(chunk.audio_float_array, chunk.sample_rate)

    def stream_audio(self, request: Request) -> Iterator[Audio]:
        if self._language not in (None, request.language):
            raise ClipError(f"the voice speaks {self._language}, not {request.language}")
        # A neutral clip has no knob value, and is the unmodified voice.
        knob = None if request.knob is None else self._knob
        for speech in self._get_sentences(request.text, request.seed):
            samples, gain = speech.samples, PEAK_AMPLITUDE
            if knob == "prosody":
                strength = float(request.knob or 0)
                samples = apply_prosody(speech, request.emotion, strength, request.seed)
            elif knob == "volume":
                gain *= float(request.knob or 0)
            elif knob == "eq":
                samples = boost_treble(samples, float(request.knob or 0))
            pcm = np.round(samples * (gain * PCM16_FULL_SCALE / (np.abs(samples).max() or 1)))
            yield Audio((pcm / PCM16_FULL_SCALE).astype(np.float32), speech.rate)

    @classmethod
    def check_settings(
        cls, settings: PiperSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        knob = settings.knob
        if knob is None and len(knobs) > 1:
            raise ValueError("say what the tiers change, with knob: prosody, volume, eq or none.")
        if knob is None or knob == "none":
            return
        check_knobs(knobs, knob, 0, MAX_STRENGTH if knob == "prosody" else 1)
        if knob == "prosody":
            check_emotions(emotions, list(FULL_EFFECTS), "the prosody knob")

    @classmethod
    def get_output_version(cls, settings: PiperSettings) -> int:
        # Version 1 of the prosody knob had no vocal effort, and other pitch and tempo effects.
        return cls.output_version + 1 if settings.knob == "prosody" else cls.output_version

    @classmethod
    def get_supported_languages(cls, settings: PiperSettings) -> tuple[str, ...]:
        if match := _VOICE_NAME.fullmatch(settings.voice):
            voice_language: str | None = match["language"]
        else:
            config_file = cls.get_weight_source(settings).find_file("config")
            assert config_file
            voice_language = _get_voice_language(read_json(config_file))
        return tuple(language for language in cls.languages if voice_language in (None, language))

    @classmethod
    def get_weight_source(cls, settings: PiperSettings) -> WeightSource:
        voice = settings.voice
        if match := _VOICE_NAME.fullmatch(voice):
            model_path = "{language}/{locale}/{name}/{quality}/".format(**match.groupdict())
            model_path += f"{voice}.onnx"
            file_patterns = {"model": [model_path], "config": [f"{model_path}.json"]}
            return WeightSource(VOICES_REPOSITORY, False, file_patterns)
        voice_path = Path(voice).expanduser()
        if not voice_path.is_file():
            raise ValueError(
                f"the voice '{voice}' is neither an .onnx file nor a name like "
                "en_US-ljspeech-medium. Check the spelling."
            )
        file_patterns = {"model": [voice_path.name], "config": [f"{voice_path.name}.json"]}
        return WeightSource.from_name(str(voice_path.parent), file_patterns)


class PiperStreamEngine(PiperEngine):
    settings_model = PiperStreamSettings
    summary = "piper, given one clause at a time"


def boost_treble(samples: Samples, coefficient: float) -> Samples:
    """Apply the pre-emphasis filter y[n] = x[n] - `coefficient` * x[n - 1]."""
    return np.convolve(samples, np.array([1, -coefficient], np.float32))[:-1]


def _get_voice_language(config: dict[str, Any]) -> str | None:
    language_family: str | None = config.get("language", {}).get("family")
    return language_family
