"""A fake agent with OpenAI's Realtime protocol. Serve it with `agent.serve_agent`.

Every event in either direction is validated against the official SDK's types, with unknown keys
forbidden.
"""

import asyncio
import base64
import itertools
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import get_args

import numpy as np
from fastapi import Response, WebSocket, WebSocketDisconnect
from openai.types import realtime
from openai.types.beta import realtime as beta_realtime
from pydantic import ValidationError

from tests.fakes.servers.agent import make_tone_pcm
from tests.fakes.servers.turns import LevelVad, sleep_until

RATE = 24_000
PCM_FORMAT = {"type": "audio/pcm", "rate": RATE}
SERVER_VAD = {"type": "server_vad", "threshold": 0.6, "silence_duration_ms": 200}
TRANSCRIPTION = "conversation.item.input_audio_transcription"


@cache
def index_event_models(is_beta, union_name):
    union = getattr(beta_realtime if is_beta else realtime, union_name)
    models = get_args(get_args(union)[0])
    return {get_args(model.model_fields["type"].annotation)[0]: model for model in models}


def validate_event(event, union_name, is_beta=False):
    """Raise KeyError or ValidationError unless `event` is in the SDK's union `union_name`."""
    model = index_event_models(is_beta, union_name)[event["type"]]
    model.model_validate(event, strict=True, extra="forbid")


@dataclass
class RealtimeAgent:
    delay: float = 0.4  # seconds from the end of speech to the reply's first sample
    reply_pcm: bytes = make_tone_pcm(0.6, RATE)
    is_beta: bool = False
    announces_session: bool = True  # If not, nothing distinguishes it from X-Talk's dialect.
    api_key: str = ""
    listed_models: tuple = ()  # at /v1/models, which is missing if there are none
    can_transcribe: bool = True
    transcript_delay: float = 0.3  # seconds from the commit
    calls_tool: bool = False  # whether a response without audio precedes each reply
    omitted_types: tuple = ()  # the events that a minimal server never sends
    reuses_response_id: bool = False
    violations: list = field(default_factory=list)
    sessions: list = field(default_factory=list)

    def mount_routes(self, app):
        if self.listed_models:

            @app.get("/v1/models")
            async def list_models():
                return {"data": [{"id": name} for name in self.listed_models]}

        @app.websocket("/v1/realtime")
        async def handle_websocket(websocket: WebSocket):
            expected_header = f"Bearer {self.api_key}" if self.api_key else None
            if websocket.headers.get("authorization") != expected_header:
                await websocket.send_denial_response(Response(status_code=401))
                return
            await websocket.accept()
            self.sessions.append(session := RealtimeSession(self, websocket))
            with suppress(WebSocketDisconnect):
                await session.process_events()

        return app


