"""Test the turn metrics of simulated case runs against known values."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from tests.support.dialogue import (
    Simulation,
    make_event,
    make_reply_events,
    make_tone_audio,
    make_transcript_events,
)

TONE = make_tone_audio(1)
SPEECH_ENDS = make_event(1.5, "SPEECH_END") + make_event(3.5, "SPEECH_END")


def test_latency_spans_last_to_first_audible_sample():
    lines = [("0.5", make_tone_audio(0, 0.3, 1, 0.4)), ("ai_end", TONE)]
    simulation = Simulation(
        lines, make_reply_events(2.5, leading_silence=0.123) + make_reply_events(5.5)
    )
    assert simulation.turn_starts == approx([0.512, 3.648])
    assert simulation.get_metric("latency_ms") == approx([2623 - 1812, 5500 - 4648], abs=0.1)
    user_times, agent_times = (
        np.flatnonzero(abs(channel) > 0.05) / 48000 for channel in simulation.recording.samples.T
    )
    assert (user_times[0], agent_times[0], agent_times[-1]) == approx(
        (0.812, 2.623, 6.5), abs=0.001
    )


def test_measures_latency_despite_pauses_and_short_turns():
    lines = [("0", make_tone_audio(0.5, 1.5, 0.5)), ("ai_end", make_tone_audio(0.25))]
    simulation = Simulation(lines, make_reply_events(2.7, 0.2) + make_reply_events(3.3, 0.2))
    assert simulation.get_metric("latency_ms") == approx([200, 138], abs=0.1)


@pytest.mark.parametrize(
    ("events", "stop_ms"),
    [
        pytest.param(
            make_reply_events(1.5, 0.6, is_complete=False) + make_event(2.9, "STOP"),
            916,
            id="buffer underrun first",
        ),
        pytest.param(
            make_reply_events(1.5, 0.3, is_complete=False) + make_event(2.2, "STOP"),
            216,
            id="between sentences",
        ),
        pytest.param(
            make_reply_events(1.5, 3) + make_event(2.2, "PAUSE") + make_event(2.9, "STOP"),
            216,
            id="paused first",
        ),
    ],
)
def test_stop_time_is_that_of_stop_or_earlier_pause(events, stop_ms):
    simulation = Simulation([("0", TONE), ("ai_start+0.5", TONE)], events + make_reply_events(4))
    assert simulation.turns[1].stop_ms == approx(stop_ms)


def test_omits_latency_measured_during_client_lag():
    simulation = Simulation(
        [("0", TONE)], make_reply_events(1.5), stall=(1.4, 1.9), max_latency_ms=600
    )
    assert (simulation.turns[0].latency_ms, simulation.turns[0].client_lag_ms) == (None, 492)
    assert [violation.status for violation in simulation.violations] == ["error"]
    assert Simulation([("0", TONE)], make_reply_events(1.5), stall=(2, 3)).turns[
        0
    ].latency_ms == approx(500)


@pytest.mark.parametrize(
    ("transcripts", "expected_cers"),
    [
        ({1.6: "one cat", 3.6: "A big dog!"}, [0, 0]),
        ({2.4: "one cat", 3.6: "a big hog"}, [0, 1 / 7]),
        ({3.6: "one cat", 3.8: "a big dog"}, [0, 0]),
        ({1.6: "one cat", 3.1: "a big", 3.6: "dog"}, [0, 0]),
        ({3.6: "one hat a big dog"}, [1 / 13, 1 / 13]),
        ({3.6: "a big dog"}, [1, 0]),
        ({3.6: "to a big dog"}, [1, 2 / 7]),
        ({1.6: ""}, [1, 1]),
        ({}, [None, None]),
    ],
)
def test_aligns_each_transcript_with_its_line(transcripts, expected_cers):
    events = SPEECH_ENDS + make_reply_events(4)
    events += make_transcript_events(transcripts)
    simulation = Simulation([("0", TONE, "One cat."), ("2", TONE, "A big dog.")], events)
    assert simulation.get_metric("cer") == approx(expected_cers)
