"""The quality columns, their summary and their report."""

import math

import numpy as np
import pandas as pd
import pytest

from tests.fakes.toy_tts import generate_harmonic_tone
from tests.support.reports import build_clip_rows, build_report_data, build_scale
from ttsgauge import UserError, load_results, score_clips
from ttsgauge.core.errors import ClipError
from ttsgauge.core.labels import TIERS
from ttsgauge.intensity.config import load_intensity_config
from ttsgauge.intensity.quality import compute_speaking_rate
from ttsgauge.intensity.quality_statistics import summarize_quality
from ttsgauge.intensity.report.quality import build_quality_section
from ttsgauge.quality.analyzer import QualityAnalyzer
from ttsgauge.quality.measures import MEASURES, QUALITY_COLUMNS
from ttsgauge.rendering.markdown import render_markdown

T_975_11 = 2.200985  # Student's 97.5th percentile at 11 degrees of freedom


def build_quality_rows(system="s", **columns):
    """MOS varies by sentence, and drops by 0.5 a tier. Half of the strong clips are gated."""
    rows = build_clip_rows(system, emotions=["angry", "sad"], speaker_reference="")
    for row in rows:
        index, tier_index = int(row["sentence"][1:]), TIERS.index(row["tier"])
        is_gated = row["tier"] == "strong" and index % 2
        row |= dict.fromkeys(MEASURES, math.nan) | {
            "mos": 3 + index / 10 - tier_index / 2,
            "cer": 0.8 if is_gated else 0.0,
            "status": "gated" if is_gated else "ok",
            "f0_level": 200 + tier_index * (20 if row["emotion"] == "angry" else -10),
        }
    return [row | columns for row in rows]


def summarize_rows(rows):
    summary = summarize_quality(pd.DataFrame(rows)).set_index(["emotion", "judge", "metric"])
    return lambda *key: tuple(summary.loc[key, ["value", "low", "high", "n", "clusters"]])


def test_means_include_gated_clips_and_cluster_by_sentence():
    get_estimate = summarize_rows(build_quality_rows())
    half_width = T_975_11 * np.std(np.arange(12) / 10, ddof=1) / math.sqrt(12)
    expected = (2.55, 2.55 - half_width, 2.55 + half_width)
    assert get_estimate("sad", "mos", "mean_strong") == pytest.approx((*expected, 12, 12))
    assert get_estimate("all", "mos", "mean_strong") == pytest.approx((*expected, 24, 12))
    assert get_estimate("all", "cer", "mean_strong")[0] == pytest.approx(0.4)


def test_difference_uses_only_complete_pairs():
    rows = build_quality_rows()
    rows[0]["mos"] = math.nan
    get_estimate = summarize_rows(rows)
    assert get_estimate("angry", "mos", "strong_minus_weak") == pytest.approx((-1, -1, -1, 11, 11))
    value, *_, count, _ = get_estimate("all", "speaking_rate", "strong_minus_weak")
    assert (math.isnan(value), count) == (True, 0)


def test_interval_of_a_mean_stays_within_the_measures_bounds():
    rows = build_quality_rows()
    rows[0]["cer"] = 1.2
    assert summarize_rows(rows)("angry", "cer", "mean_weak")[:2] == pytest.approx((0.1, 0))


@pytest.mark.slow
def test_section_gives_costs_pooled_and_acoustics_by_emotion():
    rows = [*build_quality_rows(), *build_quality_rows("flat", tier="single")[::3]]
    report_data = build_report_data(rows, [build_scale("ra")], quality_models={"mos": "Model X"})
    text = render_markdown(build_quality_section(report_data)).replace("\\", "")
    assert "| s | Predicted MOS | 3.55 [3.32, 3.78] | 3.05 [2.82, 3.28] | 2.55 " in text
    assert "| flat | Predicted MOS | 3.55 [3.32, 3.78] (one level) |" in text
    assert "| s | angry | +40 [40, 40] | – | – | – |" in text
    assert "| s | sad | -20 [-20, -20] | – | – | – |" in text
    assert "| s | sad | 200 / 190 / 180 | – | – | – |" in text
    assert "that Model X predicts" in text
    assert "No speaker similarity for s, flat" in text


