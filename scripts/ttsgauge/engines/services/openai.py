"""Any server with OpenAI's `POST /v1/audio/speech`: raw PCM, streamed WAV or server-sent events."""

import base64
import copy
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import MAX_RATE, MIN_RATE, Audio
from ttsgauge.core.credential_detection import PLACEHOLDER, iter_named_values
from ttsgauge.core.errors import ClipError, EngineUnavailableError
from ttsgauge.core.labels import NEUTRAL, parse_emotion
from ttsgauge.engines.base import Knob, Request, check_prompt
from ttsgauge.engines.services.audio_stream import decode_audio_stream
from ttsgauge.engines.services.base import (
    SERVICE_FAILURE,
    Credential,
    Deadline,
    JsonObject,
    ServiceEngine,
    ServiceSettings,
    format_excerpt,
)
from ttsgauge.engines.services.http import HttpConnection, HttpResponse
from ttsgauge.io.config_types import Name, Number
from ttsgauge.io.key_paths import set_nested_value

_EVENT_STREAM_TYPE = "text/event-stream"
_PCM_COMPATIBLE_TYPES = re.compile(
    rf"|{_EVENT_STREAM_TYPE}|\w+/octet-stream|audio/(x-)?(pcm|raw|l16)"
)
_MODELS_WITHOUT_INSTRUCTIONS = re.compile("tts-1|kokoro", re.IGNORECASE)
_BODY_SETTINGS = ("model", "voice", "response_format", "stream_format")
_EMOTION_PLACEHOLDER = "{emotion}"


def _parse_emotion_keys(values: dict[str, str | float]) -> dict[str, str | float]:
    return {parse_emotion(label): value for label, value in values.items()}


class OpenAiSettings(ServiceSettings):
    api_key: Credential = None
    model: str | None = None
    voice: str | None = None
    sample_rate: Annotated[int, Field(ge=MIN_RATE, le=MAX_RATE)] | None = None  # of raw PCM
    sample_rate_assumed: bool | None = None  # It adds a note to the latency report.
    response_format: Literal["pcm", "wav"] | None = None
    stream_format: Literal["audio", "sse"] = "audio"
    extra_body: dict[str, Any] = Field(default={})
    # The dotted key paths, in the request, of the numeric knob and of the emotion.
    knob: Name | None = None
    emotion_field: Name | None = None
    # The server's name or index of each emotion, for `emotion_field` and for {emotion} in `knob`.
    emotion_values: (
        Annotated[dict[str, Number | str], AfterValidator(_parse_emotion_keys)] | None
    ) = None

    @property
    def has_emotion_in_field(self) -> bool:
        return bool(self.emotion_field) or _EMOTION_PLACEHOLDER in (self.knob or "")


