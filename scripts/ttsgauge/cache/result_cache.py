"""Run a model over clips, and cache each result under a digest of all its inputs."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ttsgauge.cache import change_detection
from ttsgauge.cache.result_database import open_database
from ttsgauge.cache.source_hash import compute_source_digest
from ttsgauge.core import audio
from ttsgauge.core.audio import Samples, read_speech
from ttsgauge.core.errors import ClipError
from ttsgauge.core.hashing import (
    AUDIO_LIBRARIES,
    compute_digest,
    compute_file_digest,
    get_package_versions,
)
from ttsgauge.core.logging import get_logger
from ttsgauge.core.progress import iter_batches, track_progress

logger = get_logger(__name__)


@dataclass(frozen=True)
class MemoryClip:
    """A clip that has no file. `speech` is what `read_speech` would return for it."""

    sha256: str
    speech: Samples = field(compare=False, repr=False)


@dataclass(frozen=True)
class DerivedClip:
    """A clip that is computed only at a cache miss. `sha256` digests all that determines it."""

    sha256: str
    compute_speech: Callable[[], Samples] = field(compare=False, repr=False)


AudioSource = str | MemoryClip | DerivedClip  # A string is the path of an audio file.
BatchModel = Callable[[list[Samples]], Sequence[bytes | ClipError]]
# It also gets each clip's source. Of several with identical audio, it gets any one.
type SourceModel[SourceT] = Callable[[list[Samples], list[SourceT]], Sequence[bytes | ClipError]]


def analyze_clips[SourceT: AudioSource](
    sources: Iterable[SourceT],
    load_model: Callable[[], BatchModel],
    *,
    cache_path: Path | None,
    model_key: str,
    batch_size: int,
    label: str,
) -> dict[SourceT, bytes | ClipError]:
    """Call `analyze_sources` for a model that needs only the audio."""

    def load_source_model() -> SourceModel[SourceT]:
        model = load_model()
        return lambda clips, _sources: model(clips)

    return analyze_sources(
        sources,
        load_source_model,
        cache_path=cache_path,
        model_key=model_key,
        batch_size=batch_size,
        label=label,
    )


def analyze_sources[SourceT: AudioSource](
    sources: Iterable[SourceT],
    load_model: Callable[[], SourceModel[SourceT]],
    *,
    cache_path: Path | None,
    model_key: str,
    batch_size: int,
    label: str,
) -> dict[SourceT, bytes | ClipError]:
    """Return the model's result for each source. Identical audio is analyzed once.

    `load_model` is called at the first cache miss. `model_key` must change with anything that
    changes the model's output. Errors are never cached, and with `cache_path=None` nothing is.
    Raise InputModifiedError if a file changes between its hashing and its decoding.
    """
    # The model's input depends on our decoding code and on the audio libraries.
    model_key = compute_digest(
        model_key, compute_source_digest(audio.__name__), get_package_versions(AUDIO_LIBRARIES)
    )
    keys = {
        source: _compute_key(source, model_key)
        for source in track_progress(list(sources), f"{label}, looking up")
    }
    get_model = cache(load_model)
    results: dict[str, bytes | ClipError] = {}
    with open_database(cache_path) if cache_path else nullcontext() as database:
        for key in keys.values():
            if database and (cached_value := database.get_value(key)) is not None:
                results[key] = cached_value
        pending_sources = {key: source for source, key in keys.items() if key not in results}
        logger.debug(f"{label}: {len(results)} stored, {len(pending_sources)} new")

        for batch_keys in iter_batches(list(pending_sources), batch_size, label):
            batch = {}
            for key in batch_keys:
                try:
                    batch[key] = load_speech(pending_sources[key])
                except ClipError as error:
                    results[key] = error
                if _compute_key(pending_sources[key], model_key) != key:
                    raise change_detection.InputModifiedError(pending_sources[key])
            if batch:
                outputs = get_model()(list(batch.values()), [pending_sources[k] for k in batch])
                results.update(zip(batch, outputs, strict=True))
            change_detection.check_watched_files()
            if database:
                database.put_values(
                    {key: value for key in batch if isinstance(value := results[key], bytes)}
                )
    return {source: results[key] for source, key in keys.items()}


def load_speech(source: AudioSource) -> Samples:
    """Return the 16 kHz samples of `source`. Raise ClipError if its file is unusable."""
    if isinstance(source, DerivedClip):
        return source.compute_speech()
    # A model may modify its input, and the next model must get the same samples.
    return source.speech.copy() if isinstance(source, MemoryClip) else read_speech(Path(source))


def _compute_key(source: AudioSource, model_key: str) -> str:
    if not isinstance(source, str):
        return compute_digest(model_key, source.sha256)
    try:
        return compute_digest(model_key, compute_file_digest(Path(source)))
    except OSError:
        return f"unreadable {source}"  # Decoding it reports the reason.
