"""The neutral gap and its reach, from a system's own neutral clips or a corpus's anchors."""

import math

import pandas as pd
import pytest

from tests.support.intensity import ANCHORED, build_clips
from ttsgauge.intensity.neutral_end import assign_neutral_references, summarize_neutral_ends
from ttsgauge.judges.scales.scale import Anchor, EmotionScale, Scale, ScoreCalibration

# A voice far from the corpus's neutral at 10. Its band is ±1.28 standard deviations, or ±1.05.
OWN_SCORES = (49, 50, 50, 51)


def build_neutral_clips(scores, column="ra_as_angry", speaker=""):
    clips = build_clips([[score] for score in scores], "neutral", speaker).assign(tier="")
    return clips.assign(ra=math.nan).assign(**{column: clips["ra"]})


def compute_pooled_values(*tables, calibration=ANCHORED, corpus_imitators=()):
    clips = assign_neutral_references(pd.concat(tables, ignore_index=True), corpus_imitators)
    summary = summarize_neutral_ends(clips, ["ra"], lambda *_: calibration, seed=0)
    return summary.query("emotion == 'all'")["value"].tolist()


@pytest.mark.parametrize("column", ["ra_as_angry", "ra"])
@pytest.mark.parametrize(("offset", "is_reached"), [(1, 1), (1.1, 0), (-1, 1), (-1.1, 0), (-30, 0)])
def test_reaches_neutral_only_within_band_of_own_voice(column, offset, is_reached):
    clips = build_clips([(score + offset, 60, 70) for score in OWN_SCORES])
    values = compute_pooled_values(clips, build_neutral_clips(OWN_SCORES, column))
    assert values == pytest.approx([offset / 10, is_reached])


def test_variable_neutral_voice_does_not_make_large_gap_neutral():
    scores = (20, 40, 60, 80)
    clips = build_clips([(score - 6, 90, 99) for score in scores])
    assert compute_pooled_values(clips, build_neutral_clips(scores)) == pytest.approx([-0.6, 0])


@pytest.mark.parametrize(("offset", "is_reached"), [(1.9, 1), (2.1, 0)])
def test_corpus_band_applies_with_one_neutral_clip_per_speaker(offset, is_reached):
    tables = []
    for speaker, score in {"a": 0, "b": 100}.items():
        tables.append(build_clips([(score + offset, 200)], speaker=speaker))
        tables.append(build_neutral_clips([score], speaker=speaker))
    assert compute_pooled_values(*tables) == pytest.approx([offset / 10, is_reached])


def test_each_emotion_uses_its_own_ranker():
    neutral_clips = build_neutral_clips([50]).assign(ra_as_sad=-20)
    values = compute_pooled_values(
        build_clips([(51, 60)]), build_clips([(-17, 0)], "sad"), neutral_clips
    )
    assert values == pytest.approx([(0.1 + 0.3) / 2, 0.5])


def test_gated_neutral_clip_is_replaced_by_mean_of_others():
    values = compute_pooled_values(build_clips([(53, 60)] * 3), build_neutral_clips([50, None, 52]))
    assert values[0] == pytest.approx(0.2)


@pytest.mark.parametrize(
    "neutral_tables",
    [[], [build_neutral_clips([None])], [build_neutral_clips([10], speaker="other")]],
    ids=["absent", "gated", "other speaker"],
)
def test_without_own_neutral_only_corpus_imitator_has_neutral_end(neutral_tables):
    tables = [build_clips([(11, 12), (12, 13), (None, 15)]), *neutral_tables]
    assert all(map(math.isnan, compute_pooled_values(*tables)))
    assert compute_pooled_values(*tables, corpus_imitators=["s"]) == pytest.approx([0.15, 1])


def test_own_neutral_precedes_corpus_anchors():
    tables = build_clips([(51, 60)]), build_neutral_clips([50])
    assert compute_pooled_values(*tables, corpus_imitators=["s"]) == pytest.approx([0.1, 1])


@pytest.mark.parametrize(("weak_score", "is_reached"), [(11.9, 1), (12.1, 0), (8.1, 1), (7.9, 0)])
def test_corpus_band_has_two_sides(weak_score, is_reached):
    values = compute_pooled_values(build_clips([(weak_score, 15, 16)]), corpus_imitators=["s"])
    assert values[1] == is_reached


def test_without_anchors_or_step_only_own_voice_gives_reach_and_nothing_gives_gap():
    clips, calibration = build_clips([(50.5, 60)] * 4), ScoreCalibration(1, 0.01)
    values = compute_pooled_values(clips, calibration=calibration, corpus_imitators=["s"])
    assert all(map(math.isnan, values))
    values = compute_pooled_values(clips, build_neutral_clips(OWN_SCORES), calibration=calibration)
    assert values == pytest.approx([math.nan, 1], nan_ok=True)


@pytest.mark.parametrize(("weak_score", "expected"), [(49, [0.25, 1]), (53, [-0.75, 0])])
def test_without_anchors_gap_from_own_voice_is_in_steps(weak_score, expected):
    clips, calibration = build_clips([(weak_score, 40)]), ScoreCalibration(-1, 0.01, step=4)
    assert (
        compute_pooled_values(clips, build_neutral_clips([50]), calibration=calibration) == expected
    )
    values = compute_pooled_values(clips, calibration=calibration, corpus_imitators=["s"])
    assert all(map(math.isnan, values))


def test_lower_score_is_stronger_with_negative_anchor_distance():
    anchors = EmotionScale(Anchor(0.5, 0.05, 0.44, 0.56, 100), Anchor(0.3, 0.05, 0.24, 0.36, 100))
    scale = Scale("arousal", "en", {}, {"language": "en"}, emotions={"sad": anchors})
    tables = build_clips([(0.75, 0.6, 0.55)], "sad"), build_neutral_clips([0.8], "ra")
    values = compute_pooled_values(*tables, calibration=scale.get_calibration("sad"))
    assert values == pytest.approx([0.25, 1])
