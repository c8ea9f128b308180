from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.support.intensity import (
    ANCHORED,
    FALLING,
    REAL_MEANS,
    RISING,
    build_calibrated_scale,
    build_clips,
    build_ra_scales,
)
from ttsgauge.intensity.report.cautions import format_verdict, list_cautions
from ttsgauge.intensity.report.data import IntensityReportData, ValidationStatus
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.report.supplementary_tables import build_comparison_section
from ttsgauge.intensity.results import IntensityResults, compute_results
from ttsgauge.intensity.statistics import summarize_clips
from ttsgauge.intensity.verdict import CONTROLS, decide_verdict
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.judges.scales.validity import Validity
from ttsgauge.rendering.markdown import render_markdown


def build_report_data(clips, judges=("ra", "loudness")):
    scales = build_ra_scales() | {("loudness", "en"): Scale("loudness", "en", {})}
    results = compute_results([clips.assign(text="")], scales, list(judges), "ra", seed=0)
    return IntensityReportData(results, scales, StudyDescription("test", list(judges), "ra"))


@pytest.mark.slow
def test_cautions_name_each_emotion():
    passing_validity, failing_validity = (
        Validity("c", 0.9, 0.8, 1, 60),
        Validity("c", 0.55, 0.4, 0.7, 60),
    )
    clips = pd.concat([build_clips([RISING] * 12, name) for name in REAL_MEANS], ignore_index=True)
    arousal_scores = clips["ra"].where(clips["emotion"] != "happy", -clips["ra"])
    clips = clips.assign(arousal=arousal_scores, loudness=-clips["ra"])
    judges = ["ra", "arousal", "loudness"]
    summary = summarize_clips(clips, judges, lambda *_: ANCHORED, 0)
    results = IntensityResults(clips, summary, *[pd.DataFrame()] * 5)
    scales = build_ra_scales(angry=passing_validity, sad=failing_validity)
    scales |= {(judge, "en"): Scale(judge, "en", {}) for judge in judges[1:]}
    report_data = IntensityReportData(results, scales, StudyDescription("test", judges, "ra"))
    assert list_cautions(report_data, "s") == ["Arousal disagrees on happy"]
    emotions_by_status = {
        status: report_data.list_emotions_by_status(status, clips) for status in ValidationStatus
    }
    assert list(emotions_by_status.values()) == [["angry"], ["sad"], ["happy"]]


@pytest.mark.slow
def test_loudness_baseline_uses_primary_judges_emotions():
    flat_clips = build_clips([RISING, FALLING] * 8).assign(loudness=0.0)
    louder_tables = [
        build_clips([RISING] * 16, emotion).eval("loudness = ra").assign(ra=np.nan)
        for emotion in ("fear", "calm")
    ]
    report_data = build_report_data(pd.concat([flat_clips, *louder_tables], ignore_index=True))
    assert decide_verdict(report_data.results.get_evidence("s", "all", "loudness")) == (
        CONTROLS,
        "",
    )
    assert format_verdict(report_data, "s") == (
        "no evidence of control",
        "insufficient data for fear, calm",
    )
    assert "the Loudness mean also covers fear, calm" in list_cautions(report_data, "s")


@pytest.mark.slow
def test_comparison_reports_no_difference_with_low_pass_rate():
    gated_clips = build_clips([RISING] * 12 + [(11, None, None)] * 20).assign(system="gated")
    clips = pd.concat([gated_clips, build_clips([FALLING] * 32)], ignore_index=True).assign(text="")
    report_data = build_report_data(clips, ["ra"])
    section = render_markdown(build_comparison_section(report_data))
    assert report_data.results.comparisons["low"][0] > 0
    assert "none: under half of a tier passes in gated" in section


@pytest.mark.slow
def test_channel_only_system_is_not_declared_higher():
    triples_by_system = {
        "real": [(11, 13, 15)] * 30,
        "treble": [(11, 11.2, 11.4)] * 30,
        "none": [RISING, FALLING] * 15,
        "noise": [(11.4, 11.2, 11)] * 30,
    }
    tables = [
        build_clips(triples).assign(system=system, text="")
        for system, triples in triples_by_system.items()
    ]
    scales = {("ra", "en"): build_calibrated_scale(angry=replace(ANCHORED, channel_response=1))}
    results = compute_results(tables, scales, ["ra"], "ra", seed=0)
    report_data = IntensityReportData(results, scales, StudyDescription("test", ["ra"], "ra"))
    section = render_markdown(build_comparison_section(report_data))
    assert section.count(" is higher") == section.count("real is higher") == 2
    assert section.count("none: treble is not shown to control intensity") == 2


@pytest.mark.slow
def test_secondary_judge_with_effect_under_its_channel_response_does_not_disagree():
    clips = build_clips([RISING, FALLING] * 15).assign(text="", arousal=[11, 11.2, 11.4] * 30)
    judges = ["ra", "arousal"]
    for channel_response, expected in ((1, []), (0.3, ["Arousal disagrees on angry"])):
        calibration = replace(ANCHORED, channel_response=channel_response)
        scales = {
            (judge, "en"): build_calibrated_scale(judge, angry=calibration) for judge in judges
        }
        results = compute_results([clips], scales, judges, "ra", seed=0)
        report_data = IntensityReportData(results, scales, StudyDescription("test", judges, "ra"))
        assert list_cautions(report_data, "s") == expected


def test_verdict_is_read_from_results_and_not_recomputed():
    report_data = build_report_data(build_clips([RISING] * 12), ["ra"])
    assert report_data.results.verdicts["verdict"][0] == "controls intensity"
    report_data.results.verdicts.loc[0, ["verdict", "detail"]] = ["unfinished", "stored"]
    assert format_verdict(report_data, "s") == ("unfinished", "stored")
