"""The Python API, which docs/python.md describes.

It calls the library functions that the rules call, in the caller's process.
"""

import atexit
import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from ttsgauge.asr import cer
from ttsgauge.comparison.result import Comparison as Comparison
from ttsgauge.comparison.runs import compare_directories
from ttsgauge.core.errors import UserError as UserError
from ttsgauge.core.labels import resolve_language, validate_text
from ttsgauge.engines.settings import check_protocol_tiers
from ttsgauge.intensity import layout
from ttsgauge.intensity.api_results import Results as Results
from ttsgauge.intensity.clip_tables import import_clips
from ttsgauge.intensity.clips import FAILED
from ttsgauge.intensity.config import IntensityConfig, load_intensity_config
from ttsgauge.intensity.dataframe_manifest import SOURCE_NAME, import_dataframe
from ttsgauge.intensity.discovery.files import list_audio_files
from ttsgauge.intensity.discovery.manifest import build_directory_manifest, get_study_name
from ttsgauge.intensity.in_process import score_audio_tables
from ttsgauge.intensity.manifest import read_manifest
from ttsgauge.intensity.manifest_tiers import apply_protocol_tiers
from ttsgauge.intensity.model_cache import ModelCache
from ttsgauge.intensity.statistics import select_tested_clips
from ttsgauge.intensity.stored_results import read_report_data
from ttsgauge.io.text import ENCODING, normalize_encoding
from ttsgauge.judges.registry import JUDGES, get_judge_class

type PathLike = str | os.PathLike[str]

DEFAULT_ASR = "default"

_models = ModelCache()
_models_lock = threading.RLock()  # The models are not thread-safe.


def score_clips(
    clips: PathLike | pd.DataFrame,
    *,
    judges: Sequence[str] | None = None,
    asr: PathLike | None = DEFAULT_ASR,
    max_cer: float | None = None,
    decoding: str | None = None,
    asr_python: PathLike | None = None,
    language: str | None = None,
    scales: PathLike | None = None,
    raw: bool = False,
    arousal_model: PathLike | None = None,
    encoding: str | None = None,
    primary_judge: str | None = None,
    protocol_tiers: Sequence[float] | None = None,
    quality: bool = False,
    speaker_model: PathLike | None = None,
    judge_settings: Mapping[str, Mapping[str, object]] | None = None,
    gpu: bool = True,
    verbose: bool = False,
) -> Results:
    """Test existing clips as `ttsgauge score` does, in this process and without writing files.

    Args:
        clips: The path of a manifest, or a DataFrame with its columns. In a DataFrame, an `audio`
            column of (samples, sample_rate) may replace `file`.
        judges: The judges' names. The default is ra, graded and loudness.
        asr: The gate's recognizer: a Whisper size, name or directory, or "paraformer-zh".
            "default" selects one for each language, and None turns the gate off.
        max_cer: The highest character error rate that passes the gate. The default is 0.15.
        decoding: Whisper's decoding, "fast" (the default) or "full".
        asr_python: The interpreter of Paraformer's environment.
        language: "en" (the default) or "zh", for rows with neither a language nor a text.
        scales: A directory of scales, in place of the shipped ones.
        raw: Score `ra` without level matching.
        arousal_model: The Hugging Face name or directory of the `arousal` judge's model.
        encoding: The encoding of a manifest file that is not UTF-8.
        primary_judge: The verdicts' judge. The default is `graded`, else `ra`, else the first.
        protocol_tiers: The levels that are weak, medium and strong. The default is the lowest, the
            middle and the highest.
        quality: Also measure predicted MOS, speaker similarity, F0, speaking rate and loudness.
        speaker_model: The Hugging Face name or directory of an x-vector speaker encoder, in place
            of Resemblyzer. It implies `quality`.
        judge_settings: Each judge's section of the config, by name.
        gpu: Whether models may use a GPU.
        verbose: Log progress to stderr.

    Raises:
        UserError: An option or a row is invalid, or a model cannot be loaded. An unusable clip is
            not an error: its row gets the status "failed", and a warning is issued.
    """
    if not isinstance(asr, str | os.PathLike | None):
        raise UserError(f"asr is {asr!r}. Pass a model's name, or None to turn the gate off.")
    judge_settings = judge_settings or {}
    _check_judge_settings(judge_settings, raw)
    gate = {
        "enabled": asr is not None,
        "model": None if asr == DEFAULT_ASR else asr,
        "max_cer": max_cer,
        "decoding": decoding,
        "gpu": gpu,
        "paraformer": {"python": asr_python},
    }
    study_name = SOURCE_NAME
    if isinstance(clips, str | os.PathLike):
        study_name = get_study_name(Path(clips).expanduser()) or study_name
    config_values = {
        "study": study_name,
        "results": os.devnull,
        "judges": judges.split(",") if isinstance(judges, str) else judges,
        "primary_judge": primary_judge,
        "language": language,
        "scales": scales,
        "gate": gate,
        "quality": {
            "enabled": True if speaker_model else quality,
            "speaker_model": speaker_model,
            "gpu": gpu,
        },
    }
    sections: dict[str, dict[str, object]] = {
        "ra": {"level_match": not raw},
        "arousal": {"model": arousal_model},
    }
    config = _load_config(config_values, sections, judge_settings, gpu)
    with _models_lock, _isolate_process_state(verbose):
        audio_tables = _import_clips(clips, config, encoding, _parse_protocol_tiers(protocol_tiers))
        with _isolate_torch_if_used(config):
            report_data = score_audio_tables(audio_tables, config, _models)
    _warn_of_failed_clips(report_data.results.clips)
    return Results(report_data)


