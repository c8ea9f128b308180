"""The gate, and the join of transcripts and scores to clips by ID."""

import math
from dataclasses import replace

import pandas as pd
import pytest

from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import TIERS
from ttsgauge.intensity.audio_table import is_outdated
from ttsgauge.intensity.clip_tables import AudioCheck, build_audio_table, compute_clip_id
from ttsgauge.intensity.clips import CLIP_ID, OK, Clip
from ttsgauge.intensity.gate import apply_gate
from ttsgauge.intensity.results import compute_results
from ttsgauge.io.result_tables import write_table
from ttsgauge.judges.scales.scale import Scale

CLIPS = [
    Clip("s", "angry", tier, "", str(index), "Hello.", "en", file=f"{index}_{tier}.wav")
    for index in range(12)
    for tier in TIERS
]


@pytest.fixture
def audio_table():
    return build_audio_table((clip, AudioCheck(OK, sha256=clip.file)) for clip in CLIPS)


@pytest.fixture
def tables(audio_table):
    """Scores that rise with the tier, and transcripts that fail the gate for the first clip."""
    ids = audio_table[[CLIP_ID]].assign(problem="")
    cers = [0.5] + [0.0] * (len(CLIPS) - 1)
    return {
        "transcripts": ids.assign(
            transcript=audio_table["file"],
            cer=cers,
            cer_plain=0.4,
            asr_pass="quick",
            audio_problem="",
        ),
        "scores": ids.assign(score=[float(TIERS.index(clip.tier)) for clip in CLIPS]),
    }


def apply_gate_to_tables(audio_table, tables):
    scores = {"loudness": tables["scores"]}
    return apply_gate(audio_table, tables["transcripts"], scores, "loudness", 0.15)


def test_audio_problem_gates_a_clip_and_plain_cer_does_not(audio_table, tables):
    tables["transcripts"].loc[:1, "audio_problem"] = "a repeat"
    clips = apply_gate_to_tables(audio_table, tables)[:3]
    assert list(clips["status"]) == ["gated", "gated", "ok"]
    assert list(clips["reason"]) == ["CER 0.500 is over 0.15", "a repeat", ""]
    assert list(clips["loudness"].isna()) == [True, True, False]
    assert list(clips["cer_plain"]) == [0.4] * 3


@pytest.mark.parametrize("table_name", ["transcripts", "scores"])
def test_reversed_rows_give_same_clips_and_verdict(audio_table, tables, table_name):
    expected = apply_gate_to_tables(audio_table, tables)
    tables[table_name] = tables[table_name][::-1].reset_index(drop=True)
    clips = apply_gate_to_tables(audio_table, tables)
    pd.testing.assert_frame_equal(clips, expected)
    assert list(clips["status"][:2]) == ["gated", "ok"]
    scales = {("loudness", "en"): Scale("loudness", "en", {})}
    results = compute_results([clips], scales, ["loudness"], "loudness", seed=0)
    assert results.get_verdict("s").verdict == "controls intensity"
    assert CLIP_ID not in results.clips


@pytest.mark.parametrize("table_name", ["transcripts", "scores"])
@pytest.mark.parametrize(
    ("corrupt_table", "message"),
    [
        (lambda table: table[1:], r"is missing the row for clip_id \w+ \(0_weak.wav\)"),
        (lambda table: pd.concat([table, table[:1]]), "has a duplicate row for clip_id"),
        (
            lambda table: pd.concat([table, table[:1].assign(clip_id="x")]),
            "has a row for the unknown clip_id 'x'",
        ),
        (lambda table: table.drop(columns=CLIP_ID), "has no clip_id column"),
    ],
    ids=["missing", "duplicate", "foreign", "no IDs"],
)
def test_rejects_table_without_exactly_one_row_per_clip(
    audio_table, tables, table_name, corrupt_table, message
):
    tables[table_name] = corrupt_table(tables[table_name])
    with pytest.raises(UserError, match=f"system 's'.*{table_name} table {message}.*run again"):
        apply_gate_to_tables(audio_table, tables)


def test_clip_id_depends_on_labels_and_audio_but_not_path():
    clip_id = compute_clip_id(CLIPS[0], "a")
    assert compute_clip_id(replace(CLIPS[0], file="moved.wav"), "a") == clip_id
    assert compute_clip_id(CLIPS[0], "b") != clip_id
    assert compute_clip_id(replace(CLIPS[0], system="t"), "a") != clip_id


def test_audio_table_without_ids_is_outdated(tmp_path, audio_table):
    path = tmp_path / "audio.csv"
    write_table(path, audio_table)
    assert not is_outdated(path)
    write_table(path, audio_table.drop(columns=CLIP_ID))
    assert is_outdated(path)


@pytest.mark.parametrize(
    ("primary_judge", "status", "loudness"), [("ra", "failed", math.nan), ("loudness", "ok", -20)]
)
def test_only_primary_judge_fails_a_clip(audio_table, primary_judge, status, loudness):
    ids = audio_table[[CLIP_ID]]
    scores = {
        "ra": ids.assign(score=math.nan, problem="too short"),
        "loudness": ids.assign(score=-20.0, problem=""),
    }
    clip = apply_gate(audio_table, None, scores, primary_judge, 0.15).iloc[0]
    assert (clip["status"], clip["loudness"]) == (status, pytest.approx(loudness, nan_ok=True))
    assert "too short" in clip["reason"]
