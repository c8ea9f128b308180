"""Open a system's engine, and apply the settings that are common to all engines."""

import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.credentials import register_system_secrets
from ttsgauge.engines.base import Engine
from ttsgauge.engines.registry import get_engine_class, parse_engine_settings
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.engines.text_segmentation import ClauseSplittingEngine, split_clauses


def open_engine(settings: EngineSettings, weights: Weights | None) -> Engine:
    """Load the engine that `settings` name. The caller must close it."""
    register_system_secrets(settings.to_dict())
    engine = get_engine_class(settings.engine)(settings, weights)
    return ClauseSplittingEngine(engine) if settings.split_sentences else engine


def load_engine_inputs(
    values: Mapping[str, object], weight_records: Iterable[Path], python_records: Iterable[Path]
) -> tuple[EngineSettings, Weights | None]:
    """Return one system's settings and weights, in a job that has the inputs of several systems.

    `values` is from `System.get_job_settings`. Each of `weight_records` is named by its source's
    slug. Each of `python_records` is named by an environment that Snakemake built, and has the
    path of its interpreter, which is used unless `values` sets `python`.
    """
    settings = parse_engine_settings(values)
    engine_class = get_engine_class(settings.engine)
    weights = None
    if source := engine_class.get_weight_source(settings):
        [weight_record] = {path for path in weight_records if path.stem == source.slug}
        weights = Weights.from_record(weight_record)
    environment = engine_class.get_environment(settings)
    if environment and "python" not in values:
        for python_record in python_records:
            if python_record.stem == environment.name:
                settings = settings.replace_fields(python=python_record.read_text().strip())
    return settings, weights


class RateLimiter:
    """Spaces a system's requests evenly at `requests_per_minute`. It is thread-safe."""

    def __init__(self, settings: EngineSettings) -> None:
        requests_per_minute = settings.requests_per_minute
        self._interval_seconds = 60 / requests_per_minute if requests_per_minute else 0
        self._splits_clauses = settings.split_sentences
        self._next_slot_time = 0.0
        self._lock = threading.Lock()

    def wait_for_slot(self, text: str, cancel_event: threading.Event | None = None) -> bool:
        """Block until `text` may be sent. Return False if `cancel_event` was set first.

        With `split_sentences`, each clause of `text` counts as one request.
        """
        request_count = len(list(split_clauses([text]))) if self._splits_clauses else 1
        with self._lock:
            now = time.monotonic()
            slot_time = max(self._next_slot_time, now)
            self._next_slot_time = slot_time + request_count * self._interval_seconds
        return not (cancel_event or threading.Event()).wait(slot_time - now)