def find_clips(directory: PathLike, *patterns: str, texts: PathLike | None = None) -> pd.DataFrame:
    """Build a manifest for `score_clips` from file names, as `ttsgauge score --pattern` does.

    `texts` is a list of the sentences, in place of .txt or .lab files beside the clips. Issue a
    warning for skipped files, and raise UserError if none matches or a label is uncertain.
    """
    audio_files = list_audio_files(Path(directory).expanduser())
    texts_path = Path(texts).expanduser() if texts else None
    manifest = build_directory_manifest(audio_files, patterns, texts_path)
    if messages := manifest.list_warnings():
        warnings.warn("\n".join(messages), stacklevel=2)
    return pd.DataFrame(manifest.list_rows())


def load_results(directory: PathLike = "results") -> Results:
    """Read the results of a finished intensity test. Raise UserError if a file is missing."""
    directory = Path(directory).expanduser()
    report_data = read_report_data(directory)
    table_path = directory / layout.TABLE_FILE
    return Results(
        report_data, table_path.read_text(encoding="utf-8") if table_path.is_file() else ""
    )


def compare_runs(
    run_a: PathLike,
    run_b: PathLike | None = None,
    *,
    budgets: Mapping[str, float | str] | None = None,
    pairs: Sequence[tuple[str, str]] = (),
    metrics: Sequence[str] = (),
    suite: str | None = None,
    judge: str | None = None,
    drift: float | str | None = None,
) -> Comparison:
    """Return the paired differences B - A, as `ttsgauge compare` does, without writing files.

    Args:
        run_a: The results directory of the baseline.
        run_b: That of the new run. Without it, the vendors or systems of `run_a` are compared.
        budgets: How much worse B may be, by metric: a number in its unit, or such as "10%".
            The tail of a time is a metric too, such as "first_chunk_ms.p90".
        pairs: The names (in A, in B) to compare. The default is those that are equal.
        metrics: The metrics' names. The default is each suite's main ones.
        suite: "intensity", "latency" or "dialogue". The default is all that both runs have.
        judge: The judge of the accuracies and the span. The default is as in the main table.
        drift: The most by which the runs' times differ by chance, in ms or such as "5%". The
            default is 5 ms or 1% (5% for local engines), or what the runs show if that is more.

    Raises:
        UserError: An option is invalid, a run cannot be read, or the runs have nothing in common.
    """
    if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
        raise UserError(f"pairs is {pairs!r}. Pass a list such as [('old', 'new')].")
    return compare_directories(
        Path(run_a).expanduser(),
        None if run_b is None else Path(run_b).expanduser(),
        budgets=budgets,
        name_pairs=[(name_a, name_b) for name_a, name_b in pairs],
        metric_names=metrics.split(",") if isinstance(metrics, str) else metrics,
        suite=suite,
        judge=judge,
        drift=drift,
    )


def compute_cer(reference: str, transcript: str, language: str | None = None) -> float:
    """Return the character error rate that the gate compares with `max_cer`. It can exceed 1.

    Both texts are converted to their spoken forms first (docs/cer.md). `language` is "en" or "zh",
    and defaults to that of the dominant script in `reference`. Raise UserError for another
    language, or if `reference` has no words.
    """
    for name, text in (("reference", reference), ("transcript", transcript)):
        if not isinstance(text, str):
            raise UserError(f"{name} is {text!r}. Pass a string.")
    try:
        reference = validate_text(reference)
        language = resolve_language(language or "", reference, "en")
    except ValueError as error:
        raise UserError(str(error)) from None
    rate = cer.compute_cer(reference, transcript, language)
    if rate is None:
        raise UserError(f"reference {reference!r} has no words. Pass the text that was spoken.")
    return rate


