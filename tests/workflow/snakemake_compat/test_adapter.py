"""Contract tests for `WorkflowAdapter`, on a minimal workflow."""

import json
import tomllib
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.support.helpers import run_module
from tests.support.paths import REPOSITORY_ROOT
from ttsgauge.workflow.snakemake_compat.adapter import WorkflowAdapter, update_config

pytestmark = pytest.mark.slow

# Each call of `record_event` appends what the adapter returned to events.jsonl.
MODULE = """
import json, logging
from pathlib import Path
from ttsgauge.workflow.snakemake_compat.adapter import WorkflowAdapter, intermediate
from ttsgauge.workflow.snakemake_compat.console import get_record_context

def record_event(name, value):
    with open("events.jsonl", "a") as file:
        print(json.dumps([name, value], default=str), file=file)

def record_context(log_record):
    context = get_record_context(log_record)
    if context and hasattr(log_record, "exception"):
        record_event("failure", [context.is_local, context.exit_status, context.missing_target])
    return True

adapter = WorkflowAdapter(workflow)
results = Path(config.get("results", "out"))
adapter.bind_results(results)
adapter.set_default_resource("lock", 1)
logging.getLogger("snakemake.logging").addFilter(record_context)
record_event("settings", {
    name: getattr(adapter, name)
    for name in ("is_module", "is_main_process", "is_dry_run", "has_default_target",
                 "config_files", "uses_conda", "has_logger_plugin")
})

pathvars:
    results_dir=str(results)

def describe_jobs(jobs):
    return sorted([job.rule, job.wildcards.get("name", "")] for job in jobs.jobs)

def record_jobs():
    record_event("jobs", describe_jobs(adapter.list_jobs()))
    record_event("pending", describe_jobs(adapter.list_pending_jobs()))
    record_event("is_local", adapter.is_local)
    record_event("core_count", adapter.local_core_count)
    record_event("display", [adapter.has_progress_display, adapter.is_quiet, adapter.uses_color])
    record_event("pending_count", adapter.count_pending_jobs())
    adapter.add_progress_hook(lambda kind, **values: record_event(kind, values))
    adapter.add_job_hook(
        lambda job: record_event("job", vars(job) | {
            "exists": job.output_paths[0].exists(),
            "read_previous_params": job.read_previous_params(),
        })
    )

def attach_hooks(wildcards):
    adapter.check_options()
    adapter.force_files(map(Path, config.get("force", "").split()))
    adapter.add_module_hooks(
        "study",
        record_jobs,
        lambda: record_event("hook", "success"),
        lambda: record_event("hook", "error")
    )
    adapter.add_deletion_hook(
        lambda jobs: record_event("deletion", [path.exists() for path in jobs.output_paths])
    )
    return []

rule join:
    input: expand("<results_dir>/{name}.txt", name=["a", "b"])
    output: files=["<results_dir>/1.out", "<results_dir>/2.out"]
    params: status=config.get("status", 0)
    shell: "touch {output}; exit {params.status}"

rule part:
    input: attach_hooks
    output: file=intermediate("<results_dir>/{name}.txt")
    log: "<results_dir>/{name}.log"
    benchmark: "<results_dir>/{name}.tsv"
    wildcard_constraints: name="[ab]"
    resources: lock=1
    shell: "mkdir locked; sleep 0.2; rmdir locked; touch {output}"

outputs = adapter.expand_rule_outputs({"name": ["a", "b"]})
record_event("outputs", [outputs.get_paths("part", "file"), outputs.get_paths("join", "files")])
record_event("intermediates", outputs.intermediates)

onstart:
    record_jobs()
"""
PARENT = """
rule paper:
    input: "out/1.out"
    output: "paper.txt"
    shell: "touch {output}"

module child:
    snakefile: "module.smk"
    config: config
    prefix: config.get("prefix")

use rule * from child as child_*
use rule part from child as child_part with:
    threads: 1

onsuccess:
    with open("events.jsonl", "a") as file:
        print('["hook", "parent"]', file=file)
"""


def run_workflow(directory, *arguments, snakefile="module.smk", succeeds=True):
    """Run Snakemake, and return the recorded values by name, and its output under "output"."""
    (directory / "module.smk").write_text(MODULE)
    (directory / "parent.smk").write_text(PARENT)
    event_file = directory / "events.jsonl"
    event_file.write_text("")
    options = ["--snakefile", snakefile, "--cores", 4, "--scheduler", "greedy"]
    output = run_module("snakemake", *arguments, *options, cwd=directory, succeeds=succeeds)
    events = {"output": output}
    for name, value in map(json.loads, event_file.read_text().splitlines()):
        events.setdefault(name, []).append(value)
    return events


