"""Test how each form of URL reaches each kind of X-Talk server, and the errors if it does not."""

import asyncio
import json
from contextlib import ExitStack
from pkgutil import resolve_name

import pytest
from fastapi import FastAPI
from websockets.asyncio.server import serve

from tests.fakes.servers.agent import ACCESS_TOKEN, MODEL_ALIAS, Agent, serve_agent
from tests.fakes.servers.stream_agent import StreamAgent
from ttsgauge.dialogue.cases.options import RunOptions
from ttsgauge.dialogue.client.connection import format_trace_lines
from ttsgauge.dialogue.client.events import CaseError
from ttsgauge.dialogue.client.protocols.base import AgentAddress, SessionSettings
from ttsgauge.dialogue.client.protocols.registry import CONNECTOR_PATHS
from ttsgauge.dialogue.client.protocols.xtalk_detection import open_connection

pytestmark = pytest.mark.slow

API_KEY = "key-of-the-agent"


class PrefixedAgent(Agent):
    def mount_routes(self, app):
        app.mount("/voice", super().mount_routes(FastAPI()))
        return app


@pytest.fixture(scope="module")
def urls():
    agents = {
        "ws": Agent("A"),
        "library": Agent("C"),
        "library with key": Agent("C", api_key=API_KEY),
        "sample": Agent("C", has_login=True),
        "sample with key": Agent("C", has_login=True, api_key=API_KEY),
        "prefixed": PrefixedAgent("C", has_login=True),
        "end-to-end": StreamAgent(),
    }
    with ExitStack() as exit_stack:
        yield {name: exit_stack.enter_context(serve_agent(agent)) for name, agent in agents.items()}


def negotiate_protocol(url, api_key=""):
    """Return the name of the protocol at `url`, or the error. Neither may contain the token."""
    settings, trace = SessionSettings(AgentAddress(url, api_key), RunOptions(), 10), []

    async def negotiate_session():
        async with open_connection(settings, trace) as connection:
            await connection.protocol.negotiate_session(connection, settings)
            return connection.protocol.name

    try:
        result = asyncio.run(negotiate_session())
    except CaseError as error:
        result = str(error)
    assert ACCESS_TOKEN not in json.dumps([result, format_trace_lines(trace, 0)])
    return result


@pytest.mark.parametrize(
    "path",
    [
        "",
        "/",
        "/#chat",
        "/ws",
        "/v1",
        "/v1/",
        "/v1/models",
        "/v1/realtime",
        "/v1/realtime/",
        f"/v1/realtime?model={MODEL_ALIAS}",
        "/api/auth/login",
    ],
)
def test_every_form_of_url_reaches_every_server(urls, path):
    assert negotiate_protocol(urls["ws"] + path) == "A"
    assert negotiate_protocol(urls["library"] + path) == "C"
    assert negotiate_protocol(urls["sample"].replace("http", "ws") + path) == "C"
    assert negotiate_protocol(f"{urls['prefixed']}/voice{path}") == "C"
    assert negotiate_protocol(urls["end-to-end"] + path) == "C (end-to-end)"
    for name in ("library with key", "sample with key", "sample"):
        assert negotiate_protocol(urls[name] + path, API_KEY) == "C"


@pytest.mark.parametrize(
    ("name", "path", "expected_error"),
    [
        ("sample", "/v1/realtime?model=other", "refused the URL's query (model). Remove it"),
        ("sample with key", "?model=other", "refused the URL's query (model). Remove it"),
        ("library", "/v1/realtime?model=other", f"model must be one of: {MODEL_ALIAS}"),
        ("library with key", "?model=other", f"model must be one of: {MODEL_ALIAS}"),
        ("sample", "/elsewhere", "neither X-Talk's login nor /v1/models. Check the URL"),
        ("library with key", "/elsewhere", "neither X-Talk's login nor /v1/models"),
    ],
)
def test_wrong_url_is_not_blamed_on_api_key(urls, name, path, expected_error):
    error = negotiate_protocol(urls[name] + path, API_KEY)
    assert expected_error in error
    assert "key" not in error


@pytest.mark.parametrize("api_key", ["", "another-key"])
@pytest.mark.parametrize("path", ["", "/v1/realtime", f"/v1/realtime?model={MODEL_ALIAS}"])
def test_wrong_api_key_is_reported(urls, path, api_key):
    error = negotiate_protocol(urls["library with key"] + path, api_key)
    assert error.endswith("(HTTP 401). Check --api-key")
    error = negotiate_protocol(urls["sample with key"] + path, api_key)
    assert error.startswith("the login succeeded, but the WebSocket was refused")
    assert "realtime_api.api_keys and --api-key is not one of them" in error


@pytest.mark.parametrize(("protocol", "expected_name"), [("auto", "openai"), ("twilio", "twilio")])
def test_server_without_http_routes_is_reached(protocol, expected_name):
    async def handle_connection(websocket):
        await websocket.wait_closed()

    async def connect_client():
        async with serve(handle_connection, "127.0.0.1", 0) as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/talk"
            settings = SessionSettings(AgentAddress(url), RunOptions(), 10)
            async with resolve_name(CONNECTOR_PATHS[protocol])(settings, []) as connection:
                return connection.protocol.name

    assert asyncio.run(connect_client()) == expected_name
