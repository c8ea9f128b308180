"""What all service engines share: settings, credentials, deadlines and the connection lifecycle."""

import json
import math
import re
import ssl
import threading
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Any, ClassVar
from urllib.parse import parse_qsl, urlsplit

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core import credentials
from ttsgauge.core.audio import Audio, decode_pcm16
from ttsgauge.core.credential_detection import is_credential
from ttsgauge.core.errors import (
    NOT_TRIED_PREFIX,
    ClipError,
    EngineUnavailableError,
    format_error_line,
    shorten_message,
)
from ttsgauge.engines.base import Engine, Knob, Request
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.io.config_types import Timeout

type JsonObject = dict[str, Any]  # a message to or from a service
# An env:NAME placeholder. It is untyped, since a type error's message would quote a literal secret.
Credential = Any

MAX_MESSAGE_BYTES = 2**26
MAX_CONSECUTIVE_FATAL_ERRORS = 5
_IDLE_GRACE_SECONDS = 1
_SECRET_IN_QUERY = re.compile(f"{credentials.SECRET_NAME}|jwt|sig|signature", re.IGNORECASE)
_MIN_ACCESS_CODE_LENGTH = 20  # A shorter `code` may name a language.

# Error causes, which are worded identically for every vendor.
BAD_CREDENTIALS = "bad credentials"
BAD_PARAMETER = "bad parameter"
BAD_VOICE = "the voice is not available"
NOT_FOUND = "the url or model was not found"
QUOTA_EXHAUSTED = "the account's balance or plan is exhausted"
RATE_LIMIT = "rate limit"
SERVICE_FAILURE = "the service failed"
CAUSE_BY_HTTP_STATUS = {
    400: BAD_PARAMETER,
    401: BAD_CREDENTIALS,
    402: QUOTA_EXHAUSTED,
    403: BAD_CREDENTIALS,
    404: NOT_FOUND,
    422: BAD_PARAMETER,
    429: RATE_LIMIT,
}


class FatalServiceError(ClipError):
    """A rejection that applies to every request, such as of the API key or the voice."""


class Deadline:
    """A timeout shared by several blocking calls. Its error message names `awaited_event`."""

    def __init__(self, timeout: float) -> None:
        self._timeout, self._end_time = timeout, time.monotonic() + timeout

    def get_remaining_seconds(self, awaited_event: str) -> float:
        """Return the seconds until the deadline. Raise EngineUnavailableError if it has expired."""
        remaining_seconds = self._end_time - time.monotonic()
        if remaining_seconds <= 0:
            raise self.build_timeout_error(awaited_event)
        return remaining_seconds

    def raise_if_expired(self, awaited_event: str) -> None:
        self.get_remaining_seconds(awaited_event)

    def build_timeout_error(self, awaited_event: str) -> EngineUnavailableError:
        return EngineUnavailableError(
            f"timed out after {self._timeout:g} s, waiting for {awaited_event}"
        )


class ServiceSettings(EngineSettings):
    """The keys of every service.

    A subclass inherits credentials with defaults from a second base class, which puts them before
    `url` in the settings that are written to the results.
    """

    url: str
    timeout: Timeout = 60  # for connecting, and again for each request


