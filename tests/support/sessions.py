"""Play client sessions against fake agents on loopback, on a simulated or the real clock."""

import asyncio
import selectors
import socket
import time
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import uvicorn
from fastapi import FastAPI

from tests.support.dialogue import make_tone_audio
from ttsgauge.core.audio import Audio
from ttsgauge.core.credentials import redact_secrets
from ttsgauge.dialogue.cases.discovery import CaseDirectory
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.client.clips import UserClip, read_line_audio
from ttsgauge.dialogue.client.events import CaseError
from ttsgauge.dialogue.client.protocols.base import AgentAddress
from ttsgauge.dialogue.client.recording import RECORDING_RATE, mix_recording
from ttsgauge.dialogue.client.session import ClientSession
from ttsgauge.dialogue.condition import AudioCondition
from ttsgauge.dialogue.evaluation.metrics import measure_turns


class _SimulatedSelector(selectors.SelectSelector):
    """Advances `time` to the next timer if no socket becomes ready."""

    time = 0.0

    def select(self, timeout=None):
        # The short wait is for a kernel that delivers loopback packets asynchronously.
        if not (events := super().select(0.0002 if timeout else 0)):
            self.time += timeout or 0
        self.time += 1e-6  # A deadline that is missed by a rounding error must pass.
        return events


class _SimulatedLoop(asyncio.SelectorEventLoop):
    def run_in_executor(self, executor, function, *arguments):
        """Run `function` at once, so that it takes no simulated time."""

        async def call_function():
            return function(*arguments)

        return self.create_task(call_function())

    async def shutdown_default_executor(self, timeout=None):
        return


def make_sibilant_audio():
    """Return a 0.4 s tone between two 0.2 s tones at 6 kHz, which a telephone line removes."""
    sibilant = 0.2 * np.hanning(3200) * np.sin(2 * np.pi * 6000 / 16000 * np.arange(3200))
    samples = np.concatenate([sibilant, make_tone_audio(0.4).samples, sibilant])
    return Audio(samples, 16000)


async def play_session(directory, address, options, timeout, condition=None):
    """Play the only case in `directory`, and return the session."""
    [case] = CaseDirectory(directory, runnable=True).cases
    clips = [
        UserClip.from_audio(read_line_audio(line.audio_path), options.with_vad)
        for line in case.lines
    ]
    run = CaseRun(case.name, condition=condition or AudioCondition())
    session = ClientSession(run, case, clips, options, timeout)
    await asyncio.sleep(0)  # Let every task load its clips before any timeout starts.
    try:
        await session.play_case(address)
    except CaseError as error:
        run.error = redact_secrets(str(error))
    return session


def measure_session(session):
    """Return the metrics of each turn."""
    run, case = session.run, session.case
    samples = mix_recording(run.duration, [], session.agent_audio, session.agent_rate)
    recording = Audio(samples / np.float32(32768), RECORDING_RATE)
    return measure_turns(run, case.lines, case.criteria, recording)


class SimulatedNetwork(ExitStack):
    """Runs fake agents and sessions in one event loop, whose clock skips every idle interval."""

    def __init__(self, condition=None):
        super().__init__()
        self._condition, self._listeners = condition, []
        self.sessions = []

    def add_agent(self, agent, path="", api_key=""):
        """Return the address at which `play_scenarios` serves `agent`, with `path` appended."""
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._listeners.append((agent, listener))
        return AgentAddress(f"http://127.0.0.1:{listener.getsockname()[1]}{path}", api_key)

    def play_scenarios(self, directory, scenarios, timeout=3):
        """Play the only case in `directory` once per (address, options) pair, and return the runs.

        A scenario's optional third item replaces `directory`. Fail on a protocol violation.
        """
        selector = _SimulatedSelector()
        selector.time = time.monotonic()
        with patch("time.monotonic", lambda: selector.time):
            self.sessions = asyncio.run(
                self._serve_and_play(directory, scenarios, timeout),
                loop_factory=lambda: _SimulatedLoop(selector),
            )
        assert not [violation for agent, _ in self._listeners for violation in agent.violations]
        return [session.run for session in self.sessions]

    async def _serve_and_play(self, directory, scenarios, timeout):
        servers = []
        for agent, listener in self._listeners:
            config = uvicorn.Config(agent.mount_routes(FastAPI()), log_level="error")
            config.load()
            servers.append(server := uvicorn.Server(config))
            server.lifespan = config.lifespan_class(config)
            await server.startup([listener])
        try:
            return await asyncio.gather(
                *(
                    play_session(
                        *(case_directory or [directory]), address, options, timeout, self._condition
                    )
                    for address, options, *case_directory in scenarios
                )
            )
        finally:
            await asyncio.gather(*(server.shutdown() for server in servers))
