"""Resolve env:NAME placeholders, and keep credentials out of messages and published settings.

Messages are redacted by value: `redact_secrets` masks the registered secrets. Settings are masked
by name: `mask_settings` needs no registration.
"""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import filterfalse
from string import punctuation
from typing import Any

from ttsgauge.core import credential_detection as detection
from ttsgauge.core.credential_detection import PLACEHOLDER as PLACEHOLDER
from ttsgauge.core.masking import MASK as MASK
from ttsgauge.core.masking import MIN_SECRET_LENGTH, SecretMasker

# Settings that are passed to the model unchecked. They may contain env:NAME, and are not published.
FREE_FORM_SETTINGS = ("command", "options", "env", "extra_body", "additions")
NOT_SHOWN = "(not shown)"
# Deliberately broader than `credential_detection`, and independent of the value: it also matches
# `sort_key`. A false positive here only hides a published value, whereas one there rejects a config
# or omits a value from a clip's key.
SECRET_NAME = (
    r"(?!max_|min_)[\w-]{0,100}"  # Unbounded, a search of long text would be quadratic.
    r"(?:(?:keys?|secret)(?:_id)?|token|password|passwd|credentials?|auth(?:orization)?|cookies?)"
)
_SECRET_KEY = re.compile(rf"{SECRET_NAME}|\w*headers", re.IGNORECASE)
# The keys in these sections are user-defined names, and a system called "monkey" is no credential.
_SECTIONS_KEYED_BY_NAME = ("systems", "vendors")
_SECRETS_IN_TEXT = (
    rf"(?i)((?:^|\s)--?{SECRET_NAME}\s+)(?:\"[^\"]*\"|'[^']*'|\S+)",
    rf"(?i)(\b{SECRET_NAME}[\"']?\s*[=:]\s*[\"']?(?:(?:bearer|basic|token)\s+)?)[^\s\"'&]+",
    r"(://)[^/\s@]+(?=@)",
)

_BOOLEAN_VALUES = ("0", "1", "false", "true")  # as in USE_AUTH_TOKEN: true

_secrets: set[str] = set()
_masker = SecretMasker()
_secret_listeners: list[Callable[[str], None]] = [_masker.add_secret]


def read_environment_variable(name: str) -> str:
    """Return the value of env:`name`, and register it for masking if it may be a secret."""
    if not (value := os.environ.get(name, "").strip()):
        raise ValueError(f"the environment variable {name} is not set. Export it.")
    return value if detection.is_non_secret_value(value, name) else register_secret(value)


def resolve_credential(placeholder: str) -> str:
    """Return the value of the env:NAME `placeholder`, and register it as a secret.

    Raise ValueError if the variable is unset, or is not printable ASCII.
    """
    name = placeholder.removeprefix("env:")
    value = read_environment_variable(name)
    if not (value.isascii() and value.isprintable()):
        raise ValueError(f"{name} contains a non-ASCII or non-printable character. Set it again.")
    return register_secret(value)


def resolve_placeholders(value: Any) -> Any:
    """Return a copy of nested settings with each env:NAME replaced by that variable's text."""
    return _map_strings(
        value, lambda text: PLACEHOLDER.sub(lambda match: read_environment_variable(match[1]), text)
    )


def resolve_non_secret_placeholders(value: Any, settings: dict[str, Any]) -> Any:
    """Resolve the placeholders in `value`, a part of `settings`, except secret and unset ones."""
    environment = get_non_secret_environment(settings)
    return _map_strings(
        value, lambda text: PLACEHOLDER.sub(lambda match: environment.get(match[0], match[0]), text)
    )


def resolve_free_form_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | dict(resolve_placeholders(_get_free_form_settings(settings)))


def find_unset_variables(settings: dict[str, Any]) -> Iterator[str]:
    """Yield a message for each env:NAME in a system's free-form settings that is unset."""
    for key, value in _get_free_form_settings(settings).items():
        for name in dict.fromkeys(name for _, name in _iter_placeholders({key: value})):
            try:
                read_environment_variable(name)
            except ValueError as error:
                yield f"{key}: {error}"


def get_non_secret_environment(settings: dict[str, Any]) -> dict[str, str]:
    """Return the non-secret values that reach a system's model from `env` and from placeholders.

    An entry of `env` is keyed by its name, and a placeholder elsewhere by `env:NAME`. Entries
    that depend on an unset variable are omitted. A value is included even if it is a random token,
    so hash the result or resolve paths with it, but never publish it.
    """
    free_form_settings, environment = _get_free_form_settings(settings), {}
    for key, raw_value in format_environment_variables(free_form_settings.pop("env", {})).items():
        is_credential = (
            detection.is_explicit_credential_name(key) and raw_value not in _BOOLEAN_VALUES
        )
        names = PLACEHOLDER.findall(raw_value)
        if not (is_credential or any(_is_secret_or_unset(key, name) for name in names)):
            environment[key] = resolve_placeholders(raw_value)
    for key, name in _iter_placeholders(free_form_settings):
        if not _is_secret_or_unset(key, name):
            environment[f"env:{name}"] = read_environment_variable(name)
    return environment


