"""Clones from local repositories, and the commands that run them."""

import time
from pathlib import Path

import psutil
import pytest

from tests.support.model_setup import commit_files, read_tree, run_git
from ttsgauge.core.errors import UserError
from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.models.sources import GitSource
from ttsgauge.model_setup import commands, runner
from ttsgauge.model_setup.checkouts import CheckoutTask
from ttsgauge.model_setup.files import FilesTask

pytestmark = pytest.mark.slow

TARGET = Path("my models/-tts")


@pytest.fixture
def source(tmp_path):
    """A commit with a submodule. Both repositories have later commits."""
    library, repository = tmp_path / "github/lab/library", tmp_path / "github/lab/tts"
    library_commit = commit_files(library, {"library.py": b"old\n"})
    submodule = ("vendor", "https://github.com/lab/library", library_commit)
    commit = commit_files(repository, {"tts.py": b"old\n"}, [submodule])
    commit_files(library, {"library.py": b"new\n"})
    commit_files(repository, {"tts.py": b"new\n"})
    return GitSource("https://github.com/lab/tts", commit)


def create_task(source):
    return CheckoutTask(str(TARGET), source, Asset("the code", source, ("tts.py", "vendor/*.py")))


@pytest.mark.parametrize("protocol_version", [2, 0])  # Version 0 serves only a branch's tip.
def test_clones_the_pinned_commits(source, tmp_path, protocol_version):
    run_git(tmp_path, "config", "--global", "protocol.version", str(protocol_version))
    TARGET.mkdir(parents=True)
    interrupted_clone = TARGET.with_name(".ttsgauge-setup--tts") / ".git"
    interrupted_clone.mkdir(parents=True)
    (interrupted_clone / "index.lock").touch()
    create_task(source).install_files()
    assert (
        (TARGET / "tts.py").read_bytes() == (TARGET / "vendor/library.py").read_bytes() == b"old\n"
    )
    assert run_git(TARGET, "rev-parse", "HEAD").strip() == source.commit
    assert run_git(TARGET / "vendor", "log", "--oneline").count("\n") == 1
    assert list(TARGET.parent.iterdir()) == [TARGET]


def test_leaves_a_directory_with_other_files(source):
    TARGET.mkdir(parents=True)
    (TARGET / "tts.py").write_text("mine")
    with pytest.raises(UserError, match=r"lacks vendor/\*\.py of the code\. It was left as it is"):
        create_task(source).prepare_installation()
    assert read_tree(TARGET) == {"tts.py": b"mine"}


def test_failed_clone_leaves_its_path_unused(source):
    checkout_task = create_task(GitSource(source.url, "1" * 40))
    weights_task = FilesTask(str(TARGET / "weights"), (), [Asset("the weights", (), ("a.pt",))])
    runner.run_tasks([checkout_task, weights_task])
    assert "1" * 40 in str(checkout_task.error)
    assert "must be cloned first" in str(weights_task.error)
    assert not list(TARGET.parent.iterdir())


def test_command_reports_progress_and_is_killed_at_its_timeout(monkeypatch, capsys):
    monkeypatch.setattr(commands, "PROGRESS_INTERVAL_SECONDS", 0.1)
    log, start_time = commands.CommandLog("models/tts"), time.monotonic()
    with pytest.raises(UserError, match=r"sh ran for over 0\.5 s \(Compiling\)\. See .*\.log"):
        log.run_command(["/bin/sh", "-c", "echo $$ >pid; echo Compiling; exec sleep 60"], 0.5, {})
    assert time.monotonic() - start_time < 30
    assert not psutil.pid_exists(int(Path("pid").read_text()))
    assert ": Compiling\n" in capsys.readouterr().err
