"""Build dialogue cases, and play them against scripted server events in simulated time."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from tests.fakes.servers.agent import make_tone_pcm
from ttsgauge.core.audio import Audio, decode_pcm16
from ttsgauge.dialogue.cases.creation import create_test_set
from ttsgauge.dialogue.cases.script import Cue, ScriptLine
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.client.clips import UserClip
from ttsgauge.dialogue.client.events import CaseError, ServerEvent, ServerEventType
from ttsgauge.dialogue.client.recording import RECORDING_RATE, mix_recording
from ttsgauge.dialogue.client.state_machine import DialogueStateMachine, PreparedLine
from ttsgauge.dialogue.config import Criteria
from ttsgauge.dialogue.evaluation.metrics import measure_turns
from ttsgauge.dialogue.evaluation.verdict import check_criteria
from ttsgauge.workflow.study import Study

MOCK_VOICE = {"type": "mock", "params": {"first_chunk_ms": 0, "connect_ms": 0, "interval_ms": 0}}


def write_files(root_directory, files):
    """Write `files` under `root_directory`. Values other than Audio, bytes and str become JSON."""
    for relative_path, content in files.items():
        path = root_directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Audio):
            soundfile.write(path, content.samples, content.rate)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
    return root_directory


def make_tone_audio(*durations):
    """Return 16 kHz audio that alternates between a tone and silence, starting with the tone."""
    segments = [decode_pcm16(make_tone_pcm(duration, 16000)) for duration in durations]
    segments[1::2] = [np.zeros_like(segment) for segment in segments[1::2]]
    return Audio(np.concatenate(segments), 16000)


def make_case_files(directory, *cues, criteria=None):
    """Return the files of a runnable case with one line per cue, for `write_files`."""
    files = {
        f"{directory}/timestamp.txt": "".join(f"{cue}:said.wav:Hello there.\n" for cue in cues),
        f"{directory}/said.wav": make_tone_audio(0.4),
    }
    if criteria:
        files[f"{directory}/criteria.yaml"] = criteria
    return files


def load_suite(files=(), **settings):
    """Write `files` to the working directory, and return the suite for the section `settings`."""
    write_files(Path(), dict(files))
    return Study({"study": "s", "dialogue": settings}).dialogue


def create_test_set_from_templates(
    files=(), templates_directory="t", output_directory="set", mask_judge_key=False
):
    """Add `files` to `templates_directory`, create its test set, and return the summary."""
    write_files(Path(templates_directory), dict(files))
    suite = load_suite(templates=templates_directory, test_set=output_directory, play=False)
    voices = {language: (voice.settings, None) for language, voice in suite.voices.items()}
    return create_test_set(
        suite.templates,
        Path(output_directory),
        voices,
        seed=0,
        reference_directory=Path("references"),
        mask_judge_key=mask_judge_key,
    )


def read_test_set(directory="set"):
    """Return the content of each non-hidden file by relative path."""
    paths = (path for path in Path(directory).rglob("[!.]*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def make_event(time, type_name, **fields):
    """Return a list with one timed server event, so that scenarios can be concatenated."""
    return [(time, ServerEvent(ServerEventType[type_name], **fields))]


def make_audio_events(time, seconds, leading_silence=0.0, reply_id=None):
    """Return a tone in 100 ms chunks that all arrive at `time`."""
    pcm = make_tone_pcm(seconds, 48000, leading_silence)
    return [
        (time, ServerEvent(ServerEventType.AUDIO, reply_id, audio=pcm[offset : offset + 9600]))
        for offset in range(0, len(pcm), 9600)
    ]


def make_reply_events(
    time, seconds=1.0, leading_silence=0.0, reply_id=None, text="", is_complete=True
):
    """Return a reply whose events all arrive at `time`. REPLY_SENT follows if `is_complete`."""
    events = make_event(time, "REPLY_START", reply_id=reply_id)
    events += make_audio_events(time, seconds, leading_silence, reply_id)
    events += make_event(time, "REPLY_TEXT", reply_id=reply_id, text=text)
    if is_complete:
        events += make_event(time, "REPLY_SENT", reply_id=reply_id)
    return events


def make_transcript_events(texts_by_time):
    return [
        (time, ServerEvent(ServerEventType.TRANSCRIPT, text=text))
        for time, text in texts_by_time.items()
    ]


class Simulation:
    """Plays `lines`, each (cue, audio) or (cue, audio, text), and evaluates the case run.

    `events` are timed server events. The client is blocked during the interval `stall`.
    `create_channel` takes the run and the clips, and returns a channel for an agent at 16 kHz.
    """

    def __init__(
        self,
        lines,
        events,
        vad=None,
        timeout=5,
        stall=(0, 0),
        audio_only=None,
        output_rate=48000,
        create_channel=None,
        **criteria_values,
    ):
        criteria = Criteria.from_dict(criteria_values)
        script_lines, prepared_lines = [], []
        for cue_text, audio, *text in lines:
            cue, clip = Cue.from_text(cue_text), UserClip.from_audio(audio, with_vad=bool(vad))
            script_lines.append(ScriptLine("", cue, "".join(text)))
            prepared_lines.append(PreparedLine(cue, clip, clip.encode_frames(16000)))
        self.run, self.client_events = CaseRun("case"), []
        self.criteria, self.channel = criteria, None
        if create_channel:
            self.channel = create_channel(self.run, [line.clip for line in prepared_lines])
            prepared_lines = [
                replace(line, frames=frames)
                for line, frames in zip(prepared_lines, self.channel.line_frames, strict=True)
            ]
        state_machine = DialogueStateMachine(
            self.run,
            prepared_lines,
            criteria,
            input_rate=16000,
            output_rate=output_rate,
            audio_only=audio_only,
            client_vad=vad,
            timeout=timeout,
            channel=self.channel,
        )
        duration = self._run_event_loop(state_machine, events, stall)
        agent_audio = state_machine.finish_run(duration)
        user_audio = [
            (turn.start, line.clip.audio)
            for turn, line in zip(self.run.turns, prepared_lines, strict=False)
        ]
        stereo_samples = mix_recording(duration, user_audio, agent_audio, output_rate)
        self.recording = Audio(stereo_samples.astype(np.float32) / 32768, RECORDING_RATE)
        self.turns = measure_turns(self.run, script_lines, criteria, self.recording)
        self.violations = list(check_criteria(self.turns, criteria))

    def _run_event_loop(self, state_machine, events, stall):
        """Run until the state machine finishes or fails, and return the simulated time."""
        pending_events, now = sorted(events, key=lambda event: event[0])[::-1], 0
        stall_start, stall_end = stall
        try:
            while not state_machine.is_finished:
                next_event_time = pending_events[-1][0] if pending_events else np.inf
                now = min(state_machine.next_wakeup_time, next_event_time)
                if stall_start <= now < stall_end:
                    now = stall_end
                while pending_events and pending_events[-1][0] <= now:
                    state_machine.handle_event(pending_events.pop()[1], now)
                state_machine.advance_clock(now)
                self.client_events += [(now, event) for event in state_machine.outbox]
                state_machine.outbox.clear()
        except CaseError as error:
            self.run.error = str(error)
        return now

    def get_metric(self, metric_name):
        """Return the field `metric_name` of each turn's metrics."""
        return [getattr(turn, metric_name) for turn in self.turns]

    def get_send_times(self, type_name):
        return [time for time, event in self.client_events if event.type.name == type_name]

    @property
    def turn_starts(self):
        return [turn.start for turn in self.run.turns]
