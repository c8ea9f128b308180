"""The verdicts on one system: overall, and for each emotion."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ttsgauge.core.credentials import mask_settings
from ttsgauge.core.errors import NOT_TRIED_PREFIX
from ttsgauge.core.labels import ALL_EMOTIONS, LANGUAGE_NAMES
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.clip_statistics import ClipStatistics
from ttsgauge.intensity.clips import FAILED, MISSING_FILE_REASON, OK, describe_missing_files
from ttsgauge.intensity.clusters import describe_shared_audio
from ttsgauge.intensity.identity import DISTINCT, IdentityTest
from ttsgauge.intensity.statistics import PAIRS, drop_neutral_clips, select_tested_clips
from ttsgauge.intensity.verdict import (
    ALL_FAILED,
    CHANCE,
    CONTROLS,
    DEFAULT_JUDGE,
    FINDINGS,
    INSUFFICIENT,
    MIN_PASS_RATE,
    NO_EVIDENCE,
    NO_KNOB,
    NOT_VALID,
    PROTOCOL_JUDGE,
    TESTED_VERDICTS,
    UNFINISHED,
    Evidence,
    Verdict,
    decide_emotion_verdicts,
    decide_verdict,
    is_contradicted,
    join_details,
)
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales.scale import Scales

_UNKNOWN_IDENTITY = "emotion identity is not established"
# How the overall verdict's detail names the emotions that have another verdict.
_EXCEPTION_PHRASES = {CONTROLS: "control is shown for", NO_EVIDENCE: "not shown for"}


class SystemVerdicts(NamedTuple):
    overall: Verdict
    by_emotion: dict[str, Verdict]
    evidence: Evidence  # that of the overall verdict


def decide_system_verdicts(
    statistics: ClipStatistics,
    system: str,
    judge: str,
    scales: Scales,
    identity_tests: Sequence[IdentityTest],
) -> SystemVerdicts:
    """Decide the verdicts on `system` by the primary `judge`. `scales` has every judge's."""
    clips = drop_neutral_clips(statistics.clips_by_system[system])
    tested_clips = select_tested_clips(clips)
    clips_by_emotion = dict(tested_clips.iter_groups("emotion"))
    valid_clips = drop_invalid_clips(clips, judge, scales)
    valid_statistics = statistics.restrict_clips(system, valid_clips, [judge], scales)
    evidence_by_emotion = {
        emotion: valid_statistics.get_evidence(system, emotion, judge)
        for emotion in clips_by_emotion
    }
    pooled_evidence = valid_statistics.get_evidence(system, ALL_EMOTIONS, judge)
    overall = _find_untestable_verdict(clips, judge, scales) or decide_verdict(pooled_evidence)
    by_emotion = decide_emotion_verdicts(evidence_by_emotion, overall)
    for emotion, emotion_clips in clips_by_emotion.items():
        if untestable_verdict := _find_untestable_verdict(emotion_clips, judge, scales):
            by_emotion[emotion] = untestable_verdict

    if is_cross_checked(judge, scales):
        contradicted_emotions = _list_contradicted_emotions(statistics, system, valid_clips, scales)
        overall = _withhold_if(overall, ALL_EMOTIONS in contradicted_emotions)
        by_emotion = {
            emotion: _withhold_if(verdict, emotion in contradicted_emotions)
            for emotion, verdict in by_emotion.items()
        }
    overall = _apply_overall_identity(overall, by_emotion, identity_tests)
    by_emotion = {
        emotion: _apply_emotion_identity(verdict, emotion, identity_tests)
        for emotion, verdict in by_emotion.items()
    }

    overall = _append_inversions(overall, valid_statistics, system, ALL_EMOTIONS, judge)
    overall = _append_details(
        overall, *_describe_exceptions(overall, by_emotion, evidence_by_emotion)
    )
    for emotion, emotion_clips in clips_by_emotion.items():
        if by_emotion[emotion].verdict in TESTED_VERDICTS:
            validation_details = _describe_validation(emotion_clips, judge, scales)
            verdict = _append_inversions(
                by_emotion[emotion], valid_statistics, system, emotion, judge
            )
            by_emotion[emotion] = _append_details(verdict, *validation_details)
    return SystemVerdicts(_prepend_input_faults(overall, clips), by_emotion, pooled_evidence)


def is_cross_checked(primary_judge: str, scales: Scales) -> bool:
    """Return whether DEFAULT_JUDGE can contradict a finding of `primary_judge`."""
    return primary_judge == PROTOCOL_JUDGE and any(judge == DEFAULT_JUDGE for judge, _ in scales)


def drop_invalid_clips(clips: ArrayTable, judge: str, scales: Scales) -> ArrayTable:
    """Drop the clips of each (language, emotion) for which `judge` failed validation."""
    return clips[_find_valid_clips(clips, judge, scales)]


