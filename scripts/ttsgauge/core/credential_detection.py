"""Decide from names and values which settings and environment variables hold credentials."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ttsgauge.core.masking import MIN_SECRET_LENGTH

# Not inside a word or path, so that an image such as myenv:latest stays as written.
PLACEHOLDER = re.compile(r"(?<![\w./-])env:([A-Za-z_]\w*)", re.ASCII)

# These patterns match names in snake_case.
_CREDENTIAL_NAME = re.compile(
    r"(?:(?:api|access|secret|private|app|auth|licen[cs]e|subscription|client)_?keys?"
    r"|(?:api|access|auth|bearer|refresh|session|hf|hub)_?token"
    r"|secret|password|passwd|passphrase|credentials?|authorization|cookies?)(?:_id|_\d+)?$"
)
_AMBIGUOUS_WORD = (
    r"(?:keys?|tokens?|secrets?|password|credentials?|(?:^|_)(?:auth|pass|pwd|pat|sk|ak|jwt|sig"
    r"|signature))"
)
# These abbreviations are also English words, so an alphabetic value under one is not a secret.
_ABBREVIATED_NAME = re.compile(r"-*(?i:pass|pwd|sk)|[A-Z0-9_]+_(?:PASS|PWD)")
_NAME_SUFFIX = r"(?:_?\d+|_(?:id|prod|production|dev|test|staging|old|new|backup|b64|base64))*"
_MODEL_PARAMETER_NAME = re.compile(
    r"(?:^|_)(?:max|min|num|eos|bos|pad|unk|sep|cls|mask|start|end|stop|special|style|lang|language"
    r"|emotion|speaker|voice|model|checkpoint|ckpt|revision|commit|version|cache|sort|state|dict"
    r"|blank)(?:_(?:keys?|tokens?|id|name))*$"
)

_KEYWORD = re.compile(
    "(?i)enabled?|disabled?|default|required|optional|missing|unused|unknown|anonymous|placeholder"
    "|(?:sk-)?not?[-_](?:key[-_])?(?:needed|required|used|set|key)"
)
_SHORT_NUMBER = re.compile(r"[+-]?(?:\d{1,11}|\d*\.\d+)(?:[eE][+-]?\d+)?")
_SPECIAL_TOKEN = re.compile(r"<[\w|/ -]{1,30}>|\[[\w -]{1,20}\]")
_PATH = re.compile(r"(?:~|\.{0,2})/.*|[\w./{}-]+\.[a-z][a-z0-9]{1,4}|[a-z_.-]+(?:/[a-z_.-]*)+")
_PLAIN_URL = re.compile(r"[a-z]+://[\w.:/-]+")
_WORD = re.compile(r"[A-Za-z][a-z]{0,11}|[A-Z]{1,12}")
_KEY_FILE = re.compile(r"[\w~./-]+\.(?:json|pem)")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MIN_CASE_CHANGE_COUNT = 4
_CONTAINER_RUNTIMES = frozenset(("docker", "podman", "nerdctl"))
_VENDOR_KEY = re.compile(
    r"(?<![\w/-])(?:sk[-_](?=[\w-]{0,200}\d)[\w-]{20,}|(?:hf|gh[pousr]|gsk)_[A-Za-z0-9]{30,}"
    r"|AKIA[A-Z0-9]{16}|LTAI[A-Za-z0-9]{12,}|AIza[\w-]{35}|eyJ[\w-]{8,}\.eyJ[\w.-]+)(?![\w./-])"
)
_SCHEME = re.compile(r"(?i)^(?:bearer|basic|token)[\s;]+")
# Matches may overlap, as in "--env=KEY=x". The bounds keep the search linear.
_ASSIGNMENT = re.compile(
    r"(?<![\w-])(?=([\w-]{1,100})[\"']?(\s*[=:]\s*[\"']?|\s+[\"']?)"
    r"((?i:(?:bearer|basic|token)\s+)?[^\s\"'&]{1,256}))"
)
# A request value such as {speaker}, or an expression in inline code.
_SUBSTITUTION = re.compile(r"\$[A-Z_][A-Z0-9_]*|\$[({].*|[a-z_.]+[(\[].*|.*\{[a-z_]+\}.*")
_URL_USER_INFO = re.compile(r"://([^/\s@:]*)(?::([^/\s@]*))?@")


def is_non_secret_value(value: str, name: str = "") -> bool:
    """Return whether `value` is too short or common to be a secret under the name `name`."""
    if len(value) < MIN_SECRET_LENGTH or _is_path(value, name):
        return True
    if any(pattern.fullmatch(value) for pattern in (_KEYWORD, _SHORT_NUMBER, _SPECIAL_TOKEN)):
        return True
    if _PLAIN_URL.fullmatch(value):
        return not is_random_token(value)
    return bool(_WORD.fullmatch(value)) and not is_credential_name(name)


def is_random_token(value: str) -> bool:
    """Return whether `value` contains a known key format or a run of generated characters."""
    alphanumeric_runs = re.findall(r"[A-Za-z0-9]{12,}", value)
    digit_group_counts = (
        len(re.findall(r"\d+", alphanumeric_run)) for alphanumeric_run in alphanumeric_runs
    )
    return bool(_VENDOR_KEY.search(value)) or any(
        group_count >= 3 for group_count in digit_group_counts
    )


def is_generated_value(value: str) -> bool:
    """Return whether `value` has a random token, a UUID, or a long run of digits or mixed case."""
    return bool(is_random_token(value) or _UUID.search(value)) or any(
        re.search(r"\d\D+\d|\d{16}", character_run)
        or len(re.findall("[a-z][A-Z]", character_run)) >= _MIN_CASE_CHANGE_COUNT
        for character_run in re.findall(r"[A-Za-z0-9+/]{16,}", value)
    )


def is_credential_name(name: str) -> bool:
    """Return whether `name` is explicit, or is an upper-case one that ends in _TOKEN or _KEY."""
    is_variable = re.fullmatch(r"[A-Z0-9_]+_(?:TOKEN|KEY)", name)
    return is_explicit_credential_name(name) or bool(
        is_variable and not is_model_parameter_name(name)
    )


def is_explicit_credential_name(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(_convert_to_snake_case(name)))


def is_possible_credential_name(name: str) -> bool:
    """Return whether `name` ends in a credential word, even an ambiguous one such as `key`."""
    pattern = rf"{_AMBIGUOUS_WORD}{_NAME_SUFFIX}$"
    return is_credential_name(name) or bool(re.search(pattern, _convert_to_snake_case(name)))


def is_model_parameter_name(name: str) -> bool:
    return bool(_MODEL_PARAMETER_NAME.search(_convert_to_snake_case(name)))


def is_credential(name: str, value: str) -> bool:
    """Return whether `name` is a credential's, or is ambiguous and has a generated `value`."""
    if is_non_secret_value(value, name):
        return False
    if is_credential_name(name) or _ABBREVIATED_NAME.fullmatch(name):
        return True
    if is_model_parameter_name(name):
        return False
    if is_possible_credential_name(name):
        return is_generated_value(value)
    has_credential_word = re.search(rf"{_AMBIGUOUS_WORD}_", _convert_to_snake_case(name))
    return bool(has_credential_word) and is_random_token(value)


