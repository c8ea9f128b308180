"""Test client sessions against the fake agent, on loopback and a simulated clock."""

import socket
from dataclasses import replace
from itertools import chain, product

import pytest

from tests.fakes.servers.agent import Agent
from tests.fakes.servers.stream_agent import StreamAgent
from tests.support.dialogue import make_case_files, write_files
from tests.support.helpers import synthesize_audio
from tests.support.sessions import SimulatedNetwork, make_sibilant_audio
from ttsgauge.core.audio import Audio
from ttsgauge.dialogue.cases.options import RunOptions
from ttsgauge.dialogue.cases.script import Cue
from ttsgauge.dialogue.client.protocols.base import AgentAddress
from ttsgauge.dialogue.client.session import add_lead_in
from ttsgauge.dialogue.condition import AudioCondition
from ttsgauge.engines.base import Request

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("cue_texts", "expected_seconds"),
    [
        (["0.2", "ai_end+0.1", "3"], [0.5, 0.1, 3.3]),
        (["1", "3"], [1, 3]),
        (["ai_start+0.1", "3"], [0.1, 3]),
    ],
)
def test_lead_in_delays_absolute_cues_only_as_needed(cue_texts, expected_seconds):
    cues = add_lead_in(list(map(Cue.from_text, cue_texts)), 0.5)
    assert [cue.seconds for cue in cues] == pytest.approx(expected_seconds)


def test_plays_barge_in_with_every_protocol_and_vad(tmp_path, piper):
    files = make_case_files("c", "0", "ai_start+0.2")
    files["c/said.wav"] = Audio(*synthesize_audio(piper(), Request("Hello there.")))
    write_files(tmp_path, files)
    endpoints = [("A", "/", ""), ("B", "/ws", ""), ("C", "", "key-of-the-agent")]
    agents, scenarios = [], []
    with SimulatedNetwork() as network:
        for (protocol, path, api_key), with_vad in product(endpoints, (False, True)):
            has_vad = protocol == "C" or not with_vad
            agent = Agent(protocol, reply_seconds=1.5, has_vad=has_vad, api_key=api_key)
            options = RunOptions(with_vad=with_vad, vad_redemption_ms=320)
            agents.append(agent)
            scenarios.append((network.add_agent(agent, path, api_key), options))
        runs = network.play_scenarios(tmp_path, scenarios)
    for agent, (_, options), run in zip(agents, scenarios, runs, strict=True):
        [session], (first_reply, second_reply) = agent.sessions, run.replies
        assert (run.error, run.protocol) == ("", agent.protocol)
        assert (first_reply.turn_index, first_reply.finished_at) == (0, None)
        assert (second_reply.turn_index, second_reply.text) == (1, "Reply 2.")
        assert [transcript.text for transcript in run.transcripts] == ["Hello there."] * 2
        stage_timings = [timings for _, timings in run.stage_timings]
        assert stage_timings == [{"asr_latency_ms": 10}, {"asr_latency_ms": 20}]
        assert run.turns[0].start == 0
        assert not session.unacknowledged_stops
        assert session.has_vad != options.with_vad
        if agent.protocol == "C" and not options.with_vad:
            assert session.redemption == 0.32


def test_plays_barge_in_with_end_to_end_server(tmp_path):
    write_files(tmp_path, make_case_files("c", "0", "ai_start+0.2"))
    agents = [StreamAgent(sample_rate=rate, reply_seconds=1.2) for rate in (16000, 24000)]
    with SimulatedNetwork() as network:
        scenarios = [(network.add_agent(agent), RunOptions()) for agent in agents]
        runs = network.play_scenarios(tmp_path, scenarios)
    for agent, run in zip(agents, runs, strict=True):
        [session], (first_reply, second_reply) = agent.sessions, run.replies
        assert (run.error, run.protocol) == ("", "C (end-to-end)")
        assert (first_reply.turn_index, first_reply.text) == (0, "Reply 1.")
        assert first_reply.stopped_at
        assert run.turns[0].start == 0
        assert (second_reply.turn_index, second_reply.text) == (1, "Reply 2.")
        played_seconds = sum(end - start for start, end in second_reply.played_spans)
        assert played_seconds == pytest.approx(1.2, abs=0.1)
        assert [transcript.text for transcript in run.transcripts] == ["Hello there."] * 2
        assert session.played_count == session.sent_count
        assert session.is_closed


