"""Test how cases, criteria and options are validated and combined into a run plan."""

import json
from pathlib import Path

import pytest

from tests.fakes.models import xtalk
from tests.support.dialogue import MOCK_VOICE, load_suite, make_case_files
from ttsgauge.core import credentials
from ttsgauge.core.errors import UserError

SERVER_CONFIG = {"vad": {"type": "SileroVAD"}}


@pytest.mark.parametrize(
    ("files", "section", "message"),
    [
        ({"s/c/criteria.yaml": "\njudge_ars: true"}, {}, "line 2, .*Did you mean 'judge_asr'"),
        ({"s/c/criteria.yaml": "judge_asr: perhaps"}, {}, "must be true or false"),
        ({"s/c/criteria.yaml": "judge_asr: true"}, {}, "--judge-llm-model"),
        ({"s/c/criteria.yaml": "no_reply_to: [2]"}, {}, "there is no turn 2"),
        ({"s/c/criteria.yaml": "max_cer: 15"}, {}, "maximum of 1"),
        ({"s/c/criteria.yaml": "max_cer: 0", "s/c/timestamp.txt": "0:said.wav"}, {}, "line's text"),
        ({"s/c/criteria.yaml.txt": ""}, {}, "Rename it to criteria.yaml"),
        ({"s/d/timestamps.txt": ""}, {}, "Rename it to timestamp.txt"),
        ({"s/c/timestamp.txt": "0:Hello."}, {}, "must go through --create"),
        ({"s/x.json": {"concurency": 2}}, {}, "Did you mean 'concurrency'"),
        ({"s/x.json": MOCK_VOICE | {"with_vda": True}}, {}, "Did you mean 'with_vad'"),
        ({"s/x.json": '{\n"concurrency": 2,\n}'}, {}, "line 2: .*JSON.*Remove the comma"),
        ({"s/x.json": {}, "s/y.json": {}}, {}, "none is named test_config.json"),
        ({}, {"cases": ["C"]}, "Did you mean 'c'"),
        (make_case_files("s/c.r2", "0"), {"repeats": 2}, "would share result files"),
        ({"x.json": SERVER_CONFIG}, {"server": "x.json", "with_vad": True}, "detected twice"),
        ({"x.json": {"vad": {}}}, {"server": "x.json"}, "use --with-vad"),
        ({}, {"url": "ws://127.0.0.1/ws?access_token=abc"}, "a credential in url"),
        ({}, {"url": "ws://127.0.0.1", "api_key": "in-the-clear"}, "environment variable"),
        ({}, {"judge_llm": {"api_key": "in-the-clear"}}, "environment variable"),
    ],
)
def test_rejects_invalid_input_before_starting_agent(files, section, message):
    with pytest.raises(UserError, match=message):
        load_suite(make_case_files("s/c", "0") | files, test_set="s", **section)


def test_section_overrides_test_config_key_by_key():
    judge = {"model": "m", "base_url": "http://127.0.0.1:1", "api_key": "key-in-a-file"}
    test_config = {"_comment": "ours", "concurrency": "3", "with_vad": True, "judge_llm": judge}
    files = make_case_files("s/c", "0", criteria="judge_asr: yes") | {
        "s/any name.json": test_config
    }
    plan = load_suite(files, test_set="s", with_vad=False, judge_llm={"model": "n"}).plan
    assert plan.effective_test_config == {
        "concurrency": 3,
        "with_vad": False,
        "vad_redemption_ms": 500,
        "judge_llm": judge | {"model": "n", "api_key": "***"},
    }


@pytest.mark.parametrize(
    ("test_set_ms", "server_ms", "override_ms", "expected_ms"),
    [(None, None, None, None), (800, None, None, 800), (500, 300, None, 300), (1, 300, 700, 700)],
)
def test_resolves_redemption_time_by_precedence(test_set_ms, server_ms, override_ms, expected_ms):
    def make_redemption_setting(redemption_ms):
        return {"vad_redemption_ms": redemption_ms} if redemption_ms else {}

    # YAML would parse 5e-1 as a string, so this also checks that x.cfg is read as JSON.
    service_json = json.dumps(make_redemption_setting(server_ms))
    files = make_case_files("s/c", "0") | {
        "s/test_config.json": make_redemption_setting(test_set_ms),
        "x.cfg": f'{{"vad": {{"threshold": 5e-1}}, "service_config": {service_json}}}',
    }
    plan = load_suite(
        files, test_set="s", server="x.cfg", **make_redemption_setting(override_ms)
    ).plan
    forced_settings = {
        "recording": True,
        "send_full_audio_to_client": False,
        "enable_persistence": False,
    }
    service_config = forced_settings | make_redemption_setting(expected_ms)
    assert plan.server_config == {"vad": {"threshold": 0.5}, "service_config": service_config}
    assert plan.effective_test_config["vad_redemption_ms"] == (expected_ms or 500)


def test_end_to_end_server_needs_no_vad_and_does_not_record():
    files = make_case_files("s/c", "0") | {"x.json": {"end_to_end": {"type": "GPTLive"}}}
    plan = load_suite(files, test_set="s", server="x.json").plan
    assert plan.server_config["service_config"] == {
        "recording": False,
        "send_full_audio_to_client": False,
        "enable_persistence": False,
    }
    with pytest.raises(UserError, match="end-to-end model detects the turns itself"):
        _ = load_suite(test_set="s", server="x.json", with_vad=True).plan


def test_redacts_nested_server_config_secrets_from_messages():
    config = {
        "a": [{"api_keys": ["first-one"]}],
        "url": "redis://me:second-one@db",
        "b": "plain-one",
        "prompt": "The key: answer, briefly.",
    }
    credentials.register_masked_values(config | {"max_tokens": 5, "token": "env:VARIABLE"})
    message = "first-one me:second-one plain-one answer, env:VARIABLE"
    assert credentials.redact_secrets(message) == "*** *** plain-one answer, env:VARIABLE"


def test_masks_headers_and_key_ids_but_not_token_limits():
    config = {"default_headers": {"X-Who": "me"}, "secret_id": "s", "Cookie": "c", "max_token": 5}
    assert credentials.mask_settings(config) == dict.fromkeys(config, "***") | {"max_token": 5}


def test_resume_key_depends_on_agent_but_not_timeout_or_criteria():
    def compute_resume_key(files, **section):
        suite = load_suite(files, test_set="s", server="x.json", **section)
        return suite.plan.compute_resume_key(suite.plan.cases[0], suite.agent_fingerprint)

    xtalk.install_fake(Path())
    server_config = SERVER_CONFIG | {"llm_agent": {"prompt": "prompt.md", "eos_token": "a"}}
    first_key = compute_resume_key(
        make_case_files("s/c", "0") | {"x.json": server_config, "prompt.md": "Be brief."}
    )
    assert compute_resume_key({"s/c/criteria.yaml": "max_cer: 0"}, timeout=60) == first_key
    second_key = compute_resume_key({"prompt.md": "Be thorough."})
    server_config["llm_agent"]["eos_token"] = "b"
    assert len({first_key, second_key, compute_resume_key({"x.json": server_config})}) == 3
