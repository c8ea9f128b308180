"""One request to the /tts_url endpoint of index-tts-vllm."""

import json
import tempfile
from http import HTTPStatus
from pathlib import Path

from ttsgauge.core.audio import Audio, read_audio
from ttsgauge.core.errors import ClipError, EngineUnavailableError
from ttsgauge.engines.services.base import Deadline, JsonObject, format_excerpt
from ttsgauge.engines.services.http import HttpConnection

_UNAVAILABLE_STATUSES = (
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


def request_clip(
    connection: HttpConnection,
    payload: JsonObject,
    deadline: Deadline,
    explanations: dict[str, str],
) -> Audio:
    """POST `payload`, and decode the WAV response.

    `explanations` maps a substring of the service's traceback to the error message for it.
    """
    response = connection.send_request("POST", {}, payload, deadline)
    status, body = response.status, response.read_body()
    if status != HTTPStatus.OK:
        error_type = EngineUnavailableError if status in _UNAVAILABLE_STATUSES else ClipError
        raise error_type(_format_error_response(status, body, explanations))
    return _decode_wav(body)


def _format_error_response(status: int, body: bytes, explanations: dict[str, str]) -> str:
    try:
        # The error is a traceback, whose last line is the exception.
        detail = str(json.loads(body)["error"]).strip().rpartition("\n")[2]
    except ValueError, KeyError, TypeError:
        detail = format_excerpt(body)
    matching_explanations = (
        text for substring, text in explanations.items() if substring in detail
    )
    explanation = next(matching_explanations, "the service rejected the request")
    return f"{explanation} (HTTP {status}: {detail or 'no reason given'})"


def _decode_wav(body: bytes) -> Audio:
    with tempfile.TemporaryDirectory(prefix="ttsgauge-") as directory:
        wav_path = Path(directory, "clip.wav")
        wav_path.write_bytes(body)
        try:
            return read_audio(wav_path)
        except ClipError as error:
            raise ClipError(f"the service's reply is unusable: {error}") from None