def test_recognizer_receives_same_audio_after_any_idle_time(tmp_path, piper):
    speech = Audio(*synthesize_audio(piper(), Request("Hello there.")))
    agents_by_cue = {}
    with SimulatedNetwork() as network:
        scenarios = []
        for cue in ("1", "8"):
            write_files(tmp_path / cue, make_case_files("c", cue) | {"c/said.wav": speech})
            agents_by_cue[cue] = [
                Agent("C", has_login=True, has_vad=has_vad, delay=0, reply_seconds=0.2)
                for has_vad in (False, True)
            ]
            # A refusal that the client does not recognize must not let idle audio through.
            agents_by_cue[cue].append(
                replace(agents_by_cue[cue][0], no_vad_message="No.", sessions=[])
            )
            scenarios += [
                (network.add_agent(agent), RunOptions(with_vad=True), tmp_path / cue)
                for agent in agents_by_cue[cue]
            ]
        runs = network.play_scenarios(tmp_path / "1", scenarios)
    assert [run.error for run in runs] == [""] * 6
    for agents in agents_by_cue.values():
        plain_session, vad_session, _ = (agent.sessions[0] for agent in agents)
        # A server without a VAD keeps its turn detector, as under X-Talk's own client.
        assert plain_session.turn_detection
        assert vad_session.turn_detection is None
    for run, agent in zip(runs, chain(*agents_by_cue.values()), strict=True):
        [turn], [duration] = run.turns, agent.sessions[0].recognized_durations
        # The 1 s of pre-roll contains the 0.26 s in which the VAD confirms the speech.
        padding = duration - (turn.speech_end - turn.speech_start) - 0.5
        assert padding == pytest.approx(0.75, abs=0.25)


def test_agent_fault_fails_only_its_run_with_reason(tmp_path):
    write_files(tmp_path, make_case_files("c", "0"))
    expected_errors = {
        "": "",
        "queues": "",
        "never attaches": "timed out after 1 s, waiting for session",
        "silent": "timed out after 1 s, waiting for the reply to turn 1",
        "stalls": "its audio stalled",
        "closes": "closed the connection with code 1011, while we waited for the end of the reply",
        "reports an error": "reported an error: the model crashed (***)",
        "sends invalid JSON": "text that is no JSON object (<html>)",
    }
    agents = [
        Agent(protocol, delay=0, faults=[fault]) for fault in expected_errors for protocol in "AC"
    ]
    with SimulatedNetwork() as network:
        scenarios = [(network.add_agent(agent), RunOptions()) for agent in agents]
        runs = network.play_scenarios(tmp_path, scenarios, timeout=1)
    for agent, run in zip(agents, runs, strict=True):
        expected_error = expected_errors[agent.faults[0]]
        assert expected_error in run.error if expected_error else not run.error


def test_connection_failure_is_reported_with_cause(tmp_path):
    write_files(tmp_path, make_case_files("c", "0"))
    with SimulatedNetwork() as network:
        closed_socket = network.enter_context(socket.socket())
        closed_socket.bind(("127.0.0.1", 0))
        unresponsive_socket = network.enter_context(socket.create_server(("127.0.0.1", 0)))
        closed_address, unresponsive_address = (
            AgentAddress(f"ws://127.0.0.1:{server_socket.getsockname()[1]}")
            for server_socket in (closed_socket, unresponsive_socket)
        )
        addresses_by_error = {
            "cannot connect to ws://127.0.0.1": closed_address,
            "timed out after 2 s, waiting for the login": unresponsive_address,
            "neither X-Talk's login nor /v1/models": network.add_agent(Agent(), "/elsewhere"),
            "(HTTP 401). Check --api-key": network.add_agent(Agent("C", api_key="right")),
            "WebSocket was refused (HTTP 403)": network.add_agent(
                Agent("C"), "/v1/realtime?model=x"
            ),
        }
        scenarios = [(address, RunOptions()) for address in addresses_by_error.values()]
        runs = network.play_scenarios(tmp_path, scenarios, timeout=2)
    for expected_error, run in zip(addresses_by_error, runs, strict=True):
        assert expected_error in run.error


def test_telephone_band_moves_start_and_end_of_line(tmp_path):
    write_files(tmp_path, make_case_files("c", "0") | {"c/said.wav": make_sibilant_audio()})
    with SimulatedNetwork(AudioCondition(telephone=True)) as network:
        [run] = network.play_scenarios(tmp_path, [(network.add_agent(Agent()), RunOptions())])
    [turn] = run.turns
    assert (turn.speech_start, turn.speech_end) == pytest.approx((0.2, 0.6), abs=0.01)
