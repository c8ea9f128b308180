"""Start a call as Twilio does: request the agent's TwiML, and open the stream that it names."""

import base64
import hmac
import json
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from xml.etree import ElementTree

import aiohttp
from yarl import URL

from ttsgauge.dialogue.client.connection import Connection, TraceEntry
from ttsgauge.dialogue.client.events import CaseError
from ttsgauge.dialogue.client.protocols.base import SessionSettings
from ttsgauge.dialogue.client.protocols.twilio import CallIds, TwilioProtocol
from ttsgauge.dialogue.client.websocket import (
    Endpoint,
    connect_websocket,
    open_websocket,
    request_route,
)

# In the range that North America reserves for fiction.
_CALLER_NUMBER, _AGENT_NUMBER = "+12025550100", "+12025550101"


def open_connection(
    settings: SessionSettings, trace: list[TraceEntry]
) -> AbstractAsyncContextManager[Connection]:
    """The API key is the agent's Twilio auth token, which signs the requests and is never sent."""
    keyless_settings = replace(settings, address=replace(settings.address, api_key=""))
    return open_websocket(keyless_settings, trace, partial(_open_stream, settings.address.api_key))


def build_signature_header(auth_token: str, url: URL, form: dict[str, str]) -> dict[str, str]:
    """Sign `url` and the POST parameters `form`. Return no header if `auth_token` is empty."""
    if not auth_token:
        return {}
    text = str(url) + "".join(name + value for name, value in sorted(form.items()))
    digest = hmac.digest(auth_token.encode(), text.encode(), "sha1")
    return {"X-Twilio-Signature": base64.b64encode(digest).decode()}


async def _open_stream(
    auth_token: str, session: aiohttp.ClientSession, settings: SessionSettings
) -> Endpoint:
    url, ids = URL(settings.address.url), CallIds()
    parameters: dict[str, str] = {}
    webhook_failure = ""
    if url.scheme in ("http", "https"):
        status, body = await _request_twiml(session, url, ids, auth_token)
        if status == HTTPStatus.OK and (stream := parse_twiml(body, url)):
            url, parameters = stream
        else:  # The URL may be the WebSocket's own.
            webhook_failure = f"the URL returned no TwiML (HTTP {status}), and "
            url = url.with_scheme(url.scheme.replace("http", "ws"))
    for name, value in settings.address.options.items():
        parameters[name] = value if isinstance(value, str) else json.dumps(value)
    try:
        socket = await connect_websocket(session, url, build_signature_header(auth_token, url, {}))
    except aiohttp.WSServerHandshakeError as error:
        raise CaseError(
            f"{webhook_failure}the WebSocket was refused (HTTP {error.status}). Check the URL's "
            "path. If the agent validates X-Twilio-Signature, set --api-key to its auth token"
        ) from None
    return TwilioProtocol(ids, parameters), socket


async def _request_twiml(
    session: aiohttp.ClientSession, url: URL, ids: CallIds, auth_token: str
) -> tuple[int, bytes]:
    """Report an incoming call to the webhook, by POST or else GET. Return the status and body."""
    form = {
        "AccountSid": ids.account_sid,
        "ApiVersion": "2010-04-01",
        "CallSid": ids.call_sid,
        "CallStatus": "ringing",
        "Direction": "inbound",
        "From": _CALLER_NUMBER,
        "To": _AGENT_NUMBER,
    }
    for method, request_url, data in (("POST", url, form), ("GET", url.update_query(form), {})):
        headers = build_signature_header(auth_token, request_url, data)
        status, body = await request_route(session, method, request_url, data, headers)
        if status != HTTPStatus.METHOD_NOT_ALLOWED:
            break
    return status, body


def parse_twiml(body: bytes, webhook_url: URL) -> tuple[URL, dict[str, str]] | None:
    """Return the stream's URL and custom parameters, or None if `body` is not TwiML.

    Raise CaseError if the TwiML starts no bidirectional stream.
    """
    try:
        root = ElementTree.fromstring(body.strip())
    except ElementTree.ParseError, ValueError, LookupError:
        return None
    if root.tag != "Response":
        return None
    if (stream := root.find("Connect/Stream")) is None:
        raise CaseError(
            "the webhook's TwiML has no <Connect><Stream>. Set --url to the agent's WebSocket"
        )
    url = URL()
    with suppress(ValueError):
        url = webhook_url.join(URL(stream.get("url") or "invalid:"))
    if not url.host or url.user or url.scheme not in ("ws", "wss", "http", "https"):
        raise CaseError("the <Stream> in the webhook's TwiML has no valid WebSocket url")
    # Agents write wss://HOST/path for the TLS proxy in front of them, which a local one lacks.
    is_same_server = url.host == webhook_url.host and url.explicit_port in (None, webhook_url.port)
    if is_same_server and webhook_url.scheme == "http":
        url = url.with_scheme("ws").with_port(webhook_url.explicit_port)
    parameters = {
        parameter.get("name", ""): parameter.get("value", "")
        for parameter in stream.findall("Parameter")
    }
    return url.with_scheme(url.scheme.replace("http", "ws")), parameters
