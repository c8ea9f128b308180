"""Test the gate that drops the audio between turns."""

from ttsgauge.dialogue.client.events import ClientEvent, ClientEventType
from ttsgauge.dialogue.client.vad import SpeechGate

SPEECH_START = ClientEvent(ClientEventType.SPEECH_START)
SPEECH_END = ClientEvent(ClientEventType.SPEECH_END)


def make_frames(start_index, stop_index):
    """Return distinct frames that are not silent, like those of background noise."""
    return [
        ClientEvent(ClientEventType.AUDIO, audio=index.to_bytes(2))
        for index in range(start_index, stop_index)
    ]


def filter_events(events):
    gate = SpeechGate()
    return [sent_event for event in events for sent_event in gate.filter_event(event)]


def test_gate_sends_one_second_of_pre_roll_after_any_idle_time():
    for idle_count in (31, 100, 2000):
        events = [*make_frames(0, idle_count), SPEECH_START]
        events += [*make_frames(idle_count, idle_count + 5), SPEECH_END, *make_frames(0, 50)]
        expected_frames = make_frames(idle_count - 31, idle_count + 5)  # 31 frames are 992 ms.
        assert filter_events(events) == [SPEECH_START, *expected_frames, SPEECH_END]


def test_gate_never_sends_a_frame_twice():
    events = [*make_frames(0, 8), SPEECH_START, *make_frames(8, 30), SPEECH_END]
    events += [*make_frames(30, 40), SPEECH_START]
    assert [event for event in filter_events(events) if event.audio] == make_frames(0, 40)


def test_closed_gate_passes_acknowledgements_but_not_long_silence():
    acknowledgement = ClientEvent(ClientEventType.CHUNK_PLAYED, "reply")
    events = [ClientEvent(ClientEventType.LONG_SILENCE), acknowledgement]
    assert filter_events(events) == [acknowledgement]
