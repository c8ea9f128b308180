"""Measure the dialogue client's timing errors against agents with known delays.

`events` measures the latency error and the pacing drift, and `audio-only` the errors of latency
and stop time with real speech. Both play 8 concurrent cases.

Run, on an idle machine and with the dev extra: python benchmarks/dialogue_clock.py [PART]
"""

import argparse
import logging
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ttsgauge.core.audio import Audio, convert_to_pcm16
from ttsgauge.dialogue.agents.launcher import create_agent
from ttsgauge.dialogue.client import runner
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.client.recording import read_recording
from ttsgauge.dialogue.evaluation.metrics import measure_turns
from ttsgauge.dialogue.evaluation.records import TurnMetrics
from ttsgauge.dialogue.layout import DialogueLayout

sys.path.append(str(Path(__file__).parents[1]))
from tests.fakes.servers.agent import Agent, make_tone_pcm, serve_agent
from tests.fakes.servers.twilio import STREAM_PATH, TwilioAgent
from tests.support.agent_audio import SPEECH_NAMES, load_speech
from tests.support.dialogue import load_suite, make_tone_audio, write_files

CASE_COUNT, TURN_COUNT, BARGE_IN_COUNT = 8, 8, 4
DELAY, LEADING_SILENCE, STOP_DELAY = 0.6, 0.13, 0.15
OUTPUT_RATES = {"A": 48000, "C": 24000}

type Script = list[tuple[str, Audio]]  # each line's cue and audio


def compute_drift(timestamps: list[float], interval: float) -> float:
    """Return the drift in ms per minute of `timestamps`, nominally `interval` seconds apart."""
    expected_times = np.arange(len(timestamps)) * interval
    return float(
        np.polyfit(expected_times, np.array(timestamps) - timestamps[0] - expected_times, 1)[0]
        * 60_000
    )


def run_client(directory: str, settings: dict[str, Any]) -> list[TurnMetrics]:
    """Play and measure the test set as the pipeline does, without its MP3s and timelines."""
    os.chdir(directory)
    logging.disable(logging.INFO)
    suite = load_suite(test_set="set", concurrency=CASE_COUNT, **settings)
    plan, layout, turns = suite.plan, DialogueLayout(suite.directory), []
    runner.play_cases(plan, create_agent(plan, None, None), "", layout)
    for planned_run in plan.runs:
        case, run_files = planned_run.case, layout.get_run_files(planned_run.name)
        run = CaseRun.from_record(run_files.record)
        if run.error:
            raise RuntimeError(run.error)
        turns += measure_turns(run, case.lines, case.criteria, read_recording(run_files.recording))
    return turns


def play_cases(
    agent: Agent | TwilioAgent, scripts: list[Script], **settings: Any
) -> list[TurnMetrics]:
    """Return each turn's metrics. The agent runs in this process, and the client in another."""
    with (
        tempfile.TemporaryDirectory() as temp_directory,
        serve_agent(agent) as url,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor,
    ):
        for case_index, script in enumerate(scripts):
            files = {f"{index}.wav": audio for index, (_, audio) in enumerate(script)}
            lines = "".join(f"{cue}:{index}.wav\n" for index, (cue, _) in enumerate(script))
            write_files(
                Path(temp_directory, "set", str(case_index)), files | {"timestamp.txt": lines}
            )
        settings["url"] = url
        if isinstance(agent, TwilioAgent):
            settings |= {"url": url.replace("http", "ws") + STREAM_PATH, "protocol": "twilio"}
        return executor.submit(run_client, temp_directory, settings).result()


def make_tone_scripts(turn_count: int) -> list[Script]:
    # Lengths differ, so that speech ends anywhere in a frame, and cases desynchronize.
    return [
        [
            (
                "ai_end+0.2" if turn_index else "0",
                make_tone_audio(0.8 + 0.053 * case_index + 0.011 * turn_index, 0.1),
            )
            for turn_index in range(turn_count)
        ]
        for case_index in range(CASE_COUNT)
    ]


def cut_user_speech(name: str) -> Audio:
    """Return under 0.7 s of speech that starts and ends loudly, so that both sides agree on it."""
    samples = load_speech(name, 8000)
    loud_indices = np.flatnonzero(np.abs(samples) > 0.1)
    # The agents end a turn after 0.2 s without a loud sample.
    phrases = np.split(loud_indices, np.flatnonzero(np.diff(loud_indices) > 0.14 * 8000) + 1)
    indices = max(phrases, key=len)
    return Audio(samples[indices[0] : indices[indices < indices[0] + 0.7 * 8000][-1] + 1], 8000)


