"""Base class of the config's pydantic models. `config_types` has the field types.

Declare a section as a subclass of `ConfigModel`:

    class ExampleConfig(ConfigModel):
        url: str                                             # required
        manifest: PathName | None = None                     # optional: absent from to_dict()
        timeout: Number = Field(default=60, gt=0, le=86400)  # never float: 60 must not become 60.0
        repeats: int = Field(default=3, ge=1)                # accepts "3" and 3.0, but not True
        gpu: bool = True                                     # accepts "True"
        decoding: Literal["fast", "full"] = "fast"           # accepts "Fast"
        judges: Annotated[list[Annotated[str, Choices(list_judges)]], Unique] = Field(default=[])
        voices: dict[Language, Name] = Field(default={"en": "alba"}, min_length=1)
        command: Annotated[str | list[str | Number], Hint("Write a string or a list.")] = "tts"
        options: dict[str, Any] = Field(default={})          # free-form: left as written
        api_key: Any = None                                  # any value, None included
        gate: GateConfig = Field(default_factory=GateConfig)

    config = ExampleConfig.from_dict(file.values, file.format_location)  # or raises UserError
    config.replace_fields(repeats=1).to_dict()

Models are frozen and strict, and unknown keys are errors. So is an explicit None, except for `Any`:
omit the key instead. The members of a union must differ in JSON type. A validator reports a problem
by raising ValueError with the message and the remedy. Defaults are not validated, and `to_dict`
lists them in the order of declaration, after the keys that were written.
"""

import copy
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cache
from typing import (
    Any,
    ClassVar,
    Self,
)

from pydantic import (
    BaseModel,
    ConfigDict,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)

from ttsgauge.core.errors import KeyPath
from ttsgauge.core.labels import find_tier_or_language, normalize_label
from ttsgauge.io.config_problems import (
    build_user_error,
    build_validation_error,
    list_problems,
    translate_field_error,
)
from ttsgauge.io.config_types import (
    ExplicitNone,
    parse_annotation,
)
from ttsgauge.io.user_values import parse_number


class ConfigModel(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, defer_build=True, hide_input_in_errors=True
    )
    # Defaults that `to_dict` lists together in this order, whichever base class declares them.
    # The order reaches result files, such as provenance.json.
    default_key_order: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def from_dict(
        cls, values: Mapping[str, Any], format_location: Callable[[KeyPath], str] | None = None
    ) -> Self:
        """Validate `values`, or raise UserError with every problem.

        `format_location` turns a key path into a message's prefix, such as its file and line.
        """
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise build_user_error(list_problems(error), format_location) from None

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, with defaults and without the optional keys that are unset."""
        annotations = _get_annotations(type(self))
        return {
            key: _convert_to_plain_data(value)
            for key, value in vars(self).items()
            if key in annotations
            and (value is not None or (annotations[key] is Any and key in self.model_fields_set))
        }

    def replace_fields(self, **changes: Any) -> Self:
        """Return a copy with `changes`, unvalidated. Keys that were unset go last in `to_dict`."""
        updated_model = self.model_copy(update=changes)
        for key in changes:
            if getattr(self, key) is None:
                vars(updated_model)[key] = vars(updated_model).pop(key)
        return updated_model

    @classmethod
    def normalize_keys(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return `values` with each key that names a field spelled as that field is."""
        return normalize_keys(values, _get_annotations(cls))

    @model_validator(mode="wrap")
    @classmethod
    def _validate_section(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        """Normalize the spelling of `data`, translate the errors, and keep the order of keys."""
        if not isinstance(data, dict):
            return handler(data)
        annotations = _get_annotations(cls)
        values = normalize_keys(data, annotations)
        for key in values.keys() & annotations.keys():
            if values[key] is None and annotations[key] is not Any:
                values[key] = ExplicitNone()
            else:
                values[key] = _normalize_value(values[key], annotations[key])
        try:
            model = handler(values)
        except ValidationError as error:
            problems = [
                problem
                for details in error.errors()
                for problem in translate_field_error(details, annotations)
            ]
            raise build_validation_error(cls.__name__, problems) from None
        fields = vars(model)
        for key in dict.fromkeys([*values, *_list_ordered_fields(cls)]):
            if key in fields:
                fields[key] = fields.pop(key)
        return model


def normalize_choice(value: Any, choices: Collection[Any]) -> Any:
    """Return the choice that `value` spells in another case, width or language, else `value`."""
    if not choices or not isinstance(value, str) or value in choices:
        return value
    choices_by_spelling = {
        normalize_label(choice): choice for choice in choices if isinstance(choice, str)
    }
    for spelling in (normalize_label(value), find_tier_or_language(value)):
        if spelling in choices_by_spelling:
            return choices_by_spelling[spelling]
    return value


def _convert_to_plain_data(value: Any) -> Any:
    if isinstance(value, ConfigModel):
        return value.to_dict()
    if isinstance(value, dict):
        return {key: _convert_to_plain_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_convert_to_plain_data(item) for item in value]
    return copy.copy(value)


@cache
def _list_ordered_fields(model: type[ConfigModel]) -> list[str]:
    names: list[str] = []
    for name in model.model_fields:
        names += model.default_key_order if name in model.default_key_order else [name]
    return list(dict.fromkeys(names))


@cache
def _get_annotations(model: type[BaseModel]) -> dict[str, Any]:
    return {name: field.rebuild_annotation() for name, field in model.model_fields.items()}


def normalize_keys(values: Mapping[str, Any], known_keys: Collection[str]) -> dict[str, Any]:
    """Return `values` with each key that matches one of `known_keys` spelled as that one is."""
    normalized_values: dict[str, Any] = {}
    for written_key, value in values.items():
        key = normalize_choice(written_key, known_keys)
        # A second spelling of one key is left as it is, to be reported as unknown.
        normalized_values[written_key if key in values or key in normalized_values else key] = value
    return normalized_values


def _normalize_value(value: Any, annotation: Any) -> Any:
    """Return `value` with keys, choices and numbers spelled as `annotation` requires."""
    field_type = parse_annotation(annotation)
    if field_type.members:
        member = field_type.select_member(value)
        if not member:
            return value
        field_type = member
    if isinstance(value, dict) and field_type.json_type is dict and field_type.arguments:
        key_annotation, item_annotation = field_type.arguments
        items = normalize_keys(value, parse_annotation(key_annotation).choices)
        return {key: _normalize_value(item, item_annotation) for key, item in items.items()}
    if isinstance(value, list) and field_type.json_type is list and field_type.arguments:
        return [_normalize_value(item, field_type.arguments[0]) for item in value]
    if field_type.json_type in (int, float):
        return _normalize_number(value, is_integer=field_type.json_type is int)
    if field_type.json_type is bool and isinstance(value, str):
        return {"true": True, "false": False}.get(normalize_label(value), value)
    return normalize_choice(value, field_type.choices)


def _normalize_number(value: Any, is_integer: bool) -> Any:
    if isinstance(value, str):
        is_integer = is_integer or value.strip().isdecimal()
        with suppress(ValueError):
            number = parse_number(value)
            value = value if number is None else number
    # A larger float has lost precision.
    is_exact = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_integer and is_exact else value
