"""Fake checkouts of the published models, so that the adapters are tested without the real ones.

For each model, `NAME_upstream.py` defines the names that its adapter imports, with upstream's
signatures and preconditions. `NAME.py` has `install_fake(directory)`, which writes the checkout and
returns the system's settings. The fakes produce no speech, and do not validate the real model.
"""

import json
import shutil
from contextlib import closing
from pathlib import Path

from tests.support.helpers import TOY_TTS, write_clip
from ttsgauge.engines.base import Reference
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.workflow.study_config import load_study_config

FAKES_DIRECTORY = Path(__file__).parent


def write_fake_package(root_directory, upstream_file, modules):
    """Create each of `modules` in `root_directory`, re-exporting the names in `upstream_file`."""
    root_directory.mkdir(parents=True, exist_ok=True)
    shutil.copy(FAKES_DIRECTORY / upstream_file, root_directory / "_fake_upstream.py")
    shutil.copy(FAKES_DIRECTORY / "recording.py", root_directory)
    shutil.copy(TOY_TTS, root_directory)
    for module in modules:
        is_package = any(other_module.startswith(f"{module}.") for other_module in modules)
        module_path = root_directory / (
            module.replace(".", "/") + ("/__init__.py" if is_package else ".py")
        )
        module_path.parent.mkdir(parents=True, exist_ok=True)
        module_path.write_text("from _fake_upstream import *\n")
        for package in module_path.relative_to(root_directory).parents[:-1]:
            (root_directory / package / "__init__.py").touch()


def create_empty_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    return str(directory)


def read_recorded_calls(root, name):
    """Return the arguments of each `record_call(name, ...)` by the fake under `root`."""
    log_path = Path(root, "calls.log")
    calls = map(json.loads, log_path.read_text().splitlines() if log_path.exists() else [])
    return [arguments for call_name, arguments in calls if call_name == name]


def build_system_settings(settings):
    """Validate the dict `settings` as a study's system, and return its settings model."""
    corpus = {"type": "esd", "path": "ESD"}  # for the engines that need references
    config = {"study": "s", "corpus": corpus, "systems": {"s": settings}}
    return load_study_config(config).systems["s"]


def open_system_engine(settings):
    """Return a context manager of the engine for the dict `settings`."""
    return closing(get_engine_class(settings["engine"])(build_system_settings(settings), None))


def write_reference(directory, name, pitch=150, text="We wrote this line.", clips=1, seconds=3.0):
    clip_paths = [
        write_clip(directory / f"{name}_{index}.wav", pitch + index, seconds=seconds)
        for index in range(clips)
    ]
    concatenated_path = write_clip(directory / f"{name}.wav", pitch, seconds=seconds * clips)
    return Reference(str(concatenated_path), text, tuple(map(str, clip_paths)))
