"""Compare the audio-only mode's results with the truth of a simulated agent."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from tests.support.agent_audio import (
    SPEECH_NAMES,
    load_speech,
    load_user_audio,
    make_background,
    make_chunk_events,
    make_stream_events,
)
from tests.support.dialogue import (
    Simulation,
    make_event,
    make_reply_events,
    make_tone_audio,
    make_transcript_events,
)
from ttsgauge.core.audio import Audio
from ttsgauge.dialogue.client import replies
from ttsgauge.dialogue.client.audio_replies import AudioOnlySettings
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.evaluation.records import AMBIGUOUS, ANSWERED, ERROR, FAILED, OVERLAPPED
from ttsgauge.dialogue.evaluation.verdict import describe_unmeasured_times

RATE = 8000
TOLERANCE_MS = 20
USER = load_user_audio("john_03")
LINE_END = len(USER.samples) / USER.rate  # of a line at time 0
ONSET = LINE_END + 0.6
BARGE_IN = 0.032 * math.ceil((ONSET + 0.4) / 0.032)  # Lines start at a frame boundary.
BARGE_IN_END = BARGE_IN + LINE_END
FIRST, SECOND, THIRD = (load_speech(name, RATE) for name in ("cori_00", "cori_04", "cori_08"))
# FIRST up to the middle of its first loud vowel after the barge-in
CUT_INDEX = 5000 + int(np.argmax(np.abs(FIRST[5000:]) > 0.3))
CUT_TIME = ONSET + CUT_INDEX / RATE
DELIVERIES = ["burst", "paced", "silence", "dc", "noise"]


def play_lines(cues, events, rate=RATE, user=USER, reply_gap=2.5, **options):
    lines = [(str(cue), user, "Some words.") for cue in cues]
    return Simulation(
        lines, events, audio_only=AudioOnlySettings(reply_gap), output_rate=rate, **options
    )


def play_sounds(cues, sounds, delivery="paced", **options):
    return play_lines(cues, make_stream_events(sounds, RATE, delivery, seconds=16), **options)


def get_end_time(start_time, samples):
    return start_time + len(samples) / RATE


def approx_ms(seconds):
    return approx(1000 * seconds, abs=TOLERANCE_MS)


def make_beep(seconds, *frequencies):
    times = np.arange(round(seconds * RATE)) / RATE
    return 0.15 * sum(np.sin(2 * np.pi * frequency * times) for frequency in frequencies)


@pytest.mark.slow
@settings(max_examples=12)
@given(
    names=st.lists(st.sampled_from(SPEECH_NAMES), min_size=2, max_size=2),
    rate=st.sampled_from([8000, 16000, 22050, 24000]),
    delivery=st.sampled_from(DELIVERIES),
    delay=st.floats(0.2, 2),
    leading_silence=st.floats(0, 0.4),
    pause=st.floats(0.1, 2.2),
)
def test_latency_and_reply_end_match_agent(names, rate, delivery, delay, leading_silence, pause):
    first, second = (load_speech(name, rate) for name in names)
    onset = LINE_END + delay + leading_silence
    second_start = onset + len(first) / rate + pause
    padded_first = np.pad(first, (round(leading_silence * rate), 0))
    sounds = [(LINE_END + delay, padded_first), (second_start, second)]
    simulation = play_lines([0], make_stream_events(sounds, rate, delivery, 16), rate)
    assert simulation.get_metric("latency_ms") == [approx_ms(delay + leading_silence)]
    [reply] = simulation.run.replies
    # The release of a final plosive is as short as a click, and is ignored like one.
    assert -0.15 <= reply.finished_at - second_start - len(second) / rate <= 0.02
    assert (simulation.run.error, simulation.turns[0].interrupted) == ("", False)


@pytest.mark.slow
@settings(max_examples=12)
@given(
    name=st.sampled_from(SPEECH_NAMES),
    delivery=st.sampled_from(DELIVERIES),
    stop_delay=st.floats(0.05, 0.6),
    sends_stop=st.booleans(),
)
def test_stop_time_is_right_or_empty(name, delivery, stop_delay, sends_stop):
    speech, stop_time = load_speech(name, RATE), BARGE_IN + stop_delay
    if delivery == "burst":
        sends_stop = True
    else:
        speech = speech[: round((stop_time - ONSET) * RATE)]
    events = make_stream_events([(ONSET, speech), (BARGE_IN_END + 0.8, SECOND)], RATE, delivery, 14)
    events += make_event(stop_time, "STOP") * sends_stop
    turn = play_lines([0, BARGE_IN], events).turns[1]
    assert (turn.barge_in, turn.interrupted) == (True, False)
    assert turn.latency_ms == approx_ms(0.8)
    assert turn.stopped in ((True,) if delivery == "burst" else (True, None))
    if turn.stopped:
        # A cut in a consonant's closure is audible from the start of that closure.
        assert -100 <= turn.stop_ms - 1000 * stop_delay <= TOLERANCE_MS
    else:
        assert turn.stop_ms is None
    assert turn.talked_over_ms <= 1000 * stop_delay + TOLERANCE_MS


@pytest.mark.parametrize("delivery", ["paced", "noise"])
def test_detects_stop_from_waveform_alone(delivery):
    sounds = [(ONSET, FIRST[:CUT_INDEX]), (BARGE_IN_END + 0.5, SECOND)]
    simulation = play_sounds(
        [0, "ai_start+0.41"], sounds, delivery, max_stop_ms=800, reply_to_every_turn=True
    )
    turn = simulation.turns[1]
    assert turn.speech_start_s == approx(ONSET + 0.41, abs=0.02)
    assert turn.stop_ms == turn.talked_over_ms == approx_ms(CUT_TIME - turn.speech_start_s)
    assert not simulation.violations


@pytest.mark.parametrize(
    ("delivery", "criteria", "expected_stopped", "expected_statuses"),
    [
        ("burst", {"max_stop_ms": 800}, False, [FAILED]),
        ("paced", {"max_stop_ms": 800}, None, []),
        ("paced", {"max_stop_ms": 200}, None, [FAILED]),
        ("paced", {"no_stop_on": [2]}, None, [ERROR]),
    ],
)
def test_reply_that_ends_during_barge_in_is_not_stopped(
    delivery, criteria, expected_stopped, expected_statuses
):
    barge_in = 0.032 * round((get_end_time(ONSET, FIRST) - 0.3) / 0.032)
    sounds = [(ONSET, FIRST), (barge_in + LINE_END + 0.6, SECOND)]
    simulation = play_sounds([0, barge_in], sounds, delivery, **criteria)
    turn = simulation.turns[1]
    assert (turn.barge_in, turn.stopped, turn.stop_ms) == (True, expected_stopped, None)
    assert turn.talked_over_ms == approx_ms(get_end_time(ONSET, FIRST) - barge_in)
    assert turn.latency_ms == approx_ms(0.6)
    assert [violation.status for violation in simulation.violations] == expected_statuses
    notes = describe_unmeasured_times(simulation.turns, simulation.criteria)
    assert ["talked_over_ms" in note for note in notes] == [True] * (not expected_statuses)


def test_cut_in_closure_is_timed_at_end_of_paced_stream():
    speech = np.pad(FIRST[:CUT_INDEX], (0, round(0.08 * RATE)))
    turn = play_sounds([0, BARGE_IN], [(ONSET, speech), (BARGE_IN_END + 0.5, SECOND)]).turns[1]
    assert turn.stop_ms == approx_ms(CUT_TIME + 0.08 - BARGE_IN)


@pytest.mark.parametrize("stream_start", [ONSET, 0.8])
def test_stop_event_in_silence_counts_only_if_stream_is_not_continuous(stream_start):
    barge_in = 0.032 * round((get_end_time(ONSET, FIRST) + 0.1) / 0.032)
    speech = np.pad(FIRST, (round((ONSET - stream_start) * RATE), round(0.45 * RATE)))
    sounds = [(stream_start, speech), (barge_in + LINE_END + 0.6, SECOND)]
    events = make_stream_events(sounds, RATE, "paced")
    events = [
        (time, event) for time, event in events if not barge_in + 0.3 <= time < barge_in + 1
    ] + make_event(barge_in + 0.3, "STOP")
    turn = play_lines([0, barge_in], events).turns[1]
    assert turn.stop_ms == (approx_ms(0.3) if stream_start == ONSET else None)


def play_with_noise(name, noise_level, **criteria):
    stream = np.random.default_rng(0).normal(0, noise_level, 8 * RATE)
    speech = load_speech(name, RATE)
    stream[round(ONSET * RATE) :][: len(speech)] += speech
    return play_lines([0], make_chunk_events(0, stream, RATE), reply_gap=0.5, **criteria)


def test_onset_below_steady_noise_is_found():
    # By amplitude alone, these onsets are 24 and 40 ms late.
    for name in ("john_02", "john_05"):
        assert play_with_noise(name, 0.008).turns[0].latency_ms == approx_ms(0.6)


def test_onset_below_loud_noise_has_no_latency():
    simulation = play_with_noise("cori_00", 0.03, max_latency_ms=5000)
    [turn], [violation] = simulation.turns, simulation.violations
    assert (turn.outcome, turn.latency_ms, turn.onset_masked) == (ANSWERED, None, True)
    assert (violation.status, "background" in violation.reason) == (ERROR, True)


@pytest.mark.parametrize("delivery", ["burst", "paced"])
def test_ignored_barge_in_plays_on_through_sentence_pauses(delivery):
    pause = np.zeros(RATE // 2)
    speech = np.concatenate([FIRST, pause, SECOND, pause, THIRD])
    reply_end = get_end_time(ONSET, speech)
    sounds = [(ONSET, speech), (reply_end + 3, FIRST)]
    simulation = play_sounds([0, BARGE_IN], sounds, delivery, max_stop_ms=800)
    turn = simulation.turns[1]
    assert (turn.stopped, turn.interrupted) == (False, False)
    assert turn.talked_over_ms == approx_ms(reply_end - BARGE_IN)
    assert "did not stop" in simulation.violations[0].reason
    # A paced reply's later sentences may already be the answer.
    assert turn.latency_ms == (
        approx_ms(reply_end + 3 - BARGE_IN_END) if delivery == "burst" else None
    )


def test_speech_after_pause_across_end_of_line_is_ambiguous():
    user = Audio(USER.samples[:12000], USER.rate)
    pause_start = get_end_time(2, FIRST)
    sounds = [(2, FIRST), (pause_start + 1.2, SECOND)]
    simulation = play_sounds([0, pause_start - 0.2], sounds, user=user, max_latency_ms=5000)
    turn = simulation.turns[1]
    assert (turn.outcome, turn.stopped) == (AMBIGUOUS, None)
    assert turn.latency_ms is turn.waited_ms is None
    assert [violation.status for violation in simulation.violations] == [ERROR]


@pytest.mark.parametrize("pauses_playback", [True, False])
def test_resumed_reply_is_not_a_new_reply(pauses_playback):
    resume_time = BARGE_IN_END + 0.7
    if pauses_playback:
        events = make_event(0, "REPLY_START") + make_chunk_events(ONSET, FIRST, RATE, False)
        events += make_event(CUT_TIME, "PAUSE") + make_event(resume_time, "RESUME")
    else:
        sounds = [(ONSET, FIRST[:CUT_INDEX]), (resume_time, FIRST[CUT_INDEX:])]
        events = make_stream_events(sounds, RATE, "paced")
    simulation = play_lines([0, BARGE_IN], events, no_stop_on=[2], no_reply_to=[2])
    assert len(simulation.run.replies) == 1
    assert (simulation.turns[1].stopped, simulation.turns[1].latency_ms) == (False, None)
    assert (simulation.run.error, simulation.violations) == ("", [])


def test_reply_after_stop_event_is_new_even_if_it_sounds_like_resumption():
    events = make_chunk_events(ONSET, FIRST, RATE, False) + make_event(CUT_TIME, "STOP")
    events += make_chunk_events(BARGE_IN_END + 0.7, FIRST[CUT_INDEX:], RATE, False)
    turn = play_lines([0, BARGE_IN], events).turns[1]
    assert (turn.stop_ms, turn.latency_ms) == (approx_ms(CUT_TIME - BARGE_IN), approx_ms(0.7))


def test_stop_event_in_first_frame_of_line_is_a_stop():
    user = Audio(np.pad(USER.samples, (320, 0)), USER.rate)
    events = make_chunk_events(ONSET, FIRST, RATE, False) + make_event(BARGE_IN + 0.002, "STOP")
    events += make_chunk_events(BARGE_IN_END + 0.7, SECOND, RATE, False)
    turn = play_lines([0, BARGE_IN], events, user=user).turns[1]
    assert (turn.barge_in, turn.stopped, turn.stop_ms) == (True, True, 0)


def test_ai_end_waits_through_pause_and_reports_its_lateness():
    second_start = get_end_time(ONSET, FIRST) + 1.5
    reply_end = get_end_time(second_start, SECOND)
    sounds = [(ONSET, FIRST), (second_start, SECOND), (reply_end + 5.5, THIRD)]
    simulation = play_sounds([0, "ai_end+0.5"], sounds)
    assert simulation.turn_starts[1] == approx(reply_end + 2.5, abs=0.07)
    assert simulation.turns[1].late_ms == approx_ms(simulation.turn_starts[1] - reply_end - 0.5)
    assert simulation.get_metric("barge_in") == [False, False]


def test_ai_end_is_on_time_if_offset_covers_reply_gap():
    reply_end = get_end_time(ONSET, FIRST)
    sounds = [(ONSET, FIRST), (reply_end + 3.5, SECOND)]
    simulation = play_sounds([0, "ai_end+1"], sounds, reply_gap=0.8)
    assert simulation.turn_starts[1] == approx(reply_end + 1, abs=0.02)


def test_burst_with_pause_longer_than_reply_gap_is_one_reply():
    speech = np.concatenate([FIRST, np.zeros(RATE), SECOND])
    [reply] = play_sounds([0], [(ONSET, speech)], "burst", reply_gap=0.5).run.replies
    assert reply.finished_at == approx(get_end_time(ONSET, speech), abs=0.02)


@pytest.mark.parametrize("delivery", ["burst", "noise"])
def test_greeting_anchors_first_line_and_is_not_its_reply(delivery):
    simulation = play_sounds(["ai_end+1"], [(0.1, FIRST), (6, SECOND)], delivery, reply_gap=0.8)
    assert [reply.turn_index for reply in simulation.run.replies] == [None, 0]
    assert simulation.turn_starts == approx([get_end_time(1.1, FIRST)], abs=0.04)
    assert simulation.turns[0].latency_ms == approx_ms(6 - simulation.turns[0].speech_end_s)


def test_speech_that_starts_during_line_is_an_interruption():
    simulation = play_sounds([2.048], [(2.048 + LINE_END - 0.5, FIRST)])
    turn = simulation.turns[0]
    assert (turn.outcome, turn.interrupted, turn.latency_ms) == (OVERLAPPED, True, None)


def test_run_waits_for_answer_after_filler_if_phrase_is_required():
    sounds = [(ONSET, FIRST), (get_end_time(ONSET, FIRST) + 4, SECOND)]
    simulation = play_sounds([0], sounds, reply_contains={"1": "train"})
    assert [reply.turn_index for reply in simulation.run.replies] == [0, 0]
    assert simulation.turns[0].latency_ms == approx_ms(0.6)


@pytest.mark.parametrize(
    ("seconds_before", "sound"),
    [
        pytest.param(0.1, np.array([0.8, -0.6, 0.3]), id="click"),
        pytest.param(0.22, make_beep(0.2, 1000), id="beep"),
        pytest.param(0.15, make_beep(0.05, 880), id="short beep"),
        pytest.param(2, make_beep(1.5, 440, 480), id="ringback tone"),
        pytest.param(2.1, 15 * make_background("music", 2, RATE), id="hold music"),
    ],
)
def test_sound_before_speech_is_not_the_onset(seconds_before, sound):
    sounds = [(LINE_END + 2.4 - seconds_before, sound), (LINE_END + 2.4, FIRST)]
    assert play_sounds([0], sounds, "silence").turns[0].latency_ms == approx_ms(2.4)


@pytest.mark.parametrize(
    ("delivery", "gain", "echo_gain"),
    [("silence", 0.05, 0), ("music", 1, 0), ("silence", 1, 0.5), ("noise", 1, 0.1)],
)
def test_measures_quiet_voice_background_track_and_echo(delivery, gain, echo_gain):
    sounds = [(0.25, echo_gain * load_speech("john_03", RATE)), (ONSET, gain * FIRST)]
    turn = play_sounds([0], sounds, delivery).turns[0]
    assert (turn.outcome, turn.interrupted, turn.latency_ms) == (ANSWERED, False, approx_ms(0.6))


@pytest.mark.parametrize("delivery", ["paced", "dc", "noise", "music"])
def test_agent_that_never_answers_times_out(delivery):
    sounds = [(0.1, 0.3 * load_speech("john_03", RATE)), (LINE_END + 0.5, make_beep(0.2, 1000))]
    simulation = play_sounds([0], sounds, delivery, timeout=2)
    assert "timed out after 2 s" in simulation.run.error
    assert "no new reply was audible" in simulation.run.error
    assert not simulation.run.replies


@pytest.mark.parametrize(("start", "end"), [(0.5, 0.68), (1.6, 2.4)])
def test_delayed_packet_does_not_delay_later_replies(start, end):
    events = make_stream_events([(LINE_END + 1.5, FIRST)], RATE, "noise", 10)
    events = [(end if start <= time < end else time, event) for time, event in events]
    simulation = play_lines([0], events)
    assert simulation.turns[0].latency_ms == approx_ms(1.5)
    received_count = sum(time <= simulation.run.duration for time, _ in events)
    assert len(simulation.get_send_times("CHUNK_PLAYED")) == approx(received_count, abs=1)


def test_continuous_stream_may_outlast_reply_limit(monkeypatch):
    monkeypatch.setattr(replies, "MAX_REPLY_SECONDS", 3)
    assert not play_sounds([0], [(ONSET, FIRST)], "silence").run.error
    assert "went on for over 3 s" in play_sounds([0], [(1, np.zeros(4 * RATE))], "burst").run.error


def test_ignores_events_but_obeys_stop_and_acknowledges(tmp_path):
    events = make_reply_events(1.5, 3, 0.1, "first", "Text.") + make_transcript_events({1.2: "Hi"})
    events += make_event(2.3, "STOP", reply_id="first") + make_reply_events(4, reply_id="second")
    tone = make_tone_audio(1)
    simulation = play_lines([0, "ai_start+0.5"], events, 48000, tone, max_cer=0.1)
    with_events = Simulation([("0", tone), ("2.112", tone)], events)
    for metric in ("latency_ms", "stop_ms", "talked_over_ms"):
        assert simulation.get_metric(metric) == approx(with_events.get_metric(metric), abs=1.5)
    for event_type in ("CHUNK_PLAYED", "REPLY_STOPPED", "REPLY_PLAYED"):
        assert simulation.get_send_times(event_type) == with_events.get_send_times(event_type) != []
    assert (simulation.turns[0].reply, simulation.get_metric("cer")) == ("", [None, None])
    [violation] = simulation.violations
    assert (violation.status, "transcripts" in violation.reason) == (ERROR, True)
    simulation.run.write_record(tmp_path / "run.json")
    stored_run = CaseRun.from_record(tmp_path / "run.json")
    assert (stored_run.audio_only, stored_run.replies) == (True, simulation.run.replies)


@pytest.mark.parametrize(
    "sound",
    [
        pytest.param(make_beep(0.3, 440), id="short"),
        pytest.param(0.2 * make_beep(1, 440), id="quiet"),
        pytest.param(
            np.concatenate([make_beep(0.14, 440), np.zeros(800), make_beep(1, 440)]), id="underrun"
        ),
        pytest.param(
            sum(make_beep(1.5, 150 * n) * 4 / 3 / n for n in range(1, 12)), id="harmonics"
        ),
    ],
)
def test_measures_tone_replies(sound):
    sounds = [(ONSET + 6.407 * index, sound) for index in range(3)]
    simulation = play_sounds([0, 6.4, 12.8], sounds, "burst")
    assert simulation.get_metric("latency_ms") == approx([600, 607, 614], abs=1.5)


def test_tone_reply_is_not_echo_of_tone_line():
    simulation = play_lines([0], make_reply_events(0.65), 48000, make_tone_audio(0.4))
    assert simulation.turns[0].latency_ms == approx(250, abs=1.5)
