"""The details of the methods on the judges: their scales, preprocessing and validation."""

from collections.abc import Callable, Iterable, Iterator

import pandas as pd

from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.intensity.report.cells import format_corpus_name
from ttsgauge.intensity.report.data import IntensityReportData, ValidationStatus, get_judge_title
from ttsgauge.intensity.report.paper.citations import SPEECH_RANKING, cite_work
from ttsgauge.intensity.report.paper.phrases import group_by_description, join_with_and
from ttsgauge.intensity.statistics import select_tested_clips
from ttsgauge.intensity.verdict import PROTOCOL_JUDGE
from ttsgauge.judges.features import level
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales.scale import CorpusDescription
from ttsgauge.rendering.document import Inline, join_inline, render_plain_text

_STATUS_PHRASES = {
    ValidationStatus.PASSED: "passed validation on real graded speech",
    ValidationStatus.FAILED: "failed validation",
    ValidationStatus.UNVALIDATED: "had no validation",
}


def describe_judges(report_data: IntensityReportData) -> Iterator[Inline]:
    for judge in report_data.judges:
        yield t"{get_judge_title(judge)} is {report_data.get_judge_summary(judge)}."
    yield "Anchors are a judge's scores of real neutral and emotional speech, and set its unit."
    yield from _describe_per_language(report_data, report_data.judges, _describe_scale)
    if PROTOCOL_JUDGE in report_data.judges:
        source = cite_work(SPEECH_RANKING, with_authors=False)
        yield (
            t"Zhou et al. {source} fit RA on one speaker, with summed pair costs and, in their "
            t"code, min-max scaled features of unprocessed audio."
        )
    yield from _describe_level_matching(report_data)
    yield from _describe_per_language(
        report_data, [report_data.primary_judge], _describe_validation
    )


def _describe_per_language(
    report_data: IntensityReportData,
    judges: list[str],
    iter_clauses: Callable[[IntensityReportData, str, str, pd.DataFrame], Iterable[Inline]],
) -> Iterator[Inline]:
    """Yield a sentence for each group of judges and languages that have the same clauses.

    `iter_clauses` also takes a judge, a language code and that language's tested clips.
    """
    tested_clips = select_tested_clips(report_data.results.clips)
    sentences: dict[tuple[str, str], tuple[Inline, Inline, list[str]]] = {}
    for judge in judges:
        groups = group_by_description(
            {
                str(language): join_inline(
                    "; ", iter_clauses(report_data, judge, str(language), clips)
                )
                for language, clips in tested_clips.groupby("language", sort=False)
            }
        )
        for predicate, languages in groups:
            names = join_with_and(LANGUAGE_NAMES[language] for language in languages)
            prefix = t"For {names}, " if len(groups) > 1 else t""
            if text := render_plain_text(predicate):
                *_, titles = sentences.setdefault(
                    (render_plain_text(prefix), text), (prefix, predicate, [])
                )
                titles.append(get_judge_title(judge))
    for scope, predicate, titles in sentences.values():
        yield t"{scope}{join_with_and(titles)} {predicate}."


def _describe_scale(
    report_data: IntensityReportData, judge: str, language: str, clips: pd.DataFrame
) -> Iterator[Inline]:
    """Yield clauses on the fitting, anchors, direction and coverage of one scale."""
    scale, emotions = report_data.scales[judge, language], clips["emotion"].unique()
    scored_emotions = [emotion for emotion in emotions if scale.can_score(emotion)]
    anchored_emotions = [
        emotion for emotion in scored_emotions if not scale.get_calibration(emotion).no_span_reason
    ]

    def name_corpus(corpus: CorpusDescription | None) -> Inline:
        assert corpus
        return corpus["title"] if corpus["language"] == language else format_corpus_name(corpus)

    origin_clause = t"had no usable anchors in real speech"
    if anchored_emotions:
        origin_clause = t"had anchors in held-out clips of {name_corpus(scale.corpus)}"
        if anchored_emotions != scored_emotions:
            origin_clause += t" for {join_with_and(anchored_emotions)}"
    # The summary names the training corpus, but not its language.
    if (
        (corpus := scale.training_corpus)
        and corpus["language"] != language
        and get_judge_class(judge).needs_ranker
    ):
        origin_clause = t"had rankers from {name_corpus(corpus)}, and {origin_clause}"
    yield origin_clause
    if descending_emotions := [
        name for name in scored_emotions if scale.get_calibration(name).direction < 0
    ]:
        yield t"a lower score counted as stronger for {join_with_and(descending_emotions)}"
    if unscored_emotions := [emotion for emotion in emotions if emotion not in scored_emotions]:
        yield t"{join_with_and(unscored_emotions)} had no score"


def _describe_level_matching(report_data: IntensityReportData) -> Iterator[Inline]:
    def list_judges(recipe_key: str, value: object) -> list[str]:
        titles = (
            get_judge_title(judge)
            for (judge, _), scale in report_data.scales.items()
            if scale.recipe.get(recipe_key) == value
        )
        return list(dict.fromkeys(titles))

    if matched_judges := list_judges("level_match", True):
        yield (
            t"For {join_with_and(matched_judges)}, clips were trimmed and set to "
            t"{level.MATCHED_LEVEL_DB} dBFS RMS, with white noise "
            t"{level.NOISE_BELOW_SPEECH_DB} dB below."
        )
    # A scale of format version 2 has neither VAD trimming nor augmentation.
    if augmented_judges := list_judges("trimming", "VAD"):
        yield (
            t"For {join_with_and(augmented_judges)}, trimming used Silero VAD, and fitting "
            t"penalised any response to channel changes, such as EQ, noise or a codec."
        )
    if unmatched_judges := list_judges("level_match", False):
        titles = join_with_and(unmatched_judges)
        yield t"For {titles}, clips were not level-matched, so volume affects the scores."


def _describe_validation(
    report_data: IntensityReportData, judge: str, language: str, clips: pd.DataFrame
) -> Iterator[Inline]:
    """Yield a clause for each validation status that `judge` has in `language`."""
    scale = report_data.scales[judge, language]

    def format_emotion(emotion: str) -> Inline:
        if validity := scale.get_validity(emotion):
            return t"{emotion} (accuracy {validity.accuracy:.2f} on {validity.corpus})"
        return emotion

    subject = t""  # The first clause follows the judge's title.
    for status, phrase in _STATUS_PHRASES.items():
        if emotions := report_data.list_emotions_by_status(status, clips, judge):
            yield t"{subject}{phrase} for {join_with_and(map(format_emotion, emotions))}"
            subject = t"it "
