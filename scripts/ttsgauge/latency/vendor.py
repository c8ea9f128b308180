"""The client of one vendor: its engine instances, its rate limit and its availability."""

import threading
import time
from pathlib import Path
from statistics import median

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.errors import ClipError, EngineUnavailableError, format_error_line
from ttsgauge.core.logging import get_logger
from ttsgauge.engines.base import Engine
from ttsgauge.engines.devices import log_engine_device
from ttsgauge.engines.factory import RateLimiter, open_engine
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.request_builder import RequestBuilder
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.latency.clock import RequestTiming, time_request
from ttsgauge.latency.plan import VendorWorkload
from ttsgauge.latency.texts import WARM_UP_TEXTS, LatencyText

logger = get_logger(__name__)

# A vendor that has never responded is skipped after this many timeouts or lost connections.
MAX_OUTAGES_BEFORE_FIRST_RESPONSE = 5
_RECENT_RESPONSE_COUNT = 50


def build_workload(
    vendor_name: str, settings: EngineSettings, texts: list[LatencyText]
) -> VendorWorkload:
    """Select the `texts` in the vendor's `language`, or else in any that its engine supports."""
    engine_class = get_engine_class(settings.engine)
    languages = engine_class.get_supported_languages(settings)
    if settings.language is not None:
        languages = (settings.language,)
    return VendorWorkload(
        name=vendor_name,
        texts=[text for text in texts if text.language in languages],
        uses_network=engine_class.uses_network,
        supports_concurrency=engine_class.supports_concurrency,
    )


class VendorClient:
    """Times one vendor's requests. Different threads may use different stream indices."""

    def __init__(
        self,
        name: str,
        settings: EngineSettings,
        weights: Weights | None,
        texts: list[LatencyText],
        seed: int,
        reference_directory: Path,
    ) -> None:
        self.name = name
        self.workload = build_workload(name, settings, texts)
        languages = dict.fromkeys(text.language for text in self.workload.texts)
        self.warm_up_texts = [WARM_UP_TEXTS[language] for language in languages]
        self._settings, self._weights = settings, weights
        self._rate_limiter = RateLimiter(settings)
        self._request_builder = RequestBuilder(settings, seed, reference_directory)
        self._engines: list[Engine] = []
        self._active_streams: set[int] = set()
        self._response_seconds: list[float] = []
        self._outage_count = 0
        self._fatal_error: Exception | None = None  # Once set, it fails every request.

    @property
    def is_available(self) -> bool:
        """Whether the vendor has responded at least once, and has had no fatal error."""
        return bool(self._response_seconds) and not self._fatal_error

    @property
    def median_response_seconds(self) -> float:
        """The median total time of the latest successful requests, or 0 if there is none."""
        return median(self._response_seconds[-_RECENT_RESPONSE_COUNT:] or [0])

    def open_engines(self, stream_count: int) -> None:
        """Open one engine, and so one connection, per stream. A failure is stored, not raised."""
        if not self._engines and not self._fatal_error:
            log_engine_device(f"[{self.name}] the model", self._settings)
        try:
            while len(self._engines) < stream_count and not self._fatal_error:
                self._engines.append(open_engine(self._settings, self._weights))
        except Exception as error:
            self._fatal_error = error
            logger.warning(f"[{self.name}] cannot start: {format_error_line(error)}")

    def time_text_request(
        self,
        text: LatencyText,
        stream_index: int = 0,
        *,
        reuse_connection: bool = False,
        tokens_per_second: float | None = None,
        cancel_event: threading.Event | None = None,
    ) -> RequestTiming:
        """Wait for the rate limit, unless `cancel_event` is set, and then time one request."""
        if self._fatal_error:
            return RequestTiming(time.time(), error=self._fatal_error)
        engine = self._engines[stream_index]
        request = self._request_builder.build_request(text.text, text.language)
        if not reuse_connection:
            engine.close_connection()
        if not self._rate_limiter.wait_for_slot(text.text, cancel_event):
            return RequestTiming(time.time(), error=ClipError("not sent: the run was stopped"))
        self._active_streams.add(stream_index)
        in_flight = len(self._active_streams)
        timing = time_request(engine, request, tokens_per_second)
        self._active_streams.remove(stream_index)
        timing.in_flight = in_flight
        self._update_availability(timing)
        return timing

    def send_warm_up_requests(self, repeat_count: int) -> None:
        """Send `repeat_count` unrecorded requests in each language."""
        for text in self.warm_up_texts * repeat_count:
            if error := self.time_text_request(text).error:
                logger.warning(f"[{self.name}] a warm-up failed: {format_error_line(error)}")

    def close_connections(self) -> None:
        """Close all connections. An idle one uses the vendor's quota, and its pings use CPU."""
        for engine in self._engines:
            engine.close_connection()

    def close(self) -> None:
        for engine in self._engines:
            engine.close()

    def _update_availability(self, timing: RequestTiming) -> None:
        if isinstance(timing.error, EngineUnavailableError):
            self._outage_count += 1
        elif not timing.error and timing.arrival_times:
            self._response_seconds.append(timing.arrival_times[-1])
        if not self._response_seconds and self._outage_count >= MAX_OUTAGES_BEFORE_FIRST_RESPONSE:
            message = f"not tried: it never answered ({timing.error})"
            self._fatal_error = EngineUnavailableError(message)
