"""Field types of the config's models, and the inspection of their annotations."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    TypeAliasType,
    Union,
    get_args,
    get_origin,
)

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    PlainValidator,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic_core import CoreSchema, core_schema

from ttsgauge.core.errors import find_closest_match
from ttsgauge.io.user_values import normalize_path

TYPE_DESCRIPTIONS: dict[type, str] = {
    dict: "a set of keys",
    list: "a list",
    str: "text",
    float: "a number",
    int: "a whole number",
    bool: "true or false",
}


@dataclass(frozen=True)
class Hint:
    """Annotation whose `text` replaces the message for a value of the wrong type, size or form."""

    text: str

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return handler(schema) | {"description": self.text}


@dataclass(frozen=True)
class Choices:
    """Annotation of a `str` that acts as a Literal of `get_choices()`, e.g. a registry's keys."""

    get_choices: Callable[[], Collection[str]]

    def __get_pydantic_core_schema__(self, _: Any, __: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self._check_choice)

    def __get_pydantic_json_schema__(
        self, _: CoreSchema, __: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return {"enum": list(self.get_choices())}

    def _check_choice(self, value: Any) -> Any:
        if value not in list(self.get_choices()):
            raise ValueError(describe_unknown_choice(value, self.get_choices()))
        return value


class Unique:
    """Annotation of a list without duplicates."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(cls._check_unique, handler(source))

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return handler(schema) | {"uniqueItems": True}

    @staticmethod
    def _check_unique(items: list[Any]) -> list[Any]:
        if len(set(items)) < len(items):
            raise ValueError(f"{items!r} has non-unique elements. Change it.")
        return items


def _keep_number_type(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    handler(value)
    return value


# A finite int or float, which keeps its type: 1 and 1.0 give different cache keys.
Number = Annotated[float, Field(allow_inf_nan=False), WrapValidator(_keep_number_type)]
Timeout = Annotated[Number, Field(gt=0, le=86400)]  # in seconds
Name = Annotated[str, Field(min_length=1)]
# A path, or a value that is either a path or a model's name. Backslashes become slashes.
PathText = Annotated[str, AfterValidator(normalize_path)]
PathName = Annotated[Name, AfterValidator(normalize_path)]  # a non-empty PathText
Language = Literal["en", "zh"]


class ExplicitNone:
    """Replaces an explicit None in the input, which an optional field would accept."""

    def __repr__(self) -> str:
        return "None"


@dataclass(frozen=True)
class FieldType:
    """An annotation, without Annotated, aliases and None."""

    json_type: type | None = None  # None for a union and for Any
    members: tuple[FieldType, ...] = ()  # of a union
    arguments: tuple[Any, ...] = ()  # the annotations of a list's items or a dict's keys and values
    choices: tuple[Any, ...] = ()
    hint: str = ""

    def select_member(self, value: Any) -> FieldType | None:
        """Return the type, or the member of the union, that has the JSON type of `value`."""
        if self.members:
            return next(
                filter(None, (member.select_member(value) for member in self.members)), None
            )
        is_number = self.json_type is float and type(value) is int
        return self if is_number or type(value) is self.json_type else None

    def list_json_types(self) -> list[type]:
        if self.members:
            return [json_type for member in self.members for json_type in member.list_json_types()]
        return [self.json_type] if self.json_type else []


def parse_annotation(annotation: Any, hint: str = "") -> FieldType:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return parse_annotation(annotation.__value__, hint)
    if origin is Annotated:
        hint = next((item.text for item in arguments if isinstance(item, Hint)), hint)
        for item in arguments:
            if isinstance(item, PlainValidator):  # It selects the model that validates.
                return FieldType(dict, hint=hint)
            if isinstance(item, Choices):
                return FieldType(str, choices=tuple(item.get_choices()), hint=hint)
        return parse_annotation(arguments[0], hint)
    if origin in (Union, UnionType):
        members = [parse_annotation(item, hint) for item in arguments if item is not NoneType]
        return members[0] if len(members) == 1 else FieldType(members=tuple(members), hint=hint)
    if origin is Literal:
        return FieldType(type(arguments[0]), choices=arguments, hint=hint)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return FieldType(dict, hint=hint)
    json_type = origin or annotation
    if json_type not in TYPE_DESCRIPTIONS:
        return FieldType(hint=hint)
    return FieldType(json_type, arguments=arguments, hint=hint)


def describe_unknown_choice(value: Any, choices: Collection[Any]) -> str:
    names = [str(choice) for choice in choices]
    return (
        f"'{value}' is unknown. Did you mean '{find_closest_match(str(value), names)}'? "
        f"The choices are: {', '.join(names)}."
    )
