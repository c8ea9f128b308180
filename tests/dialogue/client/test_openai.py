"""Test OpenAI's Realtime protocol. Every message that it sends is validated by the official SDK."""

import asyncio
import base64
from contextlib import suppress
from dataclasses import replace

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.dialogue.client.test_protocols import JSON_VALUES
from tests.fakes.servers.agent import make_tone_pcm, serve_agent
from tests.fakes.servers.realtime import (
    SERVER_VAD,
    TRANSCRIPTION,
    RealtimeAgent,
    index_event_models,
    validate_event,
)
from tests.support.dialogue import make_case_files, write_files
from tests.support.helpers import synthesize_audio
from tests.support.sessions import SimulatedNetwork, measure_session
from ttsgauge.core.audio import Audio
from ttsgauge.dialogue.cases.options import RunOptions
from ttsgauge.dialogue.client.events import CaseError, ClientEvent, ClientEventType
from ttsgauge.dialogue.client.protocols.base import AgentAddress, SessionSettings
from ttsgauge.dialogue.client.protocols.openai import OpenAiProtocol, build_realtime_url
from ttsgauge.dialogue.config import Criteria
from ttsgauge.dialogue.evaluation.records import FAILED
from ttsgauge.dialogue.evaluation.verdict import check_criteria, describe_client_stops
from ttsgauge.engines.base import Request

TURN_DETECTION = "audio.input.turn_detection"
SPEECH_STARTED = "input_audio_buffer.speech_started"
FUNCTION_CALL = {"type": "function_call", "name": "f", "call_id": "c", "arguments": "{}"}


class Session:
    """A negotiated `OpenAiProtocol`, and its channel to a server that accepts every update."""

    def __init__(self, turn_detection=SERVER_VAD, options=None, **run_options):
        settings = SessionSettings(
            AgentAddress("", options=options or {}), RunOptions(**run_options), 1
        )
        self.protocol, self.messages, self.injected_events = OpenAiProtocol(settings), [], []
        self.inject_event = self.injected_events.append
        self._session = {"type": "realtime", "audio": {"input": {"turn_detection": turn_detection}}}
        asyncio.run(self.protocol.negotiate_session(self, settings))

    async def wait_for_event(self, _, description, timeout=None):
        self.receive_event(description, session=self._session)
        self._session = {}

    def send_message(self, message):
        validate_event(message, "RealtimeClientEvent")
        self.messages.append(message)

    def send_event(self, type_name, reply_id="r", **fields):
        for message in self.protocol.encode_event(
            ClientEvent(ClientEventType[type_name], reply_id, **fields)
        ):
            self.send_message(message)

    def receive_event(self, event_type, **fields):
        """Return the names of the decoded events."""
        events = self.protocol.decode_message({"type": event_type} | fields)
        return [event.type.name for event in events]

    def receive_audio(self, milliseconds, item_id="i"):
        delta = base64.b64encode(bytes(48 * milliseconds)).decode()
        return self.receive_event(
            "response.output_audio.delta", response_id="r", item_id=item_id, delta=delta
        )


def test_barge_in_truncates_each_item_at_its_playback_position():
    session = Session()
    for item_id in ("played", "playing", "playing", "queued"):
        session.receive_audio(100, item_id)
    session.send_event("CHUNK_PLAYED")
    session.send_event("CHUNK_PLAYED")
    assert session.receive_event(SPEECH_STARTED) == ["SPEECH_START", "STOP"]
    assert session.receive_audio(100) == []
    session.send_event("REPLY_STOPPED", unacknowledged_ms=37.9)
    positions = [(message["item_id"], message["audio_end_ms"]) for message in session.messages[1:]]
    assert positions == [("playing", 137), ("queued", 0)]
    assert (
        session.receive_event("error", error={"event_id": session.messages[-1]["event_id"]}) == []
    )


def test_speech_does_not_stop_finished_or_uninterruptible_reply():
    session = Session()
    session.receive_audio(100)
    assert session.receive_event("response.done", response={"id": "r"}) == ["REPLY_SENT"]
    session.send_event("CHUNK_PLAYED")
    assert session.receive_event(SPEECH_STARTED) == ["SPEECH_START"]
    session = Session(SERVER_VAD | {"interrupt_response": False})
    session.receive_audio(100)
    assert session.receive_event(SPEECH_STARTED) == ["SPEECH_START"]


def test_client_vad_cancels_response_that_starts_during_speech():
    session = Session(with_vad=True)
    for type_name in ("SPEECH_START", "SPEECH_END", "SPEECH_START"):
        session.send_event(type_name)
    session.receive_event("response.created", response={"id": "r"})
    sent_types = [message["type"] for message in session.messages[1:]]
    assert sent_types == ["input_audio_buffer.commit", "response.create", "response.cancel"]