@pytest.fixture(scope="module")
def main_runs(tmp_path_factory):
    """A first run in the working directory, two forced reruns, and a deletion."""
    directory = tmp_path_factory.mktemp("main")
    (directory / "config.yaml").write_text("results: .")
    options = ["--configfile", "config.yaml", "--logger", "ttsgauge"]
    return {
        "first": run_workflow(directory, *options, "--printshellcmds"),  # with the full console
        "forced": run_workflow(directory, *options, "--config", "force=a.txt"),
        "forced by the user": run_workflow(directory, *options, "--forcerun", "a.txt", "join"),
        "deletion": run_workflow(directory, *options, "--delete-all-output"),
    }


@pytest.fixture(scope="module")
def module_run(tmp_path_factory):
    """A run as the module of a parent that defines one of our pathvars."""
    directory = tmp_path_factory.mktemp("module")
    (directory / "config.yaml").write_text("pathvars: {results_dir: parent}")
    return run_workflow(directory, "--configfile", "config.yaml", snakefile="parent.smk")


def test_dependency_is_pinned_to_the_installed_minor_version():
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]
    [requirement] = (
        dependency
        for dependency in map(Requirement, project["dependencies"])
        if dependency.name == "snakemake"
    )
    installed_version = Version(version("snakemake"))
    assert installed_version in requirement.specifier
    assert f"{installed_version.major}.{installed_version.minor + 1}" not in requirement.specifier


def test_reads_the_settings_of_a_main_workflow(main_runs):
    [settings] = main_runs["first"]["settings"]
    assert [Path(file).name for file in settings.pop("config_files")] == ["config.yaml"]
    assert settings == {
        "is_module": False,
        "is_main_process": True,
        "is_dry_run": False,
        "has_default_target": False,
        "uses_conda": False,
        "has_logger_plugin": True,
    }
    assert main_runs["first"]["is_local"] == [True]
    assert main_runs["first"]["core_count"] == [4]


def test_reads_the_settings_of_a_module(module_run):
    settings = module_run["settings"][-1]
    assert (settings["is_module"], settings["has_default_target"]) == (True, True)
    assert not settings["has_logger_plugin"]


def test_detects_dry_run_and_conda(tmp_path):
    # The trigger list stops the run before it needs conda.
    options = ["--dry-run", "--sdm", "conda", "--rerun-triggers", "mtime"]
    events = run_workflow(tmp_path, *options, succeeds=False)
    assert (events["settings"][0]["is_dry_run"], events["settings"][0]["uses_conda"]) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--rerun-triggers", "mtime"], "with at least --rerun-triggers"),
        (["--drop-metadata"], "Run without --drop-metadata"),
        (["--no-hooks"], "Run without --no-hooks"),
    ],
)
def test_rejects_options_that_disable_the_guards(tmp_path, options, expected_message):
    assert expected_message in run_workflow(tmp_path, *options, succeeds=False)["output"]


def test_expands_named_outputs_without_constraints_or_a_dot_prefix(main_runs):
    assert main_runs["first"]["outputs"][0] == [["a.txt", "b.txt"], ["1.out", "2.out"]]
    assert main_runs["first"]["intermediates"][0] == ["a.txt", "b.txt"]
    assert "./a.txt" not in main_runs["first"]["output"]


def test_default_resource_serializes_jobs(main_runs):
    """The two `part` jobs would fail on each other's `locked` directory if they overlapped."""
    assert "lock=1" in main_runs["first"]["output"]
    assert "3 of 3 steps" in main_runs["first"]["output"]


def test_forces_only_the_given_files(main_runs):
    assert main_runs["forced"]["jobs"] == [[["join", ""], ["part", "a"], ["part", "b"]]]
    assert main_runs["forced"]["pending"] == [[["join", ""], ["part", "a"]]]


