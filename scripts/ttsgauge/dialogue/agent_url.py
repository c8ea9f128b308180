"""Check and resolve an agent's URL, in whose query a credential is written as env:NAME."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from ttsgauge.core.credential_detection import PLACEHOLDER
from ttsgauge.core.credentials import resolve_credential
from ttsgauge.engines.services.base import check_url, find_secret_parameter

_PLACEHOLDER_PARAMETER = re.compile(rf"(?<=[?&])([^=&]+=)({PLACEHOLDER.pattern})(?=&|$)", re.ASCII)


def check_agent_url(url: str, schemes: Sequence[str]) -> None:
    """Raise ValueError unless `url` has one of `schemes`, and no literal credential."""
    literal_url = _PLACEHOLDER_PARAMETER.sub("", url)
    if name := find_secret_parameter(literal_url.partition("?")[2]):
        raise ValueError(
            "a credential in url would be written into the results. Store it in an "
            f"environment variable, and write {name[:40]}=env:NAME."
        )
    check_url(literal_url, schemes)


def resolve_agent_url(url: str) -> str:
    """Insert and register the credentials. Raise ValueError if a variable is unset."""
    return _PLACEHOLDER_PARAMETER.sub(
        lambda match: match[1] + quote(resolve_credential(match[2]), safe=""), url
    )