def find_untried_clips(clips: ArrayTable) -> NDArray[np.bool]:
    """Return the mask of the clips that synthesis skipped."""
    return np.array([reason.startswith(NOT_TRIED_PREFIX) for reason in clips["reason"]], bool)


def _find_valid_clips(clips: ArrayTable, judge: str, scales: Scales) -> NDArray[np.bool]:
    conditions = list(zip(clips["language"], clips["emotion"], strict=True))
    invalid_conditions = {
        (language, emotion)
        for language, emotion in set(conditions)
        if (validity := scales[judge, language].get_validity(emotion)) and not validity.passed
    }
    return np.array([condition not in invalid_conditions for condition in conditions], bool)


def _find_untestable_verdict(clips: ArrayTable, judge: str, scales: Scales) -> Verdict | None:
    """Return the verdict on `clips` if it does not depend on their scores' order."""
    if (clips["status"] == FAILED).all():
        return Verdict(ALL_FAILED, mask_settings(str(pd.Series(clips["reason"]).mode()[0])))
    # Skipped clips lower the pass rates, which would misreport a crash as a lack of control.
    if untried_count := int(find_untried_clips(clips).sum()):
        return Verdict(UNFINISHED, f"{untried_count} of {len(clips)} clips were not tried")
    tested_clips = select_tested_clips(clips)
    if len(set(tested_clips["tier"])) == 1:
        return Verdict(NO_KNOB)
    is_valid = _find_valid_clips(tested_clips, judge, scales)
    valid_clips = tested_clips[is_valid]
    scores = valid_clips[judge][valid_clips["status"] == OK]
    is_unscored = len(scores) and pd.isna(scores).all()
    if len(valid_clips) < len(tested_clips) and (not valid_clips or is_unscored):
        emotions = ", ".join(dict.fromkeys(tested_clips["emotion"][~is_valid]))
        title = get_judge_class(judge).title
        return Verdict(NOT_VALID, f"{title} failed validation for {emotions}")
    if is_unscored:
        subject = "its emotions are" if len(set(valid_clips["emotion"])) > 1 else "the emotion is"
        return Verdict(INSUFFICIENT, f"{subject} not scored")
    return None


def _list_contradicted_emotions(
    statistics: ClipStatistics, system: str, valid_clips: ArrayTable, scales: Scales
) -> list[str]:
    """List the emotions, with ALL_EMOTIONS, in which DEFAULT_JUDGE contradicts PROTOCOL_JUDGE.

    They are compared on the emotions that both score, and for which neither failed validation.
    """
    judges = [PROTOCOL_JUDGE, DEFAULT_JUDGE]
    clips = drop_invalid_clips(valid_clips, DEFAULT_JUDGE, scales)
    shared_emotions = [
        emotion
        for emotion, group in clips.iter_groups("emotion")
        if len({pd.notna(group[judge]).any() for judge in judges}) == 1
    ]
    clips = clips[np.isin(clips["emotion"], shared_emotions)]
    shared_statistics = statistics.restrict_clips(system, clips, judges, scales)
    return [
        emotion
        for emotion in (ALL_EMOTIONS, *shared_emotions)
        if is_contradicted(
            *(shared_statistics.get_evidence(system, emotion, judge) for judge in judges)
        )
    ]


def _withhold_if(verdict: Verdict, has_contradiction: bool) -> Verdict:
    if not (has_contradiction and verdict.verdict in FINDINGS):
        return verdict
    title, other_title = (get_judge_class(name).title for name in (PROTOCOL_JUDGE, DEFAULT_JUDGE))
    finding = "control" if verdict.verdict == CONTROLS else "reversal"
    detail = f"{other_title} contradicts {title}'s finding of {finding}"
    return Verdict(NO_EVIDENCE, join_details(detail, verdict.detail))


def _apply_emotion_identity(
    verdict: Verdict, emotion: str, identity_tests: Sequence[IdentityTest]
) -> Verdict:
    """Withhold control of an `emotion` that is confused with another, and state its identity."""
    tests = [test for test in identity_tests if emotion in test.emotions]
    confusions = [test.describe_result() for test in tests if test.is_confused]
    if confusions and verdict.verdict in TESTED_VERDICTS:
        name = NO_EVIDENCE if verdict.verdict == CONTROLS else verdict.verdict
        return Verdict(name, join_details(*confusions, verdict.detail))
    if verdict.verdict in FINDINGS and not _is_identity_established(emotion, identity_tests):
        return _append_details(verdict, _UNKNOWN_IDENTITY)
    return verdict


