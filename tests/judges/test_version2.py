"""The scales of release 989e649 must score as they did, and no longer mistake EQ for emotion."""

import json

import pandas as pd
import pytest
from scipy.signal import lfilter

import ttsgauge
from tests.judges.test_golden_features import CLIP_NAMES, GOLDEN_DIRECTORY
from tests.support.version2_scales import extract_version2_scales
from ttsgauge import bundled
from ttsgauge.core.audio import read_speech
from ttsgauge.core.labels import TIERS
from ttsgauge.judges.scales.scale import Scale


@pytest.mark.parametrize("judge", ["ra", "graded"])
def test_rewriting_a_scale_keeps_every_field(tmp_path, judge):
    path = extract_version2_scales() / f"{judge}_en.json"
    Scale.read_file(path).write_file(tmp_path / "scale.json")
    old_fields, new_fields = (
        pd.json_normalize(json.loads(file.read_text())).iloc[0].to_dict()
        for file in (path, tmp_path / "scale.json")
    )
    assert (old_fields.pop("version"), new_fields["version"]) == (2, 3)
    assert {key: new_fields[key] for key in old_fields} == old_fields


@pytest.mark.slow
def test_scores_with_its_own_features_and_withholds_a_finding_for_treble():
    rows = [
        ("treble", file.stem, tier, (lfilter([1, -factor], 1, read_speech(file)), 16000))
        for file in sorted(bundled.PROBE_SPEECH.glob("john_*.flac"))[:12]
        for tier, factor in zip(TIERS, (0, 0.3, 0.6), strict=True)
    ]
    rows += [
        ("golden", "one", tier, (read_speech(GOLDEN_DIRECTORY / name), 16000))
        for tier, name in zip(TIERS, CLIP_NAMES, strict=True)
    ]
    clips = pd.DataFrame(rows, columns=["system", "sentence", "tier", "audio"])
    results = ttsgauge.score_clips(
        clips.assign(emotion="angry"), judges=["ra"], asr=None, scales=extract_version2_scales()
    )

    golden_records = json.loads((GOLDEN_DIRECTORY / "ra_version2.json").read_text())
    expected_scores = [golden_records[name]["scores"]["angry"] for name in CLIP_NAMES]
    assert list(results.clips["ra"][-3:]) == pytest.approx(expected_scores, abs=0.002)
    accuracy = results.summary.query("system == 'treble' and metric == 'accuracy'")["value"]
    assert accuracy.min() > 0.9
    verdict = results.verdicts.set_index("system").loc["treble"]
    assert verdict["verdict"] == "no evidence of control"
    assert "response to the channel" in verdict["detail"]
