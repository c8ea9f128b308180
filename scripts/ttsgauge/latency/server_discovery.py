"""Complete the settings of an OpenAI-compatible server by asking it, with untimed requests."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urlsplit

from ttsgauge.core.audio import MAX_RATE, check_audio_limits
from ttsgauge.core.credentials import resolve_credential
from ttsgauge.core.errors import ClipError, EngineUnavailableError, UserError
from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.core.logging import get_logger
from ttsgauge.engines.base import Request
from ttsgauge.engines.services.base import BAD_CREDENTIALS, RATE_LIMIT, Deadline
from ttsgauge.engines.services.http import HttpConnection, build_authorization_header
from ttsgauge.engines.services.openai import OpenAiEngine, OpenAiSettings
from ttsgauge.latency.sample_rate import COMMON_RATES, MIN_DETECTABLE_RATIO

logger = get_logger(__name__)

SPEECH_PATH = "/audio/speech"
OPENAI_PCM_RATE = 24_000
# Long enough for durations to be comparable, and in no list of texts, since a server may cache it.
_PROBE_TEXTS = {
    "en": "Please hold the line while I look up the details of your order.",
    "zh": "请不要挂断电话，我正在为您查询订单的详细信息。",
}
_UNSTATED_RATE = MAX_RATE  # Raw PCM is read at this rate, which no server states.
_OPENAI_DEFAULTS = {"model": "tts-1", "voice": "alloy"}  # Most servers take these as aliases.
_LIST_PATHS = {"model": "/models", "voice": "/audio/voices"}
_MAX_LISTED_COUNT = 2
_LIST_TIMEOUT_SECONDS = 10
_SPEECH_MODEL = re.compile(r"tts|speech|voice|kokoro|piper|\.onnx", re.IGNORECASE)
_OTHER_MODEL = re.compile(r"whisper|transcri|embed|sensevoice|\b(asr|stt|vad)\b", re.IGNORECASE)
_RATE_TOLERANCE = 0.02
# By the start of the message. No other model, voice or format would avoid these errors.
_REMEDY_BY_FATAL_ERROR = {
    BAD_CREDENTIALS: "Pass the server's key with --api-key env:NAME.",
    RATE_LIMIT: "Try again later, or set requests_per_minute in a --config file.",
    "cannot connect": "Check that the server is running, and the host and port in --url.",
    "timed out": "Try again once the server has loaded, or set timeout in a --config file.",
}


@dataclass(frozen=True)
class _Reply:
    stated_rate: int | None
    sample_count: int


def discover_settings(
    name: str, settings: OpenAiSettings, languages: Sequence[str]
) -> OpenAiSettings:
    """Return `settings` with a model, voice, format, rate and language that the server accepts.

    What `settings` has is kept. `languages` are those of the texts, the most widely supported
    first. Each choice is logged under `name`. Raise UserError if the server gives no audio.
    """
    language, *other_languages = languages
    try:
        settings, pcm_reply = _find_model_and_voice(name, settings, language)
        settings = _choose_format(name, settings, language, pcm_reply)
    except ClipError as error:
        raise _build_user_error(name, error) from None
    for other_language in other_languages:
        try:
            _request_speech(settings, settings.response_format, other_language)
        except ClipError as error:
            if str(error).startswith(RATE_LIMIT):  # It says nothing about the language.
                raise _build_user_error(name, error) from None
            logger.warning(
                f"[{name}] timing only {LANGUAGE_NAMES[language]}, since "
                f"{LANGUAGE_NAMES[other_language]} failed: {error}"
            )
            return settings.replace_fields(language=language)
    return settings


def _request_speech(settings: OpenAiSettings, response_format: str | None, language: str) -> _Reply:
    settings = settings.replace_fields(response_format=response_format, sample_rate=_UNSTATED_RATE)
    rate, sample_count = _UNSTATED_RATE, 0
    with closing(OpenAiEngine(settings, None)) as engine:
        for chunk in engine.stream_audio(Request(_PROBE_TEXTS[language], language=language)):
            rate, sample_count = chunk.rate, sample_count + len(chunk.samples)
            check_audio_limits(sample_count, rate)
    return _Reply(None if rate == _UNSTATED_RATE else rate, sample_count)


def _find_model_and_voice(
    name: str, settings: OpenAiSettings, language: str
) -> tuple[OpenAiSettings, _Reply | None]:
    """Return the first settings that give audio, and the PCM reply unless only WAV works."""
    errors: list[ClipError] = []
    for candidate in _iter_candidates(settings):
        for response_format in ("pcm", "wav"):
            try:
                reply = _request_speech(candidate, response_format, language)
            except ClipError as error:
                if _is_fatal(error):
                    raise
                errors.append(error)
                continue
            for key in _OPENAI_DEFAULTS:
                if (value := getattr(candidate, key)) != getattr(settings, key):
                    logger.warning(f"[{name}] using the {key} '{value}'. --{key} sets another.")
            return candidate, reply if response_format == "pcm" else None
        if not any(map(_is_rejection, errors[-2:])):
            break  # The request was accepted, so another model or voice would not help.
    # These are the PCM requests with the given settings, and with the last candidate.
    raise type(errors[-2])("\nThen: ".join(dict.fromkeys(map(str, (errors[0], errors[-2])))))


def _is_fatal(error: ClipError) -> bool:
    return str(error).startswith(tuple(_REMEDY_BY_FATAL_ERROR))


def _is_rejection(error: ClipError) -> bool:
    """Return whether the server refused a request. A simple one just closes the connection."""
    return "(HTTP " in str(error) or isinstance(error, EngineUnavailableError)


def _build_user_error(name: str, error: ClipError) -> UserError:
    remedies = (
        remedy for prefix, remedy in _REMEDY_BY_FATAL_ERROR.items() if str(error).startswith(prefix)
    )
    default_remedy = (
        f"Check that --url ends in /v1{SPEECH_PATH}, and set --model, --voice or --language."
        if _is_rejection(error)
        else "The server must send mono 16-bit PCM, as a WAV or raw with the type audio/pcm."
    )
    return UserError(f"{name} gave no usable audio: {error}\n{next(remedies, default_remedy)}")


def _iter_candidates(settings: OpenAiSettings) -> Iterator[OpenAiSettings]:
    """Yield `settings`, and then complete it with listed values or with OpenAI's."""
    yield settings
    choices = (
        [value] if (value := getattr(settings, key)) else [None, *_list_values(settings, key)]
        for key in _OPENAI_DEFAULTS
    )
    for model, voice in itertools.islice(itertools.product(*choices), 1, None):
        yield settings.replace_fields(model=model, voice=voice)


