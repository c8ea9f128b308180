"""The options of `ttsgauge run` that define a vendor by the URL of an OpenAI-compatible server."""

import argparse
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ttsgauge import bundled
from ttsgauge.cli import options
from ttsgauge.core.errors import UserError

if TYPE_CHECKING:
    from ttsgauge.engines.services.openai import OpenAiSettings

# It has no host or port, so that `compare` pairs the runs of two servers.
DEFAULT_NAME = "server"
_SERVER_OPTIONS = ("model", "voice", "api_key", "sample_rate", "language", "name")
_DISCOVERED_KEYS = (
    *("model", "voice", "language"),
    *("response_format", "sample_rate", "sample_rate_assumed"),
)
_OPENAI_ORIGIN, _OPENAI_KEY_VARIABLE = ("https", "api.openai.com"), "OPENAI_API_KEY"


def add_url_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "an OpenAI-compatible server, without a config file",
        "With several --url, give each other option once for all, or once for each.",
    )

    def add_option(flag: str, metavar: str, help_text: str, **keywords: Any) -> None:
        group.add_argument(flag, action="append", metavar=metavar, help=help_text, **keywords)

    add_option("--url", "URL", "such as http://127.0.0.1:8880/v1/audio/speech")
    add_option("--model", "NAME", "default: the server's, or one that it lists")
    add_option("--voice", "NAME", "default: the server's, or one that it lists")
    add_option("--api-key", "KEY", "if the server needs one; env:NAME reads a variable")
    add_option("--sample-rate", "HZ", "of its raw PCM; default: asked of the server", type=int)
    add_option("--language", "en|zh", "time only the texts in this one", choices=("en", "zh"))
    add_option("--name", "NAME", f"in the tables; default: {DEFAULT_NAME}, {DEFAULT_NAME}2, ...")


def parse_url_vendors(arguments: argparse.Namespace) -> dict[str, OpenAiSettings]:
    """Return the settings that the options give, by vendor name, without contacting a server."""
    urls = list(map(complete_url, arguments.url or []))
    values = {key: _expand_option(key, getattr(arguments, key), urls) for key in _SERVER_OPTIONS}
    vendors = {}
    for index, url in enumerate(urls):
        settings = {key: values[key][index] for key in _SERVER_OPTIONS}
        name = settings.pop("name") or f"{DEFAULT_NAME}{index + 1 if index else ''}"
        if name in vendors:
            raise UserError(f"Two servers are named '{name}'. Give each --url its own --name.")
        try:
            settings["api_key"] = get_key_placeholder(settings["api_key"], url, index)
            vendors[name] = _build_settings(options.omit_none(settings) | {"url": url})
        except ValueError as error:
            raise UserError(f"{name}: {error}") from None
    return vendors


def discover_url_vendors(
    vendors: dict[str, OpenAiSettings], texts_path: Path | None, reused_run: Path | None
) -> dict[str, dict[str, Any]]:
    """Complete the settings of `vendors` from `reused_run` if it has them, or from each server."""
    from ttsgauge.core.labels import LANGUAGE_NAMES
    from ttsgauge.latency.server_discovery import discover_settings
    from ttsgauge.latency.texts import read_texts

    texts = read_texts((texts_path or bundled.LATENCY_TEXTS).expanduser(), "en")
    text_languages = [
        code for code in LANGUAGE_NAMES if any(text.language == code for text in texts)
    ]
    completed_vendors = {}
    for name, settings in vendors.items():
        languages = [settings.language] if settings.language else text_languages
        stored_settings = _read_stored_settings(reused_run, name, settings) if reused_run else None
        completed_settings = stored_settings or discover_settings(name, settings, languages)
        completed_vendors[name] = completed_settings.to_dict()
    return completed_vendors


def complete_url(url: str) -> str:
    """Return the speech endpoint for `url`, which may be that endpoint or an SDK's base URL."""
    from ttsgauge.engines.services.base import check_url
    from ttsgauge.latency.server_discovery import SPEECH_PATH

    try:
        check_url(url, ("http", "https"), "--url")
    except ValueError as error:
        remedy = " Pass a key with --api-key env:NAME." if "credential" in str(error) else ""
        raise UserError(f"{error}{remedy}") from None
    url_parts = urlsplit(url)
    path = url_parts.path.rstrip("/") or "/v1"
    if path.endswith("/v1"):
        path += SPEECH_PATH
    return url_parts._replace(path=path).geturl() if path.endswith(SPEECH_PATH) else url


def get_key_placeholder(api_key: str | None, url: str, index: int) -> str | None:
    """Return `api_key` as env:NAME. A literal is put in a variable, so that no file holds it.

    Without `api_key`, OPENAI_API_KEY is used for OpenAI's own host, and for no other.
    """
    from ttsgauge.core.credentials import PLACEHOLDER, resolve_literal_or_placeholder

    if not api_key:
        url_parts = urlsplit(url)
        is_openai = (url_parts.scheme, url_parts.netloc) == _OPENAI_ORIGIN
        has_ambient_key = is_openai and os.environ.get(_OPENAI_KEY_VARIABLE)
        return f"env:{_OPENAI_KEY_VARIABLE}" if has_ambient_key else None
    secret = resolve_literal_or_placeholder(api_key)
    if PLACEHOLDER.fullmatch(api_key):
        return api_key
    return options.move_to_environment(secret, f"TTSGAUGE_SERVER{index + 1}_API_KEY")


def _expand_option(key: str, values: list[Any] | None, urls: Sequence[str]) -> list[Any]:
    """Return the value of the option `key` for each of `urls`. An empty one is None."""
    flag = "--" + key.replace("_", "-")
    if not values:
        return [None] * len(urls)
    if not urls:
        raise UserError(f"{flag} applies only to --url. Set a vendor's {key} in its --config file.")
    if len(values) == 1:
        if key == "api_key" and len({urlsplit(url).hostname for url in urls}) > 1:
            raise UserError(
                f"One {flag} would go to several hosts. Give one for each --url, or ''."
            )
        values = values * len(urls)
    if len(values) != len(urls):
        raise UserError(
            f"{flag} is given {len(values)} times. Give it once, or once for each --url."
        )
    return [None if value == "" else value for value in values]


def _build_settings(values: dict[str, Any]) -> OpenAiSettings:
    from ttsgauge.core.audio import MAX_RATE, MIN_RATE
    from ttsgauge.engines.services.openai import OpenAiSettings

    if not MIN_RATE <= values.get("sample_rate", MIN_RATE) <= MAX_RATE:
        raise ValueError(f"--sample-rate must be from {MIN_RATE} to {MAX_RATE} Hz.")
    return OpenAiSettings(engine="openai", **values)


def _read_stored_settings(run: Path, name: str, settings: OpenAiSettings) -> OpenAiSettings | None:
    """Return `settings` as the run in `run` completed them, unless that run had other options."""
    from ttsgauge.core.credentials import get_public_settings
    from ttsgauge.latency.layout import LatencyLayout
    from ttsgauge.latency.summary import read_summary
    from ttsgauge.suite import PARSE_ERRORS

    with suppress(OSError, *PARSE_ERRORS):
        stored_values = read_summary(LatencyLayout(run).summary).setup.vendors[name].settings
        values = get_public_settings(settings.to_dict())
        if all(
            values[key] == stored_values[key] for key in values.keys() & {"url", *_DISCOVERED_KEYS}
        ):
            return settings.replace_fields(
                **{key: stored_values.get(key) for key in _DISCOVERED_KEYS}
            )
    return None
