"""Test Twilio's Media Streams protocol, its signatures and its TwiML."""

import asyncio
import base64
from dataclasses import replace

import numpy as np
import pytest
from yarl import URL

from tests.fakes.servers.agent import make_tone_pcm
from tests.fakes.servers.twilio import STREAM_PATH, WEBHOOK_PATH, TwilioAgent, decode_mulaw
from tests.support.dialogue import make_case_files, write_files
from tests.support.sessions import SimulatedNetwork, make_sibilant_audio, measure_session
from ttsgauge.dialogue.cases.options import RunOptions
from ttsgauge.dialogue.client.events import CaseError, ClientEvent, ClientEventType
from ttsgauge.dialogue.client.protocols.audio_formats import MULAW
from ttsgauge.dialogue.client.protocols.twilio import CallIds, TwilioProtocol
from ttsgauge.dialogue.client.protocols.twilio_call import build_signature_header, parse_twiml


class Call:
    """A started `TwilioProtocol`, and its channel."""

    def __init__(self):
        self.protocol, self.messages = TwilioProtocol(CallIds(stream_sid="MZ1"), {}), []
        self.send_message = self.messages.append
        asyncio.run(self.protocol.start_session(self, None))

    def receive_event(self, name, /, **body):
        return list(self.protocol.decode_message({"event": name, "streamSid": "MZ1", name: body}))

    def receive_chunk(self):
        [event] = self.receive_event("media", payload=base64.b64encode(bytes(160)).decode())
        return event

    def play_chunk(self, event):
        acknowledgement = ClientEvent(ClientEventType.CHUNK_PLAYED, event.reply_id)
        self.messages += self.protocol.encode_event(acknowledgement)

    @property
    def marks(self):
        return [message["mark"]["name"] for message in self.messages if "mark" in message]


def test_mark_is_echoed_when_its_audio_is_played_or_cleared():
    call = Call()
    call.receive_event("mark", name="idle")
    first_chunk = call.receive_chunk()
    call.receive_event("mark", name="played")
    second_chunk = call.receive_chunk()
    call.receive_event("mark", name="cleared")
    assert call.marks == ["idle"]
    call.play_chunk(first_chunk)
    assert call.marks == ["idle", "played"]
    assert [event.type.name for event in call.receive_event("clear")] == ["STOP"]
    third_chunk = call.receive_chunk()
    call.receive_event("mark", name="next")
    call.play_chunk(second_chunk)  # It ended just before the clear arrived.
    assert call.marks == ["idle", "played", "cleared"]
    call.play_chunk(third_chunk)
    assert call.marks[-1] == "next"


@pytest.mark.parametrize(
    ("message", "expected_error"),
    [
        (b"audio", "only JSON"),
        ({"event": "media", "media": {"payload": "AA=="}}, "without the streamSid"),
        ({"event": "media", "streamSid": "MZ1", "media": {"payload": "?"}}, "not Base64"),
        ({"type": "session.created"}, "--protocol openai"),
    ],
)
def test_rejects_message_that_twilio_would_not_play(message, expected_error):
    with pytest.raises(CaseError, match=expected_error):
        list(Call().protocol.decode_message(message))


def test_mulaw_agrees_with_libsndfile():
    codes = bytes(range(256))
    assert MULAW.decode_to_pcm(codes) == decode_mulaw(codes).tobytes()
    samples = np.arange(-32000, 32000, 7, dtype="<i2")
    decoded_samples = decode_mulaw(MULAW.encode_pcm(samples.tobytes()))
    np.testing.assert_allclose(decoded_samples, samples, rtol=1 / 32, atol=12)


def test_signature_equals_that_of_twilios_request_validator():
    form = {"To": "+12025550101", "CallSid": "CA1"}
    header = build_signature_header("12345", URL("https://example.com/call?a=1"), form)
    assert header == {"X-Twilio-Signature": "6PD4ouqr0ZQE7vGVq3saWlQ8phc="}  # twilio 9.14.1