@pytest.mark.parametrize(
    ("announced", "options", "expected"),
    [
        (SERVER_VAD, {}, SERVER_VAD | {"silence_duration_ms": 700}),
        (None, {}, {"type": "server_vad", "silence_duration_ms": 700}),
        ({"type": "semantic_vad"}, {}, "unchanged"),
        (SERVER_VAD, {f"{TURN_DETECTION}.type": "semantic_vad"}, {"type": "semantic_vad"}),
        (SERVER_VAD, {f"{TURN_DETECTION}.silence_duration_ms": 200}, SERVER_VAD),
    ],
)
def test_redemption_changes_only_silence_of_server_vad(announced, options, expected):
    [update] = Session(announced, options, vad_redemption_ms=700).messages
    assert update["session"]["audio"]["input"].get("turn_detection", "unchanged") == expected


def test_session_format_selects_rate_and_codec():
    formats = {
        "input": {"format": {"type": "audio/pcmu"}},
        "output": {"format": {"type": "audio/pcma"}},
    }
    session = Session(options={"audio": formats})
    assert (session.protocol.input_rate, session.protocol.output_rate) == (8000, 8000)
    session.send_event("AUDIO", audio=bytes(4))
    assert base64.b64decode(session.messages[-1]["audio"]) == b"\xff\xff"
    message = {"type": "response.output_audio.delta", "delta": base64.b64encode(b"\xd5").decode()}
    assert list(session.protocol.decode_message(message))[-1].audio == b"\x08\x00"


@pytest.mark.parametrize(
    ("event_type", "fields", "expected_error"),
    [
        ("error", {"error": {"message": "No quota."}}, "reported an error: No quota"),
        ("response.done", {"response": {"status": "failed"}}, "a response failed"),
        ("conversation.item.input_audio_transcription.failed", {}, "transcription=null"),
        ("response.done", {"response": {"output": [FUNCTION_CALL]}}, "function 'f'"),
        ("session.created", {"session": {"xtalk": {}}}, "--protocol xtalk"),
    ],
)
def test_fault_fails_run_with_reason(event_type, fields, expected_error):
    session = Session(options={"tools": [{"type": "function", "name": "f"}]})
    assert session.receive_event("error", error={"code": "response_cancel_not_active"}) == []
    with pytest.raises(CaseError, match=expected_error):
        session.receive_event(event_type, **fields)


def test_function_call_is_answered_with_fixed_output():
    tools = [{"type": "function", "name": "f"}]
    session = Session(options={"tools": tools, "function_outputs.f": {"platform": 4}})
    session.receive_event("response.done", response={"id": "r", "output": [FUNCTION_CALL]})
    _, output, request = session.messages
    assert (output["item"]["call_id"], output["item"]["output"]) == ("c", '{"platform": 4}')
    assert request == {"type": "response.create"}


def test_function_of_server_is_named_only_until_next_response():
    session = Session()
    session.receive_event("response.done", response={"id": "r", "output": [FUNCTION_CALL]})
    assert "--option function_outputs.f=" in session.protocol.failure_hint
    session.receive_event("response.created", response={"id": "next"})
    assert (session.protocol.failure_hint, session.messages[1:]) == ("", [])


def test_reply_text_is_read_from_response_done_without_transcript_events():
    output = [{"type": "message", "content": [{"type": "output_audio", "transcript": "Hi."}]}]
    message = {"type": "response.done", "response": {"id": "r", "output": output}}
    assert [event.text for event in Session().protocol.decode_message(message)] == ["", "Hi.", ""]


def test_audio_after_response_done_starts_reply_unless_it_was_cancelled():
    for status, expected in (("completed", ["REPLY_START", "AUDIO"]), ("cancelled", [])):
        session = Session()
        session.receive_event("response.done", response={"id": "r", "status": status})
        assert session.receive_audio(100) == expected


@pytest.mark.slow
@given(
    st.sampled_from(list(index_event_models(False, "RealtimeServerEvent"))),
    st.dictionaries(
        st.sampled_from(["response", "error", "item_id", "content_index", "delta"]), JSON_VALUES
    ),
)
def test_arbitrary_event_raises_only_case_error(event_type, fields):
    with suppress(CaseError):
        Session().receive_event(event_type, **fields)


@pytest.mark.parametrize(
    ("url", "expected_url"),
    [
        ("http://host:1", "http://host:1/v1/realtime?model=m"),
        ("https://host/openai/v1/", "https://host/openai/v1/realtime?model=m"),
        ("wss://host/talk?model=old&a=b", "wss://host/talk?model=m&a=b"),
    ],
)
def test_url_is_completed(url, expected_url):
    assert str(build_realtime_url(url, "m")) == expected_url


@pytest.mark.slow
def test_official_client_gets_exact_audio_from_fake():
    agent, pcm = RealtimeAgent(delay=0, api_key="key"), b""
    with serve_agent(agent) as url:
        client = openai.OpenAI(api_key="key", base_url=f"{url}/v1")
        with client.realtime.connect(model="m") as connection:
            speech = make_tone_pcm(0.1, 24000), bytes(24000)
            for frame in speech:
                connection.input_audio_buffer.append(audio=base64.b64encode(frame).decode())
            while (event := connection.recv()).type != "response.done":
                if event.type == "response.output_audio.delta":
                    pcm += base64.b64decode(event.delta)
    assert pcm == agent.reply_pcm


