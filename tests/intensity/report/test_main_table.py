"""The grid of verdicts and the main table, from clips whose scores are known."""

import math
from dataclasses import replace

import pytest

from tests.support.large_study import UNAVAILABLE_SYSTEM
from tests.support.markdown import parse_table
from tests.support.reports import build_clip_rows, build_report_data, build_scale
from ttsgauge.intensity.report.main_table import build_overview
from ttsgauge.intensity.report.table import build_table_document
from ttsgauge.rendering.document import Document
from ttsgauge.rendering.markdown import render_markdown


def render_overview(rows, scales, **overrides):
    report_data = build_report_data(rows, scales, **overrides)
    return render_markdown(Document(None, build_overview(report_data)))


def build_rows(system="a", **columns):
    """Return rows whose tiers are in order for angry, and reversed for sad."""
    rows = build_clip_rows(system, emotions=["angry"], cer=0.0, **columns)
    return rows + build_clip_rows(system, (2, 1, 0), emotions=["sad"], cer=0.0, **columns)


@pytest.mark.slow
def test_grid_has_each_verdict_and_defines_only_what_it_shows():
    rows = build_rows() + build_clip_rows("b", (2, 1, 0), emotions=["happy"], cer=0.0)
    text = render_overview(rows, [build_scale("graded")], unmeasured=[UNAVAILABLE_SYSTEM])
    assert text.splitlines()[:5] == [
        "| TTS system | Overall | angry | sad | happy |",
        "| --- | --- | --- | --- | --- |",
        "| a | **controls intensity** | **controls intensity** | judge not valid | – |",
        "| b | **reversed**‡ | – | – | **reversed**‡ |",
        "| Unreleased-TTS | *cannot be run* |  |  |  |",
    ]
    legend = text.split("\n\n")[1]
    for term in ("Controls intensity", "Reversed", "Judge not valid", "‡", "–"):
        assert term in legend
    assert "§" not in legend
    assert "No evidence" not in legend


@pytest.mark.slow
def test_main_table_has_nine_columns_and_expands_abbreviations():
    text = render_overview(build_rows(), [build_scale(name) for name in ("graded", "ra")])
    assert list(parse_table(text)[0]) == [
        *("System", "Verdict", "Graded mean", "RA W < M", "RA M < S", "RA W < S", "RA span"),
        *("Graded neutral end", "Pass rate W / M / S"),
    ]
    assert text.index("RA") == text.index("RA (Relative Attributes)")
    assert text.index("CER") == text.index("error rate (CER)") + len("error rate (")


@pytest.mark.slow
def test_each_cell_shows_whether_it_pools_an_emotion_that_failed_validation():
    text = render_overview(build_rows(), [build_scale("ra")])
    [row] = parse_table(text)
    assert row["RA mean"] == "1.00 [0.76, 1.00] n=36, without sad"
    for title in ("RA W < M", "RA M < S", "RA W < S"):
        assert row[title].startswith("0.50† [")
        assert row[title].endswith("n=24")
    assert row["RA span"].startswith("0.00† [")
    assert "RA failed validation for sad, which its mean and the verdict omit." in text
    assert "† Includes sad, for which RA failed validation" in text


@pytest.mark.slow
def test_mean_names_the_language_in_which_it_omits_an_emotion():
    rows = build_rows() + build_rows(language="zh", speaker="z")
    [row] = parse_table(render_overview(rows, [build_scale("ra"), build_scale("ra", "zh")]))
    assert row["RA mean"].startswith("0.67‡ [")
    assert row["RA mean"].endswith("n=108, without sad in English")


def test_cells_of_a_validated_judge_have_no_mark():
    rows = build_clip_rows("a", emotions=["angry"], cer=0.0)
    assert not set("†‡§") & set(render_overview(rows, [build_scale("ra")]))


@pytest.mark.slow
def test_low_pass_rate_is_marked_and_a_cell_names_the_emotion_that_it_lacks():
    rows = build_clip_rows("a", emotions=["angry", "happy"], cer=0.0)
    for row in rows[18:]:
        if row["tier"] == "strong":
            row.update(status="gated", reason="CER")
    text = render_overview(rows, [build_scale("ra")])
    [row] = parse_table(text)
    assert row["Pass rate W / M / S"] == "1.00 / 1.00 / 0.25§"
    assert row["RA W < M"].startswith("1.00‡")
    assert row["RA M < S"].startswith("1.00 [")
    assert row["RA M < S"].endswith("n=6, without happy")
    [grid_row] = parse_table(text, "TTS system")
    assert grid_row["happy"].endswith("§")
    assert "§" not in grid_row["angry"]


@pytest.mark.slow
def test_overview_keeps_the_warnings_and_names_the_languages():
    rows = build_rows() + build_rows("b", language="zh")
    rows += build_clip_rows("a", emotions=["fear"], graded=math.nan, ra=math.nan)
    rows = [row | {"ra": -row["ra"], "cer": math.nan} for row in rows]
    scales = [build_scale("graded"), build_scale("ra", level_match=False)]
    scales += [replace(scale, language="zh") for scale in scales]
    text = render_overview(rows, scales)
    warnings, _, cautions = text.partition("| System |")
    for expected in ("The gate was off", "not level-matched", "Not scored: fear"):
        assert expected in warnings
    assert "- For a, RA disagrees on angry." in cautions
    assert "In English: a. In Chinese: b." in cautions


@pytest.mark.slow
def test_columns_outside_the_main_table_follow_it():
    rows = build_rows()
    rows[0].update(status="gated", reason="CER")
    report_data = build_report_data(rows, [build_scale("graded"), build_scale("loudness")])
    sections = render_markdown(build_table_document(report_data)).split("\n## ")
    tables = {section.partition("\n")[0]: section for section in sections}
    assert parse_table(tables["Systems"])[0]["Control"] == "knob 0.25 / 0.5 / 1"
    graded_row, loudness_row = parse_table(tables["By judge"])
    assert graded_row["Mean, gated as wrong"].startswith(f"{34 / 72:.2f} ")
    assert loudness_row["Judge"] == "Loudness"
    assert parse_table(tables["By emotion"])[1]["Judge's validation"] == "**failed** (0.51)"
