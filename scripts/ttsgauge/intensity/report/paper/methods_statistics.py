"""The details of the methods on the estimates, the verdicts, the levels and the quality."""

from collections.abc import Iterator

from ttsgauge.core.labels import TIERS
from ttsgauge.intensity import usable_range, verdict
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.neutral_end import describe_neutral_end_method
from ttsgauge.intensity.report.paper.phrases import has_metric
from ttsgauge.intensity.report.quality import REFERENCE_DESCRIPTIONS
from ttsgauge.intensity.report.sweeps import list_sweeps
from ttsgauge.judges.scales.scale import MIN_RESPONSE_STEPS, RESPONSE_MARGIN, TIE_PROPORTION
from ttsgauge.quality import measures
from ttsgauge.rendering.document import Inline, join_inline
from ttsgauge.stats.intervals import BOOTSTRAP_RESAMPLES


def describe_estimates(report_data: IntensityReportData) -> Iterator[Inline]:
    yield (
        f"A difference under {TIE_PROPORTION:.0%} of the distance from real neutral to real "
        "emotion, or else under a fixed margin, scored 0.5. Accuracies have Wilson intervals on an "
        "effective sample size, with (speaker, sentence) clusters, merged if they shared audio."
    )
    if has_metric(report_data, "span"):
        yield (
            "Span is strong minus weak over that distance, with a cluster bootstrap "
            f"({BOOTSTRAP_RESAMPLES:,} resamples, seed {report_data.study.seed})."
        )
    if report_data.results.comparisons["value"].notna().any():
        yield "Systems were compared on shared pairs (cluster-robust t intervals, Bonferroni)."
    yield from describe_neutral_end_method(report_data)


def describe_verdicts(report_data: IntensityReportData) -> Iterator[str]:
    yield (
        f"Control also required {verdict.MIN_CLUSTERS} clusters, and {verdict.MIN_PASS_RATE:.0%} "
        f"of each tier's clips to count. An interval below {verdict.CHANCE} meant reversal."
    )
    if has_metric(report_data, "verdict_effect_ratio"):
        yield (
            f"Either finding's weak-to-strong effect had to exceed {RESPONSE_MARGIN:g} times the "
            f"largest channel response, and {MIN_RESPONSE_STEPS:g} times a real speaker's effect, "
            "if known."
        )
    yield (
        f"Verdicts by emotion used Holm's correction at {verdict.FAMILY_LEVEL:.0%}, or "
        f"{verdict.STRICT_FAMILY_LEVEL:.0%} without a pooled finding."
    )
    if has_metric(report_data, "right_emotion"):
        yield "Emotions that a classifier found swapped or equivalent did not count as controlled."
    if any(len(sweep.points) > 1 for sweep in list_sweeps(report_data)):
        yield (
            "Each point of a sweep had its own verdict, on the same sentences. The tables mark "
            "control only if it holds under Holm's correction over the points, and the best "
            "point's accuracy is biased upward."
        )


def describe_levels(report_data: IntensityReportData) -> Iterator[str]:
    if not (report_data.results.levels["level"] >= len(TIERS)).any():
        return
    if has_metric(report_data, "rank_correlation"):
        yield "Kendall's τ was taken over all levels of each sentence."
    mos_clause = ""
    if report_data.study.quality_models:
        mos_clause = f" or {usable_range.MOS_DROP:g} in predicted MOS"
    yield (
        "The usable range, chosen post hoc, ends at saturation, at a pass rate under "
        f"{verdict.MIN_PASS_RATE:g}, or at a significant drop of "
        f"{usable_range.PASS_RATE_DROP:g} in pass rate{mos_clause} from the best level."
    )


def describe_quality(report_data: IntensityReportData) -> Iterator[Inline]:
    if not report_data.study.quality_models:
        return
    yield "Quality and prosody measures include rejected clips, and affect no verdict."
    used_references = set(report_data.results.clips[measures.SPEAKER_REFERENCE])
    if names := [name for key, name in REFERENCE_DESCRIPTIONS.items() if key in used_references]:
        references = join_inline(", or ", names)
        yield t"A system's speaker similarity is the mean cosine to {references}."
