"""Test reply_contains on replies that have audio and no text."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from tests.support.agent_audio import make_chunk_events
from tests.support.dialogue import (
    Simulation,
    load_suite,
    make_case_files,
    make_event,
    make_reply_events,
    make_tone_audio,
)
from tests.support.helpers import synthesize_audio
from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.core.audio import convert_to_pcm16
from ttsgauge.core.errors import UserError
from ttsgauge.dialogue.cases.reply_recognizer import select_reply_recognizer
from ttsgauge.dialogue.client.audio_replies import AudioOnlySettings
from ttsgauge.dialogue.client.recording import write_recording
from ttsgauge.dialogue.config import Criteria
from ttsgauge.dialogue.evaluation import reply_transcription
from ttsgauge.dialogue.evaluation.evaluator import evaluate_cases
from ttsgauge.dialogue.evaluation.records import PlaybackMetadata
from ttsgauge.dialogue.evaluation.reply_transcription import (
    find_untranscribed_replies,
    transcribe_replies,
)
from ttsgauge.dialogue.evaluation.verdict import check_criteria
from ttsgauge.dialogue.layout import DialogueLayout
from ttsgauge.engines.base import Request

LINES = [("0", make_tone_audio(0.4))]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load_case_suite(criteria, **settings):
    files = make_case_files("set/case", "0", criteria=criteria)
    return load_suite(files, test_set="set", url="ws://127.0.0.1", **settings)


def find_replies(simulation, case):
    return find_untranscribed_replies(
        case, simulation.run, simulation.turns, simulation.recording, "tiny"
    )


@pytest.mark.usefixtures("whisper_tiny")
def test_transcribes_reply_without_text_once(piper, tmp_path, monkeypatch):
    [case] = load_case_suite("reply_contains: {1: [twelve, train]}").plan.cases
    samples, rate = synthesize_audio(piper(), Request("The train leaves at 12."))
    events = make_event(1, "REPLY_START") + make_chunk_events(1, samples, rate, is_paced=False)
    events += make_event(1, "REPLY_SENT")
    for audio_only in (None, AudioOnlySettings()):
        simulation = Simulation(LINES, events, audio_only=audio_only, output_rate=rate)
        replies = find_replies(simulation, case)
        assert transcribe_replies(replies, [], tmp_path / "cache.sqlite") == ["Whisper tiny"]
        assert simulation.get_metric("reply_source") == ["asr"]
        assert not list(check_criteria(simulation.turns, case.criteria))
    [violation] = check_criteria(simulation.turns, Criteria(reply_contains={"1": "eleven"}))
    assert "as our ASR transcribed it, lacks 'eleven'" in violation.reason

    monkeypatch.delattr(RecognizerSpec, "load_passes")
    transcript, simulation.turns[0].reply = simulation.turns[0].reply, ""
    transcribe_replies(replies, [], tmp_path / "cache.sqlite")
    assert simulation.turns[0].reply == transcript


def test_criteria_that_cannot_be_checked_are_errors(tmp_path, monkeypatch):
    monkeypatch.setattr(reply_transcription, "resolve_weights", Mock(side_effect=UserError("404")))
    plan = load_case_suite(
        "{reply_contains: {1: train}, judge_asr: true}",
        judge_llm={"model": "unused", "base_url": "http://127.0.0.1"},
    ).plan
    simulation, layout = Simulation(LINES, make_reply_events(1)), DialogueLayout(tmp_path / "out")
    run_files = layout.get_run_files("case")
    simulation.run.write_record(run_files.record)
    write_recording(run_files.recording, convert_to_pcm16(simulation.recording.samples))
    evaluation = evaluate_cases(plan, layout, PlaybackMetadata("", "", {}, "", 0), "study")
    case = evaluation.cases["case"]
    assert (case.status, case.summary.latency_ms) == ("error", pytest.approx(600, abs=1))
    asr_reason, judge_reason = case.reasons
    assert asr_reason == "turn 1: reply_contains requires Whisper small: 404"
    assert judge_reason.startswith("judge_asr: it requires the agent's transcripts")


def test_reply_with_text_or_without_criterion_is_not_transcribed():
    [case] = load_case_suite("reply_contains: {1: train}").plan.cases
    simulation = Simulation(LINES, make_reply_events(1, text="A train."))
    assert (find_replies(simulation, case), simulation.turns[0].reply_source) == ([], "agent")
    simulation = Simulation(LINES, make_reply_events(1))
    assert len(find_replies(simulation, case)) == 1
    assert not find_replies(simulation, replace(case, criteria=Criteria()))


@pytest.mark.parametrize(
    ("criteria", "settings", "expected_locations"),
    [
        ("reply_contains: {1: train}", {"audio_only": True}, ["openai/whisper-small"]),
        ("reply_contains: {1: 火车}", {"protocol": "twilio"}, ["openai/whisper-large-v3-turbo"]),
        ("reply_contains: {1: x}", {"audio_only": True, "asr": "base"}, ["openai/whisper-base"]),
        ("reply_contains: {1: train}", {}, []),
        ("max_latency_ms: 900", {"audio_only": True}, []),
    ],
)
def test_fetches_model_in_advance_only_if_it_is_needed(criteria, settings, expected_locations):
    sources = load_case_suite(criteria, **settings).list_weight_sources()
    assert [source.location for source in sources] == expected_locations


def test_phrase_without_letters_takes_language_of_line():
    [case] = load_case_suite("reply_contains: {1: '12'}").plan.cases
    chinese_case = replace(case, lines=[replace(case.lines[0], text="几点出发")])
    languages = [select_reply_recognizer(each, 1, None).language for each in (case, chinese_case)]
    assert languages == ["en", "zh"]
