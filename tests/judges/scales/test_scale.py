import math
from dataclasses import replace

import pytest

from ttsgauge import bundled
from ttsgauge.core.errors import UserError
from ttsgauge.judges.scales.scale import Anchor, EmotionScale, Scale

SHIPPED_SCALE = Scale.read_file(bundled.SCALES / "ra_en.json")


def build_scale(judge, distance, clip_count=100):
    """Return a scale for sadness whose anchors are `distance` standard deviations apart."""
    neutral_anchor, emotion_anchor = (
        Anchor(mean, 1, mean - 1, mean + 1, clip_count) for mean in (0, distance)
    )
    sad_scale = EmotionScale(neutral_anchor, emotion_anchor, SHIPPED_SCALE.emotions["sad"].ranker)
    return Scale(judge, "en", {}, {"language": "en"}, emotions={"sad": sad_scale})


def test_only_arousal_direction_depends_on_anchors():
    assert build_scale("arousal", -2).get_calibration("sad").direction == -1
    assert build_scale("arousal", 2).get_calibration("sad").direction == 1
    assert build_scale("loudness", -2).get_calibration("sad").direction == 1


@pytest.mark.parametrize(("emotion", "expected"), [("sad", -1), ("angry", 1), ("surprise", 1)])
def test_unanchored_arousal_decreases_only_for_sadness(emotion, expected):
    assert Scale("arousal", "en", {}).get_calibration(emotion).direction == expected


def test_tie_margin_is_one_percent_of_anchor_distance():
    assert build_scale("loudness", -4).get_calibration("sad").tie_margin == pytest.approx(0.04)


@pytest.mark.parametrize(
    ("scale", "reason"),
    [
        (build_scale("ra", 0.1, clip_count=100_000), "too close"),
        (build_scale("ra", 1, clip_count=3), "too close"),
        (build_scale("ra", -2), "below neutral"),
        (replace(SHIPPED_SCALE, language="zh"), "no real Chinese speech"),
        (Scale("arousal", "en", {}), "no corpus"),
    ],
)
def test_unusable_anchors_give_reason_and_no_distance(scale, reason):
    calibration = scale.get_calibration("sad")
    assert math.isnan(calibration.distance)
    assert reason in calibration.no_span_reason


def test_rejects_newer_format_version(tmp_path):
    path = tmp_path / "ra_en.json"
    SHIPPED_SCALE.write_file(path)
    path.write_text(path.read_text().replace('"version": 3', '"version": 4'))
    with pytest.raises(UserError, match="newer ttsgauge"):
        Scale.read_file(path)
