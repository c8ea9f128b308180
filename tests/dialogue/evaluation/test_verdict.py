"""Test each criterion against simulated case runs."""

import pytest

from tests.support.dialogue import Simulation, make_event, make_reply_events, make_tone_audio

TONE = make_tone_audio(1)
TWO_TURNS = [("0", TONE, "One cat."), ("ai_end", TONE, "Yes.")]
BARGE_IN = [("0", TONE), ("ai_start+0.5", TONE)]
THREE_TURNS = [("0", TONE), ("ai_end", TONE), ("ai_end", TONE)]
BACKCHANNEL = [("0", TONE, "One cat."), ("ai_start+0.5", TONE, "Uh-huh.")]
PAUSED_TURNS = [("0", TONE), ("user_end+1", TONE)]
TWO_REPLIES = (
    make_reply_events(1.5, text="Sure, a Cat.")
    + make_reply_events(4.3)
    + make_event(1.4, "TRANSCRIPT", text="one cat")
)
STOPPED_REPLY = make_reply_events(1.5, 3) + make_event(2.4, "STOP") + make_reply_events(4)
EARLY_REPLY = make_event(0.6, "SPEECH_END") + make_reply_events(0.7)


@pytest.mark.parametrize(
    ("lines", "events", "criteria", "reason"),
    [
        (TWO_TURNS, TWO_REPLIES, {"max_latency_ms": 800, "reply_to_every_turn": True}, None),
        (
            TWO_TURNS,
            TWO_REPLIES,
            {"max_latency_ms": 700},
            "turn 2: the latency, 772.0 ms, is over 700",
        ),
        (TWO_TURNS, TWO_REPLIES, {"max_cer": 0.2}, "turn 2: CER 1.000 is over 0.2"),
        (TWO_TURNS, TWO_REPLIES, {"reply_contains": {"1": ["a cat"]}}, None),
        (TWO_TURNS, TWO_REPLIES, {"reply_contains": {"1": ["dog"]}}, "lacks 'dog'"),
        (TWO_TURNS, TWO_REPLIES, {"max_stop_ms": 500}, "no line began during a reply"),
        (
            TWO_TURNS,
            make_reply_events(1.5) + make_reply_events(4, 0, leading_silence=1),
            {},
            "turn 2: its reply was inaudible",
        ),
        (TWO_TURNS, make_reply_events(1.5), {"no_reply_to": [2]}, None),
        (
            TWO_TURNS,
            make_reply_events(1.5) + make_reply_events(7),
            {"no_reply_to": [2]},
            "turn 2: it got a reply",
        ),
        (PAUSED_TURNS, make_reply_events(4), {}, None),
        (
            PAUSED_TURNS,
            make_reply_events(3.5),
            {"max_latency_ms": 900},
            "turn 1: it waited 984 ms in vain",
        ),
        (PAUSED_TURNS, make_reply_events(3.5), {"max_latency_ms": 900, "no_reply_to": [1]}, None),
        (THREE_TURNS, make_reply_events(1.5) + make_reply_events(10), {"no_reply_to": [2]}, None),
        (
            THREE_TURNS,
            make_reply_events(1.5) + make_reply_events(5) + make_reply_events(8),
            {"no_reply_to": [2]},
            "turn 2: it got a reply",
        ),
        (
            TWO_TURNS,
            TWO_REPLIES + make_reply_events(8, text="Paris"),
            {"reply_contains": {"2": ["paris"]}},
            None,
        ),
        (
            BACKCHANNEL,
            make_reply_events(1.5, 3) + TWO_REPLIES[-1:],
            {"no_stop_on": [2], "max_cer": 0},
            None,
        ),
        (PAUSED_TURNS, make_reply_events(4), {"reply_to_every_turn": True}, "turn 1: no reply"),
        (BARGE_IN, STOPPED_REPLY, {"max_stop_ms": 450}, None),
        (BARGE_IN, STOPPED_REPLY, {"max_stop_ms": 400}, "stopped 416.0 ms after"),
        (
            BARGE_IN,
            make_reply_events(1.5, 3) + make_reply_events(5),
            {"max_stop_ms": 400},
            "did not stop",
        ),
        (
            BARGE_IN,
            make_reply_events(1.5, 0.7) + make_reply_events(4),
            {"max_stop_ms": 400},
            "ended by itself",
        ),
        (BARGE_IN, STOPPED_REPLY, {"no_stop_on": [2]}, "it stopped the reply"),
        (BARGE_IN, make_reply_events(1.5, 3), {"no_stop_on": [2], "no_reply_to": [2]}, None),
        (BARGE_IN, make_reply_events(1.5, 3), {}, None),
        ([("0", TONE)], EARLY_REPLY, {}, None),
        ([("0", TONE)], EARLY_REPLY, {"no_interruptions": True}, "while the user was speaking"),
        ([("0", TONE)], EARLY_REPLY, {"max_latency_ms": 900}, "no turn was answered"),
    ],
)
def test_criterion_passes_or_fails_with_reason(lines, events, criteria, reason):
    simulation = Simulation(lines, events, **criteria)
    assert not simulation.run.error
    if reason:
        [violation] = simulation.violations
        assert reason in violation.reason
    else:
        assert not simulation.violations