def _list_values(settings: OpenAiSettings, key: str) -> list[str]:
    """Return the first models or voices that the server lists, and then OpenAI's default."""
    values = []
    with suppress(ClipError, ValueError):
        values = _parse_names(_fetch_json(settings, _LIST_PATHS[key]))
    if key == "model":
        values = [value for value in values if not _OTHER_MODEL.search(value)]
        values = list(filter(_SPEECH_MODEL.search, values)) or values
    return list(dict.fromkeys([*values[:_MAX_LISTED_COUNT], _OPENAI_DEFAULTS[key]]))


def _fetch_json(settings: OpenAiSettings, path: str) -> object:
    """GET `path` beside the speech endpoint, or return None if the server has no such resource."""
    url_parts = urlsplit(settings.url)
    if not url_parts.path.endswith(SPEECH_PATH):
        return None
    url = url_parts._replace(path=url_parts.path.removesuffix(SPEECH_PATH) + path).geturl()
    headers = build_authorization_header(settings.api_key and resolve_credential(settings.api_key))
    deadline = Deadline(_LIST_TIMEOUT_SECONDS)
    with closing(HttpConnection(url, deadline)) as connection:
        response = connection.send_request("GET", headers, None, deadline)
        return json.loads(response.read_body()) if response.status == HTTPStatus.OK else None


def _parse_names(listing: object) -> list[str]:
    match listing:
        case {"id": str(name)}:  # first, since a model's entry may list its voices
            return [name]
        case {"data": list(items)} | {"voices": list(items)} | {"models": list(items)}:
            return _parse_names(items)
        case list():
            return [name for item in listing for name in _parse_names(item)]
        case str(name) | {"voice_id": str(name)} | {"name": str(name)}:
            return [name]
    return []


def _choose_format(
    name: str, settings: OpenAiSettings, language: str, pcm_reply: _Reply | None
) -> OpenAiSettings:
    """Prefer PCM, since some servers stream only that, and send a WAV once it is complete."""
    if pcm_reply is None:
        logger.warning(f"[{name}] timing WAV, since a request for PCM failed.")
        return settings.replace_fields(response_format="wav")
    settings = settings.replace_fields(response_format="pcm")
    if pcm_reply.stated_rate or settings.sample_rate:
        return settings
    try:
        wav_reply = _request_speech(settings, "wav", language)
    except ClipError as error:
        if _is_fatal(error):
            raise
        wav_reply = _Reply(None, 0)
    if not wav_reply.stated_rate:
        logger.warning(
            f"[{name}] the server states no sample rate, so OpenAI's {OPENAI_PCM_RATE} Hz is "
            "assumed. Set --sample-rate."
        )
        return settings.replace_fields(sample_rate=OPENAI_PCM_RATE, sample_rate_assumed=True)
    # Some servers resample PCM to OpenAI's rate, and leave a WAV at the model's.
    rate: int | None = wav_reply.stated_rate
    length_ratio = pcm_reply.sample_count / wav_reply.sample_count
    if abs(length_ratio - 1) > _RATE_TOLERANCE:
        # Both are repeated, since two random durations are equal fairly often.
        replies = {"wav": wav_reply, "pcm": pcm_reply}
        if all(_request_speech(settings, key, language) == replies[key] for key in replies):
            rate = _find_common_rate(wav_reply.stated_rate * length_ratio)
        elif max(length_ratio, 1 / length_ratio) > MIN_DETECTABLE_RATIO:
            rate = None
    if rate is None:
        logger.warning(
            f"[{name}] timing WAV, since its PCM has {length_ratio:.2f} times as many samples and "
            "states no rate. To time PCM, set --sample-rate."
        )
        return settings.replace_fields(response_format="wav")
    logger.info(f"[{name}] reading PCM at {rate} Hz, as found from a WAV.")
    return settings.replace_fields(sample_rate=rate)


def _find_common_rate(estimate: float) -> int | None:
    return next((rate for rate in COMMON_RATES if abs(estimate / rate - 1) < _RATE_TOLERANCE), None)
