"""Build a model's Python environment from its pinned file, with conda, mamba, micromamba or uv."""

import os
import shutil
from contextlib import suppress

import yaml

from ttsgauge import bundled
from ttsgauge.core.errors import UserError
from ttsgauge.model_setup.commands import CommandLog
from ttsgauge.model_setup.task import Task
from ttsgauge.workers.environment import COMPLETION_MARKER, Environment

TIMEOUT_SECONDS = 4 * 3600  # for each of the two commands
_PIP_VARIABLES = {"PYTHONNOUSERSITE": "1", "PIP_USER": "0", "PIP_NO_INPUT": "1"}


class EnvironmentTask(Task):
    """An environment cannot be moved, so it is built at `path` and then marked as complete."""

    def __init__(self, environment: Environment) -> None:
        super().__init__(str(environment.setup_prefix), f"envs/{environment.pinned_file.name}")
        self._unfinished_marker = self.path.with_name(f".{self.path.name}.unfinished")
        specification = yaml.safe_load(environment.pinned_file.read_bytes())
        *self._conda_packages, pip_section = specification["dependencies"]
        self._channels: list[str] = specification["channels"]
        self._pip_packages: list[str] = pip_section["pip"]

    def prepare_installation(self) -> None:
        self._check_path_is_unused()
        self._build_create_command()

    def _check_path_is_unused(self) -> None:
        if self.path.exists() and not self._unfinished_marker.exists():
            raise UserError("it exists, and is not an unfinished build. Move it away.")

    def install_files(self) -> None:
        self._check_path_is_unused()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._unfinished_marker.touch()
        # A killed installer may have left a package incomplete. Its downloads are still cached.
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path)
        log = CommandLog(self.target)
        log.run_command(self._build_create_command(), TIMEOUT_SECONDS, _PIP_VARIABLES)
        python = self.path / "bin" / "python"
        search_path = os.pathsep.join([str(python.parent), *os.get_exec_path()])
        log.run_command(
            [python, "-m", "pip", "install", *self._pip_packages],
            TIMEOUT_SECONDS,
            _PIP_VARIABLES | {"PATH": search_path},
        )
        (self.path / COMPLETION_MARKER).touch()
        self._unfinished_marker.unlink()

    def _build_create_command(self) -> list[str]:
        """Return the command that creates the environment with Python, pip and its programs."""
        if conda := _find_conda():
            channel_options = [f"--channel={channel}" for channel in self._channels]
            options = ["--yes", "--prefix", str(self.path), "--override-channels", *channel_options]
            return [conda, "create", *options, *self._conda_packages]
        uv = shutil.which("uv") or shutil.which(bundled.ROOT / ".uv" / "bin" / "uv")
        if not uv:
            raise UserError("it needs conda, mamba, micromamba or uv on PATH. Install one of them.")
        versions = {
            name: version
            for name, _, version in (package.partition("=") for package in self._conda_packages)
        }
        for program in sorted(versions.keys() - {"python", "pip"}):
            if not shutil.which(program):
                raise UserError(f"it needs {program}, which uv lacks. Install it, or conda.")
        # uv's own builds of Python have the headers that compiling a package needs.
        options = ["--no-project", "--seed", "--managed-python", "--python", versions["python"]]
        return [uv, "venv", *options, str(self.path)]


def _find_conda() -> str | None:
    # In an initialized shell these programs are functions, and the variables have their paths.
    programs = ["micromamba", "mamba", "conda"]
    programs += [os.environ[name] for name in ("MAMBA_EXE", "CONDA_EXE") if name in os.environ]
    return next(filter(None, map(shutil.which, programs)), None)


def has_compiler() -> bool:
    return bool(os.environ.get("CXX")) or any(map(shutil.which, ("c++", "g++", "clang++")))
