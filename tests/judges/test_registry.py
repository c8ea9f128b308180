"""A new judge needs one module and one registry line."""

import shutil
import subprocess
import sys

import pytest

from tests.support.helpers import ENVIRONMENT, read_rows, run_ttsgauge, write_clip, write_rows
from tests.support.paths import REPOSITORY_ROOT
from ttsgauge.core.labels import TIERS
from ttsgauge.judges.base import Judge, JudgeSettings
from ttsgauge.judges.registry import JUDGES, get_judge_class

JUDGE_SOURCE = """
import numpy as np

from ttsgauge.core.audio import Samples
from ttsgauge.core.errors import ClipError
from ttsgauge.judges.base import Features, Judge, JudgeSettings
from ttsgauge.judges.features.prosody import track_pitch


class PitchSettings(JudgeSettings):
    percentile: int = 50


class PitchJudge(Judge[PitchSettings]):
    title = "Pitch"
    summary = "a percentile of the pitch"
    settings_model = PitchSettings

    def extract_features(self, clips: list[Samples]) -> list[Features | ClipError]:
        pitches = (track_pitch(clip)[1] for clip in clips)
        return [np.percentile(pitch[pitch > 0], [self.settings.percentile]) for pitch in pitches]
"""
REGISTRY_LINE = '    "pitch": "ttsgauge.judges.pitch:PitchJudge",\n'
API_CALL = """
import ttsgauge
ttsgauge.score_clips("clips.csv", judges=["pitch"], asr=None).save_files("api")
"""


@pytest.mark.parametrize("name", JUDGES)
def test_registered_judge_has_title_and_default_settings(name):
    judge_class = get_judge_class(name)
    assert judge_class.title
    assert judge_class.summary
    assert isinstance(judge_class.settings_model(), JudgeSettings)


def test_default_feature_spec_has_every_setting_except_gpu():
    class ExampleSettings(JudgeSettings):
        percentile: int = 99
        gpu: bool = True

    assert Judge.describe_features(ExampleSettings(percentile=90), None) == {"percentile": 90}


@pytest.mark.slow
def test_new_judge_works_in_command_and_api_without_scale(tmp_path):
    checkout = tmp_path / "checkout"
    for name in ("scripts", "rules", "config", "resources", "profiles", "envs"):
        shutil.copytree(REPOSITORY_ROOT / name, checkout / name)
    shutil.copy(REPOSITORY_ROOT / "Snakefile", checkout)
    registry_path = checkout / "scripts/ttsgauge/judges/registry.py"
    registry_path.with_name("pitch.py").write_text(JUDGE_SOURCE)
    registry_source = registry_path.read_text()
    registry_path.write_text(registry_source.replace('    "ra":', REGISTRY_LINE + '    "ra":', 1))
    rows = [
        {"file": write_clip(tmp_path / f"{index}_{tier}.wav", pitch=120 * level, seed=index)}
        | {"system": "s", "emotion": "angry", "tier": tier, "sentence": index}
        for index in range(10)
        for level, tier in enumerate(TIERS, start=1)
    ]
    write_rows(tmp_path / "clips.csv", rows)

    environment = {"PYTHONPATH": str(checkout / "scripts")}
    arguments = ("clips.csv", "--judges", "pitch", "--no-gate", "--out", "command")
    run_ttsgauge("score", *arguments, cwd=tmp_path, environment=environment)
    [verdict] = read_rows(tmp_path / "command" / "eit_verdicts.csv")
    assert (verdict["judge"], verdict["verdict"]) == ("pitch", "controls intensity")
    command = [sys.executable, "-c", API_CALL]
    subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT | environment, check=True, timeout=300)
    for name in ("eit_clips.csv", "eit_summary.csv", "eit_table.md"):
        assert (tmp_path / "api" / name).read_text() == (tmp_path / "command" / name).read_text()
