"""A fake telephony agent, which checks its client against Twilio's Media Streams reference.

Serve it with `agent.serve_agent`. Its mu-law codec is libsndfile's, and so not the client's.
"""

import asyncio
import base64
import hmac
import io
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

import numpy as np
import soundfile
from fastapi import Request, Response, WebSocket, WebSocketDisconnect

from tests.fakes.servers.agent import make_tone_pcm
from tests.fakes.servers.turns import LevelVad, sleep_until

RATE, FRAME_SAMPLES = 8000, 160
STREAM_PATH, WEBHOOK_PATH = "/media-stream", "/incoming-call"
TWIML = """<?xml version="1.0" encoding="UTF-8"?>
<Response><Say>Connecting.</Say><Connect><Stream url="wss://127.0.0.1/media-stream">
<Parameter name="caller" value="{From}"/></Stream></Connect></Response>"""
_RAW_MULAW = {"format": "RAW", "subtype": "ULAW"}


def encode_mulaw(pcm):
    soundfile.write(file := io.BytesIO(), np.frombuffer(pcm, "<i2"), RATE, **_RAW_MULAW)
    return file.getvalue()


def decode_mulaw(data):
    options = {"samplerate": RATE, "channels": 1, "dtype": "int16"}
    return soundfile.read(io.BytesIO(data), **options, **_RAW_MULAW)[0]


@dataclass
class TwilioAgent:
    delay: float = 0.4  # seconds from the end of speech to the reply's first sample
    reply_pcm: bytes = make_tone_pcm(0.6, RATE)  # 16-bit, at 8 kHz
    is_paced: bool = False  # whether a reply is sent in real time, and not in one burst
    sends_clear: bool = True
    stop_delay: float = 0  # seconds from the first frame of a barge-in to the stop
    auth_token: str = ""
    violations: list = field(default_factory=list)
    sessions: list = field(default_factory=list)

    def mount_routes(self, app):
        @app.post(WEBHOOK_PATH)
        async def handle_call(request: Request):
            form = dict(parse_qsl((await request.body()).decode()))
            if not self.is_signed(request, form):
                return Response(status_code=403)
            return Response(TWIML.format(**form), media_type="application/xml")

        @app.websocket(STREAM_PATH)
        async def handle_stream(websocket: WebSocket):
            if not self.is_signed(websocket, {}):
                await websocket.close(1008)
                return
            await websocket.accept()
            self.sessions.append(session := TwilioSession(self, websocket))
            with suppress(WebSocketDisconnect):
                await session.process_messages()

        return app

    def is_signed(self, request, form):
        if "authorization" in request.headers:
            self.violations.append("Twilio sends no Authorization header")
        text = str(request.url) + "".join(name + form[name] for name in sorted(form))
        digest = hmac.digest(self.auth_token.encode(), text.encode(), "sha1")
        signature = request.headers.get("x-twilio-signature")
        return not self.auth_token or signature == base64.b64encode(digest).decode()


class TwilioSession:
    def __init__(self, agent, websocket):
        self.agent, self.websocket = agent, websocket
        self.vad = LevelVad(RATE, silence_seconds=0.24)
        self.start, self.reply_task, self.has_stopped = {}, None, False
        self.frame_times, self.marks, self.turn_count = [], [], 0

    def check_message(self, message, expected):
        if message != expected:
            self.agent.violations.append(f"got {message}, expected {expected}")

    async def process_messages(self):
        connected = {"event": "connected", "protocol": "Call", "version": "1.0.0"}
        self.check_message(await self.websocket.receive_json(), connected)
        sequence_number = 0
        async for message in self.websocket.iter_json():
            sequence_number += 1
            event_name = "start" if sequence_number == 1 else message["event"]
            body = await getattr(self, f"handle_{event_name}")(message[event_name])
            expected = {
                "event": event_name,
                "sequenceNumber": str(sequence_number),
                event_name: body,
            }
            self.check_message(message, expected | {"streamSid": self.start["streamSid"]})
        if self.reply_task:
            self.reply_task.cancel()

    async def handle_start(self, start):
        """Like the other handlers, return the body that Twilio would have sent."""
        self.start = start
        prefixes = {"accountSid": "AC", "callSid": "CA", "streamSid": "MZ"}
        sids = {
            key: start[key]
            for key, prefix in prefixes.items()
            if re.fullmatch(f"{prefix}[0-9a-f]{{32}}", start[key])
        }
        return sids | {
            "tracks": ["inbound"],
            "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": RATE, "channels": 1},
            "customParameters": {key: str(text) for key, text in start["customParameters"].items()},
        }

    async def handle_media(self, media):
        self.frame_times.append(time.monotonic())
        samples = decode_mulaw(base64.b64decode(media["payload"], validate=True))
        self.check_message(len(samples), FRAME_SAMPLES)
        if self.vad.process_frame(samples):
            if self.vad.is_speaking and self.reply_task and self.agent.stop_delay:
                await asyncio.sleep(self.agent.stop_delay)
            if self.reply_task:
                self.reply_task.cancel()
            if not self.vad.is_speaking:
                self.reply_task = asyncio.create_task(self.send_reply())
            elif self.agent.sends_clear:
                await self.send_event("clear")
        chunk = len(self.frame_times)
        position = {"chunk": str(chunk), "timestamp": str(20 * (chunk - 1))}
        return {"track": "inbound", "payload": media["payload"]} | position

    async def handle_mark(self, mark):
        self.marks.append(mark["name"])
        return {"name": mark["name"]}

    async def handle_stop(self, _):
        self.has_stopped = True
        return {key: self.start[key] for key in ("accountSid", "callSid")}

    async def send_reply(self):
        self.turn_count += 1
        data, start_time = (
            encode_mulaw(self.agent.reply_pcm),
            self.vad.speech_end + self.agent.delay,
        )
        await sleep_until(start_time)
        for offset in range(0, len(data), FRAME_SAMPLES):
            if self.agent.is_paced:  # Two frames ahead, so that playback does not underrun.
                await sleep_until(start_time + offset / RATE - 0.04)
            payload = base64.b64encode(data[offset : offset + FRAME_SAMPLES]).decode()
            await self.send_event("media", media={"payload": payload})
        await self.send_event("mark", mark={"name": f"reply {self.turn_count}"})

    async def send_event(self, name, **fields):
        await self.websocket.send_json(
            {"event": name, "streamSid": self.start["streamSid"]} | fields
        )