def iter_named_values(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield each scalar in nested settings as text, with its key or the flag that precedes it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from iter_named_values(item, str(key))
    elif isinstance(value, list):
        is_container_command = False
        for previous_item, item in zip(["", *value], value, strict=False):
            if (program := str(previous_item).rpartition("/")[2]) in {"curl", *_CONTAINER_RUNTIMES}:
                is_container_command = program != "curl"
            is_flag = re.fullmatch(r"--?[\w-]+", str(previous_item)) and not str(item).startswith(
                "--"
            )
            if is_container_command and previous_item in ("-u", "--user"):
                is_flag = False  # The value is user:group, not user:password.
            yield from iter_named_values(item, previous_item if is_flag else name)
    elif isinstance(value, str) and name == "command":
        arguments = [value]
        with suppress(ValueError):  # The command engine reports an unclosed quote.
            arguments = shlex.split(value)
        yield from iter_named_values(arguments)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield str(name), str(value)


def iter_embedded_values(name: str, text: str) -> Iterator[tuple[str, str]]:
    """Yield `text` under `name`, then each flag, header, assignment and URL password within it."""
    yield name, _SCHEME.sub("", text)
    for assignment in _ASSIGNMENT.finditer(text):
        key, separator, value = assignment.groups()
        if not _is_prose(assignment) and (key.startswith("-") or separator.strip(" \t\n\"'")):
            yield key, _SCHEME.sub("", value)
    for user, password in _URL_USER_INFO.findall(text):
        yield ("password", password) if password else ("token", user)
    if name in ("-u", "--user"):
        yield "password", text.partition(":")[2]


def find_literal_credentials(settings: Any) -> Iterator[str]:
    """Yield each credential that `settings` contains as a literal instead of a placeholder."""
    for name, text in iter_named_values(settings):
        yield from _VENDOR_KEY.findall(text)
        for key, value in iter_embedded_values(name, text):
            is_reference = PLACEHOLDER.search(value) or _SUBSTITUTION.fullmatch(value)
            if not is_reference and is_credential(key, value):
                yield value


def _is_prose(assignment: re.Match[str]) -> bool:
    """Return whether a match of _ASSIGNMENT is part of a sentence, as in "Top secret: a voice"."""
    _, separator, value = assignment.groups()
    if ":" not in separator or '"' in separator or is_generated_value(value):
        return False
    text, start, end = assignment.string, assignment.start(), assignment.end(3)
    follows_word = re.search(r"[^\W\d]{2},? $", text[max(start - 4, 0) : start])
    precedes_word = re.match(r" [^\W\d]{2}", text[end : end + 3])
    word = value.rstrip(".,!?")
    return word.isalpha() or bool(
        word.replace("-", "").isalpha() and (follows_word or precedes_word)
    )


def _is_path(value: str, name: str) -> bool:
    if os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111 (pathlib raises for ~x)
        return True
    # A password such as john.smith has the syntax of a path.
    if is_credential_name(name) or _ABBREVIATED_NAME.fullmatch(name):
        return bool(_KEY_FILE.fullmatch(value))
    # One in 64 base64 keys starts with a slash. Unlike a path, it has many upper-case letters.
    is_base64 = re.fullmatch(r"[A-Za-z0-9+/=]{20,}", value)
    is_key = is_base64 and sum(map(str.isupper, value)) > len(value) / 5
    return bool(_PATH.fullmatch(value) and not is_key)


def _convert_to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).strip("_").lower()
