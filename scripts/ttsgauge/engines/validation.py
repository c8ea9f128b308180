"""Validate an engine's settings: first against its model, then against what it can synthesize."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator, ValidationError
from pydantic_core import PydanticUndefined

from ttsgauge.core.credentials import (
    mask_literal_credentials,
    register_config_secrets,
    reject_literal_credentials,
)
from ttsgauge.core.errors import KeyPath
from ttsgauge.core.labels import LANGUAGE_NAMES, NEUTRAL, parse_emotion
from ttsgauge.engines.knobs import check_tiers, list_knob_points
from ttsgauge.engines.references import get_configured_references, list_reference_emotions
from ttsgauge.engines.registry import get_engine_class, list_engine_names
from ttsgauge.engines.settings import EngineSettings, SystemSettings
from ttsgauge.io.config_model import normalize_choice, normalize_keys
from ttsgauge.io.config_problems import (
    Problem,
    build_user_error,
    build_validation_error,
    describe_unknown_key,
    list_problems,
)
from ttsgauge.io.config_types import Choices


class _UnknownEngineSettings(EngineSettings):
    engine: Annotated[str, Choices(list_engine_names)]


def parse_system_settings(
    values: Any, other_keys: Collection[str] = (), suggested_keys: Collection[str] = ()
) -> EngineSettings:
    """Validate a system that has an engine, as a pydantic validator: raise ValidationError.

    If `engine` is missing or unknown, `other_keys` are not reported, since another kind of system
    accepts them. `suggested_keys` are those that the caller has consumed, for a misspelled one.
    """
    return _parse_settings(
        values, other_keys, rejected_keys=["optional"], suggested_keys=suggested_keys
    )


def _parse_vendor_settings(values: Any) -> EngineSettings:
    settings = _parse_settings(values)
    return settings.model_copy(update={"optional": bool(settings.optional)})


def _add_engine_names(vendors: Any) -> Any:
    """Set `engine` for each vendor that omits it and is named after an engine."""
    if not isinstance(vendors, dict):
        return vendors
    named_vendors = dict(vendors)
    for name, values in vendors.items():
        if name.lower() in list_engine_names() and isinstance(values, dict | None):
            values = values or {}
            if "engine" not in EngineSettings.normalize_keys(values):
                named_vendors[name] = {"engine": name.lower(), **values}
    return named_vendors


# The type of `latency.vendors`. Each value is an instance of its engine's settings model.
Vendors = Annotated[
    dict[str, Annotated[EngineSettings, PlainValidator(_parse_vendor_settings)]],
    BeforeValidator(_add_engine_names),
]


def validate_speaker_settings(
    values: Mapping[str, Any], format_location: Callable[[KeyPath], str]
) -> EngineSettings:
    """Validate an engine's settings from a separate file, as those of a latency vendor.

    Raise UserError, with `format_location(keys)` as the prefix of each problem.
    """
    register_config_secrets(dict(values))  # A message about an invalid value quotes it.
    try:
        return resolve_vendor(_parse_vendor_settings(dict(values)), default_emotion="angry")
    except ValidationError as error:
        raise build_user_error(list_problems(error), format_location) from None
    except ValueError as error:
        raise build_user_error([((), str(error))], format_location) from None


def resolve_vendor(vendor: EngineSettings, default_emotion: str) -> EngineSettings:
    """Return `vendor` with one emotion and normalized references, or raise ValueError.

    `default_emotion` applies if it has tiers but no emotions. A disabled vendor is not checked.
    """
    if vendor.emotions is None:
        vendor = vendor.replace_fields(
            emotions=[NEUTRAL if vendor.tiers is None else default_emotion]
        )
    if not vendor.enabled:
        return mask_disabled_settings(vendor)
    vendor = vendor.replace_fields(emotions=[parse_emotion(vendor.get_emotions()[0])])
    engine_class = get_engine_class(vendor.engine)
    languages = (
        [vendor.language] if vendor.language else engine_class.get_supported_languages(vendor)
    )
    for language in languages:
        check_engine_settings(vendor.replace_fields(language=language))
    if vendor.references is None and engine_class.get_reference_requirements(vendor):
        vendor = vendor.replace_fields(references={})
    vendor = resolve_references(vendor)
    reject_literal_credentials(vendor.to_dict())
    return vendor


def check_engine_settings(settings: EngineSettings) -> None:
    """Raise ValueError if the engine does not support the tiers, language and emotions."""
    check_tiers(settings)
    engine_class = get_engine_class(settings.engine)
    engine_class.get_weight_source(settings)
    languages = engine_class.get_supported_languages(settings)
    if settings.language not in languages:
        language_names = " and ".join(LANGUAGE_NAMES[language] for language in languages)
        raise ValueError(
            f"the engine supports only {language_names or 'other languages'}, "
            f"not '{settings.language}'. Change language or voice."
        )
    knobs = [knob for _, knob in list_knob_points(settings)]
    engine_class.check_settings(settings, knobs, settings.get_emotions())


def resolve_references(settings: EngineSettings) -> EngineSettings:
    """Return `settings` with `references` keyed by canonical emotion.

    Raise ValueError if the engine takes no references, or if a clip or transcript is missing.
    """
    if settings.references is None:
        return settings
    requirements = get_engine_class(settings.engine).get_reference_requirements(settings)
    if not requirements:
        raise ValueError(
            f"engine '{settings.engine}' imitates no speech with these settings. Remove references."
        )
    settings = settings.replace_fields(
        references={parse_emotion(label): entry for label, entry in settings.references.items()}
    )
    emotions = list_reference_emotions(requirements, settings.get_emotions())
    references = get_configured_references(settings)
    if missing_emotions := [emotion for emotion in emotions if emotion not in references]:
        raise ValueError(f"references has no clip for {', '.join(missing_emotions)}. Add one.")
    for emotion in emotions:
        _, transcript = references[emotion]
        if requirements.text and not transcript:
            raise ValueError(
                f"references.{emotion} has no transcript, which the engine requires. "
                f"Write {emotion}: {{file: ..., text: ...}}."
            )
    return settings


def mask_disabled_settings[T: SystemSettings](settings: T) -> T:
    """Mask the literal credentials of a disabled system, which is recorded but never checked."""
    values = settings.to_dict()
    masked_values = mask_literal_credentials(values)
    return settings.replace_fields(
        **{key: value for key, value in masked_values.items() if value != values[key]}
    )


def _parse_settings(
    values: Any,
    other_keys: Collection[str] = (),
    rejected_keys: Collection[str] = (),
    suggested_keys: Collection[str] = (),
) -> EngineSettings:
    if isinstance(values, EngineSettings) or not isinstance(values, dict):
        return EngineSettings.model_validate(values)
    engine_name = EngineSettings.normalize_keys(values).get("engine")
    engine_name = normalize_choice(engine_name, list_engine_names())
    model: type[EngineSettings]
    if engine_name in list_engine_names():
        model = get_engine_class(engine_name).settings_model
        known_keys = list(model.model_fields)
    else:
        # Until the engine is known, a key that any engine accepts is not reported.
        model = _UnknownEngineSettings
        known_keys = list(other_keys)
        for registered_name in list_engine_names():
            known_keys += get_engine_class(registered_name).settings_model.model_fields
    known_keys = [key for key in known_keys if key not in rejected_keys]
    values = normalize_keys(values, known_keys)
    problems: list[Problem] = [
        ([key], describe_unknown_key(key, [*known_keys, *suggested_keys]))
        for key in values
        if key not in known_keys
    ]
    values = {
        key: engine_name if key == "engine" else value
        for key, value in values.items()
        if key in known_keys and key in model.model_fields
    }
    try:
        settings = model.model_validate(_get_overridden_defaults(model) | values)
    except ValidationError as error:
        problems += list_problems(error)
    if problems:
        raise build_validation_error(model.__name__, problems)
    return settings


def _get_overridden_defaults(model: type[EngineSettings]) -> dict[str, Any]:
    """Return the engine's defaults for common keys, e.g. `tiers`, which are listed first."""
    field_names = [
        field_name
        for base_class in reversed(model.__mro__)
        if issubclass(base_class, EngineSettings) and base_class is not EngineSettings
        for field_name in inspect.get_annotations(base_class)
        if field_name in EngineSettings.model_fields
    ]
    defaults = {field_name: model.model_fields[field_name].default for field_name in field_names}
    return {
        field_name: value
        for field_name, value in defaults.items()
        if value not in (None, PydanticUndefined)
    }
