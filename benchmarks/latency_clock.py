"""The error of our first-chunk latency, against a server process with a known delay.

Run, on an idle machine: python benchmarks/latency_clock.py
"""

import asyncio
import base64
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

from ttsgauge.latency.records import read_request_records
from ttsgauge.latency.statistics import group_by_key

DELAY, CHUNK_INTERVAL, CHUNK_COUNT, STREAM_COUNT, REPEAT_COUNT = 0.2, 0.05, 10, 32, 8
RATE = 24000
CHUNK = (8000 * np.sin(np.arange(RATE // 5) / 5)).astype("<i2").tobytes()  # 200 ms
ENCODED_CHUNK = base64.b64encode(CHUNK).decode()
active_responses: set[object] = set()


async def generate_chunks(chunk):
    start_time = time.monotonic()
    active_responses.add(response := object())
    try:
        # The loop's timers have a resolution of 1 ms, which would count as client latency error.
        await asyncio.sleep(DELAY - 0.0015)
        while time.monotonic() < start_time + DELAY:
            await asyncio.sleep(0)
        for chunk_number in range(1, CHUNK_COUNT + 1):
            yield chunk
            if len(active_responses) == 1:
                return  # Later chunks are only the load for other streams.
            next_chunk_time = start_time + DELAY + chunk_number * CHUNK_INTERVAL
            await asyncio.sleep(next_chunk_time - time.monotonic())
    finally:
        active_responses.remove(response)


async def handle_http(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while request_headers := (await reader.readuntil(b"\r\n\r\n")).lower():
            await reader.readexactly(int(request_headers.split(b"content-length:")[1].split()[0]))
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: audio/pcm\r\n")
            writer.write(b"Transfer-Encoding: chunked\r\n\r\n")
            async for chunk in generate_chunks(CHUNK):
                writer.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            writer.write(b"0\r\n\r\n")
    except asyncio.IncompleteReadError, ConnectionError:
        writer.close()


async def reply_as_dashscope(socket: ServerConnection, message: dict) -> None:
    header = message["header"]
    event = {"run-task": "task-started", "finish-task": "task-finished"}.get(header["action"])
    if event == "task-finished":
        async for chunk in generate_chunks(CHUNK):
            await socket.send(chunk)
    if event:
        reply = {"header": {"event": event, "task_id": header["task_id"]}, "payload": {}}
        await socket.send(json.dumps(reply))


async def reply_as_elevenlabs(socket: ServerConnection, message: dict) -> None:
    if message.get("flush"):
        async for reply in generate_chunks(json.dumps({"audio": ENCODED_CHUNK})):
            await socket.send(reply)
    elif not message["text"]:
        await socket.send(json.dumps({"isFinal": True}))


async def reply_as_cartesia(socket: ServerConnection, message: dict) -> None:
    context = {"context_id": message["context_id"]}
    chunk_message = json.dumps(context | {"type": "chunk", "data": ENCODED_CHUNK})
    async for reply in generate_chunks(chunk_message):
        await socket.send(reply)
    await socket.send(json.dumps(context | {"type": "done"}))


WEBSOCKET_HANDLERS = {
    "dashscope": reply_as_dashscope,
    "elevenlabs": reply_as_elevenlabs,
    "cartesia": reply_as_cartesia,
}


async def handle_websocket(socket: ServerConnection) -> None:
    """Reply in the protocol of the engine that the path starts with."""
    send_reply = WEBSOCKET_HANDLERS[socket.request.path.split("/")[1]]
    with suppress(ConnectionClosed):
        async for message in socket:
            await send_reply(socket, json.loads(message))


def run_servers(port_queue: multiprocessing.Queue) -> None:
    async def serve_endpoints() -> None:
        http_server = await asyncio.start_server(handle_http, "127.0.0.1", 0)
        websocket_server = await serve(handle_websocket, "127.0.0.1", 0, compression=None)
        port_queue.put(
            [server.sockets[0].getsockname()[1] for server in (http_server, websocket_server)]
        )
        await http_server.serve_forever()

    asyncio.run(serve_endpoints())


def main() -> None:
    port_queue = multiprocessing.Queue()
    multiprocessing.Process(target=run_servers, args=[port_queue], daemon=True).start()
    http_port, websocket_port = port_queue.get(timeout=60)
    common_settings = {"sample_rate": RATE, "api_key": "env:BENCHMARK_KEY", "language": "en"}
    urls = {"openai": f"http://127.0.0.1:{http_port}/v1/audio/speech"}
    urls |= {engine: f"ws://127.0.0.1:{websocket_port}/{engine}" for engine in WEBSOCKET_HANDLERS}
    vendors = {engine: {"url": url} | common_settings for engine, url in urls.items()}
    with tempfile.TemporaryDirectory() as temp_directory:
        Path(temp_directory, "vendors.json").write_text(json.dumps(vendors))
        options = f"--config vendors.json --out out --no-gate --repeats {REPEAT_COUNT}"
        subprocess.run(
            [
                sys.executable,
                "-m",
                "ttsgauge",
                "run",
                *options.split(),
                f"--concurrency={STREAM_COUNT}",
            ],
            cwd=temp_directory,
            env=os.environ | {"BENCHMARK_KEY": "not checked"},
            check=True,
            capture_output=True,
        )
        records = read_request_records(Path(temp_directory, "out", "raw_results.jsonl"))
    print("engine     condition     n  error in ms: p50    p95    max")
    for (vendor, condition), group in group_by_key(
        records, lambda record: (record.vendor, record.condition)
    ).items():
        errors = [abs(record.metrics.first_chunk_ms - 1000 * DELAY) for record in group]
        p50, p95, maximum = np.percentile(errors, [50, 95, 100])
        print(f"{vendor:11}{condition:10}{len(group):5}{p50:18.2f}{p95:7.2f}{maximum:7.2f}")


if __name__ == "__main__":
    main()
