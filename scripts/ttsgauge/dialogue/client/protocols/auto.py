"""Detect X-Talk's protocols and OpenAI's. A Twilio agent sends nothing that identifies it."""

from contextlib import AbstractAsyncContextManager, suppress

import aiohttp
from yarl import URL

from ttsgauge.dialogue.client.connection import Connection, TraceEntry
from ttsgauge.dialogue.client.events import CaseError
from ttsgauge.dialogue.client.protocols import openai
from ttsgauge.dialogue.client.protocols.base import Message, SessionSettings, WireProtocol
from ttsgauge.dialogue.client.protocols.fields import get_object, get_string
from ttsgauge.dialogue.client.protocols.openai_session import is_beta_session
from ttsgauge.dialogue.client.protocols.xtalk_detection import (
    ServerNotDetectedError,
    connect_with_login,
    connect_without_login,
)
from ttsgauge.dialogue.client.protocols.xtalk_realtime import RealtimeProtocol
from ttsgauge.dialogue.client.websocket import Endpoint, open_websocket

_PROTOCOL_HINT = "Unless the agent is X-Talk, set --protocol to openai or twilio"


class _UndeterminedRealtimeProtocol(RealtimeProtocol):
    """X-Talk's dialect, unless session.created describes one of OpenAI's sessions."""

    failure_hint = _PROTOCOL_HINT

    def __init__(self, settings: SessionSettings, listed_model_count: int) -> None:
        super().__init__()
        self._settings, self._listed_model_count = settings, listed_model_count

    def select_protocol(self, message: Message) -> WireProtocol:
        if isinstance(message, dict) and (
            "xtalk" in get_object(message, "session")
            or get_string(message, "type").startswith("response.")
        ):
            self.failure_hint = ""
        if not _is_openai_greeting(message):
            return super().select_protocol(message)
        if self._listed_model_count > 1:
            self.failure_hint = ""
            raise CaseError(
                "the agent speaks OpenAI's protocol and has several models. Add --protocol openai "
                "and --model"
            )
        return openai.OpenAiProtocol(self._settings)


def _is_openai_greeting(message: Message) -> bool:
    if isinstance(message, bytes) or message.get("type") != "session.created":
        return False
    session = get_object(message, "session")
    has_marker = session.get("type") == "realtime" or session.get("object") == "realtime.session"
    return "xtalk" not in session and (has_marker or is_beta_session(session))


def open_connection(
    settings: SessionSettings, trace: list[TraceEntry]
) -> AbstractAsyncContextManager[Connection]:
    return open_websocket(settings, trace, _connect_agent, "the login or the WebSocket")


async def _connect_agent(session: aiohttp.ClientSession, settings: SessionSettings) -> Endpoint:
    address = settings.address
    path = URL(address.url).path.rstrip("/")
    # X-Talk has neither these settings nor another path that ends in /realtime.
    has_openai_path = path.endswith("/realtime") and not path.endswith("/v1/realtime")
    if has_openai_path or address.model or address.voice or address.instructions:
        return await openai.connect_agent(session, settings)
    if endpoint := await connect_with_login(session, settings):
        return endpoint
    try:
        socket, model_ids = await connect_without_login(session, settings)
    except CaseError as error:
        if isinstance(error, ServerNotDetectedError):
            with suppress(CaseError):
                return await openai.connect_agent(session, settings)
        raise CaseError(f"{error}. {_PROTOCOL_HINT}") from None
    return _UndeterminedRealtimeProtocol(settings, len(model_ids)), socket
