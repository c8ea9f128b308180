"""A fake voice agent that implements X-Talk's protocols A, B and C, and validates the client.

It treats any loud audio as speech, and answers each turn with a tone after a known delay.
"""

import asyncio
import base64
import json
import os
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np
import uvicorn
from fastapi import FastAPI, Request, Response, WebSocket, WebSocketDisconnect

ACCESS_TOKEN = "token-of-this-login"
MODEL_ALIAS = "model-alias"
PRE_ROLL_SECONDS = 1
# Protocol C announces this even if the server has no VAD.
DEFAULT_TURN_DETECTION = {"type": "server_vad", "threshold": 0.5, "silence_duration_ms": 500}
PLAYBACK_PREFIX = "response.output_audio.playback"
# Protocol C's message type for each server action of protocol A.
REALTIME_SERVER_TYPES = {
    "session_attached": "session.created",
    "queue_status": "session.queue.updated",
    "vad_speech_start": "input_audio_buffer.speech_started",
    "vad_speech_end": "input_audio_buffer.speech_stopped",
    "finish_asr": "conversation.item.input_audio_transcription.completed",
    "tts_finished": "response.output_audio.done",
    "stop_tts": f"{PLAYBACK_PREFIX}.stop",
    "finish_resp": f"{PLAYBACK_PREFIX}.done",
    "latency_metrics": "session.latency.updated",
}
# Protocol A's action for each client message type of protocol C.
REALTIME_CLIENT_ACTIONS = {
    "input_audio_buffer.speech_start": "vad_speech_start",
    "input_audio_buffer.commit": "vad_speech_end",
    f"{PLAYBACK_PREFIX}.chunk_played": "tts_chunk_played",
    f"{PLAYBACK_PREFIX}.finished": "tts_playback_finished",
    f"{PLAYBACK_PREFIX}.stopped": "tts_playback_stopped",
}


def make_tone_pcm(seconds, sample_rate, leading_silence=0.0):
    """Return a 300 Hz tone as 16-bit PCM, after `leading_silence` seconds of zeros."""
    tone = 8000 * np.cos(2 * np.pi * 300 * np.arange(round(seconds * sample_rate)) / sample_rate)
    silence = np.zeros(round(leading_silence * sample_rate))
    return np.concatenate([silence, tone]).astype("<i2").tobytes()


@dataclass
class Agent:
    protocol: str = "A"
    delay: float = 0.4  # seconds from the end of speech to the reply's first sample
    leading_silence: float = 0
    reply_seconds: float = 0.6
    reply_pcm: bytes = b""  # 16-bit, at the protocol's output rate; a tone by default
    stop_delay: float = 0  # seconds from the first frame of a barge-in to the stop
    redemption: float = 0.2  # seconds of silence that end a turn
    has_vad: bool = True
    no_vad_message: str = "No backend VAD model is configured"
    has_login: bool = False  # only for protocol C; A and B always have it
    api_key: str = ""
    transcripts: list = field(default_factory=lambda: ["Hello there."])
    faults: list = field(default_factory=list)  # the fault to inject into each session, in order
    violations: list = field(default_factory=list)  # the client's protocol errors
    sessions: list = field(default_factory=list)

    def mount_routes(self, app):
        """Mount X-Talk's routes. Protocol C has the login only in X-Talk's sample server."""
        is_realtime = self.protocol == "C"
        has_login = self.has_login or not is_realtime

        async def handle_login():
            return {"access_token": ACCESS_TOKEN, "user": {"id": "someone"}}

        async def handle_request(request: Request):
            if not self.is_authorized(request):
                return Response(status_code=401)
            if (request.method, request.url.path) != ("GET", "/v1/models"):
                return Response(status_code=404)
            return {"object": "list", "data": [{"id": MODEL_ALIAS, "object": "model"}]}

        async def handle_websocket(websocket: WebSocket):
            query = websocket.query_params
            has_token = not has_login or query.get("access_token") == ACCESS_TOKEN
            has_model = not is_realtime or query.get("model", MODEL_ALIAS) == MODEL_ALIAS
            if not (has_token and has_model and self.is_authorized(websocket)):
                await websocket.close(1008)
                return
            await websocket.accept()
            session = self.create_session(websocket)
            self.sessions.append(session)
            with suppress(WebSocketDisconnect, RuntimeError):
                await session.process_messages()

        if has_login:
            app.post("/api/auth/login")(handle_login)
        else:
            app.api_route("/{path:path}", methods=["GET", "POST"])(handle_request)
        app.websocket("/v1/realtime" if is_realtime else "/ws")(handle_websocket)
        return app

    def create_session(self, websocket):
        return AgentSession(self, websocket)

    def is_authorized(self, request):
        return not self.api_key or request.headers.get("authorization") == f"Bearer {self.api_key}"


