"""Synthesize a batch of clips, store each immediately, and restart a hung or crashed model."""

from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from functools import partial
from itertools import zip_longest
from pathlib import Path

from ttsgauge.cache import change_detection
from ttsgauge.core.audio import (
    Audio,
    check_audio_limits,
    concatenate_chunks,
    encode_wav,
    validate_audio,
)
from ttsgauge.core.errors import (
    NOT_TRIED_PREFIX,
    ClipError,
    EngineUnavailableError,
    UserError,
    format_error_line,
)
from ttsgauge.core.filesystem import check_temp_space, raise_if_disk_full, write_atomically
from ttsgauge.core.logging import append_log_path, get_logger
from ttsgauge.core.progress import iter_batches
from ttsgauge.engines.base import Request
from ttsgauge.engines.cache_key import KEY_LENGTH, SynthesisCacheKey
from ttsgauge.engines.devices import log_engine_device
from ttsgauge.engines.factory import RateLimiter, open_engine
from ttsgauge.engines.services.base import RATE_LIMIT
from ttsgauge.engines.settings import ProcessSettings
from ttsgauge.workers.gpu import raise_if_gpu_unsupported

MAX_CONSECUTIVE_CRASHES = 5

logger = get_logger(__name__)


def synthesize_files(
    requests: dict[Path, Request],
    cache_key: SynthesisCacheKey,
    label: str,
    is_stored: Callable[[Path], bool] = lambda file: False,
    optional_files: Collection[Path] = (),
) -> dict[Path, str]:
    """Write each request's clip to its path, and return the failure reason of each other path.

    `cache_key` has the system's settings and weights, and `label` starts each progress message.
    If `cache_key.digest` changes during the batch, a path for which `is_stored` returns True is
    skipped, since its clip exists under another key. Errors that are not the model's, such as a
    full disk, a modified input or an unusable GPU, are raised. `optional_files` are synthesized
    last, so that their crashes cannot abort the batch before the other paths are written.
    """
    if not requests:
        return {}
    logger.info("%s: loading the model", label)
    batch = _BatchSynthesizer(requests, cache_key, label, is_stored)
    log_engine_device(f"{label}: the model", cache_key.settings)
    try:
        batch.load_engine()
    except Exception as error:
        reason = _log_failure(error, cache_key, next(iter(requests)).parent)
        logger.warning(append_log_path(f"{label}: {reason}"))
        cache_key.close(is_reproducible=lambda: False)
        return dict.fromkeys(requests, NOT_TRIED_PREFIX + reason)

    with closing(batch):
        # Sorting by key shuffles the requests, so that one sentence or tier that crashes the model
        # does not reach MAX_CONSECUTIVE_CRASHES.
        files = sorted(requests, key=lambda file: file.stem[-KEY_LENGTH:])
        batch.write_clips([file for file in files if file not in optional_files], label)
        batch.write_clips([file for file in files if file in optional_files], f"{label}, optional")
    return batch.failures


