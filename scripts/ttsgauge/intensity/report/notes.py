"""The notes of eit_table.md: definitions, and the limits of each scale's and system's numbers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from ttsgauge.core.labels import ALL_EMOTIONS, LANGUAGE_NAMES
from ttsgauge.intensity import verdict
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.clips import FAILED, GATED, GROUP_COLUMNS, OK
from ttsgauge.intensity.clusters import describe_shared_audio, identify_rows
from ttsgauge.intensity.report.cells import format_corpus_name
from ttsgauge.intensity.report.data import IntensityReportData, get_judge_title
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.report.neutral_end import (
    describe_missing_anchors,
    describe_neutral_reference,
    iter_span_definitions,
)
from ttsgauge.intensity.statistics import drop_neutral_clips, select_tested_clips
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales.scale import Scale, Scales
from ttsgauge.rendering.document import Inline, Strong, join_inline
from ttsgauge.rendering.formatting import format_names_by_language

_GATE_OFF_WARNING = (
    t"{Strong('The gate was off.')} Unintelligible clips count; a pass is any readable clip."
)


def iter_warnings(report_data: IntensityReportData) -> Iterator[Inline]:
    """Yield the notes without which the main table misleads, using only the clips and scales."""
    clips = select_tested_clips(report_data.results.clips)
    if clips["cer"][clips["status"] == OK].isna().any():
        yield _GATE_OFF_WARNING
    if report_data.level_warning:
        yield Strong(report_data.level_warning)
    if unscored_emotions := report_data.list_unscored_emotions():
        yield _describe_unscored(unscored_emotions)


def iter_notes(report_data: IntensityReportData, has_listening_test: bool) -> Iterator[Inline]:
    yield from _iter_definitions(report_data)
    if not has_listening_test:
        yield "No listening test was run. Every figure here is an automatic judge's."
    if report_data.study.recognizers:
        yield _describe_gate(report_data.study)
    tested_clips = select_tested_clips(report_data.results.clips)
    for (judge, language), scale in report_data.scales.items():
        title = get_judge_title(judge)
        if report_data.is_multilingual:
            title += f" ({LANGUAGE_NAMES[language]})"
        emotions = list(tested_clips["emotion"][tested_clips["language"] == language].unique())
        summary = report_data.get_judge_summary(scale.judge)
        yield join_inline(" ", _describe_scale(title, summary, scale, emotions))
    yield from _iter_system_notes(report_data)
    yield from _iter_corpus_credits(report_data.scales)


def _iter_definitions(report_data: IntensityReportData) -> Iterator[Inline]:
    yield (
        "A pair has one speaker, sentence and emotion, and counts if both clips pass. A tie scores "
        "0.5. In an interval, each (speaker, sentence) group is one cluster."
    )
    is_baseline = report_data.primary_judge == verdict.BASELINE_JUDGE
    effect_rule = "" if is_baseline else ", an effect above the judge's channel response"
    yield (
        f"Control needs a mean of at least {verdict.MIN_ACCURACY} with an interval above "
        f"{verdict.CHANCE}, {verdict.MIN_CLUSTERS} groups{effect_rule}, and a pass rate of at "
        f"least {verdict.MIN_PASS_RATE} at every tier."
    )
    yield (
        "A judge passes validation if it meets those two accuracy limits on real speakers that it "
        "was not fitted on; see judge_validity.md."
    )
    if report_data.secondary_judges:
        yield (
            "Valid judges disagree if their findings differ, and neither's interval holds the "
            "other's value."
        )
    yield from iter_span_definitions()
    yield "Tiers are not comparable across systems. Compare accuracies and spans."


def _describe_gate(study: StudyDescription) -> Inline:
    recognizers = format_names_by_language(study.recognizers)
    return (
        t"A clip passes at CER ≤ {study.max_cer:g}, by {recognizers}, with no repeat, babble or "
        t"long noise."
    )


def _describe_unscored(emotions: Iterable[str]) -> Inline:
    warning = Strong(t"Not scored: {_join_names(emotions)}")
    return t"{warning}, which the judge's scale lacks and its accuracies omit."


def _join_names(names: Iterable[str]) -> Inline:
    return join_inline(", ", names)


def _describe_scale(
    title: str, summary: str, scale: Scale, emotions: list[str]
) -> Iterator[Inline]:
    """Yield the sentences on how `scale` was built, and how it treats the tested `emotions`."""
    judge_class = get_judge_class(scale.judge)
    calibrations = {name: scale.get_calibration(name) for name in emotions if scale.can_score(name)}
    yield t"{title}: {summary}."
    if scale.corpus:
        corpus = format_corpus_name(scale.corpus)
        is_anchored = any(not calibration.no_span_reason for calibration in calibrations.values())
        if judge_class.needs_ranker and is_anchored and scale.training_corpus == scale.corpus:
            yield t"Fitted and anchored on {corpus}."
        else:
            if judge_class.needs_ranker:
                yield t"Fitted on {format_corpus_name(scale.training_corpus)}."
            if is_anchored:
                yield t"Anchored on {corpus}."
        if excluded_clips := scale.corpus["left_out"]:
            yield f"Unusable corpus clips: {len(excluded_clips)}."
    if scale.recipe.get("level_match"):
        yield "Audio is level-matched."
    elif "level_match" in scale.recipe:
        yield Strong("Audio is not level-matched.")
    if unscored_emotions := [emotion for emotion in emotions if emotion not in calibrations]:
        yield _describe_unscored(unscored_emotions)

    descending_emotions, inverted_emotions = [], []
    emotions_by_reason = defaultdict(list)
    for emotion, calibration in calibrations.items():
        if calibration.direction < 0:
            descending_emotions.append(emotion)
        if calibration.direction * calibration.distance < 0:
            inverted_emotions.append(emotion)
        if calibration.no_span_reason:
            emotions_by_reason[calibration.no_span_reason].append(emotion)
    if descending_emotions:
        names = _join_names(descending_emotions)
        yield t"Lower counts as stronger for {names}, and higher for any other."
    if inverted_emotions:
        names = _join_names(inverted_emotions)
        yield t"Real speech scores below neutral for {names}: a rise is a negative span."
    for reason, affected_emotions in emotions_by_reason.items():
        yield describe_missing_anchors(affected_emotions, reason)
    if scale.judge == "arousal" and not scale.neutral_centroid:
        yield "No distance from neutral is given, since no real neutral clips anchor it."


def _iter_system_notes(report_data: IntensityReportData) -> Iterator[Inline]:
    emotions_by_system = {
        system: report_data.list_judged_emotions(system, report_data.primary_judge)
        for system in report_data.results.clips_by_system
    }
    all_emotions = set().union(*emotions_by_system.values())
    for system, emotions in emotions_by_system.items():
        caveat = report_data.study.get_system(system).caveat
        remarks: list[Inline] = [caveat] if caveat.strip() else []
        remarks += _describe_clip_faults(
            drop_neutral_clips(report_data.results.clips_by_system[system])
        )
        if emotions and set(emotions) != all_emotions:
            remarks.append(t"Its mean covers only {_join_names(emotions)}, unlike other systems'.")
        remarks += describe_neutral_reference(report_data, system)
        if _is_loudness_as_accurate(report_data, system):
            title = report_data.primary_title
            remarks.append(f"Loudness alone orders its tiers at least as well as {title}.")
        if remarks:
            yield t"{Strong(system)}: {join_inline(' ', remarks)}"


def _describe_clip_faults(clips: ArrayTable) -> Iterator[str]:
    """Yield a sentence for each of one system's rejected, unpaired and duplicated clips."""
    gated_count = int((clips["status"] == GATED).sum())
    failed_count = int((clips["status"] == FAILED).sum())
    if gated_count or failed_count:
        yield (
            f"{gated_count} gated and {failed_count} failed of {len(clips)} clips; "
            "see eit_clips.csv."
        )
    tested_clips = select_tested_clips(clips)
    if len(set(tested_clips["tier"])) > 1:
        sentence_ids = identify_rows(tested_clips, ["emotion", *GROUP_COLUMNS])
        if unpaired_count := int((np.bincount(sentence_ids) == 1).sum()):
            yield (
                "Clips with no other tier of the same speaker, sentence and emotion: "
                f"{unpaired_count}."
            )
        digests = defaultdict(list)
        for sentence_id, digest in zip(sentence_ids, tested_clips["sha256"], strict=True):
            if digest:
                digests[sentence_id].append(digest)
        if identical_count := sum(len(group) > len(set(group)) == 1 for group in digests.values()):
            yield f"Sentences whose audio is identical at every tier: {identical_count}."
    if describe_shared_audio(tested_clips):
        yield (
            "Byte-identical audio is listed under several speakers or sentences of one emotion. "
            "Those clips count, but their groups form one cluster in every interval; see the "
            "sha256 column of eit_clips.csv."
        )


def _is_loudness_as_accurate(report_data: IntensityReportData, system: str) -> bool:
    """Return whether `system` controls intensity, and loudness is at least as accurate."""
    if report_data.results.get_verdict(system).verdict != verdict.CONTROLS:
        return False
    baseline = report_data.get_baseline_statistics(system)
    if baseline is None:
        return False
    baseline_accuracy = baseline.get_estimate(
        system, ALL_EMOTIONS, verdict.BASELINE_JUDGE, "accuracy"
    )
    return baseline_accuracy.value >= report_data.get_verdict_accuracy(system).value


def _iter_corpus_credits(scales: Scales) -> Iterator[Inline]:
    credits = {
        (corpus["credit"], corpus["licence"])
        for scale in scales.values()
        for corpus in (scale.corpus, scale.rankers_from)
        if corpus and corpus["credit"]
    }
    for credit, license_text in sorted(credits):
        yield t"Corpus: {credit}. {license_text}."
