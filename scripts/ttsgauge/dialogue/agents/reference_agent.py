"""A minimal voice agent that echoes its transcript of each turn, using X-Talk's protocol A."""

import asyncio
import json
import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from aiohttp import WSCloseCode, WSMsgType, web

from ttsgauge.asr.voice_activity import FRAME_SAMPLES, FRAME_SECONDS
from ttsgauge.asr.whisper.recognizer import WhisperRecognizer
from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import (
    ANALYSIS_RATE,
    Samples,
    concatenate_chunks,
    convert_to_pcm16,
    decode_pcm16,
    resample_audio,
)
from ttsgauge.dialogue.client.protocols.xtalk_action import ActionProtocol
from ttsgauge.dialogue.client.vad import SileroVad, TurnDetector
from ttsgauge.engines.base import Request
from ttsgauge.engines.local.piper import PiperEngine, PiperSettings

_OUTPUT_RATE = ActionProtocol.output_rate
_FRAME_BYTES = 2 * FRAME_SAMPLES
_CHUNK_BYTES = 2 * _OUTPUT_RATE // 10
_MAX_UNACKNOWLEDGED_CHUNKS = 3
_PRE_ROLL_FRAMES = round(0.6 / FRAME_SECONDS)
_MAX_ECHO_CHARACTERS = 200


@dataclass(frozen=True)
class ServerSettings:
    language: str
    with_vad: bool  # true if the client detects the turns
    vad_redemption_ms: int
    recognizer_record: str  # the path of a `Weights` record
    voice_record: str


class SpeechModels:
    """The recognizer and the voice. All sessions share them through a single-thread executor."""

    def __init__(self, settings: ServerSettings) -> None:
        import torch

        # Reserve one core for the client, whose timing must not depend on this process.
        torch.set_num_threads(max(1, torch.get_num_threads() - 1))
        self._language = settings.language
        recognizer_weights = Weights.from_record(Path(settings.recognizer_record))
        self._recognizer = WhisperRecognizer(recognizer_weights, settings.language)
        voice_weights = Weights.from_record(Path(settings.voice_record))
        self._voice = PiperEngine(PiperSettings(engine="piper"), voice_weights)
        self.executor = ThreadPoolExecutor(1)
        warmup_speech = self.synthesize_text("Ready.", ANALYSIS_RATE)
        self.executor.submit(self.transcribe_speech, warmup_speech).result()

    def transcribe_speech(self, speech: Samples) -> str:
        [hypothesis] = self._recognizer.transcribe_quick([speech])
        if not hypothesis.is_complete:
            [hypothesis] = self._recognizer.transcribe_full([speech])
        return hypothesis.text

    def build_reply_text(self, transcript: str) -> str:
        if self._language != "en":
            return "I heard you, but I can answer only in English."
        return f"You said: {transcript[:_MAX_ECHO_CHARACTERS]}"

    def synthesize_text(self, text: str, sample_rate: int) -> Samples:
        audio = concatenate_chunks(list(self._voice.stream_audio(Request(text))))
        return resample_audio(audio, sample_rate)