@pytest.mark.slow
def test_no_rows_and_no_section_without_the_option():
    report_data = build_report_data(build_clip_rows("s", cer=0.0), [build_scale("ra")])
    assert set(report_data.results.summary["judge"]) == {"ra"}
    assert build_quality_section(report_data) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "text", "transcript", "expected"),
    [
        ("ok", "The lazy dog jumps.", "a lazy dog", 2.5),
        ("gated", "The lazy dog jumps.", "the lazy", 1.5),
        ("gated", "The lazy dog jumps.", "the " * 100, math.nan),
        ("gated", "The lazy dog jumps.", "", math.nan),
        ("ok", "", "", math.nan),
    ],
)
def test_speaking_rate_counts_what_was_said(status, text, transcript, expected):
    clip = {"status": status, "text": text, "transcript": transcript, "language": "en"}
    assert compute_speaking_rate(clip, 2.0) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("section", "is_enabled"),
    [(True, True), ({}, True), ({"gpu": False}, True), (False, False), ({"enabled": False}, False)],
)
def test_config_section(section, is_enabled):
    config = load_intensity_config({"study": "s", "quality": section})
    assert bool(config.get_quality()) == is_enabled


def test_rejects_an_unknown_speaker_model():
    with pytest.raises(UserError, match=r"quality\.speaker_model.*neither a directory"):
        load_intensity_config({"study": "s", "quality": {"speaker_model": "wavlm"}})


def score_tones(**options):
    """Each tier is 50 Hz higher, 6 dB louder and 0.1 s shorter. The last clip is a 20 ms click."""
    rows = [
        {"system": "s", "emotion": "angry", "tier": tier, "sentence": sentence, "text": "Go away."}
        | {"audio": (generate_harmonic_tone(pitch, gain, sentence, seconds=seconds), 16000)}
        for sentence in range(2)
        for tier, pitch, gain, seconds in zip(
            TIERS, (150, 200, 250), (0.1, 0.2, 0.4), (0.6, 0.5, 0.4), strict=True
        )
    ]
    rows[-1]["audio"] = (np.pad(generate_harmonic_tone(250, 0.9, 0, seconds=0.02), 3000), 16000)
    return score_clips(pd.DataFrame(rows), judges=["loudness"], asr=None, gpu=False, **options)


def assert_same_outcome(actual, expected):
    pd.testing.assert_frame_equal(actual.clips[expected.clips.columns], expected.clips)
    pd.testing.assert_frame_equal(actual.verdicts, expected.verdicts)
    judge_rows = actual.summary[~actual.summary["judge"].isin(MEASURES)]
    pd.testing.assert_frame_equal(judge_rows.reset_index(drop=True), expected.summary)


@pytest.mark.slow
def test_measures_signals_of_known_f0_rate_and_level(tmp_path):
    results = score_tones(quality=True)
    clips = results.clips
    assert list(clips["f0_level"][:3]) == pytest.approx([150, 200, 250], abs=1)
    assert list(clips["speaking_rate"][:3]) == pytest.approx([5, 6, 7.5], rel=0.02)
    assert list(clips["loudness_level"].diff()[1:3]) == pytest.approx([6, 6], abs=0.5)
    assert list(clips["speaker_reference"]) == [*["weak"] * 5, ""]
    assert clips[list(QUALITY_COLUMNS)].iloc[-1].dropna().index.tolist() == ["mos"]
    assert_same_outcome(results, score_tones())

    results.save_files(tmp_path)
    stored_results = load_results(tmp_path)
    pd.testing.assert_frame_equal(stored_results.clips, clips)
    pd.testing.assert_frame_equal(stored_results.summary, results.summary)
    assert "## What the knob costs" in (tmp_path / "eit_table.md").read_text()
    assert len(stored_results.draw_quality_figure().axes) == 2


@pytest.mark.slow
def test_failure_to_measure_changes_no_status_or_verdict(monkeypatch):
    def fail_every_clip(_analyzer):
        return lambda clips: [ClipError("cannot be decoded")] * len(clips)

    monkeypatch.setattr(QualityAnalyzer, "_load_model", fail_every_clip)
    results = score_tones(quality=True)
    assert results.clips[list(QUALITY_COLUMNS)].isna().all(axis=None)
    assert_same_outcome(results, score_tones())