class AgentSession:
    def __init__(self, agent, websocket):
        self.agent, self.websocket = agent, websocket
        self.is_realtime = agent.protocol == "C"
        session_index = len(agent.sessions)
        self.fault = agent.faults[session_index] if session_index < len(agent.faults) else ""
        self.input_rate, self.output_rate = (24000, 24000) if self.is_realtime else (16000, 48000)
        self.has_vad, self.redemption = agent.has_vad, agent.redemption
        self.frame_times, self.ack_times, self.true_latencies = [], [], []
        self.turn_detection = DEFAULT_TURN_DETECTION
        self.buffered_seconds = 0  # the audio received since the last turn
        self.recognized_durations = []  # per turn, the seconds that the recognizer receives
        self.is_speaking = False
        self.silence_seconds = self.speech_end = self.turn_count = 0
        self.reply_task = self.reply_id = None
        self.pending_chunk_ends = []  # the earliest valid time of each pending acknowledgement
        self.unacknowledged_stops = set()  # reply IDs

    @property
    def reply_id_field(self):
        return {"response_id": self.reply_id} if self.reply_id else {}

    async def process_messages(self):
        if not self.is_realtime:
            handshake = await self.websocket.receive_json()
            expected = {"action": "attach_session", "session_id": None}
            self.check_client(handshake == expected, handshake)
        if self.fault == "queues":
            await self.send_action("queue_status", position=1, limit=1, active=1)
            await asyncio.sleep(1.3)
        if self.fault != "never attaches":
            session_fields = {"session_id": "s"}
            if self.is_realtime:
                session_fields = {"session": self.describe_session()}
            await self.send_action("session_attached", **session_fields)
        try:
            while (message := await self.websocket.receive())["type"] != "websocket.disconnect":
                if message.get("bytes") is not None:
                    await self.handle_audio(message["bytes"], time.monotonic())
                else:
                    await self.handle_message(json.loads(message["text"]))
        finally:
            if self.reply_task:
                self.reply_task.cancel()

    def describe_session(self):
        return {
            "object": "realtime.session",
            "type": "realtime",
            "model": MODEL_ALIAS,
            "xtalk": {"output_audio_encoding": "base64"},
            "audio": {"input": {"turn_detection": self.turn_detection}},
        }

    async def update_session(self, changes):
        """Merge `changes` into `turn_detection`. None disables the VAD and the turn detector."""
        self.check_client(not self.frame_times, "audio arrived before session.updated")
        turn_detection = changes and DEFAULT_TURN_DETECTION | changes
        is_threshold_changed = changes and turn_detection["threshold"] != 0.5
        if is_threshold_changed and not self.agent.has_vad:
            error = {
                "type": "invalid_request_error",
                "code": "invalid_value",
                "message": self.agent.no_vad_message,
            }
            await self.websocket.send_json({"type": "error", "error": error})
            return
        self.turn_detection = turn_detection
        self.has_vad = self.agent.has_vad and bool(turn_detection)
        self.redemption = turn_detection["silence_duration_ms"] / 1000 if turn_detection else 0
        await self.websocket.send_json(
            {"type": "session.updated", "session": self.describe_session()}
        )

    def check_client(self, condition, violation):
        """Record `violation` unless `condition` is true."""
        if not condition:
            self.agent.violations.append(violation)

    async def handle_audio(self, pcm, now):
        frame_bytes = 2 * self.input_rate * 32 // 1000
        self.check_client(
            len(pcm) == frame_bytes, f"frame size is {len(pcm)} bytes, expected {frame_bytes}"
        )
        self.frame_times.append(now)
        self.buffered_seconds += 0.032
        speech_indices = np.flatnonzero(np.abs(np.frombuffer(pcm, "<i2").astype(int)) > 1000)
        has_speech = len(speech_indices) > 0
        self.silence_seconds = 0 if has_speech else self.silence_seconds + 0.032
        if has_speech:
            self.speech_end = now + (speech_indices[-1] + 1) / self.input_rate
        if self.has_vad and has_speech and not self.is_speaking:
            await self.send_action("vad_speech_start", origin="server")
            await self.start_turn()
        elif self.has_vad and self.is_speaking and self.silence_seconds >= self.redemption:
            await self.send_action("vad_speech_end", origin="server")
            self.end_turn()

    async def handle_message(self, message):
        if self.is_realtime:
            action = REALTIME_CLIENT_ACTIONS.get(message["type"], message["type"])
        else:
            action = message["action"]
        reply_id = message.get("response_id")
        is_stopped = reply_id in self.unacknowledged_stops
        if action == "session.update":
            await self.update_session(message["session"]["audio"]["input"]["turn_detection"])
        elif action == "input_audio_buffer.clear":
            self.buffered_seconds = 0
        elif action == "vad_speech_start":
            await self.start_turn()
        elif action == "vad_speech_end":
            self.check_client(self.buffered_seconds, "an empty buffer was committed")
            self.end_turn()
        elif action == "tts_playback_stopped":
            self.check_client(is_stopped and 0 <= message["played_audio_ms"] <= 100, message)
            self.unacknowledged_stops.discard(reply_id)
        elif action.startswith("tts_") and self.reply_task and not is_stopped:
            self.check_client(reply_id == self.reply_id, f"{action} has response_id {reply_id}")
            await self.handle_playback_ack(action)

    async def handle_playback_ack(self, action):
        if action == "tts_chunk_played":
            chunk_end_time = self.pending_chunk_ends.pop(0)
            self.check_client(
                time.monotonic() > chunk_end_time - 0.005,
                f"{action} arrived before the chunk ended",
            )
            self.ack_times.append(time.monotonic())
            self.send_window.release()
        else:
            self.check_client(
                not self.pending_chunk_ends, f"{action} arrived with unacknowledged chunks"
            )
            self.reply_task = None
            text = f"Reply {self.turn_count}."
            await self.send_action("finish_resp", text=text, **self.reply_id_field)

    async def start_turn(self):
        self.is_speaking = True
        if self.turn_detection:  # Without it, the recognizer receives the whole buffer.
            self.buffered_seconds = min(self.buffered_seconds, PRE_ROLL_SECONDS)
        if self.reply_task and self.agent.stop_delay:
            await asyncio.sleep(self.agent.stop_delay)
        if self.reply_task:
            self.reply_task.cancel()
            if self.reply_id:
                self.unacknowledged_stops.add(self.reply_id)
        if self.reply_task or self.agent.protocol == "A":
            self.reply_task = None
            await self.send_action("stop_tts", **self.reply_id_field)

    def end_turn(self):
        self.is_speaking = False
        self.recognized_durations.append(self.buffered_seconds)
        self.buffered_seconds = 0
        self.turn_count += 1
        self.reply_task = asyncio.create_task(self.send_reply(self.speech_end))

    async def send_reply(self, speech_end_time):
        agent = self.agent
        if self.fault == "silent":
            return
        transcript = agent.transcripts[(self.turn_count - 1) % len(agent.transcripts)]
        text_key = "transcript" if self.is_realtime else "text"
        await self.send_action("finish_asr", **{text_key: transcript})
        self.reply_id = None if agent.protocol == "A" else f"reply-{self.turn_count}"
        self.send_window, self.pending_chunk_ends = asyncio.Semaphore(3), []
        await self.send_action("start_tts", **self.reply_id_field)
        pcm = agent.reply_pcm or make_tone_pcm(
            agent.reply_seconds, self.output_rate, agent.leading_silence
        )
        await asyncio.sleep(speech_end_time + agent.delay - time.monotonic())
        chunk_bytes, chunk_end_time = self.output_rate // 5, 0
        for index, offset in enumerate(range(0, len(pcm), chunk_bytes)):
            await self.send_window.acquire()
            if index == 4 and await self.inject_fault():
                return
            if index == 0:
                self.true_latencies.append(
                    time.monotonic() - speech_end_time + agent.leading_silence
                )
            chunk = pcm[offset : offset + chunk_bytes]
            chunk_end_time = (
                max(chunk_end_time, time.monotonic()) + len(chunk) / 2 / self.output_rate
            )
            self.pending_chunk_ends.append(chunk_end_time)
            await self.send_action("audio", chunk)
            if index == 0:
                await self.send_action("latency_metrics", asr_latency_ms=10 * self.turn_count)
        await self.send_action("tts_finished", **self.reply_id_field)

    async def inject_fault(self):
        """Inject the session's fault, and return whether the reply must be abandoned."""
        match self.fault:
            case "exits":
                os._exit(3)
            case "hangs":
                time.sleep(600)
            case "closes":
                await self.websocket.close(1011)
            case "reports an error":
                secret = self.agent.api_key or ACCESS_TOKEN
                await self.send_action("error", f"the model crashed ({secret})")
            case "sends invalid JSON":
                await self.websocket.send_text("<html>")
        return self.fault not in ("", "queues")

    async def send_action(self, action, content="", **fields):
        """Send protocol A's `action`, translated if the session uses protocol C."""
        if self.is_realtime:
            message = self.build_realtime_message(action, content, fields)
            await self.websocket.send_json(message | {"event_id": "e"})
        elif action == "audio":
            await self.websocket.send_bytes(content)
        else:
            await self.websocket.send_json({"action": action, "data": fields or content})

    def build_realtime_message(self, action, content, fields):
        if action == "audio":
            delta = base64.b64encode(content).decode()
            return {"type": "response.output_audio.delta", "delta": delta, **self.reply_id_field}
        if action == "start_tts":
            return {"type": "response.created", "response": {"id": self.reply_id}}
        if action == "error":
            return {"type": "error", "error": {"type": "server_error", "message": content}}
        return {"type": REALTIME_SERVER_TYPES[action]} | fields


@contextmanager
def serve_agent(agent):
    """Serve `agent` on a loopback port, and yield its URL. Fail on a protocol violation."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(agent.mount_routes(FastAPI()), log_level="error"))
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join(5)
    assert not agent.violations
