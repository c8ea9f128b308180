"""Test the state machine, the player and the reply tracker in simulated time."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from tests.fakes.servers.agent import make_tone_pcm
from tests.support.dialogue import (
    Simulation,
    make_event,
    make_reply_events,
    make_tone_audio,
    make_transcript_events,
)
from tests.support.paths import SHARED_DIRECTORY
from ttsgauge.dialogue.client import replies, state_machine
from ttsgauge.dialogue.client.events import ClientEventType, ServerEvent, ServerEventType
from ttsgauge.dialogue.client.protocols.xtalk_action import ActionProtocol
from ttsgauge.dialogue.client.vad import TurnDetector

TONE = make_tone_audio(1)
SPEECH_ENDS = make_event(1.5, "SPEECH_END") + make_event(3.5, "SPEECH_END")
HALF_FRAME_SECONDS = 0.0161
TRACE_DIRECTORY = SHARED_DIRECTORY / "xtalk-traces"
SERVER_EVENTS = st.builds(
    ServerEvent,
    st.sampled_from(list(ServerEventType)),
    st.sampled_from([None, None, "a", "b"]),
    audio=st.sampled_from([b"", b"\x01", make_tone_pcm(0.1, 48000), make_tone_pcm(0.4, 48000)]),
)


def make_final_transcripts(*times):
    return make_transcript_events(dict.fromkeys(times, "Words."))


@pytest.mark.parametrize(
    ("cue", "expected_start"),
    [
        ("4", 4),
        ("ai_start+0.5", 2.1),
        ("last_ai_end + 2.5", 6.1),
        ("ai_end+-0.4", 3.2),
        ("user_end+0.2", 1.2),
        ("user_start+1.3", 1.3),
    ],
)
def test_line_starts_at_anchor_plus_offset(cue, expected_start):
    simulation = Simulation(
        [("0", TONE), (cue, TONE)], make_reply_events(1.6, 2) + make_reply_events(8)
    )
    assert simulation.turn_starts == approx([0, expected_start], abs=HALF_FRAME_SECONDS)
    assert abs(simulation.turns[1].late_ms) <= HALF_FRAME_SECONDS * 1000
    assert not simulation.run.error


def test_reports_delay_of_overlapping_line():
    simulation = Simulation([("0", TONE), ("0.5", TONE)], make_reply_events(3))
    assert simulation.get_metric("late_ms") == [0, 524]


@pytest.mark.slow
def test_frames_and_acknowledgements_do_not_drift():
    simulation = Simulation([("0", TONE)], make_reply_events(2, 58))
    frame_times = simulation.get_send_times("AUDIO")
    assert frame_times == approx(np.arange(len(frame_times)) * 0.032)
    assert frame_times[-1] == approx(61.5, abs=0.033)
    assert simulation.get_send_times("CHUNK_PLAYED") == approx(2 + np.arange(1, 581) / 10)
    assert simulation.get_send_times("REPLY_PLAYED") == approx([60])
    assert simulation.get_send_times("LONG_SILENCE") == approx([31, 61], abs=0.05)


def test_previous_reply_does_not_resolve_next_anchor():
    lines = [("0", TONE), ("ai_start+0.5", TONE), ("ai_end", TONE)]
    simulation = Simulation(
        lines, make_reply_events(1.5, 2) + make_reply_events(5) + make_reply_events(8)
    )
    assert simulation.turn_starts[2] == approx(6.016)
    assert simulation.get_metric("latency_ms") == approx([500, 2016, 984], abs=0.1)
    assert (simulation.turns[1].stopped, simulation.turns[1].talked_over_ms) == (
        False,
        approx(1516),
    )


def test_counts_reply_during_trailing_silence_of_clip():
    simulation = Simulation(
        [("0", make_tone_audio(1, 2)), ("ai_start", TONE)],
        make_reply_events(1.5) + make_reply_events(5),
    )
    assert simulation.turns[0].latency_ms == approx(500, abs=0.1)
    assert simulation.turn_starts[1] == approx(3.008)


def test_first_line_can_anchor_on_greeting():
    simulation = Simulation([("ai_end+0.5", TONE)], make_reply_events(0.5) + make_reply_events(3.5))
    assert simulation.turn_starts == approx([2], abs=HALF_FRAME_SECONDS)
    assert simulation.get_metric("latency_ms") == approx([516], abs=0.1)


def test_greeting_is_not_attributed_to_first_turn():
    simulation = Simulation([("0", TONE)], make_reply_events(0.3) + make_reply_events(2))
    assert simulation.get_metric("latency_ms") == approx([1000], abs=0.1)
    assert simulation.turns[0].interrupted


@pytest.mark.parametrize(
    ("events", "expected_latencies_ms"),
    [
        pytest.param(
            SPEECH_ENDS + make_reply_events(4) + make_reply_events(8),
            [3000, 5016],
            id="slow, with no transcripts",
        ),
        pytest.param(
            SPEECH_ENDS
            + make_final_transcripts(1.6, 3.6)
            + make_reply_events(4)
            + make_reply_events(8),
            [3000, 5016],
            id="slow",
        ),
        pytest.param(
            SPEECH_ENDS
            + make_final_transcripts(3.7, 3.8)
            + make_reply_events(4)
            + make_reply_events(8),
            [3000, 5016],
            id="slow ASR",
        ),
        pytest.param(
            SPEECH_ENDS
            + make_final_transcripts(1.6, 3.6)
            + make_reply_events(3.2)
            + make_reply_events(8),
            [2200, 5016],
            id="reply before next end of speech",
        ),
        pytest.param(
            SPEECH_ENDS + make_final_transcripts(1.6, 3.6) + make_reply_events(4),
            [None, 1016],
            id="first turn unanswered",
        ),
        pytest.param(
            SPEECH_ENDS + make_final_transcripts(3.3) + make_reply_events(3.4),
            [None, 416],
            id="turns merged",
        ),
        pytest.param(
            SPEECH_ENDS
            + make_final_transcripts(3.5)
            + make_reply_events(3.6, 0.5)
            + make_reply_events(5),
            [None, 616],
            id="filler reply",
        ),
        pytest.param(
            SPEECH_ENDS
            + make_final_transcripts(1.6, 3.6)
            + make_event(2.3, "STOP")
            + make_reply_events(3.6, 0.5)
            + make_reply_events(5),
            [None, 616],
            id="first reply cancelled",
        ),
    ],
)
def test_attributes_each_reply_to_its_turn(events, expected_latencies_ms):
    simulation = Simulation([("0", TONE), ("2", TONE)], events)
    assert (simulation.run.error, simulation.get_metric("latency_ms")) == (
        "",
        approx(expected_latencies_ms, abs=0.1),
    )


def test_anchor_waits_for_reply_to_last_turn():
    events = (
        SPEECH_ENDS
        + make_final_transcripts(1.6, 3.6)
        + make_reply_events(4)
        + make_reply_events(8)
        + make_reply_events(11)
    )
    simulation = Simulation([("0", TONE), ("2", TONE), ("ai_end", TONE)], events)
    assert simulation.turn_starts[2] == approx(9.024)


@pytest.mark.parametrize("time", [0.5, 1.2, 3.9, 4.3])
def test_backchannel_does_not_count_as_reply(time):
    events = (
        make_reply_events(1.6, 3)
        + make_event(2.35, "STOP")
        + make_reply_events(4.8)
        + make_event(time, "AUDIO", audio=make_tone_pcm(0.2, 48000))
    )
    simulation = Simulation([("0", TONE), ("2.112", make_tone_audio(2))], events)
    assert simulation.get_metric("latency_ms") == approx([600, 688], abs=0.1)
    assert simulation.get_metric("stop_ms") == [None, approx(238)]
    assert simulation.get_metric("interrupted") == [time == 0.5, time == 3.9]


@pytest.mark.parametrize(("first_id", "second_id"), [(None, None), ("first", "second")])
def test_barge_in_stops_playback(first_id, second_id):
    events = make_reply_events(1.5, 3, reply_id=first_id)
    events += make_event(2.25, "STOP", reply_id=first_id)
    events += make_reply_events(4, reply_id=second_id)
    simulation = Simulation([("0", TONE), ("ai_start+0.5", TONE)], events, max_stop_ms=300)
    assert simulation.get_metric("stop_ms") == [None, approx(266)]
    assert len(simulation.get_send_times("CHUNK_PLAYED")) == 7 + 10
    assert simulation.get_send_times("REPLY_PLAYED") == approx([5])
    unacknowledged_ms = [
        event.unacknowledged_ms
        for _, event in simulation.client_events
        if event.type is ClientEventType.REPLY_STOPPED
    ]
    assert unacknowledged_ms == ([50] if first_id else [])
    assert not simulation.recording.samples[int(2.251 * 48000) : 4 * 48000, 1].any()
    assert not simulation.violations


@pytest.mark.parametrize(
    ("first_id", "second_id", "stop_ms"), [(None, None, 816), ("first", "second", 266)]
)
def test_audio_after_stop_is_dropped_only_if_replies_have_ids(first_id, second_id, stop_ms):
    events = make_reply_events(1.5, 1, reply_id=first_id, is_complete=False)
    events += make_event(2.25, "STOP", reply_id=first_id)
    events += make_event(2.3, "AUDIO", reply_id=first_id, audio=make_tone_pcm(0.5, 48000))
    events += make_reply_events(4, reply_id=second_id)
    simulation = Simulation([("0", TONE), ("ai_start+0.5", TONE)], events)
    assert simulation.turns[1].stop_ms == approx(stop_ms)


def test_paused_reply_resumes_at_same_offset():
    simulation = Simulation(
        [("0", TONE)], make_reply_events(2) + make_event(2.25, "PAUSE") + make_event(3, "RESUME")
    )
    assert simulation.get_send_times("REPLY_PLAYED") == approx([3.75])
    agent_channel = simulation.recording.samples[:, 1]
    played_samples = np.concatenate([agent_channel[96000:108000], agent_channel[144000:180000]])
    assert (played_samples * 32768).astype("<i2").tobytes() == make_tone_pcm(1, 48000)


@pytest.mark.parametrize(
    ("cues", "events", "expected_message"),
    [
        (["0"], [], "the reply to turn 1: the server never reported speech"),
        (["ai_end"], [], "ai_end of the agent's greeting, which starts turn 1"),
        (
            ["0", "ai_start"],
            make_event(1.5, "SPEECH_END"),
            "starts turn 2: the end of the line was detected",
        ),
        (["0"], make_event(1.5, "TRANSCRIPT", text="Hi"), "transcribed, but not answered"),
        (["0"], make_event(2, "REPLY_START"), "no audio came"),
        (["0"], make_reply_events(2, 0), "the reply had no audio"),
        (
            ["0"],
            make_reply_events(2, is_complete=False),
            "the end of the reply to turn 1: its audio stalled",
        ),
        (["0", "ai_end"], make_reply_events(2) + make_event(2.5, "STOP"), "the reply was stopped"),
        (["0"], make_reply_events(2) + make_event(2.5, "PAUSE"), "never resumed"),
        (["0", "ai_end"], make_reply_events(1.5, 0.5), "the reply to turn 2"),
        (
            ["0"],
            [event for time in range(99) for event in make_event(time, "PARTIAL_TRANSCRIPT")],
            "the reply to turn 1",
        ),
    ],
)
def test_timeout_error_names_awaited_event(cues, events, expected_message):
    run = Simulation([(cue, TONE) for cue in cues], events).run
    assert "timed out after 5 s" in run.error
    assert expected_message in run.error
    assert run.duration < 9


@pytest.mark.slow
def test_continuous_agent_output_does_not_block_run(monkeypatch):
    for module in (state_machine, replies):
        monkeypatch.setattr(module, "MAX_REPLY_SECONDS", 4)
    assert "went on for over 4 s" in Simulation([("0", TONE)], make_reply_events(2, 5)).run.error
    consecutive_replies = [event for time in range(2, 30) for event in make_reply_events(time)]
    assert "without a rest" in Simulation([("0", TONE)], consecutive_replies).run.error
    partial_transcripts = [
        event for time in range(99) for event in make_event(time, "PARTIAL_TRANSCRIPT")
    ]
    run = Simulation([("0", TONE)], make_reply_events(2) + partial_transcripts).run
    assert (run.error, run.duration) == ("", approx(8, abs=0.1))


@pytest.mark.slow
def test_client_vad_is_repeatable_and_ignores_short_pause(speech):
    lines = [("0", speech), ("6.4", speech), ("user_end", speech)]
    simulation = Simulation(
        lines, make_reply_events(3) + make_reply_events(12), vad=TurnDetector(500)
    )
    start_times, end_times = (
        simulation.get_send_times("SPEECH_START"),
        simulation.get_send_times("SPEECH_END"),
    )
    turns = simulation.run.turns
    assert start_times == approx([start_times[0], start_times[0] + 6.4])
    assert 0.22 <= start_times[0] - turns[0].speech_start + 0.032 <= 0.4
    assert end_times == approx([turns[0].speech_end + 0.5, turns[2].speech_end + 0.5], abs=0.12)


@pytest.mark.slow
def test_rejects_server_vad_when_client_vad_is_enabled(speech):
    simulation = Simulation([("0", speech)], make_event(0.3, "SPEECH_START"), vad=TurnDetector(500))
    assert "--without-vad" in simulation.run.error


@pytest.mark.slow
@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(["1", "ai_start", "ai_end+-0.1", "ai_end", "user_end"]), max_size=2),
    st.lists(st.tuples(st.floats(0, 3), SERVER_EVENTS), max_size=25),
)
def test_arbitrary_events_terminate_with_consistent_metrics(cues, events):
    simulation = Simulation(
        [(cue, make_tone_audio(0.3)) for cue in ("0", *cues)], events, timeout=1
    )
    chunk_count = sum(event.type is ServerEventType.AUDIO for _, event in events)
    assert simulation.run.duration < 3 + 0.4 * chunk_count + 5
    assert len(simulation.get_send_times("CHUNK_PLAYED")) <= chunk_count
    assert all(
        interval_ms >= 0
        for interval_ms in filter(
            None, simulation.get_metric("latency_ms") + simulation.get_metric("stop_ms")
        )
    )
    played_spans = sorted(span for reply in simulation.run.replies for span in reply.played_spans)
    assert all(
        end_time <= next_start_time + 1e-9
        for (_, end_time), (next_start_time, _) in pairwise(played_spans)
    )


@pytest.mark.skipif(
    not TRACE_DIRECTORY.is_dir(), reason="needs X-Talk's traces in ../shared/xtalk-traces"
)
@pytest.mark.parametrize(
    ("trace_name", "cue"), [("server_vad", "ai_end"), ("barge_in", "ai_start+0.7")]
)
def test_acknowledgements_match_recorded_xtalk_client(trace_name, cue):
    rows = list(map(json.loads, (TRACE_DIRECTORY / f"{trace_name}.jsonl").read_text().splitlines()))
    events, protocol = [], ActionProtocol()
    for row in rows:
        if row["direction"] != "server->client":
            continue
        message = row["payload"]
        if row["type"] == "audio":
            message = make_tone_pcm(message["bytes"] / 96000, 48000)
        events += [(row["time"], event) for event in protocol.decode_message(message)]
    simulation = Simulation([("0", make_tone_audio(1.4)), (cue, make_tone_audio(1.4))], events)
    actions = {"CHUNK_PLAYED": "tts_chunk_played", "REPLY_PLAYED": "tts_playback_finished"}
    for type_name, action in actions.items():
        expected_times = [row["time"] for row in rows if row["type"] == action]
        assert simulation.get_send_times(type_name) == approx(expected_times, abs=0.08)
    assert (simulation.run.error, simulation.get_metric("outcome")) == ("", ["answered"] * 2)
    assert simulation.get_metric("stopped") == [False, trace_name == "barge_in"]
    assert all(turn.stages["tts_first_chunk_ms"] for turn in simulation.turns)
