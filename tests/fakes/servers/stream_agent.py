"""A fake of X-Talk's sample server in end-to-end mode, which validates the client.

It treats any loud audio as speech, answers each turn with a tone, and stops when interrupted.
"""

import asyncio
import base64
import json
import time
from dataclasses import dataclass

import numpy as np

from tests.fakes.servers.agent import Agent, make_tone_pcm

STREAM = "xtalk.audio_stream"
STREAM_ID = "id-of-this-call"
WINDOW_SECONDS = 0.3
STOP_DELAY_SECONDS = 0.12  # of speech, before a reply is abandoned


def make_profile(sample_rate=24000, **changes):
    media = {"encoding": "pcm_s16le", "sample_rate": sample_rate, "channels": 1}
    return {"protocol_version": 2, "stream_id": STREAM_ID, "media": media} | changes


@dataclass
class StreamAgent(Agent):
    protocol: str = "C"
    has_login: bool = True
    sample_rate: int = 24000

    def create_session(self, websocket):
        return StreamSession(self, websocket)


class StreamSession:
    def __init__(self, agent, websocket):
        self.agent, self.websocket = agent, websocket
        self.is_negotiated = self.is_started = self.is_closed = False
        self.speech_seconds = 0
        self.silence_seconds = self.turn_count = self.sent_count = self.played_count = 0
        self.progress, self.reply_task = asyncio.Condition(), None

    async def process_messages(self):
        session = {
            "object": "realtime.session",
            "xtalk": {"end_to_end": make_profile(self.agent.sample_rate)},
        }
        await self.send_event("session.created", session=session)
        try:
            while (message := await self.websocket.receive())["type"] != "websocket.disconnect":
                if message.get("bytes") is not None:
                    self.handle_audio(message["bytes"])
                elif not await self.handle_control(control := json.loads(message["text"])):
                    self.agent.violations.append(control)
        finally:
            if self.reply_task:
                self.reply_task.cancel()

    async def handle_control(self, message):
        """Return whether the real server accepts `message`."""
        identity = {"type": message["type"], "stream_id": STREAM_ID}
        if message["type"] == "session.update":
            session = message["session"]
            self.is_negotiated = (
                list(session) == ["xtalk"] and session["xtalk"].get("end_to_end_protocol") == 2
            )
            await self.send_event("session.updated", session=session)
            return self.is_negotiated
        if message["type"] == f"{STREAM}.ready":
            self.is_started = True
            await self.send_event(f"{STREAM}.started")
            return self.is_negotiated and message == identity
        if message["type"] == f"{STREAM}.progress":
            last_count, self.played_count = self.played_count, message.pop("played_samples")
            async with self.progress:
                self.progress.notify_all()
            is_valid_count = last_count <= self.played_count <= self.sent_count
            return type(self.played_count) is int and is_valid_count and message == identity
        self.is_closed = message["type"] == f"{STREAM}.close"
        return self.is_closed and message == identity

    def handle_audio(self, pcm):
        if not self.is_started or len(pcm) != 2 * self.agent.sample_rate * 32 // 1000:
            self.agent.violations.append(f"{len(pcm)} bytes with is_started={self.is_started}")
        if np.abs(np.frombuffer(pcm, "<i2").astype(int)).max() > 1000:
            self.speech_seconds += 0.032
            self.silence_seconds = 0
            if self.reply_task and self.speech_seconds >= STOP_DELAY_SECONDS:
                self.reply_task.cancel()
            return
        self.silence_seconds += 0.032
        if self.speech_seconds and self.silence_seconds >= self.agent.redemption:
            self.speech_seconds = 0
            self.turn_count += 1
            self.reply_task = asyncio.create_task(self.send_reply())

    async def send_reply(self):
        agent, start_time = self.agent, time.monotonic() - self.silence_seconds
        await self.send_words("user", agent.transcripts[0])
        await asyncio.sleep(start_time + agent.delay - time.monotonic())
        await self.send_words("assistant", f"Reply {self.turn_count}.")
        pcm = make_tone_pcm(agent.reply_seconds, agent.sample_rate)
        chunk_size, window_size = agent.sample_rate // 10, WINDOW_SECONDS * agent.sample_rate
        for offset in range(0, len(pcm), 2 * chunk_size):
            async with self.progress:
                await self.progress.wait_for(
                    lambda: self.sent_count + chunk_size - self.played_count <= window_size
                )
            chunk = pcm[offset : offset + 2 * chunk_size]
            self.sent_count += len(chunk) // 2
            await self.send_event(f"{STREAM}.delta", delta=base64.b64encode(chunk).decode())

    async def send_words(self, speaker, text):
        for word in text.split():
            await self.send_event("xtalk.transcript.delta", speaker=speaker, delta=f" {word}")

    async def send_event(self, event_type, **fields):
        await self.websocket.send_json({"type": event_type, "stream_id": STREAM_ID} | fields)
