"""IndexTTS2 behind the HTTP service of index-tts-vllm."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from http import HTTPStatus
from urllib.parse import urlsplit

from ttsgauge.core.audio import Audio
from ttsgauge.core.errors import ClipError
from ttsgauge.engines.base import Knob, Request
from ttsgauge.engines.models.indextts2_family import (
    Conditioning,
    IndexTts2Family,
    IndexTts2FamilySettings,
    build_conditioning,
)
from ttsgauge.engines.services.base import (
    Deadline,
    JsonObject,
    ServiceEngine,
    ServiceSettings,
    check_url,
)
from ttsgauge.engines.services.http import HttpConnection
from ttsgauge.engines.services.indextts_service import request_clip
from ttsgauge.io.config_types import Timeout

EXAMPLE_URL = "http://127.0.0.1:6006/tts_url"
PREFLIGHT_TIMEOUT_SECONDS = 15

_NO_EMOTION, _FROM_CLIP, _FROM_VECTOR = range(3)  # the values of emo_control_method
# Each key is a substring of the service's traceback.
_MESSAGE_BY_TRACEBACK = {
    "KeyError: 'audio_paths'": "the service runs IndexTTS 1. Start api_server_v2.py instead",
    "FileNotFoundError": "the service must access the results directory at the same path",
    "PermissionError": "the service needs read permission on the results directory",
}


class _ServerSettings(ServiceSettings):
    weights_label: str = ""  # the user's name for the weights that the server has loaded


class IndexTts2HttpSettings(IndexTts2FamilySettings, _ServerSettings):
    timeout: Timeout = 600


class IndexTts2HttpEngine(
    IndexTts2Family[IndexTts2HttpSettings], ServiceEngine[IndexTts2HttpSettings]
):
    settings_model = IndexTts2HttpSettings
    summary = "IndexTTS2, as a running index-tts-vllm service"
    output_version = 1
    url_schemes = ("http", "https")

    def open_connection(self, deadline: Deadline) -> None:
        self.connection = HttpConnection(self.settings.url, deadline)

    def request_audio(
        self, request: Request, text_chunks: Iterable[str], deadline: Deadline
    ) -> Iterator[Audio]:
        payload = _build_payload(
            "".join(text_chunks), build_conditioning(request, self.settings.emotion_from)
        )
        yield request_clip(self.connection, payload, deadline, _MESSAGE_BY_TRACEBACK)

    @classmethod
    def check_settings(
        cls, settings: IndexTts2HttpSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        check_url(settings.url, cls.url_schemes)
        url_parts = urlsplit(settings.url)
        if not url_parts.path.strip("/"):
            raise ValueError(f"url must be the full endpoint, such as {EXAMPLE_URL}.")
        if url_parts.query:
            raise ValueError("a query in url would be written into the results. Remove it.")
        super().check_settings(settings, knobs, emotions)

    @classmethod
    def find_connection_problems(cls, settings: IndexTts2HttpSettings) -> Iterator[str]:
        url = settings.url
        remedy = f"Start index-tts-vllm's api_server_v2.py, or correct url, as in {EXAMPLE_URL}."
        deadline = Deadline(min(PREFLIGHT_TIMEOUT_SECONDS, settings.timeout))
        try:
            with closing(HttpConnection(url, deadline)) as connection:
                status = connection.send_request("GET", {}, None, deadline).status
        except ClipError as error:
            yield f"{error}. {remedy}"
            return
        # The endpoint rejects GET with 405. Unlike /health, that also verifies the path.
        if status != HTTPStatus.METHOD_NOT_ALLOWED:
            yield f"{url} is not the service's endpoint: it returned HTTP {status}. {remedy}"

    @classmethod
    def get_caveat(cls, settings: IndexTts2HttpSettings) -> str:
        label = settings.weights_label
        weights_origin = f"weights stated to be {label}" if label else "weights of unstated origin"
        return (
            f"{super().get_caveat(settings)} It was served by index-tts-vllm, with "
            f"{weights_origin}; the service takes no seed, and samples differently from the "
            "model's own code."
        )


def _build_payload(text: str, conditioning: Conditioning) -> JsonObject:
    payload: JsonObject = {
        "text": text,
        "spk_audio_path": conditioning.voice,
        "emo_control_method": _NO_EMOTION,
    }
    if conditioning.vector is not None:
        payload |= {"emo_control_method": _FROM_VECTOR, "emo_vec": conditioning.vector}
    elif conditioning.clip is not None:
        payload |= {"emo_control_method": _FROM_CLIP, "emo_ref_path": conditioning.clip}
    return payload | {"emo_weight": conditioning.clip_weight}