@atexit.register
def unload_models() -> None:
    """Release the models that `score_clips` keeps loaded. The next call loads them again."""
    with _models_lock:
        _models.unload_models()


def _check_judge_settings(judge_settings: Mapping[str, Mapping[str, object]], raw: bool) -> None:
    for judge, section in judge_settings.items():
        if judge not in JUDGES:
            choices = ", ".join(JUDGES)
            raise UserError(f"judge_settings: '{judge}' is no judge. Use one of: {choices}.")
        if not isinstance(section, Mapping):
            raise UserError(f"judge_settings: '{judge}' is {section!r}. Pass a dict of its keys.")
    if raw and judge_settings.get("ra", {}).get("level_match"):
        raise UserError("raw=True contradicts level_match in judge_settings. Remove one.")


def _parse_protocol_tiers(levels: Sequence[float] | None) -> list[float] | None:
    try:
        # Parsed as a DataFrame's cells are, so that a float32 0.1 equals 0.1.
        return None if levels is None else check_protocol_tiers([float(str(x)) for x in levels])
    except (TypeError, ValueError) as error:
        raise UserError(f"protocol_tiers: {error} Pass numbers such as [0.5, 0.75, 1].") from None


def _load_config(
    config_values: dict[str, Any],
    sections: dict[str, dict[str, object]],
    judge_settings: Mapping[str, Mapping[str, object]],
    gpu: bool,
) -> IntensityConfig:
    """Validate `config_values`, after merging `gpu`, `sections` and `judge_settings` into it."""
    for judge in JUDGES:
        has_gpu_setting = "gpu" in get_judge_class(judge).settings_model.model_fields
        defaults = {"gpu": False} if has_gpu_setting and not gpu else {}
        config_values[judge] = {
            **defaults,
            **sections.get(judge, {}),
            **judge_settings.get(judge, {}),
        }
    return load_intensity_config(_to_config_value(config_values))


def _to_config_value(value: Any) -> Any:
    """Convert paths to strings and sequences to lists, and omit the keys whose value is None."""
    if isinstance(value, Mapping):
        return {key: _to_config_value(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return list(map(_to_config_value, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@contextmanager
def _isolate_process_state(verbose: bool) -> Iterator[None]:
    """Silence progress unless `verbose`, and remove the variables that imported libraries set."""
    logger = logging.getLogger("ttsgauge")
    initial_level, initial_variables = logger.level, set(os.environ)
    if not verbose:
        logger.setLevel(max(initial_level, logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(initial_level)
        for name in os.environ.keys() - initial_variables:
            del os.environ[name]


def _isolate_torch_if_used(config: IntensityConfig) -> AbstractContextManager[None]:
    libraries = {name for judge in config.judges for name in get_judge_class(judge).libraries}
    uses_torch = config.gate.enabled or config.get_quality() or "torch" in libraries
    if not (uses_torch or "torch" in sys.modules):
        return nullcontext()
    from ttsgauge.workers.torch_state import isolate_torch_state

    return isolate_torch_state()


def _import_clips(
    clips: PathLike | pd.DataFrame,
    config: IntensityConfig,
    encoding: str | None,
    protocol_tiers: list[float] | None,
) -> list[pd.DataFrame]:
    """Return each system's audio table."""
    if isinstance(clips, pd.DataFrame):
        tables = import_dataframe(clips, config.language, config.gate.enabled, protocol_tiers)
        return list(tables.values())
    if not isinstance(clips, str | os.PathLike):
        raise UserError(
            f"clips is a {type(clips).__name__}. Pass the path of a manifest, or a DataFrame."
        )
    try:
        encoding = normalize_encoding(encoding) if encoding else None
    except ValueError as error:
        raise UserError(f"encoding: {error}") from None
    with ENCODING.set(encoding):
        path = Path(clips).expanduser().absolute()
        manifest = read_manifest(path, config.language, config.gate.enabled)
    manifest = apply_protocol_tiers(manifest, protocol_tiers)
    return [import_clips(system, system_clips) for system, system_clips in manifest.items()]


def _warn_of_failed_clips(clips: pd.DataFrame) -> None:
    failed_clips = clips[clips["status"] == FAILED]
    if failed_clips.empty:
        return
    example = failed_clips.iloc[0]
    has_tested_failure = not select_tested_clips(failed_clips).empty
    consequence = ", which lowers the pass rate" if has_tested_failure else ""
    labels = ", ".join(filter(None, example[["system", "emotion", "tier", "speaker", "sentence"]]))
    warnings.warn(
        f"{len(failed_clips)} of {len(clips)} clips failed{consequence}. The first "
        f"is {example['file'] or f'({labels})'}: {example['reason']}. Correct or remove them; the "
        "'reason' column of results.clips has each cause.",
        stacklevel=3,
    )
