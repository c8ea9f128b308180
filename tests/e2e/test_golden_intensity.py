"""The intensity suite's results for a fixed study equal the stored ones.

After an intended change, run this module to rewrite them, and review the difference.
"""

import csv
import io
import re
import runpy
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.support.helpers import run_module, write_rows
from ttsgauge.bundled import SNAKEFILE

pytestmark = pytest.mark.slow

GOLDEN_DIRECTORY = Path(__file__).parents[1] / "data" / "golden" / "intensity"
CSV_NAMES = [
    "eit_clips.csv",
    "eit_summary.csv",
    "eit_verdicts.csv",
    "eit_verdicts_by_emotion.csv",
    "eit_comparisons.csv",
    "eit_levels.csv",
    "eit_ranges.csv",
    "figures/eit.csv",
    "samples/index.csv",
]
TEXT_NAMES = [
    "eit_table.md",
    "eit_table.tex",
    "eit_table_wide.tex",
    "eit_table.bib",
    "methods.md",
    "judge_validity.md",
    "report.html",
]
# openSMILE computes in float32, and its last digits may depend on the CPU.
FLOAT_TOLERANCE = 1e-3
# Patterns of text that depends on the installation, the time or a cache key.
VOLATILE_PATTERNS = {
    r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d( UTC|:\d\d\+00:00)": "TIME",
    r"\b[0-9a-f]{64}\b": "SHA256",
    r"[0-9a-f]{12,}(?=\.wav)": "KEY",
    r"\b(ttsgauge|Python|snakemake|opensmile|pyloudnorm) \d+(\.\w+)+": r"\1 VERSION",
    r"\b(silero-vad|onnxruntime) \d+(\.\w+)+": r"\1 VERSION",
    r"(?<=<dt>ttsgauge</dt><dd>)[^,]+": "VERSION",
    r"(?<=<dt>Python</dt><dd>)[^<]+": "PLATFORM",
    r"(?<=<summary>Packages</summary>\n<p>)[^<]+": "PACKAGES",
}


def create_study(directory):
    """Copy the input, and add a manifest with reversed tiers, a silent clip and a missing file."""
    shutil.copytree(GOLDEN_DIRECTORY / "input", directory)
    generate_tone = runpy.run_path(directory / "tts.py")["generate_tone"]
    audio_directory = directory / "recorded"
    audio_directory.mkdir()
    rows = []
    for emotion in ("angry", "happy"):
        for index in range(12):
            for tier, strength in (("weak", 0.9), ("medium", 0.5), ("strong", 0.1)):
                name = f"{emotion}_{index}_{tier}.wav"
                samples = generate_tone(strength, seed=len(rows))
                soundfile.write(audio_directory / name, samples, 16000)
                rows.append(
                    {
                        "file": name,
                        "system": "recorded",
                        "emotion": emotion,
                        "tier": tier,
                        "speaker": f"speaker{index % 2}",
                        "text": f"Sentence {index // 2}.",
                    }
                )
    soundfile.write(audio_directory / "angry_0_weak.wav", np.zeros(6400), 16000)
    (audio_directory / "happy_1_strong.wav").unlink()
    write_rows(audio_directory / "clips.csv", rows)


def normalize_output(path, study_directory):
    text = path.read_text(encoding="utf-8").replace(str(study_directory), "STUDY")
    for pattern, replacement in VOLATILE_PATTERNS.items():
        text = re.sub(pattern, replacement, text)
    return text


def parse_csv(text):
    """Return the rows, with each cell that has a decimal point or an exponent as a float."""
    return [
        [float(cell) if re.fullmatch(r"-?\d+[.e][-+e\d]+", cell) else cell for cell in row]
        for row in csv.reader(io.StringIO(text))
    ]


def compute_outputs(directory):
    """Run the study in new interpreters, as a user does, and return each normalized output."""
    study_directory = directory / "study"
    create_study(study_directory)
    run_module("snakemake", "--snakefile", SNAKEFILE, cwd=study_directory, uses_fork_server=False)
    return {
        name: normalize_output(study_directory / "results" / name, study_directory)
        for name in CSV_NAMES + TEXT_NAMES
    }


def test_results_match_golden_files(tmp_path, subtests):
    for name, actual in compute_outputs(tmp_path).items():
        with subtests.test(name):
            expected = (GOLDEN_DIRECTORY / "expected" / name).read_text(encoding="utf-8")
            if name in TEXT_NAMES:
                assert actual.split("\n") == expected.split("\n")
                continue
            for row, expected_row in zip(parse_csv(actual), parse_csv(expected), strict=True):
                assert row == pytest.approx(expected_row, abs=FLOAT_TOLERANCE)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        for output_name, output in compute_outputs(Path(temporary_directory)).items():
            (GOLDEN_DIRECTORY / "expected" / output_name).write_text(output, encoding="utf-8")
