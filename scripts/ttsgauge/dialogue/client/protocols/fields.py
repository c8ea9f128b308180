"""Read the fields of an agent's JSON messages, whose types cannot be trusted."""

import base64

from ttsgauge.dialogue.client.events import CaseError
from ttsgauge.dialogue.client.protocols.base import JsonObject
from ttsgauge.engines.services.base import format_excerpt


def get_string(payload: JsonObject, key: str) -> str:
    """Return `payload[key]` if it is a string, otherwise an empty string."""
    value = payload.get(key)
    # JSON can encode a lone surrogate, which cannot be written as UTF-8.
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def get_object(payload: JsonObject, key: str) -> JsonObject:
    value = payload.get(key)
    return value if isinstance(value, dict) else {}


def list_objects(payload: JsonObject, key: str) -> list[JsonObject]:
    value = payload.get(key)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e15


def decode_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise CaseError("the agent sent audio that is not Base64") from None


def build_agent_error(details: object) -> CaseError:
    excerpt = format_excerpt(str(details).encode(errors="replace"))
    return CaseError(f"the agent reported an error: {excerpt or 'no reason given'}")
