"""Run the user's adapter for one call, exchanging JSON lines on standard input and output.

This is a program of its own, and runs in the user's environment, on Python 3.8 or newer.
"""

from __future__ import annotations

import asyncio
import base64
import importlib.util
import inspect
import json
import os
import sys
import sysconfig
import threading
import traceback
from functools import partial
from pathlib import Path
from typing import Any, Callable

_EVENT_TYPES = (
    "stop",
    "reply_start",
    "reply_end",
    "reply_text",
    "transcript",
    "speech_start",
    "speech_end",
)
_RATE_RANGE = range(8000, 48001)


class InterfaceError(Exception):
    """The adapter does not implement the documented interface."""


def load_adapter(settings: dict[str, Any]) -> Any:
    """Import the user's class, and return an instance of it."""
    path = Path(settings["file"])
    sys.path[0:1] = settings["paths"]
    # Cached bytecode is validated by size and mtime in seconds, so it can miss a recent edit.
    sys.dont_write_bytecode = True
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    if not callable(adapter_class := getattr(module, settings["name"], None)):
        raise InterfaceError(f"it has no class {settings['name']}")
    signature = inspect.signature(adapter_class)
    try:
        signature.bind(**settings["arguments"])
    except TypeError as error:
        names = ", ".join(settings["arguments"]) or "no arguments"
        raise InterfaceError(f"{settings['name']} cannot be called with {names}: {error}") from None
    return adapter_class(**settings["arguments"])


def describe_adapter(adapter: Any) -> dict[str, Any]:
    """Return the `loaded` message. Raise InterfaceError if a required member is missing."""
    for name in ("send_audio", "receive"):
        if not callable(getattr(adapter, name, None)):
            raise InterfaceError(f"its class needs a method {name}")
    message: dict[str, Any] = {"type": "loaded", "accepts_events": hasattr(adapter, "send_event")}
    for name in ("input_rate", "output_rate"):
        rate: Any = getattr(adapter, name, None)
        if rate not in _RATE_RANGE:
            raise InterfaceError(f"{name} must be a sample rate from 8000 to 48000, not {rate!r}")
        message[name] = int(rate)
    message["reports_replies"] = bool(getattr(adapter, "reports_replies", False))
    return message


def encode_item(item: Any) -> dict[str, Any]:
    """Return the message for an item that `receive` yielded."""
    if isinstance(item, (bytes, bytearray, memoryview)):
        return {"type": "audio", "data": base64.b64encode(bytes(item)).decode()}
    if not isinstance(item, dict):
        raise InterfaceError(
            f"receive must yield 16-bit PCM as bytes, or a dict, not {type(item).__name__}"
        )
    if (event_type := item.get("type")) not in _EVENT_TYPES:
        raise InterfaceError(
            f"receive yielded the type {event_type!r}, which is not one of "
            f"{', '.join(_EVENT_TYPES)}"
        )
    if event_type not in ("reply_text", "transcript"):
        return {"type": event_type}
    if not isinstance(item.get("text"), str):
        raise InterfaceError(f"receive yielded {event_type} without a string under 'text'")
    return {"type": event_type, "text": item["text"]}


def describe_error(error: BaseException, adapter_file: str) -> str:
    """Describe `error` with the last line of the user's own code that it passed through."""
    if isinstance(error, InterfaceError):
        return f"{adapter_file}: {error}"
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}"
    library_paths = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), __file__, "<")
    location = adapter_file
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename == adapter_file or not frame.filename.startswith(library_paths):
            location = f"{frame.filename}, line {frame.lineno}"
    return f"{location}: {type(error).__name__}: {error}".rstrip(": ")


async def run_in_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    return await asyncio.get_running_loop().run_in_executor(None, partial(function, *arguments))


async def call_method(adapter: Any, name: str, *arguments: Any) -> None:
    """Call the method `name` if it exists. One that is not a coroutine may block."""
    if (method := getattr(adapter, name, None)) is None:
        return
    if inspect.iscoroutinefunction(method):
        await method(*arguments)
    elif inspect.isawaitable(result := await run_in_thread(method, *arguments)):
        await result


class Host:
    def __init__(self) -> None:
        # The adapter may print, or read standard input; neither may interfere with the messages.
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._output_lock = threading.Lock()
        self._has_ended = False  # Errors after the end of the call are its consequences.
        self._settings = json.loads(self._input.readline())

    async def serve_call(self) -> None:
        reader, receiver = asyncio.StreamReader(), None
        try:
            adapter = load_adapter(self._settings)
            self._send_message(describe_adapter(adapter))
            await asyncio.get_running_loop().connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(reader), self._input
            )
            async for line in reader:
                message = json.loads(line)
                if message["type"] == "connect":
                    await call_method(adapter, "connect")
                    self._send_message({"type": "connected"})
                    receiver = asyncio.ensure_future(self._forward_items(adapter))
                    continue
                if message["type"] == "close":
                    if receiver:
                        receiver.cancel()
                    await call_method(adapter, "close")
                    break
                await self._deliver_message(adapter, message)
        except (Exception, SystemExit) as error:
            self._report_error(error)
        self._send_message({"type": "closed"})

    async def _deliver_message(self, adapter: Any, message: dict[str, Any]) -> None:
        """Report an error and continue, so that the adapter's `close` is still called."""
        try:
            if message["type"] == "audio":
                await call_method(adapter, "send_audio", base64.b64decode(message["data"]))
            else:
                await call_method(adapter, "send_event", message)
        except Exception as error:
            if not self._has_ended:
                self._report_error(error)
        self._send_message({"type": "delivered"})

    async def _forward_items(self, adapter: Any) -> None:
        try:
            items = adapter.receive()
            if hasattr(items, "__aiter__"):
                async for item in items:
                    self._send_item(item)
            elif inspect.isgenerator(items):
                await run_in_thread(self._send_items, items)
            else:
                raise InterfaceError("receive must be a generator. Use yield, not return")
        except Exception as error:
            self._report_error(error)
        self._has_ended = True
        self._send_message({"type": "ended"})

    def _send_items(self, items: Any) -> None:
        for item in items:
            self._send_item(item)

    def _send_item(self, item: Any) -> None:
        self._send_message(encode_item(item))

    def _report_error(self, error: BaseException) -> None:
        traceback.print_exc()
        self._has_ended = True
        self._send_message(
            {"type": "error", "message": describe_error(error, self._settings["file"])}
        )

    def _send_message(self, message: dict[str, Any]) -> None:
        with self._output_lock:
            print(json.dumps(message), file=self._output, flush=True)


if __name__ == "__main__":
    asyncio.run(Host().serve_call())
