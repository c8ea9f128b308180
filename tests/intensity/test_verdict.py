import numpy as np
import pytest

from ttsgauge.core.labels import TIERS
from ttsgauge.intensity.verdict import (
    CONTROLS,
    NO_EVIDENCE,
    REVERSED,
    Evidence,
    Verdict,
    decide_emotion_verdicts,
    decide_verdict,
    is_contradicted,
    is_disagreement,
)
from ttsgauge.judges.scales.validity import Validity
from ttsgauge.stats.intervals import Estimate, compute_wilson_interval

ORDERED, INVERTED = Estimate(0.9, 0.8, 0.95, 90, 30), Estimate(0.1, 0.05, 0.2, 90, 30)


def build_evidence(accuracy, effect_ratio=None):
    return Evidence(accuracy, effect_ratio or Estimate(), dict.fromkeys(TIERS, 0.5))


@pytest.mark.parametrize(
    ("accuracy", "expected"),
    [
        (Estimate(0.65, 0.51, 0.8, 30, 10), "controls intensity"),
        (Estimate(1.0, 0.7, 1.0, 27, 9), "insufficient data"),
        (Estimate(), "insufficient data"),
        (Estimate(0.64, 0.55, 0.7, 300, 100), "no evidence of control"),
        (Estimate(0.7, 0.5, 0.9, 30, 10), "no evidence of control"),
        (Estimate(0.3, 0.1, 0.5, 30, 10), "no evidence of control"),
        (Estimate(0.3, 0.1, 0.49, 30, 10), "reversed"),
    ],
)
def test_decides_verdict_at_thresholds(accuracy, expected):
    assert decide_verdict(build_evidence(accuracy)).verdict == expected


@pytest.mark.parametrize(
    ("accuracy", "effect_ratio", "expected"),
    [
        (ORDERED, 1.01, CONTROLS),
        (ORDERED, 1, NO_EVIDENCE),
        (ORDERED, -3, NO_EVIDENCE),
        (INVERTED, -1.01, REVERSED),
        (INVERTED, -1, NO_EVIDENCE),
        (INVERTED, 3, NO_EVIDENCE),
    ],
)
def test_finding_needs_effect_above_channel_response_in_its_direction(
    accuracy, effect_ratio, expected
):
    verdict = decide_verdict(build_evidence(accuracy, Estimate(effect_ratio, n=30)))
    assert verdict.verdict == expected
    assert ("mean effect" in verdict.detail) == (expected == NO_EVIDENCE)


@pytest.mark.parametrize(
    ("other_accuracy", "other_ratio", "expected"),
    [
        (INVERTED, (-2, -3, -1.5), True),
        (Estimate(0.5, 0.4, 0.6, 90, 30), (0, -2, 2), True),
        (ORDERED, (0.5, 0.3, 0.9), True),
        (ORDERED, (0.9, 0.5, 1.3), False),
        (Estimate(0.75, 0.45, 0.95, 30, 10), (2, -1, 5), False),
        (Estimate(0, 0, 0.3, 27, 9), (-2, -3, -1.5), False),
    ],
    ids=["opposite", "no order", "small effect", "unclear effect", "unclear order", "few clusters"],
)
def test_only_evidence_that_excludes_finding_contradicts_it(other_accuracy, other_ratio, expected):
    other_evidence = build_evidence(other_accuracy, Estimate(*other_ratio, n=30))
    assert is_contradicted(build_evidence(ORDERED), other_evidence) is expected


@pytest.mark.parametrize(
    ("correct_counts", "overall", "expected"),
    [
        # The score test's p-values for 21, 22, 23 and 24 of 30: 0.028, 0.011, 0.0035 and 0.0010.
        ((21,), CONTROLS, [True]),
        ((21, 15, 15), CONTROLS, [False, False, False]),
        ((22, 15, 15), CONTROLS, [True, False, False]),
        ((21, 22, 24), CONTROLS, [True, True, True]),
        ((23, 15, 15), NO_EVIDENCE, [False, False, False]),
        ((24, 15, 15), NO_EVIDENCE, [True, False, False]),
    ],
)
def test_applies_holm_correction_over_emotions(correct_counts, overall, expected):
    evidence_by_emotion = {
        str(index): build_evidence(
            Estimate(count / 30, *compute_wilson_interval(count / 30, 30), 30, 30)
        )
        for index, count in enumerate(correct_counts)
    }
    verdicts = decide_emotion_verdicts(evidence_by_emotion, Verdict(overall))
    assert [verdict == CONTROLS for verdict, _ in verdicts.values()] == expected
    assert ("Holm" in verdicts["0"].detail) != expected[0]


@pytest.mark.parametrize(
    ("other_accuracy", "expected"),
    [((0.5, 0.35, 0.65), True), ((0.72, 0.48, 0.9), False), ((0.99, 0.95, 1), False)],
)
def test_disagreement_requires_different_verdicts_outside_both_intervals(other_accuracy, expected):
    accuracies = Estimate(0.8, 0.7, 0.9, 30), Estimate(*other_accuracy, 30)
    assert is_disagreement(*map(build_evidence, accuracies)) is expected


def test_judge_validity_uses_same_thresholds_as_verdict():
    for accuracy, lower_bound in np.random.default_rng(0).integers(45, 70, (200, 2)) / 100:
        estimate = Estimate(accuracy, lower_bound, 1, 90, 30)
        verdict = decide_verdict(build_evidence(estimate)).verdict
        assert Validity("", accuracy, lower_bound, 1, 90).passed == (verdict == CONTROLS)
