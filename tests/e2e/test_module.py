"""The workflow as a module of another."""

import shutil

import pytest
import yaml
from filelock import FileLock

from tests.support.dialogue import write_files
from tests.support.files import find_unrecorded_files
from tests.support.helpers import StudyDirectory, create_toy_system, parse_started_jobs, run_module

pytestmark = pytest.mark.slow

PARENT = """
from ttsgauge.bundled import SNAKEFILE

rule paper:
    input: "results/systems/a/audio.csv", "second/systems/a/audio.csv"
    output: "paper.txt"
    shell: "cat {input} > {output}"

module ttsgauge:
    snakefile: SNAKEFILE
    config: config["ttsgauge"]
    prefix: config.get("prefix")

use rule * from ttsgauge as ttsgauge_*
use rule synthesize from ttsgauge as ttsgauge_synthesize with:
    threads: 1

module second:
    snakefile: SNAKEFILE
    config: config["ttsgauge"] | {"results": "second"}

use rule * from second as second_*

rule transcribe:  # One of our names, without our wildcards.
    shell: "true"

onstart:
    print("the parent starts")

onsuccess:
    print("the parent ends")
"""
REUSED_RULE = """
print("targets:", expand(rules.ttsgauge_all.input))

use rule write_table from ttsgauge as copy_of_table with:
    output: table="results/copy.md"
    log: "results/logs/copy.log"
    benchmark: "results/benchmarks/copy.tsv"
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "Snakefile").write_text(PARENT)
    system = create_toy_system("a", delay=0.2) | {"gpu": True}
    return StudyDirectory(tmp_path, sentences=["Hello."], systems={"a": system})


def run_parent_workflow(study, *arguments, succeeds=True, **overrides):
    config = {"systems": ["the parent's own"], "ttsgauge": study.config} | overrides
    (study.path / "parent.yaml").write_text(yaml.safe_dump(config))
    command = [*arguments, "--cores", 16, "--configfile", "parent.yaml"]
    output = run_module("snakemake", *command, cwd=study.path, succeeds=succeeds)
    assert "Traceback" not in output
    return output


def test_parent_keeps_its_target_and_hooks_and_the_guards_apply(study):
    output = run_parent_workflow(study)
    assert output.count("the parent starts") == output.count("the parent ends") == 1
    assert {rule for rule, _ in parse_started_jobs(output)} == {
        "paper",
        "ttsgauge_synthesize",
        "second_synthesize",
    }
    calls = sorted(study.read_calls(), key=lambda call: call["start"])
    assert [call["pid"] == calls[0]["pid"] for call in calls] == [True] * 3 + [False] * 3

    shutil.rmtree(study.results / "systems")
    with FileLock(study.results / ".lock"):
        assert "Another run is writing" in run_parent_workflow(study, succeeds=False)
    assert not find_unrecorded_files(study.results)
    write_files(study.results, {"logs/table.log": "foreign"})
    output = run_parent_workflow(study, "results/eit_table.md", succeeds=False)
    assert "logs/table.log would be overwritten" in output
    study.config["study"] = "another"
    assert "holds the study 'test'" in run_parent_workflow(study, succeeds=False)


def test_preflight_distinguishes_renamed_rules_from_the_parents_rules(study):
    (study.path / "toy_tts.py").unlink()
    output = run_parent_workflow(study, "results/systems/a/audio.csv", "transcribe", succeeds=False)
    assert "systems.a:\n  - there is no toy_tts.py" in output
    assert not study.results.exists()


def test_rejects_a_prefix_with_a_remedy(study):
    assert "`results: tts/results`" in run_parent_workflow(study, prefix="tts", succeeds=False)


def test_parent_can_read_the_targets_and_reuse_a_rule_with_other_outputs(study):
    with (study.path / "Snakefile").open("a") as snakefile:
        snakefile.write(REUSED_RULE)
    output = run_parent_workflow(study, "results/eit_table.md")
    assert "results/report.html" in output.partition("targets:")[2].splitlines()[0]
    assert f"The table is {study.results / 'eit_table.md'}" in output
