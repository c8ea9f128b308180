"""Find an X-Talk server's protocol and open its WebSocket, logging in if it has a login route.

X-Talk answers every refused WebSocket with HTTP 403, whether the route, the model or the API key
is wrong. The errors here name the API key only if the other causes have been excluded.
"""

import json
from contextlib import AbstractAsyncContextManager, suppress
from http import HTTPStatus
from typing import Any

import aiohttp
from yarl import URL

from ttsgauge.core.credentials import register_secret
from ttsgauge.dialogue.client.connection import Connection, TraceEntry
from ttsgauge.dialogue.client.events import CaseError
from ttsgauge.dialogue.client.protocols.base import SessionSettings
from ttsgauge.dialogue.client.protocols.xtalk_action import ActionProtocol
from ttsgauge.dialogue.client.protocols.xtalk_realtime import RealtimeProtocol
from ttsgauge.dialogue.client.websocket import (
    Endpoint,
    build_http_error,
    connect_websocket,
    open_websocket,
    request_route,
)
from ttsgauge.engines.services.base import format_excerpt

_LOGIN_ROUTE, _MODELS_ROUTE = "/api/auth/login", "/v1/models"
_ACTION_ROUTE, _REALTIME_ROUTE = "/ws", "/v1/realtime"
# The endings of a pasted URL that are not part of the server's root path.
_KNOWN_ROUTES = (_LOGIN_ROUTE, _MODELS_ROUTE, _ACTION_ROUTE, _REALTIME_ROUTE, "/v1")
_MISSING_ROUTE_STATUSES = (
    HTTPStatus.NOT_FOUND,
    HTTPStatus.METHOD_NOT_ALLOWED,
    HTTPStatus.UPGRADE_REQUIRED,  # from a server that has only WebSockets
)


class ServerNotDetectedError(CaseError):
    """The URL has none of X-Talk's HTTP routes."""


class _Server:
    """The routes of the server at the user's URL."""

    def __init__(self, session: aiohttp.ClientSession, url_text: str) -> None:
        url = URL(url_text)
        self._session, self._url = session, url.with_scheme(url.scheme.replace("ws", "http"))
        path = url.path.rstrip("/")
        self.given_route = next(filter(path.endswith, _KNOWN_ROUTES), "")
        self._root_path = path.removesuffix(self.given_route)
        self.query = dict(url.query)

    def may_lack_route(self, status: int) -> bool:
        """Return whether to continue without an HTTP route that was answered with `status`.

        If the URL names /v1/realtime, the server may give any answer to other routes.
        """
        return status in _MISSING_ROUTE_STATUSES or self.given_route == _REALTIME_ROUTE

    async def request_json(self, method: str, route: str) -> tuple[int, Any]:
        """Return the status, and the body if it is JSON."""
        url = self._url.with_path(self._root_path + route)
        status, body = await request_route(self._session, method, url)
        with suppress(ValueError, RecursionError):
            return status, json.loads(body)
        return status, None

    async def connect_route(
        self, route: str, query: dict[str, str]
    ) -> aiohttp.ClientWebSocketResponse | int:
        """Return the open WebSocket, or the HTTP status with which it was refused."""
        url = self._url.with_path(self._root_path + route).with_query(query)
        try:
            return await connect_websocket(self._session, url)
        except aiohttp.WSServerHandshakeError as error:
            return error.status


def open_connection(
    settings: SessionSettings, trace: list[TraceEntry]
) -> AbstractAsyncContextManager[Connection]:
    return open_websocket(settings, trace, _connect_endpoint, "the login or the WebSocket")


async def _connect_endpoint(session: aiohttp.ClientSession, settings: SessionSettings) -> Endpoint:
    if endpoint := await connect_with_login(session, settings):
        return endpoint
    socket, _ = await connect_without_login(session, settings)
    return RealtimeProtocol(), socket


