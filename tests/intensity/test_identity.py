import numpy as np
import pandas as pd
import pytest

from tests.support.intensity import (
    FALLING,
    RISING,
    append_duplicates,
    build_calibrated_scale,
    build_clips,
    build_hashed_clips,
    compute_system_results,
)
from ttsgauge.intensity.identity import DISTINCT, INCONCLUSIVE, SAME, SWAPPED, run_identity_tests
from ttsgauge.intensity.verdict import CONTROLS, NO_EVIDENCE

EMOTIONS = ("angry", "happy", "sad")
VOICE_OFFSETS = (9, -4, 2)  # This voice sounds angry to the classifier, whatever it expresses.


def build_sweep(label, spoken_emotion, logit=3.0, triples=(RISING,) * 24, judge="ra"):
    """Return clips listed as `label`, whose logit of `spoken_emotion` is raised by `logit`."""
    clips = build_clips(triples, label)
    generator = np.random.default_rng(EMOTIONS.index(label))
    for emotion, offset in zip(EMOTIONS, VOICE_OFFSETS, strict=True):
        mean = offset + logit * (emotion == spoken_emotion)
        clips[f"{judge}_logit_{emotion}"] = generator.normal(mean, 0.3, len(clips))
    return clips


def list_results(*tables, judges=("ra",)):
    clips = pd.concat(tables, ignore_index=True)
    return [test.result for test in run_identity_tests(clips, judges)]


@pytest.mark.parametrize("sentence_prefix", ["", "other "])
@pytest.mark.parametrize(
    ("spoken_emotions", "logit", "expected"),
    [
        (("angry", "happy"), 3, DISTINCT),
        (("happy", "angry"), 3, SWAPPED),
        (("happy", "happy"), 3, SAME),
        (("happy", "angry"), 0.4, INCONCLUSIVE),
        # The sweeps differ, though not between the two requested emotions' logits.
        (("sad", None), 3, INCONCLUSIVE),
    ],
)
def test_classifies_sweeps_of_one_voice(spoken_emotions, logit, expected, sentence_prefix):
    angry_clips = build_sweep("angry", spoken_emotions[0], logit)
    happy_clips = build_sweep("happy", spoken_emotions[1], logit)
    happy_clips["sentence"] = sentence_prefix + happy_clips["sentence"]
    assert list_results(angry_clips, happy_clips) == [expected]


def test_small_negative_gap_shows_swap_only_if_many_voices_share_it():
    tables = [build_sweep("angry", "happy", 0.7), build_sweep("happy", "angry", 0.7)]
    assert list_results(*tables) == [INCONCLUSIVE]
    assert list_results(*(table.assign(speaker=table["sentence"]) for table in tables)) == [SWAPPED]


def test_never_compares_two_voices():
    angry_clips = build_sweep("angry", "happy").assign(speaker="a")
    assert list_results(angry_clips, build_sweep("happy", "angry")) == [INCONCLUSIVE]


def test_pairs_by_sentence_despite_gated_clips_and_row_order():
    triples = [(11, 12, None)] * 3 + [RISING] * 21
    tables = [build_sweep("angry", "angry", triples=triples), build_sweep("happy", "happy")[::-1]]
    clips = pd.concat(tables, ignore_index=True)
    clips["ra_logit_angry"] += 100 * clips["sentence"].astype(int)
    (test,) = run_identity_tests(clips, ["ra"])
    assert list(test.gaps) == pytest.approx([6] * 21, abs=2.5)


def test_duplicates_do_not_count_toward_minimum_clusters():
    tables = [
        build_sweep(label, spoken_emotion, triples=[RISING] * 6).assign(
            sha256=[f"{label}{index}" for index in range(18)]
        )
        for label, spoken_emotion in (("angry", "happy"), ("happy", "angry"))
    ]
    assert list_results(*(append_duplicates(table, "speaker") for table in tables)) == [
        INCONCLUSIVE
    ]


def test_reencoded_copies_are_the_same():
    happy_clips = build_sweep("happy", "happy")
    copies = happy_clips.assign(emotion="angry").eval("ra_logit_angry = ra_logit_angry + 0.05")
    assert list_results(copies, happy_clips) == [SAME]


