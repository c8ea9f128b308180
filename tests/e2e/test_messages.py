"""The error messages that reach the terminal."""

import os
import subprocess
import sys

import pytest

from tests.support.helpers import StudyDirectory, create_toy_system
from ttsgauge import bundled
from ttsgauge.cli.main import main

pytestmark = pytest.mark.slow


def find_error_lines(output):
    lines = output.splitlines()
    return [
        line for line in lines if any(keyword in line.lower() for keyword in ("error", "exception"))
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["results/eit_tabel.md"], "Error: this study has no target results/eit_tabel.md. Name"),
        (["results/scales/ra_en.json"], "Error: empty has no ra scale"),
        (["--rerun-triggers", "mtime"], "Error: Outdated results would pass for current ones."),
    ],
)
def test_invalid_request_is_reported_on_one_line(tmp_path, arguments, message):
    (tmp_path / "empty").mkdir()
    study = StudyDirectory(
        tmp_path, systems={"a": create_toy_system("a")}, judges=["ra"], scales="empty"
    )
    [line] = find_error_lines(study.run_snakemake(*arguments, console="", succeeds=False))
    assert line.startswith(message)


def test_error_names_an_output_directory_that_cannot_be_created(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["fit-scale", "c", "--type", "table", "--out", f"{tmp_path}/file/out"]) == 2
    assert capsys.readouterr().err.startswith(f"Error: Cannot use {tmp_path}/file/out: Not a dir")


def test_broken_pipe_exits_with_status_zero():
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    command = [sys.executable, "-m", "ttsgauge", "path"]
    process = subprocess.run(command, stdout=write_fd, stderr=subprocess.PIPE)
    os.close(write_fd)
    assert (process.returncode, process.stderr) == (0, b"")


def test_failed_import_in_a_step_is_reported_on_one_line_and_logged(tmp_path):
    study = StudyDirectory(tmp_path, systems={"a": create_toy_system("a")})
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "matplotlib.py").write_text("raise ImportError('broken install')")
    python_path = os.pathsep.join([str(tmp_path / "site"), str(bundled.PACKAGE.parent)])
    output = study.run_snakemake(
        "results/figures/eit.png",
        console="",
        succeeds=False,
        environment={"PYTHONPATH": python_path},
    )
    [line] = find_error_lines(output)
    assert line.startswith("Unexpected error: ImportError: broken install.")
    assert "Traceback" in (study.results / "logs/figure.log").read_text()