class _BatchSynthesizer:
    """The engine, the failures and the crash counts of one `synthesize_files` call."""

    def __init__(
        self,
        requests: dict[Path, Request],
        cache_key: SynthesisCacheKey,
        label: str,
        is_stored: Callable[[Path], bool],
    ) -> None:
        self._requests = requests
        self._cache_key = cache_key
        self._label = label
        self._is_stored = is_stored
        self._rate_limiter = RateLimiter(cache_key.settings)
        self._initial_digest = cache_key.digest
        self._prefetched: dict[Path, Audio | Exception] = {}
        self._first_written_file: Path | None = None
        self._consecutive_crash_count = 0
        self._abort_reason = ""
        self.failures: dict[Path, str] = {}
        self._crashed_files: list[Path] = []

    def load_engine(self) -> None:
        self._engine = open_engine(self._cache_key.settings, self._cache_key.weights)
        if self._cache_key.settings.share_seeds:
            self._engine.enable_caching()

    def close(self) -> None:
        self._engine.close()
        self._cache_key.close(self._is_reproducible)

    def write_clips(self, files: list[Path], label: str) -> None:
        """Write `files` in order, and then retry those on which the model crashed."""
        previous_crash_count = len(self._crashed_files)
        for [(file, next_file)] in iter_batches(list(zip_longest(files, files[1:])), 1, label):
            self._write_clip(file, next_file)
        # A crash may be unrelated to its clip, and would lower the pass rate of that clip's tier.
        crashed_files = self._crashed_files[previous_crash_count:]
        for [file] in iter_batches(crashed_files, 1, f"{label}, second try"):
            self._write_clip(file, None)

    def _write_clip(self, file: Path, next_file: Path | None) -> None:
        """Synthesize and write `file`, or add it to `failures`. `next_file` may be prefetched."""
        if self._is_redundant(file):
            return
        if self._abort_reason:
            self.failures.setdefault(file, NOT_TRIED_PREFIX + self._abort_reason)
            return
        result = self._prefetched.pop(file, None) or self._synthesize_clip(file)
        if isinstance(result, Exception):
            self.failures[file] = _log_failure(result, self._cache_key, file.parent)
        # The probes are sorted by cost. Prefetching `next_file` adds no synthesis call.
        self._cache_key.check_files(
            [
                partial(self._prefetch_clip, next_file),
                partial(self._synthesize_clip, file),
                self._reload_engine,
            ]
        )
        if isinstance(result, EngineUnavailableError):
            self._record_crash(file)
            return
        self._consecutive_crash_count = 0
        if isinstance(result, Audio) and not self._is_redundant(file):
            write_atomically(file, encode_wav(result))
            self.failures.pop(file, None)
            self._first_written_file = self._first_written_file or file

    def _is_redundant(self, file: Path) -> bool:
        return self._cache_key.digest != self._initial_digest and self._is_stored(file)

    def _synthesize_clip(self, file: Path) -> Audio | Exception:
        request = self._requests[file]
        self._rate_limiter.wait_for_slot(request.text)
        check_temp_space()
        try:
            return _collect_audio(self._engine.stream_audio(request))
        except Exception as error:
            return error

    def _prefetch_clip(self, file: Path | None) -> None:
        if file:
            self._prefetched[file] = self._synthesize_clip(file)

    def _reload_engine(self) -> None:
        self._engine.close()
        self.load_engine()

    def _is_reproducible(self) -> bool:
        """Return whether a reloaded model reproduces the first written clip byte for byte."""
        file = self._first_written_file
        if not file:
            return False
        try:
            self.load_engine()
        except ClipError:
            return False
        with closing(self._engine):
            result = self._synthesize_clip(file)
        return isinstance(result, Audio) and encode_wav(result) == file.read_bytes()

    def _record_crash(self, file: Path) -> None:
        self._crashed_files.append(file)
        self._consecutive_crash_count += 1
        crash_count = len(self._crashed_files)
        reason = self.failures[file].rstrip(".")
        event, action, remedy = "the model hung or died", "Restart", ""
        if self._cache_key.engine_class.uses_network:
            event, action = "the service was unavailable", "Failure"
            if reason.startswith(RATE_LIMIT):
                event, remedy = "the rate limit was exceeded", ". Set requests_per_minute"
        if self._consecutive_crash_count >= MAX_CONSECUTIVE_CRASHES:
            self._abort_reason = f"{event} {self._consecutive_crash_count} times in a row{remedy}"
        elif crash_count > self._cache_key.settings.max_restarts:
            self._abort_reason = f"{event} more than max_restarts ({crash_count - 1}) times{remedy}"
        action = (
            f"Aborting: {self._abort_reason}" if self._abort_reason else f"{action} {crash_count}"
        )
        logger.warning(append_log_path(f"{self._label}: {reason}. {action}"))


def _log_failure(error: Exception, cache_key: SynthesisCacheKey, output_directory: Path) -> str:
    """Log `error` and return it as a clip's failure reason, or raise if it must end the job."""
    if isinstance(error, change_detection.InputModifiedError):
        raise error
    change_detection.check_watched_files()
    reason = format_error_line(error)
    # A service's "no space left" error refers to the server's disk.
    raise_if_disk_full(output_directory, "" if cache_key.engine_class.uses_network else reason)
    if isinstance(cache_key.settings, ProcessSettings) and cache_key.settings.gpu:
        raise_if_gpu_unsupported(reason)
    is_expected = isinstance(error, ClipError | UserError)
    logger.debug("failed: %s", error, exc_info=None if is_expected else error)
    return reason


def _collect_audio(audio_stream: Iterable[Audio]) -> Audio:
    """Concatenate and validate the chunks. Raise ClipError once they exceed the size limit."""
    chunks = []
    frame_count = 0
    for chunk in audio_stream:
        chunks.append(chunk)
        frame_count += len(chunk.samples)
        check_audio_limits(frame_count, chunk.rate)
    return validate_audio(concatenate_chunks(chunks))
