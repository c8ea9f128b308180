"""A `python` model whose gain comes from data/gains.csv, and which logs its loads and calls."""

from pathlib import Path

import soundfile

from tests.support.engines import SYSTEM_DIRECTORY, synthesize_rows, write_python_model
from ttsgauge.cache import change_detection

TEXTS = ["One.", "Two.", "Three.", "Four."]
GAINS_FILE = Path("data/gains.csv")
# The logs `calls` and `loads` are outside every path that the settings name.
_SOURCE = """
import os, pathlib, random, time
data = pathlib.Path("data")
print("load", file=open("loads", "a"), flush=True)
{on_load}
def speak(text, seed, **options):
    print(text, file=open("calls", "a"), flush=True)
    gain = float((data / "gains.csv").read_text())
    {on_call}
    return [gain, -gain] * 4000, 8000
"""


def write_logging_model(on_load="", on_call="", **overrides):
    """Write the model with the code `on_load` and `on_call`, and return its settings."""
    GAINS_FILE.parent.mkdir(exist_ok=True)
    GAINS_FILE.write_text("0.5")
    source = _SOURCE.format(on_load=on_load, on_call=on_call)
    return write_python_model(source, **{"options": {"data": "data"}} | overrides)


def run_job(settings, texts=TEXTS, directory=SYSTEM_DIRECTORY):
    """Synthesize `texts`. Return the number of calls to the model, and the set of clip gains."""
    Path("calls").write_text("")
    Path("loads").write_text("")
    with change_detection.detect_input_changes():
        rows = synthesize_rows(settings, texts, directory)
    gains = {soundfile.read(directory / row["file"])[0].max() for row in rows}
    return count_lines("calls"), gains


def count_lines(file_name):
    return len(Path(file_name).read_text().splitlines())