class AgentSession:
    """The server side of one connection."""

    def __init__(
        self, socket: web.WebSocketResponse, models: SpeechModels, settings: ServerSettings
    ) -> None:
        self._socket, self._models = socket, models
        self._vad = None if settings.with_vad else SileroVad()
        self._detector = TurnDetector(settings.vad_redemption_ms)
        self._pcm_buffer = b""
        self._pre_roll: deque[Samples] = deque(maxlen=_PRE_ROLL_FRAMES)
        self._utterance: list[Samples] | None = None  # None between turns
        self._send_window, self._playback_finished = asyncio.Semaphore(0), asyncio.Event()
        self._reply_task: asyncio.Task[None] | None = None
        self._transcription_tasks: set[asyncio.Task[str]] = set()

    async def process_messages(self) -> None:
        try:
            async for message in self._socket:
                if message.type is WSMsgType.BINARY:
                    await self._handle_audio(message.data)
                elif message.type is WSMsgType.TEXT:
                    await self._handle_action(json.loads(message.data).get("action"))
        finally:
            for task in filter(None, (self._reply_task, *self._transcription_tasks)):
                task.cancel()

    async def _handle_action(self, action: str) -> None:
        match action:
            case "attach_session":
                await self._send_action("session_attached", {"session_id": secrets.token_hex(8)})
            case "vad_speech_start":
                await self._start_turn()
            case "vad_speech_end":
                self._end_turn()
            case "tts_chunk_played":
                self._send_window.release()
            case "tts_playback_finished":
                self._playback_finished.set()

    async def _handle_audio(self, pcm: bytes) -> None:
        self._pcm_buffer += pcm
        while len(self._pcm_buffer) >= _FRAME_BYTES:
            frame = decode_pcm16(self._pcm_buffer[:_FRAME_BYTES])
            self._pcm_buffer = self._pcm_buffer[_FRAME_BYTES:]
            frame_buffer = self._pre_roll if self._utterance is None else self._utterance
            frame_buffer.append(frame)
            if not (self._vad and self._detector.process_frame(self._vad.is_speech(frame))):
                continue
            if self._detector.is_speaking:
                await self._send_action("vad_speech_start", {"origin": "server"})
                await self._start_turn()
            else:
                await self._send_action("vad_speech_end", {"origin": "server"})
                self._end_turn()

    async def _start_turn(self) -> None:
        self._utterance = list(self._pre_roll)
        self._pre_roll.clear()
        if self._reply_task:
            self._reply_task.cancel()
        await self._send_action("stop_tts")

    def _end_turn(self) -> None:
        if self._utterance:
            # A separate task, so that the turn is transcribed even if its reply is cancelled.
            task = asyncio.create_task(self._send_transcript(np.concatenate(self._utterance)))
            self._transcription_tasks.add(task)
            task.add_done_callback(self._transcription_tasks.discard)
            self._reply_task = asyncio.create_task(self._send_reply(task, time.monotonic()))
        self._utterance = None

    async def _send_transcript(self, speech: Samples) -> str:
        if transcript := await self._run_in_executor(self._models.transcribe_speech, speech):
            await self._send_action("finish_asr", {"text": transcript})
        return transcript

    async def _send_reply(
        self, transcription_task: asyncio.Task[str], turn_end_time: float
    ) -> None:
        if not (transcript := await asyncio.shield(transcription_task)):
            return
        reply_text, transcription_end_time = (
            self._models.build_reply_text(transcript),
            time.monotonic(),
        )
        await self._send_action("start_tts")
        speech = await self._run_in_executor(self._models.synthesize_text, reply_text, _OUTPUT_RATE)
        pcm = convert_to_pcm16(speech).tobytes()
        stage_timings = {
            "asr_latency_ms": round((transcription_end_time - turn_end_time) * 1000),
            "tts_first_chunk_ms": round((time.monotonic() - transcription_end_time) * 1000),
        }
        self._send_window = asyncio.Semaphore(_MAX_UNACKNOWLEDGED_CHUNKS)
        self._playback_finished = asyncio.Event()
        for offset in range(0, len(pcm), _CHUNK_BYTES):
            await self._send_window.acquire()
            await self._socket.send_bytes(pcm[offset : offset + _CHUNK_BYTES])
            if offset == 0:
                await self._send_action("latency_metrics", stage_timings)
        await self._send_action("tts_finished", {})
        await self._playback_finished.wait()
        await self._send_action("finish_resp", {"text": reply_text})

    async def _run_in_executor[T](self, function: Callable[..., T], *arguments: object) -> T:
        return await asyncio.wrap_future(self._models.executor.submit(function, *arguments))

    async def _send_action(self, action: str, payload: object = "") -> None:
        await self._socket.send_json({"action": action, "data": payload})


def load_handler(settings: dict[str, Any]) -> Callable[[object], int]:
    """Start the server as a worker's adapter, whose reply to every request is the port.

    `settings` has the fields of `ServerSettings`.
    """
    port = start_server(ServerSettings(**settings))
    return lambda request: port


def start_server(settings: ServerSettings) -> int:
    """Serve on a loopback port from a daemon thread, and return the port."""
    os.nice(5)
    models = SpeechModels(settings)
    access_token = secrets.token_urlsafe()

    async def handle_login(request: web.Request) -> web.Response:
        user = {"id": secrets.token_hex(8)}
        return web.json_response({"access_token": access_token, "user": user})

    async def handle_websocket(request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        if request.query.get("access_token") == access_token:
            await AgentSession(socket, models, settings).process_messages()
        await socket.close(code=WSCloseCode.POLICY_VIOLATION)
        return socket

    app = web.Application()
    app.add_routes([web.post("/api/auth/login", handle_login), web.get("/ws", handle_websocket)])
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(app)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return int(runner.addresses[0][1])
