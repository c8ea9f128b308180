"""ConfigModel: lenient spellings, plain-data output and messages."""

import json
from typing import Annotated, Any, Literal

import pytest
from pydantic import Field

from ttsgauge.core.errors import UserError
from ttsgauge.io.config_model import ConfigModel
from ttsgauge.io.config_types import (
    Choices,
    Hint,
    Language,
    Name,
    Number,
    PathName,
    Timeout,
    Unique,
)


class Section(ConfigModel):
    file: PathName


class Example(ConfigModel):
    timeout: Timeout = 60
    repeats: int = Field(default=3, ge=1)
    gpu: bool | None = None
    rate: Literal[8000, 16000] | None = None
    judges: Annotated[list[Annotated[str, Choices(lambda: ["ra", "graded"])]], Unique] | None = None
    voices: dict[Language, Name] | None = None
    source: PathName | Section | None = None
    tiers: Annotated[list[Number | str] | Literal["prompts"], Hint("Write a list.")] | None = None
    options: dict[str, Any] | None = None
    api_key: Any = None


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"Timeout": "2,5"}, {"timeout": 2.5}),
        ({"timeout": "2"}, {"timeout": 2}),
        ({"timeout": 2.0}, {"timeout": 2.0}),
        ({"repeats": 2.0}, {"repeats": 2}),
        ({"GPU": "False"}, {"gpu": False}),
        ({"rate": "16000"}, {"rate": 16000}),
        ({"judges": ["RA"]}, {"judges": ["ra"]}),
        ({"voices": {"中文": "A"}}, {"voices": {"zh": "A"}}),
        ({"source": {"File": "a\\b"}}, {"source": {"file": "a/b"}}),
        ({"tiers": "Prompts"}, {"tiers": "prompts"}),
        ({"tiers": [1, 1.0, "1"]}, {"tiers": [1, 1.0, "1"]}),
        ({"options": {"A": "1", "b": None}}, {"options": {"A": "1", "b": None}}),
        ({"api_key": None}, {"api_key": None}),
    ],
)
def test_normalizes_spelling_and_keeps_number_types(values, expected):
    defaults = {"timeout": 60, "repeats": 3}
    expected = expected | {key: value for key, value in defaults.items() if key not in expected}
    # As JSON, 2 differs from 2.0 and the order of keys matters.
    assert json.dumps(Example.from_dict(values).to_dict()) == json.dumps(expected)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"repeat": 1}, "repeat: the key 'repeat' is unknown. Did you mean 'repeats'?"),
        ({"repeats": True}, "repeats: this must be a whole number, not True."),
        ({"repeats": 0}, "repeats: 0 is less than the minimum of 1. Change it."),
        ({"timeout": float("inf")}, "timeout: this must be a number, not inf."),
        ({"gpu": None}, "gpu: this must be true or false, but it is empty."),
        ({"judges": ["ra", "RA"]}, "judges: ['ra', 'ra'] has non-unique elements. Change it."),
        (
            {"judges": ["grade"]},
            "judges.0: 'grade' is unknown. Did you mean 'graded'? The choices are: ra, graded.",
        ),
        ({"voices": {"em": "a"}}, "voices.em: the key 'em' is unknown. Did you mean 'en'?"),
        ({"source": 1}, "source: this must be text or a set of keys, not 1. Put it in quotes."),
        ({"source": ""}, "source: '' should be non-empty. Change it."),
        ({"source": {}}, "source: 'file' is missing. Add it."),
        ({"tiers": "x"}, "tiers: 'x' is not valid. Write a list."),
        ({"tiers": [None]}, "tiers.0: this must be a number or text, but it is empty."),
    ],
)
def test_reports_one_message_per_problem(values, message):
    with pytest.raises(UserError) as error:
        Example.from_dict(values)
    assert str(error.value) == message


def test_replace_appends_keys_that_were_unset():
    config = Example(repeats=1).replace_fields(rate=8000, gpu=True, timeout=5)
    assert list(config.to_dict().items()) == [
        ("repeats", 1),
        ("timeout", 5),
        ("rate", 8000),
        ("gpu", True),
    ]
