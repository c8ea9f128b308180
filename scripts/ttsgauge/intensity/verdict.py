"""The verdicts, and the thresholds that turn one judge's estimates into them."""

from collections.abc import Mapping
from typing import NamedTuple

from ttsgauge.judges.scales.validity import CHANCE as CHANCE
from ttsgauge.judges.scales.validity import MIN_ACCURACY as MIN_ACCURACY
from ttsgauge.stats.intervals import Estimate
from ttsgauge.stats.significance import compute_proportion_p_value, select_holm_rejections

CONTROLS = "controls intensity"
NO_EVIDENCE = "no evidence of control"
REVERSED = "reversed"
INSUFFICIENT = "insufficient data"
NOT_VALID = "judge not valid"
NO_KNOB = "no knob"
ALL_FAILED = "every clip failed"
UNFINISHED = "unfinished"
NOT_RUN = "not run"
CANNOT_RUN = "cannot be run"
FINDINGS = (CONTROLS, REVERSED)
# The verdicts on clips that were enough to test.
TESTED_VERDICTS = (*FINDINGS, NO_EVIDENCE)

# The judge of the published protocol, the default primary judge, and the baseline.
PROTOCOL_JUDGE, DEFAULT_JUDGE, BASELINE_JUDGE = "ra", "graded", "loudness"

MIN_CLUSTERS = 10
MIN_PASS_RATE = 0.5
# Holm's family-wise levels over a system's emotions, with and without an overall finding. The
# overall test already spends most of the 5% of false findings that a system with no knob may get.
FAMILY_LEVEL, STRICT_FAMILY_LEVEL = 0.05, 0.01


class Verdict(NamedTuple):
    verdict: str
    detail: str = ""


class Evidence(NamedTuple):
    """One judge's estimates for one emotion, or for several pooled."""

    accuracy: Estimate
    # The weak-to-strong effect over the judge's channel response. Empty if the judge is exempt.
    effect_ratio: Estimate
    pass_rates: Mapping[str, float]  # of every planned tier


def join_details(*details: str) -> str:
    return "; ".join(filter(None, details))


def decide_verdict(evidence: Evidence) -> Verdict:
    """Return the verdict on `evidence` alone, with no correction for other emotions."""
    accuracy, effect_ratio, pass_rates = evidence
    if len(pass_rates) == 1:
        return Verdict(NO_KNOB)
    failing_tiers = ", ".join(tier for tier, rate in pass_rates.items() if rate < MIN_PASS_RATE)
    pass_rate_detail = f"under half of the {failing_tiers} clips pass" if failing_tiers else ""
    if accuracy.clusters < MIN_CLUSTERS:
        detail = "no pair of tiers to compare"
        if accuracy.clusters:
            detail = (
                f"a verdict needs {MIN_CLUSTERS} sentences with a pair, counted per speaker, and "
                f"has {accuracy.clusters}"
            )
        return Verdict(INSUFFICIENT, join_details(detail, pass_rate_detail))
    finding = classify_order(evidence)
    if finding == REVERSED or failing_tiers:
        return Verdict(REVERSED if finding == REVERSED else NO_EVIDENCE, pass_rate_detail)
    if finding != (order := _classify_accuracy(accuracy)):
        return Verdict(NO_EVIDENCE, _describe_small_effect(order, effect_ratio.value))
    if finding == NO_EVIDENCE and accuracy.low > CHANCE:
        return Verdict(NO_EVIDENCE, f"above chance, but under {MIN_ACCURACY}")
    return Verdict(finding)


def decide_emotion_verdicts(
    evidence_by_emotion: Mapping[str, Evidence], overall_verdict: Verdict
) -> dict[str, Verdict]:
    """Return each emotion's verdict, with Holm's correction over those that could be tested."""
    verdicts = {
        emotion: decide_verdict(evidence) for emotion, evidence in evidence_by_emotion.items()
    }
    p_values = {
        emotion: compute_proportion_p_value(evidence.accuracy, CHANCE)
        for emotion, evidence in evidence_by_emotion.items()
        if verdicts[emotion].verdict in TESTED_VERDICTS
    }
    family_level = FAMILY_LEVEL if overall_verdict.verdict in FINDINGS else STRICT_FAMILY_LEVEL
    for emotion in p_values.keys() - select_holm_rejections(p_values, family_level):
        if verdicts[emotion].verdict in FINDINGS:
            detail = f"p = {p_values[emotion]:.2g} fails Holm's correction at {family_level:.0%}"
            verdicts[emotion] = Verdict(NO_EVIDENCE, join_details(detail, verdicts[emotion].detail))
    return verdicts


def classify_order(evidence: Evidence) -> str:
    """Return CONTROLS, REVERSED or NO_EVIDENCE, by the accuracy and the effect alone."""
    order, effect_ratio = _classify_accuracy(evidence.accuracy), evidence.effect_ratio
    signed_ratio = effect_ratio.value if order == CONTROLS else -effect_ratio.value
    return NO_EVIDENCE if effect_ratio.n and signed_ratio <= 1 else order


def is_disagreement(evidence: Evidence, other_evidence: Evidence) -> bool:
    """Return whether two judges' findings differ, each accuracy outside the other's interval."""
    accuracy, other_accuracy = evidence.accuracy, other_evidence.accuracy
    if not (accuracy.n and other_accuracy.n):
        return False
    if (
        accuracy.low <= other_accuracy.value <= accuracy.high
        or other_accuracy.low <= accuracy.value <= other_accuracy.high
    ):
        return False
    return classify_order(evidence) != classify_order(other_evidence)


def is_contradicted(evidence: Evidence, other_evidence: Evidence) -> bool:
    """Return whether `other_evidence` excludes the finding of `evidence`.

    It does if the judges disagree, or if its effect's interval is short of its channel response.
    """
    finding, other_ratio = classify_order(evidence), other_evidence.effect_ratio
    if finding == NO_EVIDENCE or other_evidence.accuracy.clusters < MIN_CLUSTERS:
        return False
    largest_ratio = other_ratio.high if finding == CONTROLS else -other_ratio.low
    return largest_ratio <= 1 or is_disagreement(evidence, other_evidence)


def _classify_accuracy(accuracy: Estimate) -> str:
    if accuracy.low > CHANCE and accuracy.value >= MIN_ACCURACY:
        return CONTROLS
    return REVERSED if accuracy.high < CHANCE else NO_EVIDENCE


def _describe_small_effect(order: str, effect_ratio: float) -> str:
    observation = "scores rise" if order == CONTROLS else "scores fall"
    if (effect_ratio > 0) != (order == CONTROLS):
        return f"most {observation}, but the mean effect does not"
    return (
        f"{observation}, but the mean effect is only {abs(effect_ratio):.0%} of the judge's "
        "response to the channel"
    )