def format_environment_variables(variables: dict[str, Any]) -> dict[str, str]:
    """Convert the YAML scalars under `env` to text: 1 to "1", and false to "false"."""
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in variables.items()
    }


def _is_secret_or_unset(key: str, name: str) -> bool:
    """Classify env:`name` under `key`. An ambiguous value is non-secret, so it is hashed."""
    value = os.environ.get(name, "").strip()
    if not value or any(map(detection.is_explicit_credential_name, (key, name))):
        return True
    if any(detection.is_credential(label, value) for label in (key, name)):
        return True
    if detection.is_non_secret_value(value):
        return False
    if any(detection.find_literal_credentials(value)):
        return True
    if detection.is_model_parameter_name(key) or detection.is_model_parameter_name(name):
        return False
    return any(
        detection.is_possible_credential_name(variable) and variable.isupper()
        for variable in (key, name)
    )


def _get_free_form_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: settings[key] for key in FREE_FORM_SETTINGS if key in settings}


def _iter_placeholders(settings: Any) -> Iterator[tuple[str, str]]:
    """Yield the key, flag or header under which each placeholder occurs, and its variable."""
    for key, text in detection.iter_named_values(settings):
        keys = {
            value: embedded_key for embedded_key, value in detection.iter_embedded_values(key, text)
        }
        for placeholder in PLACEHOLDER.finditer(text):
            yield keys.get(placeholder[0], key), placeholder[1]


def _map_strings(value: Any, transform: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_strings(item, transform) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, transform) for item in value]
    return transform(value) if isinstance(value, str) else value


def resolve_literal_or_placeholder(raw_value: str) -> str:
    """Return and register a credential that is a literal, as X-Talk's files allow, or env:NAME.

    Raise ValueError if it is masked, unset or not printable ASCII.
    """
    if raw_value == MASK:
        raise ValueError(f"the key is the mask '{MASK}', as in a run's results. Set the real key.")
    if PLACEHOLDER.fullmatch(raw_value):
        return resolve_credential(raw_value)
    if not (raw_value.isascii() and raw_value.isprintable()):
        raise ValueError("the key contains a non-ASCII or non-printable character. Paste it again.")
    return register_secret(raw_value)


def register_masked_values(settings: Any) -> None:
    """Register as a secret each value in `settings` that `mask_settings` would hide."""
    for secret in _iter_masked_values(settings, mask_settings(settings)):
        register_secret(secret)


def _iter_masked_values(value: Any, masked_value: Any) -> Iterator[str]:
    """Yield the parts of `value` that are MASK in `masked_value`, except non-secret values."""
    if isinstance(value, str):
        pattern = "(.+?)".join(map(re.escape, masked_value.split(MASK)))
        if match := re.fullmatch(pattern, value, re.DOTALL):
            for secret in filterfalse(PLACEHOLDER.fullmatch, match.groups()):
                # In a prompt, "the key: answer briefly" has the syntax of an assignment.
                is_prose = masked_value != MASK and secret.strip(punctuation).isalpha()
                if not (is_prose or detection.is_non_secret_value(secret, "password")):
                    yield secret.removeprefix("Bearer ")
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            masked_item = MASK if masked_value == MASK else masked_value[key]
            yield from _iter_masked_values(item, masked_item)


def register_config_secrets(config: Any) -> None:
    """Register as a secret each env:NAME's value and each literal credential in `config`."""
    for key, name in _iter_placeholders(config):
        if not detection.is_non_secret_value(value := os.environ.get(name, "").strip(), key):
            register_secret(value)
    for secret in detection.find_literal_credentials(config):
        register_secret(secret)


def register_system_secrets(settings: dict[str, Any]) -> None:
    """Apply `register_config_secrets`, and also register random tokens in free-form settings."""
    register_config_secrets(settings)
    for value in filter(detection.is_random_token, _find_free_form_values(settings)):
        register_secret(value)


def register_secret(value: str) -> str:
    """Mask `value` in later messages, unless it is shorter than MIN_SECRET_LENGTH. Return it."""
    if len(value) >= MIN_SECRET_LENGTH and value not in _secrets:
        for listener in _secret_listeners:
            listener(value)
        _secrets.add(value)
    return value


def add_secret_listener(listener: Callable[[str], None]) -> None:
    """Call `listener` with each secret that is known now, and with each later one."""
    _register_environment_secrets()
    _secret_listeners.append(listener)
    for secret in _secrets.copy():
        listener(secret)


def redact_secrets(text: str) -> str:
    """Mask each known secret in free text. Never apply this to an identifier or a number."""
    _register_environment_secrets()
    return _masker.mask_text(text)


