"""The methods paragraph for the body of a paper. Every citation of the methods is in it."""

from collections.abc import Iterator

import pandas as pd

from ttsgauge.core.labels import LANGUAGE_NAMES, SINGLE_TIER, TIERS
from ttsgauge.core.progress import format_count
from ttsgauge.intensity import verdict
from ttsgauge.intensity.clips import OK
from ttsgauge.intensity.report.data import (
    IntensityReportData,
    ValidationStatus,
    get_judge_title,
    list_tested_conditions,
)
from ttsgauge.intensity.report.paper import citations
from ttsgauge.intensity.report.paper.citations import cite_title, cite_work
from ttsgauge.intensity.report.paper.phrases import has_metric, join_with_and, list_scales
from ttsgauge.intensity.statistics import select_tested_clips
from ttsgauge.intensity.system_verdicts import is_cross_checked
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.quality.measures import MOS, SPEAKER_SIMILARITY
from ttsgauge.rendering.document import Inline, join_inline

_MAX_NAMED_EMOTIONS = 3


def build_methods_summary(report_data: IntensityReportData) -> Inline:
    clips = select_tested_clips(report_data.results.clips)
    sentences = [
        _describe_design(report_data, clips),
        _describe_gate(report_data, clips),
        *_describe_judges(report_data),
        *_describe_ra_differences(report_data),
        *_describe_verdict(report_data),
        *_describe_further_measures(report_data),
    ]
    return join_inline(" ", sentences)


def _describe_design(report_data: IntensityReportData, clips: pd.DataFrame) -> Inline:
    system_count = format_count(len(report_data.results.clips_by_system), "system")
    sentence = (
        t"We ran an automatic form of the Emotion Intensity Test {cite_work(citations.PROTOCOL)} "
        t"on {system_count}"
    )
    if clips.empty:
        return t"{sentence}, but no clip had an emotion and a tier."
    languages = join_with_and(LANGUAGE_NAMES[code] for code in clips["language"].unique())
    emotions = clips["emotion"].unique()
    scope = t"{len(emotions)} emotions in {languages}"
    if len(emotions) <= _MAX_NAMED_EMOTIONS:
        scope = t"{join_with_and(emotions)} speech in {languages}"
    tiers = [tier for tier in TIERS if (clips["tier"] == tier).any()] or [SINGLE_TIER]
    if len(tiers) == 1:
        return t"{sentence}, for {scope}, at one tier only."
    return (
        t"{sentence}, for {scope}. Accuracy is the proportion of same-sentence pairs of "
        t"{join_with_and(tiers)} clips that a judge orders correctly."
    )


def _describe_gate(report_data: IntensityReportData, clips: pd.DataFrame) -> Inline:
    study = report_data.study
    counts = f"{(clips['status'] == OK).sum()} of {len(clips)}"
    if not study.recognizers:
        return t"Intelligibility was not checked, so every readable clip counted ({counts})."
    recognizers = join_inline(" or ", map(cite_title, dict.fromkeys(study.recognizers.values())))
    return (
        t"Only intelligible clips counted ({counts}), with a character error rate of at most "
        t"{study.max_cer:g} by {recognizers}."
    )


def _describe_judges(report_data: IntensityReportData) -> Iterator[Inline]:
    primary_judge, *other_judges = (_name_judge(report_data, judge) for judge in report_data.judges)
    if other_judges:
        yield t"The primary judge was {primary_judge}; we also used {join_with_and(other_judges)}."
    else:
        yield t"The judge was {primary_judge}."
    corpora_by_judge = {
        judge: dict.fromkeys(
            scale.training_corpus["title"]
            for scale in list_scales(report_data, judge)
            if scale.training_corpus
        )
        for judge in report_data.judges
        if get_judge_class(judge).needs_ranker
    }
    judges_by_corpora: dict[tuple[str, ...], list[str]] = {}
    for judge, titles in corpora_by_judge.items():
        if titles:
            judges_by_corpora.setdefault(tuple(titles), []).append(get_judge_title(judge))
    clauses: list[Inline] = []
    for corpora, judge_titles in judges_by_corpora.items():
        verb = t"" if clauses else t" were fitted" if len(judge_titles) > 1 else t" was fitted"
        corpus_names = join_with_and(map(cite_title, corpora))
        clauses.append(t"{join_with_and(judge_titles)}{verb} on {corpus_names}")
    if clauses:
        yield t"{join_inline(', and ', clauses)}."


