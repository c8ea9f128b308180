"""Test the settings that connect an external agent: their checks, and what they invalidate."""

from pathlib import Path

import pytest

from tests.support.dialogue import load_suite, make_case_files
from ttsgauge.cli.main import main
from ttsgauge.core.credentials import redact_secrets
from ttsgauge.core.errors import UserError
from ttsgauge.dialogue.agents.launcher import create_agent

URL = "ws://127.0.0.1:1/ws"
CASE_FILES = make_case_files("s/c", "0")


def compute_resume_key(**settings):
    suite = load_suite(CASE_FILES, test_set="s", **settings)
    return suite.plan.compute_resume_key(suite.plan.cases[0], suite.agent_fingerprint)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protocol": "twillio", "url": URL}, "Did you mean 'twilio'"),
        ({"protocol": "openai"}, "Set its url"),
        ({"protocol": "adapter"}, "Set adapter to file.py:Class"),
        ({"protocol": "twilio", "url": URL, "voice": "marin"}, "voice needs the protocol openai"),
        ({"protocol": "twilio", "url": URL, "with_vad": True}, "Use --without-vad"),
        ({"url": URL, "options": {"a": 1}}, "options needs the protocol openai or twilio"),
        ({"adapter": "module.Class"}, "as file.py:Class"),
        ({"adapter": "a.py", "protocol": "openai"}, "mutually exclusive"),
        ({"adapter": "a.py", "url": "sip://user:word@host"}, "a credential in url"),
        ({"url": f"{URL}?a=env:A&jwt=word"}, "write jwt=env:NAME"),
        ({"url": f"{URL}?token=env:A,word"}, "write token=env:NAME"),
        ({"url": f"{URL}?code=en&code={'Zx9' * 14}"}, "write code=env:NAME"),
        ({"adapter": "a.py", "options": {"api_key": "sk-4f9a8b7c6d5e4f3a2b1c"}}, "env:NAME"),
    ],
)
def test_rejects_invalid_settings(settings, message):
    with pytest.raises(UserError, match=message):
        load_suite(CASE_FILES, test_set="s", **settings)


def test_resume_key_covers_each_setting_but_no_secret(monkeypatch):
    assert (
        compute_resume_key(url=URL)
        == "eb3da56e1af7fc50aac433d92c294744e7c80f7f5589d4f15e4c26dcded5ad78"
    )  # as before these keys
    monkeypatch.setenv("PERSONA", "clerk")
    monkeypatch.setenv("CRM_API_KEY", "first-secret")
    base = {"url": URL, "protocol": "openai"}
    options = {"instructions": "env:PERSONA", "api_key": "env:CRM_API_KEY"}
    variants = [{}, {"model": "a"}, {"voice": "a"}, {"instructions": "a"}, {"options": options}]
    keys = [compute_resume_key(**base, **variant) for variant in variants]
    assert len({*keys, compute_resume_key(url=URL)}) == len(variants) + 1
    monkeypatch.setenv("CRM_API_KEY", "second-secret")
    assert compute_resume_key(**base, options=options) == keys[-1]
    monkeypatch.setenv("PERSONA", "guide")
    assert compute_resume_key(**base, options=options) != keys[-1]


@pytest.mark.slow
def test_change_to_adapter_or_its_import_changes_resume_key():
    keys = set()
    for adapter_text, helper_text in (("import helper", ""), ("import helper", "a = 1"), ("", "")):
        Path("mine.py").write_text(adapter_text)
        Path("helper.py").write_text(helper_text)
        keys.add(compute_resume_key(adapter="mine.py:Agent"))
    assert len(keys) == 3


def test_agent_gets_resolved_options_and_stores_placeholders(monkeypatch):
    monkeypatch.setenv("ROOM", "lobby")
    suite = load_suite(CASE_FILES, test_set="s", adapter="a.py", options={"room": "env:ROOM"})
    assert "a.py does not exist" in "".join(suite.find_missing_requirements())
    agent = create_agent(suite.plan, None, None)
    assert agent.get_address().options == {"room": "lobby"}
    assert agent.settings == {"adapter": "a.py", "options": {"room": "env:ROOM"}}


def test_credential_in_url_is_resolved_only_for_connection(monkeypatch):
    url = f"{URL}?token=env:CALL&room=a"
    suite = load_suite(CASE_FILES, test_set="s", url=url)
    assert "url: the environment variable CALL" in "".join(suite.find_missing_requirements())
    monkeypatch.setenv("CALL", "first&second")
    agent = create_agent(suite.plan, None, None)
    resolved_url = agent.get_address().url
    assert resolved_url == f"{URL}?token=first%26second&room=a"
    assert "second" not in f"{agent.title} {agent.settings} {redact_secrets(resolved_url)}"


@pytest.mark.parametrize(("protocol", "expected_value"), [("openai", 1.5), ("twilio", "1.50")])
def test_option_flag_is_json_except_for_twilio(monkeypatch, protocol, expected_value):
    load_suite(CASE_FILES, test_set="s")
    studies = []
    monkeypatch.setattr(
        "ttsgauge.workflow.launch.run_snakemake", lambda study, _: studies.append(study)
    )
    flags = ["--input", "s", "--out", "out", "--url", URL, "--protocol", protocol]
    monkeypatch.setenv("TTSGAUGE_OPTION_2", "")
    main(["dialogue", *flags, "--option=a.b=1.50", "--option=c=x=y", "--option=token=open-sesame"])
    options = {"a.b": expected_value, "c": "x=y", "token": "env:TTSGAUGE_OPTION_2"}
    assert studies[0].dialogue.config.options == options
    address = create_agent(studies[0].dialogue.plan, None, None).get_address()
    assert address.options["token"] == "open-sesame"
