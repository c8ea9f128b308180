"""ElevenLabs' four WebSocket endpoints, and the models that each of them serves."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

_DIALOGUE_MODEL = re.compile(r"eleven_v[3-9].*")
_ENDPOINT_PATH = re.compile(
    r"/text-to-(?:speech/(?P<voice>[^/]+)|dialogue)/(?P<multi>multi-)?stream-input/?\Z"
)
_VOICE_PLACEHOLDERS = ("{voice}", "{voice_id}")
_SETTING_BY_PARAMETER = {
    "model_id": "model",
    "output_format": "sample_rate",
    "language_code": "language",
    "auto_mode": "auto_mode",
    "seed": "the study's seed",
}


class Endpoint(NamedTuple):
    url: str
    is_multi_context: bool  # Otherwise a connection serves one request.

    def build_url(self, parameters: Mapping[str, object]) -> str:
        """Return `url` with `parameters`. A parameter that `url` already has is not replaced."""
        url_parts = urlsplit(self.url)
        query = urlencode({**parameters, **dict(parse_qsl(url_parts.query))})
        return url_parts._replace(query=query).geturl()


def is_dialogue_model(model: str) -> bool:
    """Return whether only the text-to-dialogue endpoints serve `model`: v3 and later."""
    return bool(_DIALOGUE_MODEL.fullmatch(model))


def find_voice_in_url(url: str) -> str | None:
    """Return the voice ID in the path of `url`, if it has one."""
    match = _ENDPOINT_PATH.search(url.partition("?")[0])
    voice = unquote(match["voice"] or "") if match else ""
    return voice if voice and voice not in _VOICE_PLACEHOLDERS else None


def resolve_endpoint(url: str, model: str, voice: str) -> Endpoint:
    """Return the endpoint that `url` is or, for a base URL, the single-context one for `model`.

    Raise ValueError if `url` conflicts with `model`, `voice` or another setting.
    """
    url_parts = urlsplit(url)
    for name, _ in parse_qsl(url_parts.query):
        if setting := _SETTING_BY_PARAMETER.get(name):
            raise ValueError(f"url has {name}, which {setting} sets. Remove it from url.")
    if (url_voice := find_voice_in_url(url)) not in (None, voice):
        raise ValueError(f"url has the voice {url_voice}, but voice is {voice}. Remove voice.")
    is_dialogue = is_dialogue_model(model)
    resource = "text-to-dialogue" if is_dialogue else f"text-to-speech/{quote(voice, safe='')}"
    if match := _ENDPOINT_PATH.search(url_parts.path):
        prefix, is_multi_context = url_parts.path[: match.start()], bool(match["multi"])
        is_valid = is_dialogue == (match["voice"] is None)
    else:
        prefix, is_multi_context = url_parts.path.rstrip("/").removesuffix("/v1") + "/v1", False
        is_valid = "/text-to-" not in prefix
    if not is_valid:
        raise ValueError(
            f"url is not a WebSocket endpoint for the model {model}. Remove its path, or end it "
            f"with /v1/{resource}/stream-input."
        )
    path = f"{prefix}/{resource}/{'multi-' if is_multi_context else ''}stream-input"
    return Endpoint(url_parts._replace(path=path).geturl(), is_multi_context)