def _register_environment_secrets() -> None:
    for name, value in os.environ.copy().items():
        for secret in _find_variable_secrets(name, value.strip()):
            register_secret(secret)


@cache
def _find_variable_secrets(name: str, value: str) -> list[str]:
    has_credential_name = detection.is_possible_credential_name(name)
    if detection.is_credential(name, value) or (
        has_credential_name and not detection.is_non_secret_value(value, name)
    ):
        return [value]
    return list(detection.find_literal_credentials(value))  # such as a proxy URL's password


def mask_free_form_values(text: str, settings: dict[str, Any]) -> str:
    """Mask in `text` each literal argument or option in `settings` that may be a credential."""
    for value in sorted(_find_free_form_values(settings), key=len, reverse=True):
        text = re.sub(rf"(?<![\w/]){re.escape(value)}(?![\w/])", MASK, text)
    return text


def _find_free_form_values(settings: dict[str, Any]) -> set[str]:
    """Return the literal values in a system's free-form settings that could be credentials."""
    return {
        value
        for key, text in detection.iter_named_values(_get_free_form_settings(settings))
        for name, value in detection.iter_embedded_values(key, text)
        if not detection.is_model_parameter_name(name)
        if not (detection.is_non_secret_value(value, name) or re.search(r"^-|[{\s]|env:", value))
    }


def mask_settings(value: Any) -> Any:
    """Return a copy of nested settings with MASK for each value under a credential-like name."""
    if isinstance(value, dict):
        return {key: _mask_setting(key, item) for key, item in value.items()}
    if isinstance(value, list):
        return [
            MASK
            if re.fullmatch(f"--?{SECRET_NAME}", str(previous_item), re.IGNORECASE)
            else mask_settings(item)
            for previous_item, item in zip(["", *value], value, strict=False)
        ]
    if isinstance(value, str):
        for pattern in _SECRETS_IN_TEXT:
            value = re.sub(pattern, rf"\1{MASK}", value)
    return value


def _mask_setting(key: object, value: Any) -> Any:
    if key in _SECTIONS_KEYED_BY_NAME and isinstance(value, dict):
        return {
            name: mask_settings(item) if isinstance(item, dict) else _mask_setting(name, item)
            for name, item in value.items()
        }
    return MASK if _is_secret_setting(key, value) else mask_settings(value)


def _is_secret_setting(key: object, value: object) -> bool:
    return bool(value and value is not True and _SECRET_KEY.fullmatch(str(key)))


def reject_literal_credentials(settings: dict[str, Any]) -> None:
    """Raise ValueError for a literal credential: Snakemake stores job parameters unmasked."""
    for key, value in settings.items():
        if _find_credential_literals({key: value}):
            raise ValueError(
                f"{key} seems to hold a credential, which would be written into Snakemake's "
                "records. Store it in an environment variable, and replace it with env:NAME."
            )


def mask_literal_credentials(settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` with MASK in place of each value that contains a literal credential."""
    literals = _find_credential_literals(settings)
    return dict(
        _map_strings(
            settings, lambda text: MASK if any(literal in text for literal in literals) else text
        )
    )


def _find_credential_literals(settings: dict[str, Any]) -> list[str]:
    """Return each value that has a credential's name or format, or is exported as one."""
    literals = list(detection.find_literal_credentials(settings))
    if free_form_values := _find_free_form_values(settings):
        literals += (
            value.strip()
            for name, value in os.environ.items()
            if value.strip() in free_form_values and detection.is_credential(name, value)
        )
    return literals


def get_public_config(config: dict[str, Any]) -> dict[str, Any]:
    """Return the part of `config` that may be written to a report or to the provenance."""
    public_config = dict(mask_settings(config))
    vendors = public_config.get("latency", {}).get("vendors", {})
    for systems in (public_config.get("systems", {}), vendors):
        systems |= {name: get_public_settings(settings) for name, settings in systems.items()}
    if "dialogue" in public_config:
        public_config["dialogue"] = get_public_settings(public_config["dialogue"])
    return public_config


def get_public_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Mask `settings`, and omit the free-form values and URL query, which may hold credentials."""
    public_settings = dict(mask_settings(settings))
    public_settings |= {key: NOT_SHOWN for key in FREE_FORM_SETTINGS if public_settings.get(key)}
    if point := public_settings.get("expanded_from", {}).get("point"):
        # These repeat a sweep's values, which may be those of a free-form setting.
        public_point = {key: point[key] for key in point if key not in ("checkpoint", "series")}
        public_settings["expanded_from"] = public_settings["expanded_from"] | {
            "point": public_point
        }
    if "?" in public_settings.get("url", ""):
        public_settings["url"] = f"{public_settings['url'].partition('?')[0]}?{NOT_SHOWN}"
    return public_settings
