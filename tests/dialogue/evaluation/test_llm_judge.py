"""Test the LLM judge's parser, and its retries and cache against a fake chat server."""

import pytest
from tenacity import RetryCallState

from tests.fakes.servers.chat import make_completion, serve_chat
from ttsgauge.dialogue.config import LlmJudgeConfig
from ttsgauge.dialogue.evaluation import llm_judge
from ttsgauge.dialogue.evaluation.llm_judge import (
    LlmJudge,
    build_completions_url,
    build_prompt,
    parse_judgement,
)


@pytest.fixture
def judge_prompts(tmp_path, monkeypatch):
    """A function that judges prompts with a new client, no retry delay and a shared cache."""
    monkeypatch.setattr(llm_judge, "RETRY_DELAYS", (0, 0))
    monkeypatch.setattr(llm_judge, "TIMEOUT_SECONDS", 0.7)

    def send_prompts(server, *prompts):
        config = LlmJudgeConfig(model="m", base_url=server.url, api_key="key-of-the-judge")
        return LlmJudge(config, tmp_path).judge_prompts(prompts)

    return send_prompts


@pytest.mark.parametrize(
    ("content", "expected_verdict"),
    [
        ('{"passed": true, "reason": "same"}', True),
        ('Here:\n```json\n{"passed": false}\n```', False),
        ([{"type": "text", "text": '{"passed":'}, {"type": "text", "text": "true}"}], True),
        ('<think>{"passed": true}? No.</think>{"passed": false}', False),
        ('<think>Perhaps {"passed": true}', None),
        ('{"passed": "false"}', None),
        ('{"passed": 1}', None),
        ('{"passed": false, "passed": true}', None),
        ('{"passed": false} {"passed": true}', None),
        ('{"result": {"passed": true}}', None),
        ("passed", None),
        (None, None),
    ],
)
def test_accepts_only_one_boolean_verdict(content, expected_verdict):
    judgement = parse_judgement(make_completion(content))
    assert judgement.passed is expected_verdict
    assert judgement.reason


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1//", "/v1/chat/completions/"])
def test_completes_base_url_as_xtalk_does(path):
    assert build_completions_url(f"http://judge{path}") == "http://judge/v1/chat/completions"


def test_retries_and_caches_each_prompt(judge_prompts):
    prompt = build_prompt(["你好", "Bye."], [])
    with serve_chat(429, 503, '{"passed": false, "reason": "nothing heard"}') as server:
        judgements = judge_prompts(server, prompt, prompt) + judge_prompts(server, prompt)
    assert {(judgement.passed, judgement.reason) for judgement in judgements} == {
        (False, "nothing heard")
    }
    assert [request["key"] for request in server.requests] == ["Bearer key-of-the-judge"] * 3
    assert (
        "1. 你好\n2. Bye.\n\nTranscripts:\n(none)" in server.requests[0]["messages"][1]["content"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("response", "attempt_count", "reason"),
    [(500, 3, "unavailable (HTTP 500"), (401, 1, "Bearer ***"), (None, 1, "no answer within")],
)
def test_failed_request_gives_no_verdict_and_is_not_cached(
    judge_prompts, response, attempt_count, reason
):
    with serve_chat(*[response] * attempt_count, '{"passed": true}') as server:
        [first_judgement], [second_judgement] = (
            judge_prompts(server, "q"),
            judge_prompts(server, "q"),
        )
    assert (first_judgement.passed, second_judgement.passed) == (None, True)
    assert reason in first_judgement.reason


def test_stops_requesting_after_consecutive_failures(judge_prompts):
    with serve_chat(500) as server:
        assert {judgement.passed for judgement in judge_prompts(server, *map(str, range(30)))} == {
            None
        }
    assert len(server.requests) < 30


@pytest.mark.parametrize(
    ("attempt_number", "retry_after", "expected_delay"),
    [(1, "", 1), (2, "", 3), (1, "7", 7), (2, "2", 3), (1, "600", 30), (1, "Fri, 8 Jan", 1)],
)
def test_retry_delay_respects_capped_retry_after(attempt_number, retry_after, expected_delay):
    retry_state = RetryCallState(retry_object=None, fn=None, args=(), kwargs={})
    retry_state.attempt_number = attempt_number
    error = llm_judge.RetryableError("HTTP 429", retry_after)
    retry_state.set_exception((type(error), error, None))
    assert llm_judge._compute_retry_delay(retry_state) == expected_delay
