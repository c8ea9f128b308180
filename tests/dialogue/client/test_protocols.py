"""Test the encoding and decoding of protocol messages."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.servers.stream_agent import make_profile
from ttsgauge.dialogue.client.events import CaseError, ClientEvent, ClientEventType
from ttsgauge.dialogue.client.protocols.xtalk_action import ActionProtocol
from ttsgauge.dialogue.client.protocols.xtalk_realtime import RealtimeProtocol
from ttsgauge.dialogue.client.protocols.xtalk_stream import StreamProtocol

JSON_KEYS = ["data", "text", "response", "response_id", "id", "delta", "status", "xtalk", "a_ms"]
JSON_VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=4) | st.just("\ud800"),
    lambda children: (
        st.lists(children, max_size=2) | st.dictionaries(st.sampled_from(JSON_KEYS), children)
    ),
    max_leaves=6,
)
MESSAGE_TYPES = [
    *ActionProtocol.server_event_types,
    *RealtimeProtocol.server_event_types,
    "error",
    "response.done",
    "response.output_audio.delta",
    "xtalk.audio_stream.delta",
    "xtalk.audio_stream.error",
    "xtalk.audio_stream.ended",
]


def test_realtime_transcript_deltas_apply_in_revision_order():
    protocol, type_prefix = RealtimeProtocol(), "conversation.item.input_audio_transcription"

    def decode_delta(delta, mode, revision):
        message = {"type": f"{type_prefix}.delta", "item_id": "i", "delta": delta}
        message["xtalk"] = {"mode": mode, "revision": revision}
        return [event.text for event in protocol.decode_message(message)]

    assert decode_delta("he", "append", 1) == ["he"]
    assert decode_delta("llo", "append", 2) == ["hello"]
    assert decode_delta("yellow", "replace", 4) == ["yellow"]
    assert decode_delta("stale", "append", 3) == []
    [final_event] = protocol.decode_message(
        {"type": f"{type_prefix}.completed", "item_id": "i", "transcript": "Yellow."}
    )
    assert final_event.text == "Yellow."
    assert decode_delta("late", "append", 5) == []


def test_only_realtime_protocol_clears_buffer_after_long_silence():
    event = ClientEvent(ClientEventType.LONG_SILENCE)
    assert RealtimeProtocol().encode_event(event) == [{"type": "input_audio_buffer.clear"}]
    assert ActionProtocol().encode_event(event) == []


@pytest.mark.slow
@given(st.sampled_from(MESSAGE_TYPES), st.dictionaries(st.sampled_from(JSON_KEYS), JSON_VALUES))
def test_arbitrary_message_gives_serializable_events_or_case_error(message_type, fields):
    for protocol in (ActionProtocol(), RealtimeProtocol(), StreamProtocol(make_profile())):
        with suppress(CaseError):
            for event in protocol.decode_message(fields | {protocol.type_key: message_type}):
                stored_values = [event.reply_id, event.text, event.stages]
                assert json.dumps(stored_values, ensure_ascii=False, allow_nan=False).encode()