def make_barge_in_scripts() -> list[Script]:
    """Return scripts whose barge-ins hit different parts of the reply."""
    return [
        [
            (
                f"ai_start+{0.35 + 0.09 * case_index + 0.03 * turn_index:.2f}"
                if turn_index
                else "0",
                cut_user_speech(SPEECH_NAMES[(5 * case_index + turn_index) % len(SPEECH_NAMES)]),
            )
            for turn_index in range(BARGE_IN_COUNT + 1)
        ]
        for case_index in range(CASE_COUNT)
    ]


def make_reply_pcm(name: str, sample_rate: int) -> bytes:
    padding = (round(LEADING_SILENCE * sample_rate), 0)
    return convert_to_pcm16(np.pad(load_speech(name, sample_rate), padding)).tobytes()


def format_errors(values_ms: list[float | None], expected_seconds: float) -> str:
    """Return the cells for how many values were measured, and their median and maximum error."""
    errors = [abs(value - 1000 * expected_seconds) for value in values_ms if value is not None]
    median, maximum = np.percentile(errors or [np.nan], [50, 100])
    return f"{len(errors)} of {len(values_ms)} | {median:.1f} | {maximum:.1f}"


def measure_latency_errors(protocol: str) -> list[float]:
    agent = Agent(protocol, DELAY, LEADING_SILENCE, reply_seconds=1)
    latencies = [turn.latency_ms for turn in play_cases(agent, make_tone_scripts(TURN_COUNT))]
    # A turn without a latency makes both values NaN.
    errors = np.abs(np.array(latencies, float) - 1000 * (DELAY + LEADING_SILENCE))
    return [np.median(errors), errors.max()]


def measure_drifts(protocol: str) -> list[float]:
    # Generating the reply during the run would block the agent's loop, which takes the timestamps.
    agent = Agent(protocol, DELAY, reply_pcm=make_tone_pcm(60, OUTPUT_RATES[protocol], 0))
    play_cases(agent, make_tone_scripts(turn_count=1))
    return [
        max(abs(compute_drift(session.frame_times, 0.032)) for session in agent.sessions),
        max(abs(compute_drift(session.ack_times, 0.1)) for session in agent.sessions),
    ]


def print_event_errors() -> None:
    print("| Protocol | Error p50, ms | Error max, ms | Microphone, ms/min | Playback, ms/min |")
    for name in OUTPUT_RATES:
        values = [*measure_latency_errors(name), *measure_drifts(name)]
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in values)} |", flush=True)


def print_audio_only_errors() -> None:
    delays = {"delay": DELAY, "stop_delay": STOP_DELAY}
    agents = {
        "X-Talk C": Agent("C", reply_pcm=make_reply_pcm("john_00", 24000), **delays),
        "Twilio, bursts and clear": TwilioAgent(
            reply_pcm=make_reply_pcm("cori_04", 8000), **delays
        ),
        "Twilio, paced without clear": TwilioAgent(
            reply_pcm=make_reply_pcm("john_04", 8000), is_paced=True, sends_clear=False, **delays
        ),
    }
    error_columns = "Error p50, ms | Error max, ms"
    print(f"| Audio-only | Latencies | {error_columns} | Stops | {error_columns} |")
    for title, agent in agents.items():
        turns = play_cases(agent, make_barge_in_scripts(), audio_only=True)
        latencies = [turn.latency_ms for turn in turns]
        stop_times = [turn.stop_ms for turn in turns if turn.turn > 1]
        # Without clear, the audio that was sent ahead still plays: 40 to 60 ms.
        lead_seconds = 0.05 if isinstance(agent, TwilioAgent) and not agent.sends_clear else 0
        latency_cells = format_errors(latencies, DELAY + LEADING_SILENCE)
        stop_cells = format_errors(stop_times, STOP_DELAY + lead_seconds)
        print(f"| {title} | {latency_cells} | {stop_cells} |", flush=True)


if __name__ == "__main__":
    parts = {"events": print_event_errors, "audio-only": print_audio_only_errors}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=list(parts), help="default: both")
    selected_part = parser.parse_args().part
    for part_name, print_errors in parts.items():
        if selected_part in (None, part_name):
            print_errors()