@pytest.mark.slow
def test_plays_barge_in_with_each_dialect_and_vad(tmp_path, piper, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ambient-key")  # A fake refuses a key that is not its own.
    files = make_case_files("c", "0", "ai_start+0.2")
    files["c/said.wav"] = Audio(*synthesize_audio(piper(), Request("Hello there.")))
    write_files(tmp_path, files)
    named = {"protocol": "openai", "model": "m", "voice": "marin", "instructions": "Be brief."}
    variants = [  # the agent's settings, the address's, and whether the client detects turns
        ({"api_key": "the-key"}, named | {"api_key": "the-key"}, False),
        ({"is_beta": True}, named, True),
        ({"is_beta": True, "listed_models": ("only",)}, {}, False),
        ({"calls_tool": True}, {}, True),
        (
            {"transcript_delay": 3.2},
            named | {"options": {f"{TURN_DETECTION}.create_response": False}},
            False,
        ),
        ({"can_transcribe": False}, {}, False),
        ({"reuses_response_id": True}, {}, False),
        ({"announces_session": False}, {}, False),
        ({"listed_models": ("a", "b")}, {}, False),
        ({"api_key": "ambient-key"}, named, False),
    ]
    agents, scenarios = [], []
    with SimulatedNetwork() as network:
        for agent_values, address_values, with_vad in variants:
            agents.append(RealtimeAgent(reply_pcm=make_tone_pcm(1.2, 24000), **agent_values))
            address = replace(network.add_agent(agents[-1], "/v1/realtime"), **address_values)
            scenarios.append((address, RunOptions(with_vad=with_vad, vad_redemption_ms=320)))
        *runs, unmarked_run, ambiguous_run, keyless_run = network.play_scenarios(
            tmp_path, scenarios
        )
    assert "set --protocol to openai" in unmarked_run.error
    assert "Add --protocol openai and --model" in ambiguous_run.error
    assert "(HTTP 401). Check --api-key" in keyless_run.error
    for agent, run in zip(agents, runs, strict=False):
        assert (run.error, run.protocol) == ("", "openai")
        first_reply, second_reply = (reply for reply in run.replies if reply.played_spans)
        assert (first_reply.turn_index, first_reply.finished_at) == (0, None)
        assert (second_reply.turn_index, second_reply.text) == (1, "Reply 2.")
        expected_transcripts = ["Hello there."] * 2 if agent.can_transcribe else []
        assert [transcript.text for transcript in run.transcripts] == expected_transcripts
        [truncation] = agent.sessions[0].truncations
        played_ms = 1000 * sum(end - start for start, end in first_reply.played_spans)
        assert truncation["audio_end_ms"] == pytest.approx(played_ms, abs=1.1)
    for (_, _, with_vad), session in zip(variants, network.sessions[: len(runs)], strict=False):
        _, barge_in = turns = measure_session(session)
        assert barge_in.stopped
        assert (barge_in.stop_ms is None) == with_vad
        assert bool(describe_client_stops(session.run, turns)) == with_vad
        for max_stop_ms, statuses in ((800, []), (0, [FAILED])):
            violations = check_criteria(turns, Criteria(max_stop_ms=max_stop_ms))
            assert not with_vad or [violation.status for violation in violations] == statuses
    [update], [beta_update] = agents[0].sessions[0].updates, agents[1].sessions[0].updates
    assert (agents[0].sessions[0].model, update["instructions"]) == ("m", "Be brief.")
    assert update["audio"]["output"]["voice"] == beta_update["voice"] == "marin"


@pytest.mark.slow
def test_minimal_server_is_measured_or_its_omission_is_named(tmp_path):
    write_files(tmp_path, make_case_files("c", "0"))
    variants = [  # the omitted event, and the address's settings
        ("session.updated", {}),
        (f"{TRANSCRIPTION}.completed", {}),
        ("session.updated", {"voice": "marin"}),
        ("response.done", {}),
    ]
    with SimulatedNetwork() as network:
        scenarios = [
            (
                replace(network.add_agent(RealtimeAgent(omitted_types=(name,))), **values),
                RunOptions(),
            )
            for name, values in variants
        ]
        *runs, voice_run, endless_run = network.play_scenarios(tmp_path, scenarios, timeout=10)
    for run, session in zip(runs, network.sessions, strict=False):
        assert (run.error, run.protocol) == ("", "openai")
        assert run.duration < 10
        assert measure_session(session)[0].latency_ms == pytest.approx(400, abs=2)
    assert voice_run.error.endswith("waiting for session.updated")
    assert "sent no response.done" in endless_run.error
