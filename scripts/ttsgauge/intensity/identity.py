"""Test whether a system's sweeps of two emotions are distinct, swapped, or the same.

A classifier's logits do not transfer between voices, so clips are compared within one voice. The
gap of a pair of clips, requested as A and as B, is how much more the first favors A over B.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, count
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ttsgauge.core.labels import ALL_EMOTIONS, TIERS
from ttsgauge.intensity.array_table import ArrayTable, Table
from ttsgauge.intensity.clips import GROUP_COLUMNS, OK, get_logit_column
from ttsgauge.intensity.clusters import find_first_rows, identify_rows
from ttsgauge.intensity.statistics import build_summary_table, compute_outcomes, select_tested_clips
from ttsgauge.intensity.verdict import BASELINE_JUDGE, DEFAULT_JUDGE, MIN_CLUSTERS, PROTOCOL_JUDGE
from ttsgauge.stats.intervals import (
    Estimate,
    FloatArray,
    estimate_clustered_proportion,
    estimate_student_mean,
)

DISTINCT, SWAPPED, SAME, INCONCLUSIVE = "distinct", "swapped", "the same", "inconclusive"
# The margins are in logits, and benchmarks/identity.py measures their error rates.
# The classifier's errors repeat across a voice's sentences, so a small negative gap shows nothing.
# The margin of one voice shrinks with the square root of the voice count, down to the minimum.
SWAP_MARGIN, MIN_SWAP_MARGIN = 2.0, 0.5
# Sweeps are the same if every gap is within COPY_MARGIN, as for re-encoded copies, or if none
# differs from 0 at DIFFERENCE_CONFIDENCE and every gap is within the judge's equivalence margin.
# That is half of real actors' gap between angry and happy. Any other judge has RA's.
EQUIVALENCE_MARGINS = {DEFAULT_JUDGE: 3.0, PROTOCOL_JUDGE: 1.0}
COPY_MARGIN = 0.1
DIFFERENCE_CONFIDENCE = 0.99
_VOICE_COLUMNS = ["language", "speaker"]


class IdentityTest(NamedTuple):
    emotions: tuple[str, str]
    judge: str  # whose logits were compared, or ""
    result: str
    gaps: FloatArray  # of each pair of clips; empty if only the checksums were compared
    clusters: NDArray[np.int64]

    @property
    def is_confused(self) -> bool:
        return self.result in (SWAPPED, SAME)

    def describe_result(self) -> str:
        return f"the {' and '.join(self.emotions)} sweeps are {self.result}"


def _select_classifier_judge(clips: ArrayTable, judges: Sequence[str]) -> str:
    """Return the judge whose logits are tested: DEFAULT_JUDGE, else the first with any, else ""."""
    preferred_judges = sorted(judges, key=lambda judge: judge != DEFAULT_JUDGE)
    return next((judge for judge in preferred_judges if _list_logit_columns(clips, judge)), "")


def run_identity_tests(clips: Table, judges: Sequence[str]) -> list[IdentityTest]:
    """Test each two emotions of one system's `clips` that have logits, or identical audio."""
    if list(judges) == [BASELINE_JUDGE]:
        return []  # Loudness makes no claim about emotion.
    clips = ArrayTable.from_table(clips)
    judge = _select_classifier_judge(clips, judges)
    columns = _list_logit_columns(clips, judge)
    clips_by_emotion = dict(_iter_strongest_clips(clips))
    swept_columns = {get_logit_column(judge, emotion) for emotion in clips_by_emotion}
    tests = []
    for emotions in combinations(clips_by_emotion, 2):
        first_clips, second_clips = (clips_by_emotion[emotion] for emotion in emotions)
        test = IdentityTest(emotions, judge, INCONCLUSIVE, np.empty(0), np.empty(0, np.int64))
        emotion_columns = [get_logit_column(judge, emotion) for emotion in emotions]
        has_logits = set(emotion_columns) <= set(columns)
        if has_logits:
            # The two emotions' logits come first.
            ordered_columns = list(dict.fromkeys([*emotion_columns, *columns]))
            first, second = _pair_clips(first_clips, second_clips, ordered_columns)
            differences = np.array(
                [first[name] - second[name] for name in ordered_columns], float
            ).T
            clusters = first["group_id"]
            voice_count = len(np.unique(identify_rows(first, _VOICE_COLUMNS)))
            gaps = differences[:, 0] - differences[:, 1]
            result = classify_logits(differences, clusters, voice_count, judge)
            is_unswept = [column not in swept_columns for column in ordered_columns]
            if result == DISTINCT and _favors_third_emotion(differences, clusters, is_unswept):
                result = INCONCLUSIVE
            test = IdentityTest(emotions, judge, result, gaps, clusters)
        if _is_audio_identical(first_clips, second_clips):
            tests.append(test._replace(result=SAME))
        elif has_logits:
            tests.append(test)
    return tests