def _apply_overall_identity(
    overall: Verdict, by_emotion: dict[str, Verdict], identity_tests: Sequence[IdentityTest]
) -> Verdict:
    """Withhold control that rests on confused emotions. `by_emotion` ignores identity."""
    emotions = [name for name, verdict in by_emotion.items() if verdict.verdict in TESTED_VERDICTS]
    ordered_emotions = [name for name in emotions if by_emotion[name].verdict == CONTROLS]
    # Two knobs that do nothing have the same sweeps too, which is no evidence against a third.
    supporting_emotions = ordered_emotions
    if overall.verdict == CONTROLS and not ordered_emotions:
        supporting_emotions = list(by_emotion)
    if confusions := [
        test.describe_result()
        for test in identity_tests
        if test.is_confused and not set(test.emotions).isdisjoint(supporting_emotions)
    ]:
        name = NO_EVIDENCE if overall.verdict == CONTROLS else overall.verdict
        return Verdict(name, join_details(*confusions, overall.detail))
    if overall.verdict not in FINDINGS:
        return overall
    emotions = emotions or list(by_emotion)
    unknown_emotions = [
        name for name in emotions if not _is_identity_established(name, identity_tests)
    ]
    if not unknown_emotions:
        return overall
    suffix = "" if unknown_emotions == emotions else f" for {', '.join(unknown_emotions)}"
    return _append_details(overall, _UNKNOWN_IDENTITY + suffix)


def _is_identity_established(emotion: str, identity_tests: Sequence[IdentityTest]) -> bool:
    """Return whether `emotion` was tested against another, and is distinct in every test."""
    tests = [test for test in identity_tests if len(test.gaps) or test.is_confused]
    return {test.result for test in tests if emotion in test.emotions} == {DISTINCT}


def _append_inversions(
    verdict: Verdict, statistics: ClipStatistics, system: str, emotion: str, judge: str
) -> Verdict:
    """Name each pair of tiers that is significantly reversed, although the mean shows control."""
    if verdict.verdict != CONTROLS:
        return verdict
    inversions = (
        f"{higher_tier} scores below {lower_tier}"
        for metric, (lower_tier, higher_tier) in PAIRS.items()
        if statistics.get_estimate(system, emotion, judge, metric).high < CHANCE
    )
    return _append_details(verdict, *inversions)


def _describe_exceptions(
    overall: Verdict, by_emotion: dict[str, Verdict], evidence_by_emotion: dict[str, Evidence]
) -> Iterator[str]:
    """Yield clauses that name the emotions for which the `overall` verdict does not hold."""
    emotions_by_phrase = defaultdict(list)
    for emotion, (verdict, _) in by_emotion.items():
        is_named = overall.verdict in TESTED_VERDICTS or (
            overall.verdict == INSUFFICIENT and verdict == NOT_VALID
        )
        if verdict == overall.verdict or not is_named:
            continue
        phrase = _EXCEPTION_PHRASES.get(verdict, f"{verdict} for")
        pass_rates = evidence_by_emotion[emotion].pass_rates.values()
        if verdict in (NO_EVIDENCE, INSUFFICIENT) and min(pass_rates, default=1) < MIN_PASS_RATE:
            phrase = "under half of a tier passes for"
        emotions_by_phrase[phrase].append(emotion)
    for phrase, emotions in emotions_by_phrase.items():
        yield f"{phrase} {', '.join(emotions)}"


def _describe_validation(clips: ArrayTable, judge: str, scales: Scales) -> Iterator[str]:
    """Yield a clause for each language of one emotion's `clips` with no passed validation."""
    title, emotion = get_judge_class(judge).title, clips["emotion"][0]
    languages = dict.fromkeys(clips["language"])
    for language in languages:
        validity = scales[judge, language].get_validity(emotion)
        condition = f"{emotion} in {LANGUAGE_NAMES[language]}" if len(languages) > 1 else emotion
        if validity is None:
            yield f"{title} has no validation for {condition}"
        elif not validity.passed:
            yield f"{title} failed validation for {condition}, which is left out"


def _append_details(verdict: Verdict, *details: str) -> Verdict:
    return Verdict(verdict.verdict, join_details(verdict.detail, *details))


def _prepend_input_faults(verdict: Verdict, clips: ArrayTable) -> Verdict:
    faults = describe_input_faults(clips)
    # The count of missing files replaces their common reason.
    detail = "" if faults and verdict.detail == MISSING_FILE_REASON else verdict.detail
    return Verdict(verdict.verdict, join_details(*faults, detail))


def describe_input_faults(clips: ArrayTable) -> list[str]:
    """Describe any missing files and duplicate audio in one system's `clips`."""
    # A clip that an engine did not write has the same reason, but no `file`.
    is_missing = clips["reason"] == MISSING_FILE_REASON
    faults = []
    if is_missing.any() and (missing_count := int((clips["file"][is_missing] != "").sum())):
        faults.append(describe_missing_files(missing_count, len(clips)))
    if shared_audio := describe_shared_audio(select_tested_clips(clips)):
        faults.append(shared_audio)
    return faults
