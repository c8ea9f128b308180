"""Translate pydantic's validation errors into messages that name the key and the remedy."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import (
    Any,
)

from pydantic import (
    ValidationError,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from ttsgauge.core.errors import KeyPath, UserError, find_closest_match, format_problems
from ttsgauge.io.config_types import (
    TYPE_DESCRIPTIONS,
    ExplicitNone,
    FieldType,
    describe_unknown_choice,
    parse_annotation,
)

type Problem = tuple[KeyPath, str]

_PROBLEM_TYPE = "config_problem"  # of a pydantic error whose message is final
_CONSTRAINT_MESSAGES = {
    "greater_than": "is less than or equal to the minimum of {gt:.15g}",
    "greater_than_equal": "is less than the minimum of {ge:.15g}",
    "less_than": "is greater than or equal to the maximum of {lt:.15g}",
    "less_than_equal": "is greater than the maximum of {le:.15g}",
    "too_short": "should be non-empty",
    "string_too_short": "should be non-empty",
    "too_long": "is too long",
    "string_too_long": "is too long",
    "string_pattern_mismatch": "does not match {pattern!r}",
}


def list_problems(error: ValidationError) -> list[Problem]:
    """Return the key path and the message of each problem that a ConfigModel found."""
    return [(details["loc"], _get_message(details)) for details in error.errors()]


def build_user_error(
    problems: Collection[Problem], format_location: Callable[[KeyPath], str] | None = None
) -> UserError:
    """Return an error with a line per problem. The default location is the dotted key path."""
    format_prefix = format_location or format_key_path
    lines = dict.fromkeys(f"{format_prefix(keys)}: {message}" for keys, message in problems)
    return UserError(format_problems(list(lines)))


@contextmanager
def collect_problem(problems: list[Problem], *keys: str) -> Iterator[None]:
    """Append a ValueError that the block raises to `problems`, at the key path `keys`."""
    try:
        yield
    except ValueError as error:
        problems.append((keys, str(error)))


def format_key_path(keys: KeyPath) -> str:
    return ".".join(map(str, keys)) or "config"


def build_validation_error(title: str, problems: Collection[Problem]) -> ValidationError:
    """Return an error with which a validator can report several problems below its own key."""
    return ValidationError.from_exception_data(
        title,
        [
            {
                "type": PydanticCustomError(_PROBLEM_TYPE, "{text}", {"text": message}),
                "loc": tuple(keys),
                "input": None,
            }
            for keys, message in problems
        ],
        hide_input=True,
    )


def translate_field_error(details: ErrorDetails, annotations: dict[str, Any]) -> Iterator[Problem]:
    location = details["loc"]
    if details["type"] == "default_factory_not_called":  # Another field has the actual error.
        return
    if len(location) == 1 and details["type"] == "extra_forbidden":
        yield location, describe_unknown_key(location[0], annotations)
    elif len(location) == 1 and details["type"] == "missing":
        yield (), f"{location[0]!r} is missing. Add it."
    elif location and location[0] in annotations:
        field_type = parse_annotation(annotations[str(location[0])])
        yield from _translate_error(details, field_type, location[:1], location[1:])
    else:
        yield location, _get_message(details)


def _translate_error(
    details: ErrorDetails, field_type: FieldType, keys: KeyPath, remainder: KeyPath
) -> Iterator[Problem]:
    """Follow `remainder`, the suffix of pydantic's location, from `field_type` at `keys`."""
    if field_type.members and remainder:
        yield from _translate_union_error(details, field_type, keys, remainder[1:])
    elif not remainder:
        yield keys, _describe_error(details, field_type)
    elif not field_type.arguments:  # A nested model has translated its own errors.
        yield (*keys, *remainder), _get_message(details)
    elif tuple(remainder[1:]) == ("[key]",):
        key_type = parse_annotation(field_type.arguments[0])
        if key_type.choices:
            yield (*keys, remainder[0]), describe_unknown_key(remainder[0], key_type.choices)
        else:
            yield keys, _describe_error(details, key_type)
    else:
        item_type = parse_annotation(field_type.arguments[-1])
        yield from _translate_error(details, item_type, (*keys, remainder[0]), remainder[1:])


def _translate_union_error(
    details: ErrorDetails, union: FieldType, keys: KeyPath, remainder: KeyPath
) -> Iterator[Problem]:
    """Drop the errors of the members that do not have the value's JSON type."""
    if remainder:  # An error inside a container, whose keys are ints only if it is a list.
        if container := union.select_member([] if isinstance(remainder[0], int) else {}):
            yield from _translate_error(details, container, keys, remainder)
        return
    if details["type"] == _PROBLEM_TYPE:
        yield keys, _get_message(details)
        return
    member = union.select_member(details["input"])
    if not member or details["type"] == "finite_number":
        yield keys, _describe_wrong_type(details["input"], union)
    elif not details["type"].endswith("_type") and (
        details["type"] != "literal_error" or member.choices
    ):
        yield keys, _describe_error(details, member)


def _describe_error(details: ErrorDetails, field_type: FieldType) -> str:
    error_type, value = details["type"], details["input"]
    if error_type in (_PROBLEM_TYPE, "value_error"):
        return _get_message(details)
    if field_type.hint:
        return f"{value!r} is not valid. {field_type.hint}"
    if error_type == "literal_error":
        return describe_unknown_choice(value, field_type.choices)
    if error_type in _CONSTRAINT_MESSAGES:
        return f"{value!r} {_CONSTRAINT_MESSAGES[error_type].format(**details['ctx'])}. Change it."
    if error_type.endswith("_type") or error_type == "finite_number":
        return _describe_wrong_type(value, field_type)
    return _get_message(details)


def _get_message(details: ErrorDetails) -> str:
    if details["type"] == _PROBLEM_TYPE:
        return str(details["ctx"]["text"])
    if details["type"] == "value_error":
        return str(details["ctx"]["error"])
    return f"{details['msg']}. Change it."


def _describe_wrong_type(value: Any, field_type: FieldType) -> str:
    if field_type.hint:
        return f"{value!r} is not valid. {field_type.hint}"
    json_types = field_type.list_json_types()
    expected_types = " or ".join(TYPE_DESCRIPTIONS[json_type] for json_type in json_types)
    if value is None or isinstance(value, ExplicitNone):
        return f"this must be {expected_types}, but it is empty."
    remedy = " Put it in quotes." if str in json_types else ""
    return f"this must be {expected_types}, not {value!r}.{remedy}"


def describe_unknown_key(key: str | int, known_keys: Collection[str]) -> str:
    remedy = (
        f"Did you mean '{find_closest_match(str(key), known_keys)}'?"
        if known_keys
        else "Remove it."
    )
    return f"the key '{key}' is unknown. {remedy}"