class RealtimeSession:
    def __init__(self, agent, websocket):
        self.agent, self.websocket = agent, websocket
        self.model = websocket.query_params.get("model")
        self.turn_detection, self.transcription, self.updates = SERVER_VAD, None, []
        self.vad = LevelVad(RATE, 0.2)
        self.numbers, self.tasks, self.response_task = itertools.count(1), [], None
        self.buffered_ms = self.received_ms = self.turn_count = 0
        self.audio_ms_by_item, self.truncations = {}, []

    def describe_session(self):
        if self.agent.is_beta:
            values = {"turn_detection": self.turn_detection, "input_audio_format": "pcm16"}
            return values | {"input_audio_transcription": self.transcription}
        values = {"turn_detection": self.turn_detection, "transcription": self.transcription}
        audio = {"input": values | {"format": PCM_FORMAT}, "output": {"format": PCM_FORMAT}}
        return {"type": "realtime", "audio": audio}

    async def send_event(self, event_type, **fields):
        if event_type in self.agent.omitted_types:
            return
        if self.agent.is_beta:
            event_type = event_type.replace("output_audio", "audio")
        event = {"type": event_type, "event_id": f"event_{next(self.numbers)}"} | fields
        try:
            validate_event(event, "RealtimeServerEvent", self.agent.is_beta)
        except (KeyError, ValidationError) as error:
            self.agent.violations.append(f"the server's own event is invalid: {error}")
        await self.websocket.send_json(event)

    async def send_error(self, event, code, is_violation=True):
        if is_violation:
            self.agent.violations.append(f"{event['type']}: {code}")
        error = {"type": "invalid_request_error", "code": code, "message": code}
        await self.send_event("error", error=error | {"event_id": event.get("event_id")})

    async def process_events(self):
        if not self.agent.announces_session:
            await self.websocket.send_json({"type": "session.created"})
            await self.websocket.close(1003)
            return
        await self.send_event("session.created", session=self.describe_session())
        async for event in self.websocket.iter_json():
            try:
                validate_event(event, "RealtimeClientEvent", self.agent.is_beta)
            except (KeyError, ValidationError) as error:
                await self.send_error(event, str(error))
            else:
                await getattr(self, f"handle_{event['type'].rpartition('.')[2]}")(event)
        for task in self.tasks:
            task.cancel()

    async def handle_update(self, event):
        session = event["session"]
        values = session if self.agent.is_beta else session.get("audio", {}).get("input", {})
        transcription = values.get("input_audio_transcription") or values.get("transcription")
        if transcription and not self.agent.can_transcribe:
            await self.send_error(event, "invalid_value", is_violation=False)
            return
        self.updates.append(session)
        self.transcription = transcription
        self.turn_detection = values.get("turn_detection", self.turn_detection)
        if self.turn_detection:
            self.vad.silence_seconds = self.turn_detection.get("silence_duration_ms", 500) / 1000
        await self.send_event("session.updated", session=self.describe_session())

    async def handle_append(self, event):
        samples = np.frombuffer(base64.b64decode(event["audio"], validate=True), "<i2")
        self.buffered_ms += len(samples) * 1000 // RATE
        self.received_ms += len(samples) * 1000 // RATE
        if not (self.vad.process_frame(samples) and self.turn_detection):
            return
        item = {"item_id": f"user_{self.turn_count + 1}"}
        if self.vad.is_speaking:
            await self.send_event(
                "input_audio_buffer.speech_started", audio_start_ms=self.received_ms, **item
            )
            await self.cancel_response("turn_detected")
        else:
            await self.send_event(
                "input_audio_buffer.speech_stopped", audio_end_ms=self.received_ms, **item
            )
            await self.handle_commit(event)
            if self.turn_detection.get("create_response") is not False:
                await self.handle_create(event)

    async def handle_commit(self, event):
        if self.buffered_ms < 100:
            await self.send_error(event, "input_audio_buffer_commit_empty")
            return
        self.buffered_ms = 0
        self.turn_count += 1
        item_id = f"user_{self.turn_count}"
        await self.send_event("input_audio_buffer.committed", item_id=item_id)
        if self.transcription:
            self.tasks.append(asyncio.create_task(self.send_transcript(item_id)))

    async def handle_create(self, event):
        if self.response_task:
            await self.send_error(event, "conversation_already_has_active_response")
            return
        self.response_id = "resp" if self.agent.reuses_response_id else f"resp_{self.turn_count}"
        if self.agent.calls_tool:
            response = {"id": f"tool_{self.turn_count}"}
            await self.send_event("response.created", response=response)
            await self.send_event("response.done", response=response | {"status": "completed"})
        await self.send_event("response.created", response={"id": self.response_id})
        self.response_task = asyncio.create_task(self.send_reply())
        self.tasks.append(self.response_task)

    async def handle_cancel(self, event):
        if not await self.cancel_response("client_cancelled"):
            await self.send_error(event, "response_cancel_not_active", is_violation=False)

    async def handle_truncate(self, event):
        if event["audio_end_ms"] > self.audio_ms_by_item.get(event["item_id"], -1):
            await self.send_error(event, "invalid_value")
            return
        fields = {key: event[key] for key in ("item_id", "content_index", "audio_end_ms")}
        self.truncations.append(fields)
        await self.send_event("conversation.item.truncated", **fields)

    async def cancel_response(self, reason):
        """Return whether a response was in progress."""
        task, self.response_task = self.response_task, None
        if task:
            task.cancel()
            details = {"status": "cancelled", "status_details": {"reason": reason}}
            await self.send_event("response.done", response={"id": self.response_id} | details)
        return bool(task)

    async def send_transcript(self, item_id):
        await asyncio.sleep(self.agent.transcript_delay)
        usage = {"type": "duration", "seconds": 1.0}
        await self.send_event(
            f"{TRANSCRIPTION}.completed",
            item_id=item_id,
            content_index=0,
            transcript="Hello there.",
            usage=usage,
        )

    async def send_reply(self):
        """Send the reply at five times real time."""
        item_id, pcm = f"assistant_{self.turn_count}", self.agent.reply_pcm
        part = {"response_id": self.response_id, "item_id": item_id}
        part |= {"output_index": 0, "content_index": 0}
        start_time = max(self.vad.speech_end + self.agent.delay, time.monotonic())
        for offset in range(0, len(pcm), 4800):
            await sleep_until(start_time + offset / 2 / RATE / 5)
            chunk = pcm[offset : offset + 4800]
            self.audio_ms_by_item[item_id] = (offset + len(chunk)) * 500 / RATE
            await self.send_event(
                "response.output_audio.delta", delta=base64.b64encode(chunk).decode(), **part
            )
        await self.send_event("response.output_audio.done", **part)
        await self.send_event(
            "response.output_audio_transcript.done", transcript=f"Reply {self.turn_count}.", **part
        )
        self.response_task = None
        await self.send_event(
            "response.done", response={"id": self.response_id, "status": "completed"}
        )
