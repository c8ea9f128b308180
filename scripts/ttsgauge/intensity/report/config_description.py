"""Derive a `StudyDescription` from the config, whose modules the report jobs need not import."""

from collections.abc import Iterable
from dataclasses import replace

from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.corpora import CORPORA
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.settings import EngineSettings, SystemOrigin
from ttsgauge.intensity.config import AnySystemSettings, IntensityConfig
from ttsgauge.intensity.report.description import (
    StudyDescription,
    SweepDescription,
    SystemDescription,
)
from ttsgauge.intensity.unmeasured import find_published_reference, list_unmeasured_systems


def describe_study(config: IntensityConfig, languages: Iterable[str]) -> StudyDescription:
    """Describe the study of the resolved `config`, whose clips are in `languages`."""
    gated_languages = sorted(languages) if config.gate.enabled else []
    quality = config.get_quality()
    return StudyDescription(
        name=config.study,
        judges=config.judges,
        primary_judge=config.primary_judge,
        fine_tuned_judges=config.list_fine_tuned_judges(),
        systems={
            name: replace(
                describe_origin(_describe_system(settings, config), settings.expanded_from),
                is_highlighted=settings.highlight,
                reference=find_published_reference(name, config),
            )
            for name, settings in config.systems.items()
            if settings.enabled
        },
        unmeasured=list_unmeasured_systems(config),
        recognizers={
            language: RecognizerSpec.from_gate(config.gate, language).title
            for language in gated_languages
        },
        max_cer=config.gate.max_cer,
        seed=config.seed,
        has_custom_sentences=config.sentences is not None,
        corpus_title=CORPORA[config.corpus.type].title if config.corpus else "",
        quality_models=quality.get_model_titles() if quality else {},
    )


def describe_origin(
    description: SystemDescription, origin: SystemOrigin | None
) -> SystemDescription:
    """Return `description` with the entry, language and sweep point of `origin`."""
    if not origin:
        return description
    sweep = None
    if point := origin.point:
        sweep = SweepDescription(point.setting, point.label, point.axis, point.position)
    return replace(
        description, entry=origin.entry, entry_language=origin.language or "", sweep=sweep
    )


def _describe_system(settings: AnySystemSettings, config: IntensityConfig) -> SystemDescription:
    if not isinstance(settings, EngineSettings):
        return SystemDescription(settings.group, settings.control)
    engine_class = get_engine_class(settings.engine)
    caveats = [engine_class.get_caveat(settings)]
    needs_references = engine_class.get_reference_requirements(settings) is not None
    if needs_references and settings.references is None:
        speaker = config.get_corpus_speaker(settings.get_language())
        caveats.append(f"Its references are training clips of the speaker {speaker}.")
    return SystemDescription(
        settings.group,
        settings.control,
        knob_name=getattr(settings, "knob", None) or engine_class.knob_name,
        caveat=" ".join(filter(None, caveats)),
        engine=settings.engine,
        share_seeds=bool(settings.share_seeds),
    )
