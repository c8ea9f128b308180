"""Serve the installed X-Talk on loopback. Each request checks that it still responds."""

from __future__ import annotations

import asyncio
import os
import socket
import threading
import time
import traceback
from typing import Any, Callable


def load_handler(config: dict[str, Any]) -> Callable[[dict[str, Any]], int]:
    import uvicorn
    from xtalk.api import Xtalk

    xtalk = Xtalk.from_config(config)
    has_routes = hasattr(xtalk, "mount_routes")
    if has_routes:
        from fastapi import FastAPI

        app = FastAPI()
        xtalk.mount_routes(app)
    else:
        app = xtalk.create_asgi_app()
    listener = socket.create_server(("127.0.0.1", 0))
    # Connections inherit this. asyncio sets it only on sockets that it creates.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port: int = listener.getsockname()[1]
    # An access log would contain the tokens.
    server_config = uvicorn.Config(
        app, lifespan="off" if has_routes else "on", log_level="warning", access_log=False
    )
    server, event_loops = uvicorn.Server(server_config), []

    async def serve_requests() -> None:
        event_loops.append(asyncio.get_running_loop())
        await server.serve([listener])

    def run_server() -> None:
        try:
            asyncio.run(serve_requests())
        except BaseException:
            traceback.print_exc()
        if not (server.started and server.should_exit):
            os._exit(1)  # The process must not outlive its server.

    thread = threading.Thread(target=run_server, daemon=True)
    thread.start()
    while not server.started:
        time.sleep(0.01)

    def handle_request(request: dict[str, Any]) -> int:
        if request["stop"]:
            server.should_exit = True
            thread.join()
        else:
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), event_loops[0]).result()
        return port

    return handle_request
