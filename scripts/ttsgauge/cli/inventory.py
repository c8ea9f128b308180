"""The output of `ttsgauge list`, in a module of its own so that only that command imports it."""

from collections.abc import Iterable
from functools import cache
from importlib import metadata

from ttsgauge.asr import paraformer
from ttsgauge.asr.config import PARAFORMER, ParaformerConfig
from ttsgauge.asr.whisper import models as whisper
from ttsgauge.cache.model_weights import WeightSource
from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.engines.models.base import ModelEngine
from ttsgauge.engines.registry import get_engine_class, list_engine_names
from ttsgauge.judges.registry import JUDGES, get_judge_class
from ttsgauge.workers.environment import Environment

_NAME_WIDTH = 18


def describe_components() -> str:
    """Describe each engine, judge and recognizer with its default settings.

    The settings are constructed without validation, since building the validators is slow.
    """
    return "\n".join(
        [
            "Engines",
            *map(_describe_engine, list_engine_names()),
            "Judges",
            *map(_describe_judge, JUDGES),
            "Gate",
            *map(_describe_whisper, whisper.DEFAULT_MODELS),
            _describe_paraformer(),
        ]
    )


def _describe_engine(name: str) -> str:
    engine = get_engine_class(name)
    fields = engine.settings_model.model_fields
    settings = engine.settings_model.model_construct(engine=name)
    if issubclass(engine, ModelEngine):
        required_keys = list(engine.get_required_assets(settings))
    else:
        required_keys = [key for key in fields if key != "engine" and fields[key].is_required()]
    if required_keys:
        setup_steps = [f"{', '.join(map(repr, required_keys))} in the config"]
    else:
        problems = engine.find_missing_requirements(settings)
        setup_steps = [f"setting up ({problem})" for problem in problems]
    return _format_entry(
        name,
        engine.summary,
        engine.get_weight_source(settings),
        libraries=engine.libraries,
        environment=engine.get_environment(settings),
        setup_steps=setup_steps,
    )


def _describe_judge(name: str) -> str:
    judge = get_judge_class(name)
    weights = judge.get_weight_source(judge.settings_model.model_construct())
    return _format_entry(name, judge.summary, weights, libraries=judge.libraries)


def _describe_whisper(language: str) -> str:
    model = whisper.DEFAULT_MODELS[language]
    summary = f"Whisper {model}, the default for {LANGUAGE_NAMES[language]}"
    weights = whisper.get_whisper_weight_source(model)
    return _format_entry(language, summary, weights, libraries=whisper.LIBRARIES)


def _describe_paraformer() -> str:
    config = ParaformerConfig.model_construct()
    return _format_entry(
        PARAFORMER,
        "Paraformer, for Chinese",
        paraformer.get_weight_source(config.model),
        environment=paraformer.get_environment(config),
    )


def _format_entry(
    name: str,
    summary: str,
    weights: WeightSource | None,
    libraries: Iterable[str] = (),
    environment: Environment | None = None,
    setup_steps: Iterable[str] = (),
) -> str:
    if environment:
        requirements = [f"the environment in {environment.pinned_file}"]
    else:
        requirements = [
            f"the package {package}" for package in libraries if not _is_installed(package)
        ]
    requirements += setup_steps
    if weights and not weights.is_available_offline():
        requirements.append(f"a download of {weights.location}, made on first use")
    status = f"needs {'; '.join(requirements)}" if requirements else "ready"
    return f"  {name:{_NAME_WIDTH}}{summary}\n  {'':{_NAME_WIDTH}}{status}"


@cache
def _is_installed(distribution: str) -> bool:
    """Return whether `distribution` is installed, without parsing its metadata, which is slow."""
    return any(metadata.distributions(name=distribution))
