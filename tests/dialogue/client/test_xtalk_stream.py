"""Test the messages of X-Talk's end-to-end mode."""

import asyncio
import base64

import pytest

from tests.fakes.servers.stream_agent import STREAM, STREAM_ID, make_profile
from ttsgauge.dialogue.cases.options import RunOptions
from ttsgauge.dialogue.client.events import CallEndedError, CaseError, ClientEvent, ClientEventType
from ttsgauge.dialogue.client.protocols.base import AgentAddress, SessionSettings
from ttsgauge.dialogue.client.protocols.xtalk_stream import StreamProtocol


def test_progress_counts_all_played_samples():
    protocol = StreamProtocol(make_profile())
    for sample_count in (2400, 0, 7, 2400):
        delta = base64.b64encode(bytes(2 * sample_count)).decode()
        list(protocol.decode_message({"type": f"{STREAM}.delta", "delta": delta}))
    for expected_count in (2400, 2407, 4807):
        assert protocol.encode_event(ClientEvent(ClientEventType.CHUNK_PLAYED)) == [
            {"type": f"{STREAM}.progress", "stream_id": STREAM_ID, "played_samples": expected_count}
        ]


@pytest.mark.parametrize("type_name", ["LONG_SILENCE", "REPLY_PLAYED", "REPLY_STOPPED"])
def test_controls_that_the_server_refuses_are_not_sent(type_name):
    assert not StreamProtocol(make_profile()).encode_event(ClientEvent(ClientEventType[type_name]))


@pytest.mark.parametrize(
    ("profile", "expected_error"),
    [
        (make_profile(protocol_version=3), "has version 3, but only version 2"),
        (make_profile(sample_rate=0), "audio format"),
        (make_profile(media=None), "audio format"),
    ],
)
def test_unsupported_profile_is_refused(profile, expected_error):
    with pytest.raises(CaseError, match=expected_error):
        StreamProtocol(profile)


def test_client_vad_is_refused():
    settings = SessionSettings(AgentAddress(""), RunOptions(with_vad=True), 1)
    with pytest.raises(CaseError, match="detects the turns itself"):
        asyncio.run(StreamProtocol(make_profile()).start_session(None, settings))


@pytest.mark.parametrize(
    ("command", "fields", "error_class", "expected_error"),
    [
        ("error", {"code": "transport", "message": "Lost"}, CaseError, r"Lost \(transport\)"),
        ("ended", {"outcome": "failed", "reason": "It expired"}, CaseError, "It expired"),
        ("ended", {"outcome": "completed"}, CallEndedError, "ended the call"),
    ],
)
def test_end_of_stream_reports_its_cause(command, fields, error_class, expected_error):
    message = {"type": f"{STREAM}.{command}"} | fields
    with pytest.raises(CaseError, match=expected_error) as error_info:
        list(StreamProtocol(make_profile()).decode_message(message))
    assert error_info.type is error_class