def classify_logits(
    differences: FloatArray, clusters: NDArray[np.int64], voice_count: int, judge: str
) -> str:
    """Return the result for `differences` in logits, A's clip minus B's, with a row for each pair.

    The first two columns are the logits of A and B, and the rest those of other emotions.
    """
    if len(np.unique(clusters)) < MIN_CLUSTERS:
        return INCONCLUSIVE
    contrasts = [first - second for first, second in combinations(differences.T, 2)]
    gaps = [estimate_student_mean(contrast, clusters) for contrast in contrasts]
    largest_gap = max(max(-gap.low, gap.high) for gap in gaps)
    if largest_gap < COPY_MARGIN:
        return SAME
    if gaps[0].high < -max(SWAP_MARGIN / np.sqrt(voice_count), MIN_SWAP_MARGIN):
        return SWAPPED
    wide_gaps = (
        estimate_student_mean(contrast, clusters, DIFFERENCE_CONFIDENCE) for contrast in contrasts
    )
    margin = EQUIVALENCE_MARGINS.get(judge, EQUIVALENCE_MARGINS[PROTOCOL_JUDGE])
    if largest_gap < margin and all(gap.low <= 0 <= gap.high for gap in wide_gaps):
        return SAME
    return DISTINCT if gaps[0].low > 0 else INCONCLUSIVE


def _favors_third_emotion(
    differences: FloatArray, clusters: NDArray[np.int64], is_candidate: list[bool]
) -> bool:
    """Return whether a column with `is_candidate` fits A's clips better than A's, or B's than B's.

    Joy that is listed as anger has a positive gap against sadness, but a larger one as happiness.
    """
    return any(
        estimate_student_mean(contrast, clusters).high < 0
        for other in differences.T[is_candidate]
        for contrast in (differences[:, 0] - other, other - differences[:, 1])
    )


def estimate_right_order(tests: Sequence[IdentityTest]) -> Estimate:
    """Estimate the proportion of the pairs of `tests` with a positive gap. A zero counts 0.5."""
    gaps = np.concatenate([test.gaps for test in tests])
    clusters = np.concatenate([test.clusters for test in tests])
    return estimate_clustered_proportion(compute_outcomes(gaps, 0), clusters)


def summarize_identity_tests(system: str, tests: Sequence[IdentityTest]) -> pd.DataFrame:
    """Return the summary rows `right_emotion` and `logit_gap_EMOTION`."""
    tests = [test for test in tests if len(test.gaps)]
    emotions = dict.fromkeys(emotion for test in tests for emotion in test.emotions)
    rows = []
    for emotion in (ALL_EMOTIONS, *emotions) if tests else ():
        emotion_tests = [test for test in tests if emotion in (ALL_EMOTIONS, *test.emotions)]
        proportion = estimate_right_order(emotion_tests)
        rows.append((system, emotion, tests[0].judge, "right_emotion", *proportion))
    for test in tests:
        gap = estimate_student_mean(test.gaps, test.clusters)
        for emotion, other_emotion in (test.emotions, test.emotions[::-1]):
            rows.append((system, emotion, test.judge, f"logit_gap_{other_emotion}", *gap))
    return build_summary_table(rows)


def _list_logit_columns(clips: ArrayTable, judge: str) -> list[str]:
    prefix = get_logit_column(judge, "")
    return [
        name for name in clips.columns if name.startswith(prefix) and pd.notna(clips[name]).any()
    ]


def _iter_strongest_clips(clips: ArrayTable) -> Iterator[tuple[str, ArrayTable]]:
    """Yield each emotion's passing clips at its highest tier, with `group_id` and `sha256`."""
    clips = select_tested_clips(clips)
    clips = clips[np.isin(clips["tier"], TIERS)]
    clips = clips.assign(
        group_id=identify_rows(clips, GROUP_COLUMNS), sha256=clips.get("sha256", "")
    )
    for emotion, group in clips.iter_groups("emotion"):
        highest_tier = max(set(group["tier"]), key=TIERS.index)
        yield emotion, group[(group["tier"] == highest_tier) & (group["status"] == OK)]


def _is_audio_identical(first_clips: ArrayTable, second_clips: ArrayTable) -> bool:
    """Return whether over half of either table's distinct audio is in the other."""
    first_checksums, second_checksums = (
        set(clips.dropna(subset="sha256")["sha256"]) - {""} for clips in (first_clips, second_clips)
    )
    shared_count = len(first_checksums & second_checksums)
    return 2 * shared_count > min(len(first_checksums), len(second_checksums))


def _pair_clips(
    first_clips: ArrayTable, second_clips: ArrayTable, columns: list[str]
) -> tuple[ArrayTable, ArrayTable]:
    """Pair the clips that have `columns` within each voice, and return both sides of the pairs.

    Clips of one sentence are paired first, and a voice's other clips in the order of `group_id`.
    """
    first, second = (_select_distinct_clips(side, columns) for side in (first_clips, second_clips))
    shared_ids = np.intersect1d(first["group_id"], second["group_id"])

    def list_keys(clips: ArrayTable) -> list[tuple[object, ...]]:
        is_shared = np.isin(clips["group_id"], shared_ids)
        keys = zip(*(clips[name] for name in _VOICE_COLUMNS), is_shared, strict=True)
        counters = defaultdict[object, Iterator[int]](count)
        return [(*key, next(counters[key])) for key in keys]

    index_by_key = {key: index for index, key in enumerate(list_keys(second))}
    second_indices = np.array([index_by_key.get(key, -1) for key in list_keys(first)], int)
    is_paired = second_indices >= 0
    return first[is_paired], second[second_indices[is_paired]]


def _select_distinct_clips(clips: ArrayTable, columns: list[str]) -> ArrayTable:
    """Return the clips that have `columns`, by `group_id`. A copy is not another observation."""
    clips = clips[np.argsort(clips["group_id"])]
    is_distinct = clips["sha256"] == ""
    is_distinct[find_first_rows(clips, "sha256")] = True
    has_columns = np.all([pd.notna(clips[name]) for name in columns], axis=0)
    return clips[np.flatnonzero(is_distinct & has_columns)]
