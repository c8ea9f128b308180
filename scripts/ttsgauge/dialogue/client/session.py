"""Play one case against an agent in real time, connecting the state machine to the socket."""

import asyncio
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ttsgauge.core.audio import ANALYSIS_RATE, Audio, resample_audio
from ttsgauge.dialogue.cases.discovery import Case
from ttsgauge.dialogue.cases.options import RunOptions
from ttsgauge.dialogue.cases.script import Cue
from ttsgauge.dialogue.client.audio_replies import AudioOnlySettings
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.client.clips import UserClip
from ttsgauge.dialogue.client.connection import (
    Connection,
    Connector,
    TraceEntry,
)
from ttsgauge.dialogue.client.events import CaseError, ServerEvent
from ttsgauge.dialogue.client.player import TimedPcm
from ttsgauge.dialogue.client.protocols.base import AgentAddress, SessionSettings, WireProtocol
from ttsgauge.dialogue.client.protocols.registry import CONNECTOR_PATHS
from ttsgauge.dialogue.client.state_machine import DialogueStateMachine, PreparedLine
from ttsgauge.dialogue.client.vad import TurnDetector
from ttsgauge.dialogue.config import DEFAULT_REPLY_GAP_MS

if TYPE_CHECKING:
    from ttsgauge.dialogue.client.channel import Channel

# How long the first transcript is awaited after the last reply. An agent may never send one.
_FIRST_TRANSCRIPT_TIMEOUT_SECONDS = 5


@dataclass
class ClientSession:
    run: CaseRun
    case: Case
    clips: list[UserClip]  # one per line of the case
    options: RunOptions
    timeout: float
    trace: list[TraceEntry] = field(default_factory=list)
    agent_audio: list[TimedPcm] = field(default_factory=list)
    agent_rate: int = 0
    noise_audio: Audio | None = None  # the noise file of the run's condition
    channel: Channel | None = None  # None if the condition is clean

    async def play_case(
        self, address: AgentAddress, server_recording_path: Path | None = None
    ) -> None:
        """Play the case, filling in `run`, `trace` and `agent_audio` even if it fails.

        `server_recording_path` is where an X-Talk server writes its own recording. Raise CaseError
        if the case cannot be completed.
        """
        settings = SessionSettings(address, self.options, self.timeout, server_recording_path)
        open_connection: Connector = resolve_name(CONNECTOR_PATHS[address.protocol])
        connection = None
        try:
            async with open_connection(settings, self.trace) as connection:
                await self._play_connected(connection, settings)
        except CaseError as error:
            if connection and connection.protocol.failure_hint:
                raise CaseError(f"{error}. {connection.protocol.failure_hint}") from None
            raise
        finally:
            if connection:  # Closing it adds the frames that never left.
                origin = self.run.clock_origin
                self.run.late_frames += [
                    (start - origin, end - origin) for start, end in connection.late_frames
                ]

    async def _play_connected(self, connection: Connection, settings: SessionSettings) -> None:
        protocol = None
        while protocol is not connection.protocol:
            protocol = connection.protocol
            self.run.protocol = protocol.name
            await protocol.negotiate_session(connection, settings)
        assert protocol
        self.run.client_stops_playback = protocol.client_stops_playback
        state_machine = await asyncio.to_thread(self._create_state_machine, protocol)
        await protocol.start_session(connection, settings)
        clock = asyncio.get_running_loop().time
        self.run.clock_origin = clock()
        try:
            await self._run_event_loop(connection, state_machine)
        finally:
            self.run.protocol = protocol.name  # A becomes B at the first reply with an ID.
            self.run.vad_redemption_ms = protocol.vad_silence_ms
            self.agent_audio = state_machine.finish_run(clock() - self.run.clock_origin)
            self.agent_rate = protocol.output_rate

    def _prepare_lines(self, protocol: WireProtocol) -> list[PreparedLine]:
        rate = protocol.input_rate
        frame_format = (rate, protocol.frame_seconds)
        if self.run.condition.is_clean:
            line_frames = [clip.encode_frames(*frame_format) for clip in self.clips]
        else:
            from ttsgauge.dialogue.client.channel import Channel  # It imports SciPy's filters.

            self.channel = Channel(
                self.run, self.clips, self.noise_audio, *frame_format, self.options.with_vad
            )
            line_frames = self.channel.line_frames
        # A narrow band removes sibilants, so the speech that the agent receives can start later
        # and end earlier than the clip's, by up to 0.2 s.
        if self.channel and self.run.condition.telephone:
            pairs = zip(self.clips, self.channel.filtered_lines, strict=True)
            self.clips = [clip.replace_audio(audio) for clip, audio in pairs]
        elif rate < ANALYSIS_RATE:
            self.clips = [
                clip.replace_audio(Audio(resample_audio(clip.audio, rate), rate))
                for clip in self.clips
            ]
        cues = add_lead_in([line.cue for line in self.case.lines], protocol.lead_in_seconds)
        return list(map(PreparedLine, cues, self.clips, line_frames, strict=True))

    def _create_state_machine(self, protocol: WireProtocol) -> DialogueStateMachine:
        lines = self._prepare_lines(protocol)
        options, audio_only = self.options, None
        if options.audio_only or not protocol.reports_replies:
            reply_gap_ms = options.reply_gap_ms or DEFAULT_REPLY_GAP_MS
            audio_only = AudioOnlySettings(reply_gap_ms / 1000, not options.audio_only)
        return DialogueStateMachine(
            self.run,
            lines,
            self.case.criteria,
            input_rate=protocol.input_rate,
            output_rate=protocol.output_rate,
            client_vad=TurnDetector(options.effective_redemption_ms) if options.with_vad else None,
            timeout=self.timeout,
            audio_only=audio_only,
            frame_seconds=protocol.frame_seconds,
            channel=self.channel,
        )

    async def _run_event_loop(
        self, connection: Connection, state_machine: DialogueStateMachine
    ) -> None:
        clock, clock_origin = asyncio.get_running_loop().time, self.run.clock_origin
        events = connection.handshake_events
        transcript_deadline = math.inf
        while True:
            if state_machine.is_finished:
                # A transcript may follow the end of its reply, and a missing one counts as errors.
                timeout = self.timeout
                if not self.run.transcripts:
                    timeout = min(timeout, _FIRST_TRANSCRIPT_TIMEOUT_SECONDS)
                transcript_deadline = min(transcript_deadline, clock() + timeout)
                if not connection.protocol.awaits_transcript or clock() >= transcript_deadline:
                    return
            for arrival_time, event in events:
                if isinstance(event, ServerEvent):
                    state_machine.handle_event(event, arrival_time - clock_origin)
                elif state_machine.needs_connection or not event.is_clean:
                    description = state_machine.describe_awaited_event()
                    raise CaseError(f"{event.reason}, while we waited for {description}")
            state_machine.advance_clock(clock() - clock_origin)
            for client_event in state_machine.outbox:
                for message in connection.protocol.encode_event(client_event):
                    connection.send_message(message)
            state_machine.outbox.clear()
            events = await connection.receive_events(clock_origin + state_machine.next_wakeup_time)


def add_lead_in(cues: list[Cue], lead_in_seconds: float) -> list[Cue]:
    """Delay all absolute cues equally, so that the first is at `lead_in_seconds` or later."""
    delay = 0 if cues[0].anchor else max(lead_in_seconds - cues[0].seconds, 0)
    return [cue if cue.anchor else replace(cue, seconds=cue.seconds + delay) for cue in cues]
