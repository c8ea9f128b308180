"""Configure and run engines in the test's own process, in the current directory."""

import textwrap
import time
from contextlib import closing
from pathlib import Path

import psutil

from ttsgauge.engines.registry import get_engine_class
from ttsgauge.intensity.sentences import read_sentences
from ttsgauge.intensity.synthesis import synthesize_system
from ttsgauge.workflow.study_config import load_study_config

TEXT = "We took the late bus home."
SYSTEM_DIRECTORY = Path("results/systems/s")


def build_settings(**settings_values):
    """Validate `settings_values` as the only system of a study with one emotion."""
    config = {"study": "s", "emotions": ["sad"], "systems": {"s": settings_values}}
    return load_study_config(config).systems["s"]


def write_python_model(source, **settings_values):
    """Write `source`, which defines `speak`, to model.py, and return its system's settings."""
    Path("model.py").write_text(textwrap.dedent(source))
    return build_settings(**{"engine": "python", "function": "model.py:speak"} | settings_values)


def load_engine(settings):
    """Return a context manager of the engine for the settings model `settings`."""
    return closing(get_engine_class(settings.engine)(settings, None))


def synthesize_rows(settings, texts=(TEXT,), directory=SYSTEM_DIRECTORY):
    """Synthesize `texts` into the system's `directory`, and return the audio table's rows."""
    result = synthesize_system("s", settings, read_sentences(list(texts), "en"), directory)
    return result.audio_table.astype(object).fillna("").to_dict("records")


def wait_for_exit(pid, timeout=10):
    """Return whether the process `pid` exits within `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False
