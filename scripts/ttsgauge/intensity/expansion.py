"""Expand a system entry with a sweep or several languages into ordinary systems."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import Field, ValidationError

from ttsgauge.core.errors import KeyPath
from ttsgauge.engines.settings import SystemOrigin, SystemSettings
from ttsgauge.intensity.sweep_points import SweepConfig, SweepValue
from ttsgauge.io.config_model import ConfigModel, normalize_keys
from ttsgauge.io.config_problems import Problem, build_validation_error, list_problems
from ttsgauge.io.config_types import Language, Unique

Languages = Annotated[list[Language], Field(min_length=1), Unique]

# `by_language` changes single keys of these. It replaces any other setting whole, so that one
# language's references or wordings never fill the gaps of another's.
_MERGED_KEYS = ("options", "env", "extra_body", "additions")
_ENTRY_WIDE_KEYS = ("language", "by_language", "enabled", "expanded_from")


class EntryKeys(ConfigModel):
    """The keys that make several systems of one entry."""

    language: Language | Languages | None = None
    by_language: dict[Language, dict[str, Any]] = Field(default={})
    sweep: SweepConfig | None = None

    def list_languages(self) -> list[Language]:
        if isinstance(self.language, list):
            return self.language
        return [self.language] if self.language else []


class _Variant(NamedTuple):
    name: str
    values: dict[str, Any]
    # The key path in the entry of each setting that was not written at the entry's top level.
    sources: dict[str, KeyPath]


def distribute_languages(config: dict[str, Any]) -> dict[str, Any]:
    """Give a top-level list of languages to each entry without its own, and keep the first."""
    languages, entries = config.get("language"), config.get("systems", {})
    if not (languages and isinstance(languages, list) and isinstance(entries, dict)):
        return config
    config = config | {"language": languages[0]}
    for name, entry in entries.items():
        if isinstance(entry, dict) and "language" not in EntryKeys.normalize_keys(entry):
            config["systems"] = config["systems"] | {name: entry | {"language": languages}}
    return config


def expand_entries[T: SystemSettings](
    entries: dict[str, Any], parse_system: Callable[[Any], T]
) -> dict[str, T]:
    """Return the systems of `entries` by name, as a pydantic validator: raise ValidationError."""
    systems: dict[str, T] = {}
    problems: list[Problem] = []
    for entry_name, entry in entries.items():
        entry_problems: list[Problem] = []
        for variant in _list_variants(entry_name, entry, entry_problems):
            if variant.name in systems:
                message = f"two systems would be named '{variant.name}'. Rename an entry or point."
                entry_problems.append(((), message))
            try:
                systems[variant.name] = parse_system(variant.values)
            except ValidationError as error:
                entry_problems += [
                    (variant.sources.get(str(keys[0]), keys) if keys else keys, message)
                    for keys, message in list_problems(error)
                ]
        problems += [((entry_name, *keys), message) for keys, message in entry_problems]
    if problems:
        raise build_validation_error("systems", problems)
    return systems


def _list_variants(entry_name: str, entry: Any, problems: list[Problem]) -> list[_Variant]:
    if not isinstance(entry, dict):
        return [_Variant(entry_name, entry, {})]
    values = normalize_keys(entry, [*EntryKeys.model_fields, "enabled", "workdir"])
    is_single = values.keys().isdisjoint(["sweep", "by_language"])
    if is_single and not isinstance(values.get("language"), list):
        return [_Variant(entry_name, entry, {})]
    try:
        entry_keys = EntryKeys.model_validate(
            {key: values.pop(key) for key in EntryKeys.model_fields if key in values}
        )
        _check_overrides(entry_keys)
        return list(_iter_variants(entry_name, values, entry_keys))
    except ValidationError as error:
        problems += list_problems(error)
        return []


def _check_overrides(entry_keys: EntryKeys) -> None:
    problems: list[Problem] = []
    if entry_keys.by_language and not entry_keys.language:
        problems.append((["by_language"], "this needs `language`, as in language: [en, zh]."))
    for language, overrides in entry_keys.by_language.items():
        for key in normalize_keys(overrides, [*_ENTRY_WIDE_KEYS, "sentences"]):
            if key == "sentences":
                message = (
                    "all systems share the sentences. Write sentences: {en: ..., zh: ...} at the "
                    "top level."
                )
                problems.append((["by_language", language, key], message))
            elif key in _ENTRY_WIDE_KEYS:
                message = f"'{key}' applies to the whole entry. Move it up."
                problems.append((["by_language", language, key], message))
    if problems:
        raise build_validation_error(EntryKeys.__name__, problems)


def _iter_variants(
    entry_name: str, values: dict[str, Any], entry_keys: EntryKeys
) -> Iterator[_Variant]:
    """Yield a variant for each language and point. A disabled entry has only one."""
    is_enabled = str(values.get("enabled")).lower() != "false"
    languages: list[Language | None] = [*entry_keys.list_languages()] or [None]
    languages = languages if is_enabled else languages[:1]
    for language in languages:
        overrides = entry_keys.by_language.get(language, {}) if language else {}
        language_values = _merge_overrides(values, overrides)
        sources: dict[str, KeyPath] = {
            key: ["by_language", str(language), key] for key in overrides
        }
        if language:
            language_values["language"] = language
        origin = SystemOrigin(entry=entry_name)
        if len(languages) > 1:
            origin = origin.replace_fields(language=language)
        sweep_keys = sources.get("sweep", ["sweep"])
        try:
            sweep = entry_keys.sweep
            if "sweep" in language_values:
                sweep = SweepConfig.model_validate(language_values.pop("sweep"))
            points = list(_apply_sweep(language_values, sweep, origin, is_enabled))
        except ValueError as error:
            problems = list_problems(error) if isinstance(error, ValidationError) else None
            raise build_validation_error(
                EntryKeys.__name__,
                [([*sweep_keys, *keys], text) for keys, text in problems or [((), str(error))]],
            ) from None
        if sweep and sweep.setting and "." not in sweep.setting:
            sources[sweep.setting] = sweep_keys
        for point_origin, point_values in points:
            name = point_origin.format_system_name()
            if name != entry_name:
                point_values["expanded_from"] = point_origin.to_dict()
            yield _Variant(name, point_values, sources)


def _apply_sweep(
    values: dict[str, Any], sweep: SweepConfig | None, origin: SystemOrigin, is_enabled: bool
) -> Iterator[tuple[SystemOrigin, dict[str, Any]]]:
    if not sweep:
        yield origin, values
    elif not is_enabled:
        yield origin, sweep.apply_value(values, sweep.get_first_value())
    else:
        sweep_values: list[SweepValue] = sweep.list_values(str(values.get("workdir", ".")))
        for value, point in sweep_values:
            yield origin.replace_fields(point=point), sweep.apply_value(values, value)


def _merge_overrides(values: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged_values = dict(values)
    for key, value in normalize_keys(overrides, [*values, "sweep"]).items():
        merged_values[key] = _merge_nested(values.get(key), value) if key in _MERGED_KEYS else value
    return merged_values


def _merge_nested(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: _merge_nested(base.get(key), value) for key, value in override.items()}