class ServiceEngine[SettingsT: ServiceSettings](Engine[SettingsT]):
    """An engine with one connection. A failure closes it, and the request is never retried."""

    url_schemes: ClassVar[tuple[str, ...]] = ("wss", "ws")
    credential_keys: ClassVar[tuple[str, ...]] = ()  # the Credential fields of `settings_model`
    max_idle_seconds: float = math.inf  # slightly less than the service's idle timeout
    uses_network = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.runtime_settings = (*Engine.runtime_settings, *cls.credential_keys)

    def __init__(self, settings: SettingsT, weights: Weights | None) -> None:
        values = settings.to_dict()
        resolved_values = credentials.resolve_free_form_settings(values)
        self.settings = settings.replace_fields(
            **{key: value for key, value in resolved_values.items() if value != values[key]}
        )
        self.secrets = {
            key: credentials.resolve_credential(values[key])
            for key in self.list_required_credentials(settings)
        }
        self.connection: Any = None  # an HttpConnection or a WebSocketConnection, while open
        self._idle_deadline = math.inf
        self._is_idle_checked = False
        self._fatal_errors: list[FatalServiceError] = []  # since the last successful request
        scheme = urlsplit(settings.url).scheme
        # Loaded now, so that the first connection's time does not include them.
        import_module("urllib3" if scheme.startswith("http") else "websockets.sync.client")
        if scheme in ("https", "wss"):
            get_tls_context()

    @abstractmethod
    def open_connection(self, deadline: Deadline) -> None:
        """Set `connection`, and perform the protocol's per-connection setup."""

    @abstractmethod
    def request_audio(
        self, request: Request, text_chunks: Iterable[str], deadline: Deadline
    ) -> Iterator[Audio]:
        """Send `text_chunks`, and yield audio until the service signals completion."""

    def ensure_connection(self) -> bool:
        if len(self._fatal_errors) >= MAX_CONSECUTIVE_FATAL_ERRORS:
            raise ClipError(f"{NOT_TRIED_PREFIX}{self._fatal_errors[-1]}")
        self._discard_idle_connection()
        if self.connection and self.connection.is_open:
            return False
        self.close_connection()
        try:
            self.open_connection(Deadline(self.settings.timeout))
        except Exception as error:
            self._drop_connection()
            raise self._record_error(error) from None
        self._idle_deadline = time.monotonic() + self.max_idle_seconds
        return True

    def close_connection(self) -> None:
        self._drop_connection()

    def close(self) -> None:
        self.close_connection()

    def stream_audio(self, request: Request) -> Iterator[Audio]:
        return self.stream_audio_incrementally(request, [request.text])

    def stream_audio_incrementally(
        self, request: Request, text_chunks: Iterable[str]
    ) -> Iterator[Audio]:
        self.prepare_connection(request)
        self.ensure_connection()
        has_audio = is_complete = False
        try:
            for chunk in self.request_audio(request, text_chunks, Deadline(self.settings.timeout)):
                if len(chunk.samples):
                    has_audio = True
                    yield chunk
            if not has_audio:
                raise ClipError("the service reported success, but sent no audio")
            is_complete = True
            self._fatal_errors.clear()
            self._idle_deadline = time.monotonic() + self.max_idle_seconds
            self._is_idle_checked = False
        except Exception as error:
            raise self._record_error(error) from None
        finally:
            # Otherwise the next request would read the rest of this response.
            if not is_complete:
                self._drop_connection()

    def _discard_idle_connection(self) -> None:
        """Discard a long-idle connection, or a request could race with the service closing it."""
        # A timed request repeats this check, and must not reconnect after passing the first one.
        grace_seconds = _IDLE_GRACE_SECONDS if self._is_idle_checked else 0
        self._is_idle_checked = True
        if self.connection and time.monotonic() > self._idle_deadline + grace_seconds:
            # In a thread, so that the closing handshake does not count as connection time.
            threading.Thread(target=self.connection.close, daemon=True).start()
            self.connection = None

    def _record_error(self, error: Exception) -> ClipError:
        """Return `error` as a ClipError, and count it if it is fatal."""
        clip_error = _convert_to_clip_error(error)
        if isinstance(clip_error, FatalServiceError):
            self._fatal_errors.append(clip_error)
        return clip_error

    def _drop_connection(self) -> None:
        """Close without the shutdown message that a subclass's `close_connection` may send."""
        if self.connection:
            self.connection.close()
            self.connection = None

    @classmethod
    def list_required_credentials(cls, settings: SettingsT) -> list[str]:
        """List those of `credential_keys` that authentication uses with `settings`."""
        return [key for key in cls.credential_keys if getattr(settings, key) is not None]

    @classmethod
    def check_settings(
        cls, settings: SettingsT, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        check_url(settings.url, cls.url_schemes)
        values = settings.to_dict()
        for key in cls.credential_keys:
            if key in values and not credentials.PLACEHOLDER.fullmatch(str(values[key])):
                raise ValueError(
                    f"{key} would be written into the results. Put it in an environment variable, "
                    f"and write {key}: env:NAME."
                )
        credentials.reject_literal_credentials(values)

    @classmethod
    def find_missing_requirements(cls, settings: SettingsT) -> Iterator[str]:
        for key in cls.list_required_credentials(settings):
            try:
                credentials.resolve_credential(getattr(settings, key))
            except ValueError as error:
                yield f"{key}: {error}"
        yield from credentials.find_unset_variables(settings.to_dict())


def _convert_to_clip_error(error: Exception) -> ClipError:
    """Return `error` with a redacted one-line message. Other types mean a protocol violation."""
    message = format_error_line(error)
    if isinstance(error, ClipError):
        return type(error)(message)
    return ClipError(f"the service's reply violates its protocol ({message})")


def build_service_error(cause: str, detail: str) -> ClipError:
    """Return an error whose type says whether `cause` is transient, fatal or per clip."""
    message = f"{cause}: {detail}"
    if cause in (RATE_LIMIT, SERVICE_FAILURE):
        return EngineUnavailableError(message)
    if cause in (BAD_CREDENTIALS, BAD_VOICE, NOT_FOUND, QUOTA_EXHAUSTED):
        return FatalServiceError(message)
    return ClipError(message)


def get_http_cause(status: int) -> str:
    """Return the cause of the HTTP error `status`."""
    return CAUSE_BY_HTTP_STATUS.get(status, BAD_PARAMETER if status < 500 else SERVICE_FAILURE)


def parse_json_message(text: str | bytes) -> JsonObject:
    """Parse a service's message. Raise ClipError, with an excerpt, unless it is a JSON object."""
    try:
        message = json.loads(text)
    except ValueError:
        message = None
    if not isinstance(message, dict):
        raise ClipError(f"the service's reply is not JSON: {format_excerpt(text)}")
    return message


def check_url(url: str, schemes: Sequence[str], setting_name: str = "url") -> None:
    """Raise ValueError unless `url` is absolute, has one of `schemes`, and has no credential.

    `setting_name` is the name of the setting, for the message.
    """
    try:
        url_parts = urlsplit(url)
        is_valid = url_parts.scheme in schemes and bool(url_parts.hostname) and url_parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not url.isascii() or any(map(str.isspace, url)):
        raise ValueError(
            f"{setting_name} must be a full endpoint that starts with {schemes[0]}://."
        )
    if "@" in url_parts.netloc or find_secret_parameter(url_parts.query):
        raise ValueError(
            f"a credential in {setting_name} would be written into the results. Remove it."
        )


def find_secret_parameter(query: str) -> str | None:
    """Return the name of the first parameter of a URL's `query` that holds a credential."""
    for name, value in parse_qsl(query):
        is_access_code = name.lower() == "code" and len(value) >= _MIN_ACCESS_CODE_LENGTH
        if is_access_code or _SECRET_IN_QUERY.fullmatch(name) or is_credential(name, value):
            return name
    return None


@cache
def get_tls_context() -> ssl.SSLContext:
    """Return a cached context, since loading the certificates would count as connection time."""
    return ssl.create_default_context()


def decode_pcm_stream(chunks: Iterable[bytes], rate: int) -> Iterator[Audio]:
    """Decode mono 16-bit little-endian PCM. A sample may span two of `chunks`."""
    remainder = b""
    for chunk in chunks:
        data = remainder + chunk
        aligned_size = len(data) - len(data) % 2
        remainder = data[aligned_size:]
        yield Audio(decode_pcm16(data[:aligned_size]), rate)
    if remainder:
        raise ClipError("the audio ends in the middle of a sample, so it is truncated or not PCM")


def format_excerpt(body: bytes | bytearray | str) -> str:
    """Return the start of a response `body`. It is redacted first, so that no secret is split."""
    text = body if isinstance(body, str) else body.decode(errors="replace")
    return shorten_message(text, 300)