@pytest.mark.parametrize(
    ("webhook_url", "stream_url", "expected_url"),
    [
        ("http://localhost:5050/call", "wss://localhost/s", "ws://localhost:5050/s"),
        ("http://localhost:5050/call", "ws://localhost:6000/s", "ws://localhost:6000/s"),
        ("https://a.example/call", "wss://a.example/s", "wss://a.example/s"),
        ("http://a.example/call", "wss://b.example/s", "wss://b.example/s"),
        ("https://a.example/call", "/s", "wss://a.example/s"),
    ],
)
def test_twiml_gives_stream_url(webhook_url, stream_url, expected_url):
    twiml = f'<Response><Connect><Stream url="{stream_url}"/></Connect></Response>'
    assert parse_twiml(twiml.encode(), URL(webhook_url)) == (URL(expected_url), {})


def test_twiml_without_bidirectional_stream_is_rejected():
    url = URL("http://localhost/call")
    assert parse_twiml(b"<html/>", url) is parse_twiml(b"{}", url) is None
    with pytest.raises(CaseError, match="no <Connect><Stream>"):
        parse_twiml(b'<Response><Start><Stream url="wss://a/s"/></Start></Response>', url)
    with pytest.raises(CaseError, match="no valid WebSocket url"):
        parse_twiml(b'<Response><Connect><Stream url="file:///a"/></Connect></Response>', url)


@pytest.mark.slow
def test_plays_barge_in_through_webhook_and_websocket(tmp_path):
    write_files(tmp_path, make_case_files("c", "0", "ai_start+0.3"))
    reply_pcm = make_tone_pcm(1.2, 8000)
    agents = [
        TwilioAgent(reply_pcm=reply_pcm, auth_token="auth-token"),
        TwilioAgent(reply_pcm=reply_pcm, is_paced=True),
    ]
    with SimulatedNetwork() as network:
        webhook = network.add_agent(agents[0], WEBHOOK_PATH, "auth-token")
        stream = network.add_agent(agents[1], STREAM_PATH)
        addresses = [
            replace(webhook, protocol="twilio", options={"tier": 2}),
            replace(stream, protocol="twilio"),
            replace(webhook, protocol="twilio", api_key="wrong-token"),
        ]
        keyless_agent = TwilioAgent()
        addresses.append(network.add_agent(keyless_agent, STREAM_PATH))
        scenarios = [(address, RunOptions(reply_gap_ms=500)) for address in addresses]
        *runs, unsigned_run, undetected_run = network.play_scenarios(tmp_path, scenarios)
    assert "no TwiML (HTTP 403)" in unsigned_run.error
    assert "set --protocol to twilio" in undetected_run.error
    assert agents[0].sessions[0].start["customParameters"] == {
        "caller": "+12025550100",
        "tier": "2",
    }
    assert agents[0].sessions[0].marks == ["reply 1", "reply 2"]
    for agent, run in zip(agents, runs, strict=True):
        assert (run.error, run.protocol, run.audio_only) == ("", "twilio", True)
        outcomes = [(reply.turn_index, reply.stopped_at is not None) for reply in run.replies]
        assert outcomes == [(0, True), (1, False)]
        [session] = agent.sessions
        assert session.has_stopped
        assert len(session.frame_times) == pytest.approx(run.duration / 0.02, rel=0.05)


@pytest.mark.slow
def test_times_are_those_of_line_as_sent_after_lead_in(tmp_path):
    write_files(tmp_path, make_case_files("c", "0", "1.6") | {"c/said.wav": make_sibilant_audio()})
    agent = TwilioAgent(reply_pcm=make_tone_pcm(2.4, 4000), stop_delay=0.1)
    with SimulatedNetwork() as network:
        address = replace(network.add_agent(agent, STREAM_PATH), protocol="twilio")
        [run] = network.play_scenarios(tmp_path, [(address, RunOptions(reply_gap_ms=500))])
    assert [turn.start for turn in run.turns] == pytest.approx([0.5, 2.1])
    first_turn, barge_in = measure_session(network.sessions[0])
    assert first_turn.latency_ms == pytest.approx(400, abs=3)
    assert barge_in.stop_ms == pytest.approx(100, abs=3)
