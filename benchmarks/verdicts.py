"""Simulate how often a system with no knob gets a finding, and how often a small knob is found.

Run: python benchmarks/verdicts.py
"""

from itertools import product

import numpy as np

from ttsgauge import bundled
from ttsgauge.core.labels import ALL_EMOTIONS, TIERS
from ttsgauge.intensity.statistics import compute_outcomes
from ttsgauge.intensity.verdict import (
    CONTROLS,
    FINDINGS,
    Evidence,
    decide_emotion_verdicts,
    decide_verdict,
)
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.stats.intervals import (
    Estimate,
    FloatArray,
    estimate_clustered_proportion,
    estimate_student_mean,
)

STUDY_COUNT = 2000
# In steps of `graded`, as identity.py prints them. The noise is the standard deviation over seeds.
PIPER_NOISE = {"angry": 0.046, "happy": 0.053, "sad": 0.197}
SCALE = Scale.read_file(bundled.SCALES / "graded_en.json")
CHANNEL_RESPONSES = {
    emotion: SCALE.get_calibration(emotion).channel_response / SCALE.get_calibration(emotion).step
    for emotion in PIPER_NOISE
}
KNOB_EFFECT, TIE_MARGIN = 0.25, 0.003


def estimate_evidence(scores: FloatArray, channel_responses: FloatArray) -> Evidence:
    """Pool `scores`, whose axes are sentence, emotion and tier. A response of 0 is exempt."""
    gains = scores[..., [1, 2, 2]] - scores[..., [0, 1, 0]]
    sentences = np.indices(gains.shape)[0]
    outcomes = compute_outcomes(gains.ravel(), TIE_MARGIN)
    effect_ratio = Estimate()
    if channel_responses.all():
        ratios = gains[..., 2] / channel_responses
        effect_ratio = estimate_student_mean(ratios.ravel(), sentences[..., 2].ravel())
    accuracy = estimate_clustered_proportion(outcomes, sentences.ravel())
    return Evidence(accuracy, effect_ratio, dict.fromkeys(TIERS, 1.0))


def decide_verdicts(scores: FloatArray, channel_responses: FloatArray) -> list[str]:
    """Return the overall verdict, and then each emotion's."""
    overall = decide_verdict(estimate_evidence(scores, channel_responses))
    evidence_by_emotion = {
        str(index): estimate_evidence(scores[:, [index]], channel_responses[[index]])
        for index in range(scores.shape[1])
    }
    by_emotion = decide_emotion_verdicts(evidence_by_emotion, overall)
    return [verdict for verdict, _ in (overall, *by_emotion.values())]


def simulate_false_finding_rate(
    sentence_count: int,
    emotion_count: int,
    is_exempt: bool,
    correlation: float = 0,
    study_count: int = STUDY_COUNT,
) -> float:
    """Return the rate of any finding. `correlation` is that of two emotions' noise."""
    generator = np.random.default_rng(0)
    noise, responses = (
        np.resize(list(values.values()), emotion_count)
        for values in (PIPER_NOISE, CHANNEL_RESPONSES)
    )
    finding_count = 0
    for _ in range(study_count):
        shared_noise = generator.normal(0, np.sqrt(correlation), (sentence_count, 1, 3))
        scores = generator.normal(
            shared_noise, np.sqrt(1 - correlation), (sentence_count, emotion_count, 3)
        )
        verdicts = decide_verdicts(scores * noise[:, None], responses * (not is_exempt))
        finding_count += any(verdict in FINDINGS for verdict in verdicts)
    return finding_count / study_count


def simulate_power(emotions: list[str], study_count: int = STUDY_COUNT) -> dict[str, float]:
    """Return the rate of control, overall and by emotion, for KNOB_EFFECT on 30 sentences."""
    generator = np.random.default_rng(0)
    noise, responses = (
        np.array([values[emotion] for emotion in emotions])
        for values in (PIPER_NOISE, CHANNEL_RESPONSES)
    )
    tier_means = np.linspace(0, KNOB_EFFECT, 3)
    verdicts = [
        decide_verdicts(
            generator.normal(tier_means, noise[:, None], (30, len(emotions), 3)), responses
        )
        for _ in range(study_count)
    ]
    rates = (np.array(verdicts) == CONTROLS).mean(axis=0)
    return dict(zip((ALL_EMOTIONS, *emotions), rates.tolist(), strict=True))


def main() -> None:
    print("No knob: the rate of any finding")
    print("sentences  emotions  graded  exempt  exempt, correlation 0.8")
    for sentence_count, emotion_count in product((10, 16, 30), (1, 2, 3, 5)):
        rates = [
            simulate_false_finding_rate(sentence_count, emotion_count, *case)
            for case in ((False, 0), (True, 0), (True, 0.8))
        ]
        print(f"{sentence_count:9}{emotion_count:10}", *(f"{rate:7.1%}" for rate in rates))
    print(f"A knob of {KNOB_EFFECT} steps on 30 sentences: the rate of control")
    for emotions in (list(PIPER_NOISE), *([emotion] for emotion in PIPER_NOISE)):
        print(*(f"{name} {rate:.1%}" for name, rate in simulate_power(emotions).items()), sep=", ")


if __name__ == "__main__":
    main()