def test_identical_audio_needs_no_classifier_but_identical_weak_tiers_show_nothing():
    angry_clips, sad_clips = (build_hashed_clips([RISING] * 12, name) for name in ("angry", "sad"))
    assert list_results(angry_clips, sad_clips.assign(speaker="b")) == [SAME]
    assert list_results(angry_clips, sad_clips, judges=["loudness"]) == []
    sad_clips.loc[sad_clips["tier"] != "weak", "sha256"] += "sad"
    assert list_results(angry_clips, sad_clips) == []


def test_prefers_logits_of_graded():
    tables = [
        build_sweep(label, label).combine_first(build_sweep(label, other_label, judge="graded"))
        for label, other_label in (("angry", "happy"), ("happy", "angry"))
    ]
    assert list_results(*tables, judges=["ra", "graded"]) == [SWAPPED]
    assert list_results(*tables, judges=["ra"]) == [DISTINCT]


@pytest.mark.slow
def test_distinct_sweeps_keep_verdict_without_caution():
    results = compute_system_results(*(build_sweep(emotion, emotion) for emotion in EMOTIONS))
    assert results.get_verdict("s") == (CONTROLS, "")
    assert set(results.get_emotion_verdicts("s").values()) == {(CONTROLS, "")}
    assert results.get_estimate("s", "angry", "ra", "right_emotion")[::3] == (1, 48)
    gap = results.get_estimate("s", "sad", "ra", "logit_gap_happy")
    assert gap.value == pytest.approx(6, abs=0.4)


@pytest.mark.slow
@pytest.mark.parametrize(("happy_speech", "result"), [("angry", SWAPPED), ("happy", SAME)])
def test_confused_emotions_are_not_controlled(happy_speech, result):
    results = compute_system_results(
        build_sweep("angry", "happy"), build_sweep("happy", happy_speech), build_sweep("sad", "sad")
    )
    confusion = f"the angry and happy sweeps are {result}"
    assert results.get_verdict("s") == (NO_EVIDENCE, f"{confusion}; control is shown for sad")
    assert results.get_emotion_verdicts("s") == {
        "angry": (NO_EVIDENCE, confusion),
        "happy": (NO_EVIDENCE, confusion),
        "sad": (CONTROLS, ""),
    }


@pytest.mark.slow
def test_same_sweeps_of_ineffective_knobs_do_not_withhold_overall_verdict():
    tables = [
        build_sweep(emotion, None, triples=[RISING, FALLING] * 12) for emotion in ("happy", "sad")
    ]
    results = compute_system_results(build_sweep("angry", "angry"), *tables)
    assert results.get_verdict("s").verdict == CONTROLS
    assert results.get_verdict("s").detail.endswith("not shown for happy, sad")


@pytest.mark.parametrize("emotions", [["angry"], ["angry", "happy"]])
def test_keeps_verdict_where_identity_is_not_established(emotions):
    # With two emotions, the gap is slightly negative.
    tables = [build_sweep(label, EMOTIONS[label == "angry"], logit=0.4) for label in emotions]
    results = compute_system_results(*tables, scales=[build_calibrated_scale()])
    expected = (CONTROLS, "emotion identity is not established")
    assert results.get_verdict("s") == results.get_emotion_verdicts("s")["angry"] == expected


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("spoken_emotion", "expected"), [("angry", DISTINCT), ("happy", INCONCLUSIVE)]
)
def test_sweep_of_third_emotion_is_not_distinct(spoken_emotion, expected, order):
    tables = [build_sweep("angry", spoken_emotion), build_sweep("sad", "sad")]
    assert list_results(*tables[::order]) == [expected]


@pytest.mark.slow
def test_emotion_without_passing_clips_does_not_affect_identity_of_others():
    sad_clips = build_sweep("sad", "sad", triples=[(11, 12, None)] * 24)
    results = compute_system_results(
        build_sweep("angry", "angry"), build_sweep("happy", "happy"), sad_clips
    )
    assert results.get_emotion_verdicts("s")["angry"] == (CONTROLS, "")
