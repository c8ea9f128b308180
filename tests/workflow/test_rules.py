"""Conventions that every rule follows."""

import re
import sys

import pytest

from ttsgauge import bundled

RULE_SOURCE = "\n".join(path.read_text() for path in sorted(bundled.ROOT.glob("rules/*.smk")))
_, *_NAMES_AND_BODIES = re.split(r"^ *rule (\w+):$", RULE_SOURCE, flags=re.MULTILINE)
RULES = dict(zip(_NAMES_AND_BODIES[::2], _NAMES_AND_BODIES[1::2], strict=True))
SCRIPT_RULES = [name for name, body in RULES.items() if "shell:" not in body]


def test_each_rule_has_a_log_and_a_benchmark():
    assert len(RULES) > 10
    assert [
        name for name, body in RULES.items() if "log:" not in body or "benchmark:" not in body
    ] == []


@pytest.mark.parametrize("name", SCRIPT_RULES)
def test_rule_runs_and_hashes_the_script_of_its_name(name):
    assert re.findall(r'"\.\./scripts/steps/(\w+)\.py"', RULES[name]) == [name]
    assert re.findall(r'get_(?:judge_)?step\(\s*"(\w+)"', RULES[name]) == [name]


def test_each_step_script_has_a_rule():
    assert {path.stem for path in bundled.STEPS.glob("*.py")} == set(SCRIPT_RULES)


def test_rules_do_not_use_snakemakes_workflow_object():
    source = RULE_SOURCE + bundled.SNAKEFILE.read_text()
    assert re.findall(r"(?<![\w.])workflow\.\w+", source) == []


@pytest.mark.parametrize("name", SCRIPT_RULES)
def test_step_script_prepares_its_process_before_importing_the_library(name):
    source = (bundled.STEPS / f"{name}.py").read_text()
    modules = re.findall(r"^(?:import|from) ([\w.]+)", source, re.MULTILINE)
    first_module = next(
        module for module in modules if module.partition(".")[0] not in sys.stdlib_module_names
    )
    assert first_module == "ttsgauge.workflow.job_startup"
