"""OpenAI's speech endpoint, as compatible servers implement it."""

import base64
import struct
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

from tests.fakes.servers import encode_text_as_pcm, serve_http
from tests.fakes.servers.chunked import (
    ChunkedHandler,
    DropConnectionError,
    encode_sse_event,
    split_bytes,
)

PATH = "/v1/audio/speech"
FIELD_TYPES = {
    "model": str,
    "input": str,
    "voice": str,
    "response_format": str,
    "stream_format": str,
    "instructions": str,
    "speed": float,
}
MP3 = b"\xff\xf3\x64\xc4" + bytes(572)


def build_wav_header(rate, data_size=0xFFFFFFFF, channels=1, bits=16):
    frame_size = channels * bits // 8
    format_chunk = struct.pack(
        "<IHHIIHH", 16, 1, channels, rate, rate * frame_size, frame_size, bits
    )
    odd_sized_chunk = b"LIST\x05\0\0\0INFOx\0"
    return (
        b"RIFF\xff\xff\xff\xffWAVEfmt "
        + format_chunk
        + odd_sized_chunk
        + b"data"
        + struct.pack("<I", data_size)
    )


def build_error(message, code):
    return {"error": {"message": message, "type": "api_error", "param": None, "code": code}}


@dataclass
class OpenAiServer:
    key: str | None = None  # None disables authentication
    rate: int = 24000
    chunk_bytes: int = 4800
    first_chunk_delay: float = 0  # seconds before the first audio
    chunk_interval: float = 0  # seconds before each later chunk
    # For the next request: "rate limit", "empty", "stall", "cut", or with server-sent events
    # "error", "no done event" and "stall after done".
    fault: str | None = None
    next_response: tuple | None = None  # status, content type, chunks, headers
    # The further fields that this server's model takes, with their JSON types.
    extra_field_types: dict = field(default_factory=dict)
    url: str = ""
    received: list = field(default_factory=list)
    connections: list = field(default_factory=list)
    violations: list = field(default_factory=list)

    def handle_request(self, handler, body):
        self.received.append(body)
        fault, next_response, self.fault, self.next_response = (
            self.fault,
            self.next_response,
            None,
            None,
        )
        authorization = handler.headers["Authorization"]
        field_types = FIELD_TYPES | self.extra_field_types
        invalid_keys = [
            key for key, value in body.items() if type(value) is not field_types.get(key)
        ]
        if handler.path != PATH:
            handler.send_json(404, {"detail": "Not Found"})
        elif self.key and authorization != f"Bearer {self.key}":
            handler.send_json(
                401, build_error(f"Incorrect key: {authorization}", "invalid_api_key")
            )
        elif invalid_keys or not 0 < len(body.get("input", "").strip()) <= 4096:
            handler.send_json(
                400, build_error(f"Invalid {invalid_keys or 'input'}", "invalid_value")
            )
        elif fault == "rate limit":
            headers = {"Retry-After": "7", "X-Request-Id": "req_1"}
            handler.send_json(429, build_error("Slow down", "rate_limit_exceeded"), headers)
        elif next_response:
            handler.send_chunked(*next_response)
        else:
            audio_format = body.get("response_format", "mp3")
            chunks = self._generate_audio(handler, body["input"], audio_format, fault)
            if body.get("stream_format") == "sse":
                handler.send_chunked(
                    200, "text/event-stream", self._generate_events(handler, chunks, fault)
                )
            else:
                handler.send_chunked(200, f"audio/{audio_format.replace('mp3', 'mpeg')}", chunks)

    def _generate_audio(self, handler, text, audio_format, fault):
        if audio_format == "wav":
            yield from split_bytes(build_wav_header(self.rate), self.chunk_bytes)
        if fault == "empty":
            return
        audio = MP3 if audio_format == "mp3" else encode_text_as_pcm(text)
        for index, chunk in enumerate(split_bytes(audio, self.chunk_bytes)):
            if delay := self.chunk_interval if index else self.first_chunk_delay:
                time.sleep(delay)
            yield chunk
            if fault == "stall":
                handler.wait_for_disconnect()
            if fault == "cut":
                raise DropConnectionError

    def _generate_events(self, handler, chunks, fault):
        yield b": keep-alive\r\n\r\n" + encode_sse_event({"type": "speech.audio.started"})
        for chunk in chunks:
            delta = encode_sse_event(
                {"type": "speech.audio.delta", "audio": base64.b64encode(chunk).decode()}
            )
            yield from (b"event: speech.audio.delta\n" + delta[:20], delta[20:])
        if fault == "error":
            yield encode_sse_event(
                {"type": "speech.audio.error"} | build_error("Out of memory", 500)
            )
        elif fault != "no done event":
            yield encode_sse_event({"type": "speech.audio.done", "usage": {}})
            if fault == "stall after done":
                handler.wait_for_disconnect()
            yield b"data: [DONE]\n\n"


@contextmanager
def serve_openai(**options):
    server = OpenAiServer(**options)
    with serve_http(ChunkedHandler, server) as address:
        server.url = address + PATH
        yield server