async def connect_with_login(
    session: aiohttp.ClientSession, settings: SessionSettings
) -> Endpoint | None:
    """Log in and open the WebSocket that the server has. Return None if it has no login."""
    server = _Server(session, settings.address.url)
    if not (token := await _request_token(server)):
        return None
    # The Authorization header remains free for the API key, which the server may also require.
    token_query = {"access_token": token}
    routes = [_ACTION_ROUTE, _REALTIME_ROUTE]
    if server.given_route.startswith("/v1"):
        routes.reverse()
    statuses = {}
    for route in routes:
        result = await server.connect_route(route, server.query | token_query)
        if not isinstance(result, int):
            return ActionProtocol() if route == _ACTION_ROUTE else RealtimeProtocol(), result
        statuses[route] = result
    refusals = " and ".join(f"{route} (HTTP {status})" for route, status in statuses.items())
    message = f"the login succeeded, but the WebSocket was refused at {refusals}"
    if statuses[_REALTIME_ROUTE] != HTTPStatus.FORBIDDEN:
        raise CaseError(f"{message}. Check that the server and any proxy support WebSockets")
    if server.query:
        result = await server.connect_route(_REALTIME_ROUTE, token_query)
        if not isinstance(result, int):
            await result.close()
            parameters = format_excerpt(", ".join(server.query))
            raise CaseError(f"the server refused the URL's query ({parameters}). Remove it")
    raise CaseError(
        f"{message}. Either the server has neither route, or its config sets "
        "realtime_api.api_keys and --api-key is not one of them"
    )


async def _request_token(server: _Server) -> str | None:
    """Return the login's access token, registered as a secret, or None if there is no login."""
    status, body = await server.request_json("POST", _LOGIN_ROUTE)
    token = body.get("access_token") if isinstance(body, dict) else None
    if status == HTTPStatus.OK and isinstance(token, str) and token:
        return register_secret(token)
    if server.may_lack_route(status):
        return None
    if status == HTTPStatus.OK:
        raise CaseError("the login gave no access_token, so this is no X-Talk server")
    raise build_http_error("the login", status)


async def connect_without_login(
    session: aiohttp.ClientSession, settings: SessionSettings
) -> tuple[aiohttp.ClientWebSocketResponse, list[str]]:
    """Open /v1/realtime with the URL's model, or else with the first one that the server lists.

    Return the socket, and the listed models if one was selected from them.
    """
    server = _Server(session, settings.address.url)
    query, model_ids = server.query, None
    if "model" not in query:
        model_ids = await _list_models(server)
        if model_ids:
            query = query | {"model": model_ids[0]}
        elif server.given_route != _REALTIME_ROUTE:
            raise ServerNotDetectedError(
                f"{settings.address.url} has neither X-Talk's login nor /v1/models. Check the URL"
            )
    result = await server.connect_route(_REALTIME_ROUTE, query)
    if not isinstance(result, int):
        return result, model_ids or []
    if result == HTTPStatus.UNAUTHORIZED:
        raise build_http_error("the WebSocket", result)
    if model_ids is None and result == HTTPStatus.FORBIDDEN:
        model_ids = await _list_models(server)
    message = f"the WebSocket was refused (HTTP {result})"
    if model_ids and query["model"] not in model_ids:
        message += f". The URL's model must be one of: {format_excerpt(', '.join(model_ids))}"
    elif not model_ids:
        message += ". Check the URL"
        if result == HTTPStatus.FORBIDDEN:
            message += ", and --api-key if the agent requires a key"
    raise CaseError(message)


async def _list_models(server: _Server) -> list[str]:
    """Return the IDs at /v1/models, which may be missing. Raise CaseError if it is refused."""
    status, body = await server.request_json("GET", _MODELS_ROUTE)
    if status == HTTPStatus.OK:
        with suppress(TypeError, LookupError):
            return [str(model["id"]) for model in body["data"]]
    elif status == HTTPStatus.UNAUTHORIZED or not server.may_lack_route(status):
        raise build_http_error("the list of models", status)
    return []
