"""IndexTTS 1.5 or 2 behind index-tts-vllm, with the request that X-Talk sends."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from ttsgauge.core.audio import MAX_RATE, MIN_RATE, Audio, downmix_to_mono, resample_audio
from ttsgauge.engines.base import Knob, Request, check_no_knob
from ttsgauge.engines.models.indextts2_family import VECTOR_ORDER
from ttsgauge.engines.services.base import (
    Deadline,
    JsonObject,
    ServiceEngine,
    ServiceSettings,
)
from ttsgauge.engines.services.http import HttpConnection
from ttsgauge.engines.services.indextts_service import request_clip

_MESSAGE_BY_TRACEBACK = {
    "KeyError: 'audio_paths'": "the service runs IndexTTS 1.5, but was asked as version 2",
    "KeyError: 'spk_audio_path'": "the service runs IndexTTS 2, but was asked as version 1.5",
    "FileNotFoundError": "the service must be able to open each voice's path",
}


class XtalkIndexTtsSettings(ServiceSettings):
    version: Literal["1.5", "2"] = "1.5"
    voices: list[str] = Field(min_length=1)  # paths on the server
    sample_rate: int = Field(default=48000, ge=MIN_RATE, le=MAX_RATE)
    emo_random: bool | None = None
    max_text_tokens_per_sentence: int | None = None


class XtalkIndexTtsEngine(ServiceEngine[XtalkIndexTtsSettings]):
    settings_model = XtalkIndexTtsSettings
    summary = "IndexTTS 1.5 or 2 as a running service, with no emotion, as X-Talk calls it"
    output_version = 1
    speaks_neutrally = True
    url_schemes = ("http", "https")

    def open_connection(self, deadline: Deadline) -> None:
        self.connection = HttpConnection(self.settings.url, deadline)

    def request_audio(
        self, request: Request, text_chunks: Iterable[str], deadline: Deadline
    ) -> Iterator[Audio]:
        settings, rate = self.settings, self.settings.sample_rate
        payload: JsonObject = {"text": "".join(text_chunks)}
        if settings.version == "2":
            payload |= {"spk_audio_path": settings.voices[0], "emo_control_method": 0}
            payload |= {"emo_vec": [0.0] * len(VECTOR_ORDER), "emo_text": None}
            if settings.emo_random is not None:
                payload["emo_random"] = settings.emo_random
            if settings.max_text_tokens_per_sentence is not None:
                payload["max_text_tokens_per_sentence"] = settings.max_text_tokens_per_sentence
        else:
            payload["audio_paths"] = settings.voices
        audio = request_clip(self.connection, payload, deadline, _MESSAGE_BY_TRACEBACK)
        yield Audio(resample_audio(downmix_to_mono(audio), rate), rate)

    @classmethod
    def check_settings(
        cls, settings: XtalkIndexTtsSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        check_no_knob(knobs)
        super().check_settings(settings, knobs, emotions)

    @classmethod
    def get_rate_remedy(cls) -> str:
        return ""  # The reply states its rate, and is resampled to `sample_rate`.

    @classmethod
    def list_input_files(cls, settings: XtalkIndexTtsSettings) -> list[Path]:
        """List the `voices` that exist on this machine."""
        return [path for path in map(Path, settings.voices) if path.is_file()]
