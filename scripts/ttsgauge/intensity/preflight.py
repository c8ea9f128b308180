"""Find what the intensity test's jobs lack, before any of them runs."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.corpora.base import TRAIN
from ttsgauge.intensity.plan import select_sentences_and_references
from ttsgauge.intensity.systems import ManifestSystem, SynthesizedSystem
from ttsgauge.io.config_problems import Problem
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.quality.config import CPU_SETTING, DEVICE_TITLE
from ttsgauge.suite import (
    DeviceCheck,
    JobSet,
    create_recognizer_checks,
    create_system_checks,
    find_recognizer_problems,
)
from ttsgauge.workers.gpu import DeviceRequest

if TYPE_CHECKING:
    from ttsgauge.intensity.suite import IntensitySuite


def find_missing_files(suite: IntensitySuite, uses_conda: bool) -> Iterator[Problem]:
    yield from _find_missing_corpus(suite)
    yield from find_recognizer_problems(suite.recognizers.values(), uses_conda)
    for system in suite.systems.values():
        yield from _find_missing_system_files(system, uses_conda)


def find_problems(suite: IntensitySuite, jobs: JobSet, uses_conda: bool) -> Iterator[Problem]:
    system_keys = jobs.select_values("system", suite.systems, "synthesize", "import_clips")
    systems = [suite.systems[key] for key in system_keys]
    fitted_languages = _select_fitted_languages(suite, jobs)
    reads_corpus = (
        fitted_languages
        or jobs.needs_check("index_corpus")
        or any(isinstance(system, SynthesizedSystem) and system.uses_corpus for system in systems)
    )
    corpus_problems = _find_corpus_problems(suite) if reads_corpus else []
    yield from corpus_problems or _find_training_problems(suite, fitted_languages)
    for system in systems:
        yield from _find_missing_system_files(system, uses_conda)
        if isinstance(system, SynthesizedSystem) and not (corpus_problems and system.uses_corpus):
            yield from system.find_connection_problems()
            yield from _find_input_problems(suite, system)
    transcribed_keys = jobs.select_values("system", suite.systems, "transcribe")
    yield from find_recognizer_problems(suite.get_recognizers(*transcribed_keys), uses_conda)


def list_device_checks(suite: IntensitySuite, jobs: JobSet) -> Iterator[DeviceCheck]:
    synthesized_keys = jobs.select_values("system", suite.synthesized, "synthesize")
    yield from create_system_checks(suite.synthesized[key] for key in synthesized_keys)
    transcribed_keys = jobs.select_values("system", suite.systems, "transcribe")
    yield from create_recognizer_checks(suite.get_recognizers(*transcribed_keys))
    judge_rules = ("judge_clips", "fit_scale", "validate_judge")
    for judge in jobs.select_values("judge", suite.judges, *judge_rules):
        if suite.config.get_judge_settings(judge).requests_gpu:
            title, python = get_judge_class(judge).title, Path(sys.executable)
            yield DeviceCheck(["judges"], DeviceRequest(title, True, python, f"{judge}.gpu: false"))
    if suite.quality and jobs.needs_check("measure_quality"):
        request = DeviceRequest(DEVICE_TITLE, suite.quality.gpu, Path(sys.executable), CPU_SETTING)
        yield DeviceCheck(["quality"], request)


def _select_fitted_languages(suite: IntensitySuite, jobs: JobSet) -> list[str]:
    if not suite.fits_scales:
        return []
    if suite.is_trial:
        # A trial fits no scale, but must not accept a corpus on which the study would fail.
        return suite.languages
    return jobs.select_values("language", suite.languages, "fit_scale")


def _find_missing_corpus(suite: IntensitySuite) -> list[Problem]:
    if not suite.corpus or suite.corpus.path.exists():
        return []
    assert suite.config.corpus
    path = suite.config.corpus.path
    return [(["corpus", "path"], f"{path} does not exist. {suite.corpus.download_instructions}")]


def _find_corpus_problems(suite: IntensitySuite) -> list[Problem]:
    if problems := _find_missing_corpus(suite):
        return problems
    try:
        if suite.corpus:
            _ = suite.corpus_index
    except (UserError, OSError) as error:
        return [(["corpus", "path"], line) for line in str(error).splitlines()]
    return []


def _find_training_problems(suite: IntensitySuite, languages: list[str]) -> Iterator[Problem]:
    judges = map(get_judge_class, suite.config.judges)
    if not (languages and any(judge.needs_ranker and not judge.fits_levels for judge in judges)):
        return
    from ttsgauge.judges.scales.fitting import select_fitting_clips
    from ttsgauge.judges.scales.training import MIN_CLIPS

    for language in languages:
        corpus_language, clips = select_fitting_clips(suite.corpus_index, language, [])
        if (clips["split"] == TRAIN).sum() < MIN_CLIPS:
            message = (
                f"the corpus has fewer than {MIN_CLIPS} neutral {LANGUAGE_NAMES[corpus_language]} "
                "clips in its training split, so no scale can be fitted. Restore them."
            )
            yield ["corpus"], message


def _find_missing_system_files(
    system: SynthesizedSystem | ManifestSystem, uses_conda: bool
) -> Iterator[Problem]:
    if isinstance(system, SynthesizedSystem):
        yield from system.find_missing_files(uses_conda)
    elif not system.manifest_path.is_file():
        message = f"there is no file {system.settings.manifest}. Check the path."
        yield ["systems", system.settings.get_entry_name(system.name), "manifest"], message


def _find_input_problems(suite: IntensitySuite, system: SynthesizedSystem) -> Iterator[Problem]:
    """Select the system's sentences and references, as its job will, and report a failure."""
    if not system.has_reference_files:
        return
    try:
        corpus_index = suite.corpus_index if system.uses_corpus else None
        select_sentences_and_references(
            system.settings, system.sentences, system.corpus_speaker, corpus_index
        )
    except UserError as error:
        yield (
            ["corpus"] if system.settings.references is None else system.key_path,
            str(error),
        )
