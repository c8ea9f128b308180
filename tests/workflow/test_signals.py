"""The message after Ctrl-C describes the rules that the command runs."""

import re

import pytest

from ttsgauge import bundled
from ttsgauge.workflow.signals import build_stop_message


@pytest.mark.parametrize(
    ("rule_name", "expected_topics"),
    [
        ("import_clips", []),
        ("create_cases", []),
        ("time_vendors", ["timing"]),
        ("play_cases", ["dialogue", "--resume"]),
    ],
)
def test_stop_message_mentions_only_the_scheduled_rules(rule_name, expected_topics):
    assert any(
        f"rule {rule_name}:" in path.read_text() for path in bundled.ROOT.glob("rules/*.smk")
    )
    message = build_stop_message({rule_name, "all"})
    assert re.findall("timing|dialogue|--resume", message.lower()) == expected_topics