def test_job_hook_describes_each_job_before_its_outputs_are_removed(main_runs):
    part_job, join_job = main_runs["forced"]["job"]
    assert part_job == {
        "rule": "part",
        "wildcards": {"name": "a"},
        "inputs": {},
        "outputs": {"file": ["a.txt"]},
        "logs": ["a.log", "a.tsv"],
        "is_shell": True,
        "is_forced": False,  # We forced it, and the user did not.
        "read_previous_params": [],
        "exists": True,
    }
    assert join_job["outputs"] == {"files": ["1.out", "2.out"]}
    assert join_job["read_previous_params"] == ["0"]
    assert [job["is_forced"] for job in main_runs["forced by the user"]["job"]] == [True, True]


def test_progress_hook_replaces_the_routine_output(main_runs):
    events = main_runs["forced"]
    assert (events["display"], events["pending_count"]) == ([[True, False, True]], [2])
    part_job, join_job = events["started"]
    assert (part_job["title"], part_job["log"], join_job["title"]) == ("part a", "a.log", "join")
    assert events["ended"] == [{"job": part_job["job"]}, {"job": join_job["job"]}]
    assert events["steps"] == [{"completed": 1, "total": 2}, {"completed": 2, "total": 2}]
    assert events["output"] == ""


def test_deletion_hook_runs_once_before_the_outputs_are_deleted(main_runs):
    assert main_runs["deletion"]["deletion"] == [[True] * 4]


def test_module_jobs_keep_their_rule_names_and_exclude_the_parents(module_run):
    assert module_run["jobs"] == [[["join", ""], ["part", "a"], ["part", "b"]]]


def test_module_outputs_include_rules_that_are_not_imported_and_ignore_parent_pathvars(module_run):
    # The second `use rule` imports only `part`.
    expected = [["out/a.txt", "out/b.txt"], ["out/1.out", "out/2.out"]]
    assert module_run["outputs"] == [expected, expected]


def test_module_hooks_run_once_before_the_parents(module_run):
    assert module_run["hook"] == ["success", "parent"]


def test_module_error_hook_runs_after_a_failed_job(tmp_path):
    options = ["--config", "status=1"]
    assert run_workflow(tmp_path, *options, snakefile="parent.smk", succeeds=False)["hook"] == [
        "error"
    ]


def test_rejects_a_module_prefix(tmp_path):
    events = run_workflow(tmp_path, "--config", "prefix=x", snakefile="parent.smk", succeeds=False)
    assert "`results: x/out`" in events["output"]


def test_logger_plugin_reduces_a_failed_job_to_its_exit_status(tmp_path):
    events = run_workflow(
        tmp_path, "--logger", "ttsgauge", "--config", "status=137", succeeds=False
    )
    assert events["failure"][0] == [True, 137, None]
    assert [line for line in events["output"].splitlines() if "rror" in line] == [
        "Error: a job ended with status 137, as happens when memory runs out. Finished work is "
        "kept; see out/logs."
    ]
    [log_file] = tmp_path.glob(".snakemake/log/*.log")
    assert "Error in rule join" in log_file.read_text()


def test_logger_plugin_names_a_missing_target(tmp_path):
    events = run_workflow(tmp_path, "x (1).md", "--logger", "ttsgauge", succeeds=False)
    assert "Error: this study has no target x (1).md. Name" in events["output"]


def test_finds_the_interpreter_under_the_conda_prefix(tmp_path, monkeypatch):
    from snakemake.api import DeploymentSettings, ResourceSettings, SnakemakeApi

    monkeypatch.chdir(tmp_path)
    fake_conda = SimpleNamespace(platform="linux-64")
    monkeypatch.setattr("snakemake.deployment.conda.Conda", lambda *_, **__: fake_conda)
    Path("Snakefile").write_text("rule all:\n    input: []\n")
    Path("env.yaml").write_text("dependencies: [python]\n")
    with SnakemakeApi() as api:
        workflow_api = api.workflow(
            ResourceSettings(cores=1),
            deployment_settings=DeploymentSettings(conda_prefix=tmp_path / "envs"),
        )
        workflow_api.dag()
        workflow = workflow_api._workflow
        workflow._prepare_dag(forceall=False, ignore_incomplete=True, lock_warn_only=True)
        adapter = WorkflowAdapter(workflow)
        python = adapter.find_conda_python(tmp_path / "env.yaml")
    assert python.parents[2] == tmp_path / "envs"
    assert python.parts[-2:] == ("bin", "python")


def test_update_config_merges_recursively():
    config = {"gate": {"model": "tiny", "max_cer": 0.1}}
    update_config(config, {"gate": {"max_cer": 0.2}})
    assert config == {"gate": {"model": "tiny", "max_cer": 0.2}}