def _name_judge(report_data: IntensityReportData, judge: str) -> Inline:
    judge_class = get_judge_class(judge)
    is_published = judge not in report_data.study.fine_tuned_judges
    match judge:
        case verdict.PROTOCOL_JUDGE:
            return (
                t"Relative Attributes (RA) {cite_work(citations.RELATIVE_ATTRIBUTES)} on openSMILE "
                t"features {cite_work(citations.OPENSMILE)}"
            )
        case verdict.DEFAULT_JUDGE:
            return f"{judge_class.title} (a ranker of acted intensity levels)"
        case verdict.BASELINE_JUDGE:
            return "a loudness baseline"
        case _ if is_published and (key := citations.KEYS_BY_TITLE.get(judge_class.title)):
            return t"predicted {judge_class.title.lower()} {cite_work(key)}"
        case _:
            return f"{judge_class.title} ({report_data.get_judge_summary(judge)})"


def _describe_ra_differences(report_data: IntensityReportData) -> Iterator[Inline]:
    if verdict.PROTOCOL_JUDGE not in report_data.judges:
        return
    scales = list_scales(report_data, verdict.PROTOCOL_JUDGE)
    differences = ["z-scores features", "averages pair costs"]
    corpora = [scale.training_corpus for scale in scales]
    if all(corpus and len(corpus["fitted_speakers"].split()) > 1 for corpus in corpora):
        differences.insert(0, "pools speakers")
    if not report_data.level_warning:
        differences.append("level-matches the audio")
    source = cite_work(citations.SPEECH_RANKING, with_authors=False)
    yield t"Unlike that of Zhou et al. {source}, our RA {join_with_and(differences)}."
    if report_data.level_warning:
        yield report_data.level_warning


def _describe_verdict(report_data: IntensityReportData) -> Iterator[Inline]:
    conditions = [
        f"a mean accuracy of at least {verdict.MIN_ACCURACY}",
        f"a 95% cluster-robust interval above {verdict.CHANCE}",
    ]
    if has_metric(report_data, "verdict_effect_ratio"):
        conditions.append("an effect beyond the judge's response to channel changes")
    if is_cross_checked(report_data.primary_judge, report_data.scales):
        conditions.append(f"no contradiction by {get_judge_title(verdict.DEFAULT_JUDGE)}")
    yield t"Control required {join_with_and(conditions)}."
    if (report_data.results.verdicts["verdict"] == verdict.INSUFFICIENT).any():
        yield f"A system with pairs in under {verdict.MIN_CLUSTERS} sentences got no verdict."
    if report_data.list_emotions_by_status(ValidationStatus.FAILED, report_data.results.clips):
        yield f"Verdicts omit emotions for which {report_data.primary_title} failed validation."
    clips = report_data.results.clips
    if len(report_data.get_validation_statuses(clips)) < len(list_tested_conditions(clips)):
        yield f"{report_data.primary_title} could not score every emotion."


def _describe_further_measures(report_data: IntensityReportData) -> Iterator[Inline]:
    if has_metric(report_data, "rank_correlation"):
        yield "For knobs with further levels, we also computed Kendall's τ and adjacent accuracies."
    if models := report_data.study.quality_models:
        yield (
            t"{cite_title(models[MOS])} predicted naturalness, and "
            t"{cite_title(models[SPEAKER_SIMILARITY])} measured speaker similarity."
        )