class OpenAiEngine(ServiceEngine[OpenAiSettings]):
    settings_model = OpenAiSettings
    summary = "any server with OpenAI's speech API, such as Kokoro-FastAPI or vLLM-Omni"
    output_version = 1
    knob_name = "wording"
    speaks_neutrally = True
    url_schemes = ("http", "https")
    credential_keys = ("api_key",)

    def __init__(self, settings: OpenAiSettings, weights: Weights | None) -> None:
        super().__init__(settings, weights)
        values = settings.to_dict()
        # Without `sample_rate`, only a WAV header can supply the rate.
        self._body = {"response_format": "wav" if settings.sample_rate is None else "pcm"}
        self._body |= {key: values[key] for key in _BODY_SETTINGS if key in values}
        self._sends_instructions = _sends_instructions(settings)

    def open_connection(self, deadline: Deadline) -> None:
        self.connection = HttpConnection(self.settings.url, deadline)

    def request_audio(
        self, request: Request, text_chunks: Iterable[str], deadline: Deadline
    ) -> Iterator[Audio]:
        # `self.settings` has each env:NAME resolved.
        body = self._body | _build_extra_fields(self.settings, request.emotion, request.knob)
        body["input"] = "".join(text_chunks)
        if self._sends_instructions and (request.emotion != NEUTRAL or request.knob is not None):
            body["instructions"] = request.prompt or request.emotion
        response = self.connection.post_json(self.secrets.get("api_key"), body, deadline)
        content_type = response.content_type
        chunks = (
            _iter_audio_deltas(response)
            if content_type == _EVENT_STREAM_TYPE
            else response.iter_body()
        )
        rate = _parse_sample_rate(response) or self.settings.sample_rate
        declared_format = "" if _PCM_COMPATIBLE_TYPES.fullmatch(content_type) else content_type
        yield from decode_audio_stream(chunks, declared_format, rate)

    @classmethod
    def check_settings(
        cls, settings: OpenAiSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        super().check_settings(settings, knobs, emotions)
        _check_knob(settings, knobs)
        _check_emotion_fields(settings, emotions)
        _check_field_paths(settings, emotions)
        has_wordings = any(isinstance(knob, str) for knob in knobs)
        if not _supports_instructions(settings) and (has_wordings or settings.prompt is not None):
            raise ValueError(
                f"{settings.model} ignores instructions. Remove tiers and prompt, or choose "
                "another model."
            )
        if not settings.has_emotion_in_field:
            check_prompt(settings, emotions)
        reserved_keys = {"input", *_BODY_SETTINGS}
        if list(emotions) != [NEUTRAL] and (
            _sends_instructions(settings) or not settings.has_emotion_in_field
        ):
            reserved_keys.add("instructions")
        for key in settings.extra_body:
            if key in reserved_keys:
                raise ValueError(f"ttsgauge sets {key} itself. Remove it from extra_body.")
        rate = settings.sample_rate
        if rate is not None and settings.extra_body.get("sample_rate", rate) != rate:
            raise ValueError(
                f"sample_rate ({rate}) and extra_body.sample_rate "
                f"({settings.extra_body['sample_rate']}) differ. Set both to the same value."
            )

    @classmethod
    def get_rate_remedy(cls) -> str:
        return "Set sample_rate (with --url, --sample-rate) to the server's rate, such as {rate}."

    @classmethod
    def get_output_version(cls, settings: OpenAiSettings) -> int:
        # A prompt that equals the default one changes the body, but not a clip's request.
        if settings.has_emotion_in_field and settings.prompt is not None:
            return cls.output_version + 2
        # Version 1 sent each env:NAME in `extra_body` unresolved.
        if any(PLACEHOLDER.search(text) for _, text in iter_named_values(settings.extra_body)):
            return cls.output_version + 1
        return cls.output_version

    @classmethod
    def get_caveat(cls, settings: OpenAiSettings) -> str:
        clauses = [f"the knob was sent as {settings.knob}"] if settings.knob else []
        if settings.emotion_field:
            clauses.append(f"the emotion was sent as {settings.emotion_field}")
        if _sends_instructions(settings):
            clauses.append("the prompt was sent as instructions")
        sentences = []
        if clauses:
            sentences.append(
                f"T{' and '.join(clauses)[1:]}, which a server may ignore without saying so. "
                "The API takes no seed."
            )
        if not (_sends_instructions(settings) or settings.has_emotion_in_field):
            sentences.append(
                "The model takes no instructions, so every emotion got the same request."
            )
        return " ".join(sentences)


def _supports_instructions(settings: OpenAiSettings) -> bool:
    return not _MODELS_WITHOUT_INSTRUCTIONS.match(settings.model or "")


def _sends_instructions(settings: OpenAiSettings) -> bool:
    """Return whether the prompt is sent. It is not if fields carry both emotion and intensity."""
    has_wordings = settings.tiers is not None and not settings.knob
    is_needed = has_wordings or settings.prompt is not None or not settings.has_emotion_in_field
    return is_needed and _supports_instructions(settings)


def _get_emotion_value(settings: OpenAiSettings, emotion: str) -> str | float | None:
    return emotion if settings.emotion_values is None else settings.emotion_values.get(emotion)


def _resolve_field_path(settings: OpenAiSettings, path: str, emotion: str) -> str:
    """Return `path` from the request's top level, at which `extra_body` is merged."""
    if "extra_body" not in settings.extra_body:
        path = path.removeprefix("extra_body.")
    return path.replace(_EMOTION_PLACEHOLDER, str(_get_emotion_value(settings, emotion)))


def _build_extra_fields(settings: OpenAiSettings, emotion: str, knob: Knob) -> JsonObject:
    """Return `extra_body` with the emotion and the knob, or raise ValueError for a wrong path."""
    fields = copy.deepcopy(settings.extra_body)
    for path, value in (
        (settings.emotion_field, _get_emotion_value(settings, emotion)),
        (settings.knob, knob),
    ):
        if path and value is not None:
            set_nested_value(fields, _resolve_field_path(settings, path, emotion), value)
    return fields


def _check_knob(settings: OpenAiSettings, knobs: Sequence[Knob]) -> None:
    are_numeric = all(isinstance(knob, int | float) for knob in knobs)
    if settings.knob and not are_numeric:
        raise ValueError(
            f"the knob {settings.knob} needs tiers that are numbers. Set them, as in "
            "tiers: [0.5, 0.75, 1.0], or remove knob."
        )
    if not settings.knob and any(isinstance(knob, int | float) for knob in knobs):
        raise ValueError(
            f"the tiers {list(knobs)} would reach no field of the request. Name the field, as in "
            "knob: speed or knob: emotion.strength, or set tiers to prompts."
        )


def _check_emotion_fields(settings: OpenAiSettings, emotions: Sequence[str]) -> None:
    if settings.emotion_values is not None and not settings.has_emotion_in_field:
        raise ValueError(
            "emotion_values would reach no field of the request. Set emotion_field, or write "
            f"{_EMOTION_PLACEHOLDER} in knob."
        )
    values = [_get_emotion_value(settings, emotion) for emotion in emotions if emotion != NEUTRAL]
    if None in values or len(set(values)) < len(values):
        raise ValueError(
            f"emotion_values needs a different value for each of {', '.join(emotions)}."
        )
    if settings.knob and not settings.has_emotion_in_field:
        for key, text in iter_named_values(settings.extra_body):
            if text.lower() in emotions:
                raise ValueError(
                    f"extra_body would send '{text}' with every request, the neutral ones too. "
                    f"Remove it, and name its field, {key}, in emotion_field."
                )


def _check_field_paths(settings: OpenAiSettings, emotions: Sequence[str]) -> None:
    """Raise ValueError for a path that does not exist, or whose value would be overwritten."""
    reserved_keys = {"input", "instructions", "sample_rate", "response_format", "stream_format"}
    for emotion in emotions:
        paths = {
            key: _resolve_field_path(settings, path, emotion)
            for key, path in (("knob", settings.knob), ("emotion_field", settings.emotion_field))
            if path
        }
        for key, path in paths.items():
            # A server may have a voice or a model for each emotion.
            is_emotion_setting = key == "emotion_field" and path in _BODY_SETTINGS
            top_level_key = path.partition(".")[0]
            if top_level_key in reserved_keys or (
                top_level_key in _BODY_SETTINGS and not is_emotion_setting
            ):
                raise ValueError(f"ttsgauge sets {top_level_key} itself. Change {key}.")
            if re.search(r"[][{}]", path):
                raise ValueError(
                    f"{key} has a bracket or an unknown placeholder: {path}. Join keys, and list "
                    "indices from 0, with dots."
                )
        if len(paths) == 2:
            first_path, second_path = sorted(f"{path}." for path in paths.values())
            if second_path.startswith(first_path):
                raise ValueError("knob and emotion_field overlap. Give each a field of its own.")
        _build_extra_fields(settings, emotion, knob=0)


def _parse_sample_rate(response: HttpResponse) -> int | None:
    """Return the rate in the response headers, if any. Raise ClipError unless it is mono."""
    content_type = response.get_header("Content-Type").lower()
    if re.search(r'channels="?(?!1\b)\d', content_type):
        raise ClipError(f"the audio is not mono ({content_type})")
    rate_match = re.search(r';\s*(?:sample[_-]?)?rate="?(\d+)', content_type)
    rate = rate_match[1] if rate_match else response.get_header("X-Sample-Rate")
    return int(rate) if rate else None


def _iter_audio_deltas(response: HttpResponse) -> Iterator[bytes]:
    """Yield the audio of each server-sent event, up to the event that marks completion."""
    for data in response.iter_events():
        if data == "[DONE]":
            return
        event = json.loads(data or "{}")
        event_type = event.get("type", "")
        if event.get("error") or event_type.endswith("error"):
            raise ClipError(f"{SERVICE_FAILURE} within its stream: {format_excerpt(data)}")
        if event_type == "speech.audio.delta":
            yield base64.b64decode(event["audio"], validate=True)
        elif event_type == "speech.audio.done":
            return
    raise EngineUnavailableError("the stream ended before speech.audio.done")
