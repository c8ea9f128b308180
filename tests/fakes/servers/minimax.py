"""MiniMax T2A v2, on its two WebSocket paths and over HTTP."""

import json
import re
import socket
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from websockets.exceptions import ConnectionClosed

from tests.fakes.servers import encode_text_as_pcm, serve_http, serve_websocket
from tests.fakes.servers.chunked import (
    ChunkedHandler,
    DropConnectionError,
    encode_sse_event,
    split_bytes,
)

PATHS = {"plain": "/ws/v1/t2a_v2", "bidi": "/ws/v1/t2a_v2_bidi", "http": "/v1/t2a_v2"}
RATES = (8000, 16000, 22050, 24000, 32000, 44100)
EMOTIONS = (None, "happy", "sad", "angry", "fearful", "disgusted", "surprised", "calm")
TRACE_ID = "0a1b2c"


class ServiceError(Exception):
    """Raised with a status code and its message."""


def build_reply(code=0, reason="success", **fields):
    return fields | {"trace_id": TRACE_ID, "base_resp": {"status_code": code, "status_msg": reason}}


@dataclass
class MiniMaxServer:
    key: str
    chunk_bytes: int = 2401  # odd, so that samples are split
    # For the next text: "rate limit", "empty", "mp3", or after some audio "error", "stall", "cut"
    # and "early end". Over HTTP also "repeat" and "final event only".
    fault: str | None = None
    url: str = ""
    tasks: list = field(default_factory=list)
    texts: list = field(default_factory=list)
    connections: list = field(default_factory=list)
    violations: list = field(default_factory=list)

    def _start_task(self, task):
        self.tasks.append(task)
        voice_setting, audio_setting = task.get("voice_setting", {}), task.get("audio_setting", {})
        validity_by_field = {
            "model": re.fullmatch(r"speech-(2\.8|2\.6|02|01)-(hd|turbo)", task.get("model", "")),
            "voice_id": voice_setting.get("voice_id"),
            "emotion": voice_setting.get("emotion") in EMOTIONS,
            "sample_rate": audio_setting.get("sample_rate", 32000) in RATES,
        }
        if invalid_names := [name for name, is_valid in validity_by_field.items() if not is_valid]:
            raise ServiceError(2013, f"invalid params, {invalid_names[0]}")
        return {
            "audio_format": audio_setting.get("format", "mp3"),
            "audio_sample_rate": audio_setting.get("sample_rate", 32000),
            "audio_channel": audio_setting.get("channel", 1),
        }

    def _pop_fault(self, audio_info):
        fault, self.fault = self.fault, None
        if fault == "rate limit":
            raise ServiceError(1002, "rate limit exceeded(RPM)")
        return fault, audio_info | ({"audio_format": "mp3"} if fault == "mp3" else {})

    def _encode_hex_chunks(self, text, fault):
        return (
            []
            if fault == "empty"
            else [chunk.hex() for chunk in split_bytes(encode_text_as_pcm(text), self.chunk_bytes)]
        )

    def handle_request(self, handler, body):
        try:
            if (authorization := handler.headers["Authorization"]) != f"Bearer {self.key}":
                raise ServiceError(1004, f"login fail: {authorization}")
            fault, audio_info = self._pop_fault(self._start_task(body))
        except ServiceError as error:
            failure = {"base_resp": build_reply(*error.args)["base_resp"]}
            handler.send_json(200, failure, {"Trace-Id": TRACE_ID})
            return
        if handler.path != PATHS["http"] or body.get("stream") is not True:
            self.violations.append(f"invalid path {handler.path} or stream {body.get('stream')}")
        self.texts.append(body["text"])
        handler.send_chunked(
            200, "text/event-stream", self._generate_events(handler, body, fault, audio_info)
        )

    def _generate_events(self, handler, body, fault, audio_info):
        chunks = self._encode_hex_chunks(body["text"], fault)
        yield encode_sse_event(build_reply(data=None))
        for chunk in chunks if fault != "final event only" else []:
            yield from split_bytes(
                encode_sse_event(build_reply(data={"audio": chunk, "status": 1})), 1500
            )
            if fault == "error":
                yield encode_sse_event(build_reply(1039, "rate limit exceeded(TPM)", data=None))
            if fault == "stall":
                handler.wait_for_disconnect()
            if fault == "cut":
                raise DropConnectionError
            if fault == "early end":
                return
        excludes_aggregate = body.get("stream_options", {}).get("exclude_aggregated_audio")
        aggregated_audio = (
            ""
            if excludes_aggregate and fault not in ("repeat", "final event only")
            else "".join(chunks)
        )
        yield encode_sse_event(
            build_reply(data={"audio": aggregated_audio, "status": 2}, extra_info=audio_info)
        )

    def process_handshake(self, connection, request):
        if (authorization := request.headers.get("Authorization")) != f"Bearer {self.key}":
            return connection.respond(
                401, json.dumps(build_reply(1004, f"login fail: {authorization}"))
            )
        return None

    def handle_connection(self, connection):
        self.connections.append(connection)

        def send_reply(*status, **fields):
            connection.send(json.dumps(build_reply(*status, **fields)))

        with suppress(ConnectionClosed, DropConnectionError):
            try:
                self._run_task(connection, send_reply)
            except ServiceError as error:
                send_reply(*error.args, event="task_failed")

    def _run_task(self, connection, send_reply):
        is_bidirectional = connection.request.path == PATHS["bidi"]
        send_reply(event="connected_success")
        audio_info, buffered_text = None, ""
        for message in map(json.loads, connection):
            event_name, sentences = message["event"], []
            if event_name == "task_start" and not audio_info:
                audio_info = self._start_task(message)
                send_reply(event="task_started")
            elif event_name == "task_continue" and audio_info:
                self.texts.append(text := message["text"])
                if not text.strip():
                    send_reply(2203, "empty text skipped", event="task_continued")
                elif is_bidirectional:
                    *sentences, buffered_text = re.split(r"(?<=[。.!?])", buffered_text + text)
                else:
                    sentences = [text]
            elif audio_info and (
                event_name == "task_finish" or (event_name == "task_flush" and is_bidirectional)
            ):
                sentences, buffered_text = [buffered_text] if buffered_text else [], ""
            else:
                self.violations.append(f"{event_name} is out of order")
                raise ServiceError(2202, "illegal event")
            for sentence in sentences:
                self._synthesize_sentence(
                    connection, send_reply, sentence, *self._pop_fault(audio_info)
                )
            if event_name in ("task_flush", "task_finish"):
                send_reply(event=f"{event_name}ed")
            if event_name == "task_finish":
                return

    def _synthesize_sentence(self, connection, send_reply, text, fault, audio_info):
        send_reply(event="sentence_start", data=None)
        *chunks, last_chunk = self._encode_hex_chunks(text, fault) or [""]
        for chunk in chunks:
            send_reply(data={"audio": chunk}, is_final=False)  # The event name may be absent.
            if fault == "error":
                send_reply(1039, "rate limit exceeded(TPM)", event="task_continued")
            if fault == "stall":
                list(connection)
            if fault == "cut":
                connection.socket.shutdown(socket.SHUT_RDWR)
            if fault in ("stall", "cut", "early end"):
                raise DropConnectionError
        send_reply(
            event="task_continued", data={"audio": last_chunk}, is_final=True, extra_info=audio_info
        )
        send_reply(event="sentence_end")


@contextmanager
def serve_minimax(variant, key, **options):
    server = MiniMaxServer(key, **options)
    uses_http = variant == "http"
    with serve_http(ChunkedHandler, server) if uses_http else serve_websocket(server) as address:
        server.url = address + PATHS[variant]
        yield server
