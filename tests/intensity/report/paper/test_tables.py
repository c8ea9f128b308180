"""The LaTeX tables, from clips whose order is known."""

import math
import re

import pytest

from tests.support.reports import (
    build_clip_rows,
    build_neutral_rows,
    build_report_data,
    build_scale,
)
from ttsgauge.intensity.report.description import SweepDescription, SystemDescription
from ttsgauge.intensity.report.main_table import build_main_table
from ttsgauge.intensity.report.paper.columns import ColumnBuilder
from ttsgauge.intensity.report.paper.tables import build_column_table, build_wide_table
from ttsgauge.judges.registry import JUDGES, get_judge_class
from ttsgauge.rendering.document import render_plain_text
from ttsgauge.rendering.latex_table import ONE_COLUMN, TWO_COLUMNS, render_latex_table

ANGRY = ["angry"]
RISING, PEAKED, FLAT, FALLING = (0, 1, 2), (0, 3, 2), (1, 1, 1), (3, 2, 1)


def render_column_table(rows, scales, **overrides):
    builder = ColumnBuilder(build_report_data(rows, scales, **overrides))
    return render_latex_table(build_column_table(builder), ONE_COLUMN, "tab:a")


def render_wide_table(rows, scales, **overrides):
    builder = ColumnBuilder(build_report_data(rows, scales, **overrides))
    return render_latex_table(build_wide_table(builder), TWO_COLUMNS, "tab:a")


def simplify_latex(latex):
    """Remove the layout commands, and write bold as <text>."""
    text = re.sub(r"\\textbf\{(.*?)\}", r"<\1>", latex)
    for command, symbol in {"dagger": "†", "ddagger": "‡", "downarrow": "↓", "S": "§"}.items():
        text = re.sub(rf" ?\\{command}\b", symbol, text)
    return re.sub(r"\\eitwrap\{.*?\}|\\eitlines|\\eitmark|\\rlap|\\scriptsize |[{}$]", "", text)


def parse_row(latex, system):
    line = next(line for line in latex.splitlines() if f"{{{system}}}" in line)
    return simplify_latex(line.removesuffix(r" \\")).replace(r"\\", " ").split(" & ")


def get_notes(latex):
    return simplify_latex(latex.splitlines()[-2])


@pytest.mark.slow
def test_wide_table_has_each_estimate_and_marks_validation_status():
    rows = build_clip_rows("peaked", PEAKED, emotions=("angry", "happy", "sad", "surprise"))
    rows += build_clip_rows("falling", FALLING, emotions=ANGRY)
    rows = [row | {"ra": math.nan} if row["emotion"] == "surprise" else row for row in rows]
    rows += build_neutral_rows("peaked") + build_neutral_rows("falling")
    rows = [row | {"ra_as_surprise": math.nan} for row in rows]
    latex = render_wide_table(rows, [build_scale("ra")])

    _, _, mean, *cells = parse_row(latex, "peaked")
    assert mean.startswith("<0.67>* [")
    assert cells == [
        *("72", "0.67", "0.67", "0.67†"),
        *("<1.00>", "0.00", "<1.00>", "<0.50>", "3/3", "1.00/1.00/1.00"),
    ]
    # Wilson's upper limit for 0 of 12 is 0.24.
    assert parse_row(latex, "falling")[1:] == [
        *("reversed", "0.00↓ [0.00, 0.24]", "36", "0.00r", "--", "--"),
        *("0.00", "0.00", "0.00", "-0.50", "0/1", "1.00/1.00/1.00"),
    ]
    assert "Relative Attributes (RA)†‡" in simplify_latex(latex)
    notes = get_notes(latex)
    assert "†RA failed validation for sad, which Mean omits." in notes
    assert "‡RA has no validation for happy." in notes
    assert "rReversed." in notes
    assert r"character error rate \leq 0.2." in notes


@pytest.mark.slow
def test_primary_mean_omits_invalid_emotion_and_agrees_with_markdown():
    rows = build_clip_rows("a", emotions=ANGRY) + build_clip_rows("a", (2, 1, 0), emotions=["sad"])
    rows = [row | {"ra": {"weak": 0, "medium": 3, "strong": 2}[row["tier"]]} for row in rows]
    scales = [build_scale("graded"), build_scale("ra")]
    row = parse_row(render_column_table(rows, scales), "a")
    assert row[1:] == ["controls intensity", "1.00* [0.76, 1.00]", "1.00", "0.00", "1.00", "0.50"]

    table = build_main_table(build_report_data(rows, scales))
    cells = {
        render_plain_text(title): render_plain_text(cell)
        for title, cell in zip(table.header, table.rows[0], strict=True)
    }
    assert cells["Graded mean"] == "1.00 [0.76, 1.00] n=36, without sad"
    assert cells["Verdict"].endswith("judge not valid for sad)")
    assert (cells["RA M < S"][:4], cells["RA span"][:4]) == ("0.00", "0.50")


@pytest.mark.slow
def test_bold_and_marks_follow_verdicts_and_comparisons():
    rows = build_clip_rows("good", RISING, ANGRY) + build_clip_rows("flat", FLAT, ANGRY)
    # It has the largest span and a perfect order, on the ten of its 24 strong clips that pass.
    for speaker in "ab":
        broken_rows = build_clip_rows("broken", (0, 2, 4), ANGRY, speaker=speaker)
        rows += [
            row | {"status": "gated"} if row["tier"] == "strong" and index >= 15 else row
            for index, row in enumerate(broken_rows)
        ]
    systems = {"flat": SystemDescription(is_highlighted=True)}
    latex = render_column_table(rows, [build_scale("ra")], systems=systems)
    assert parse_row(latex, "good")[2:] == ["<1.00>* [0.76, 1.00]", *["<1.00>"] * 3, "<0.50>"]
    name, _, mean, *cells = parse_row(latex, "flat")
    assert (name, mean[:5], cells) == ("<flat>", "0.50↓", ["0.50", "0.50", "0.50", "0.00"])
    _, _, mean, *cells = parse_row(latex, "broken")
    assert (mean[:5], cells) == ("1.00§", ["1.00"] * 4)
    assert all(text in get_notes(latex) for text in ("*Control shown", "↓Below", "§", "Bold"))


@pytest.mark.slow
@pytest.mark.parametrize("scores", [[RISING], [FLAT, FALLING]])
def test_nothing_is_bold_without_a_rival_or_a_finding(scores):
    rows = [row for values in scores for row in build_clip_rows(str(values), values, ANGRY)]
    latex = render_column_table(rows, [build_scale("ra")])
    assert "textbf" not in latex
    assert "Bold" not in latex


@pytest.mark.slow
def test_two_tiers_do_not_win_the_mean_against_three():
    rows = [row for row in build_clip_rows("two", RISING, ANGRY) if row["tier"] != "medium"]
    three_rows = build_clip_rows("three", RISING, ANGRY)
    three_rows[1] |= {"ra": 9.0}
    latex = render_column_table(rows + three_rows, [build_scale("ra")])
    assert parse_row(latex, "two")[2:] == ["1.00* [0.76, 1.00]", "--", "--", "<1.00>", "<0.50>"]
    assert parse_row(latex, "three")[2].startswith("0.97*")


@pytest.mark.slow
def test_systems_with_different_emotions_have_no_best():
    rows = build_clip_rows("a", RISING, ANGRY) + build_clip_rows("b", (0, 2, 4), ["happy"])
    latex = render_column_table(rows, [build_scale("ra")])
    assert [parse_row(latex, system)[2][:5] for system in "ab"] == ["1.00*", "1.00*"]
    assert "textbf" not in latex


@pytest.mark.slow
def test_baseline_and_chance_values_are_not_bold():
    rows = build_clip_rows("a", RISING, ANGRY, ra=1.0) + build_clip_rows("b", FALLING, ANGRY)
    latex = render_wide_table(rows, [build_scale(judge) for judge in ("graded", "ra", "loudness")])
    assert parse_row(latex, "a")[2:9] == [
        "<1.00>* [0.76, 1.00]",
        "36",
        *["0.50"] * 3,
        "0.00",
        "1.00",
    ]


@pytest.mark.slow
def test_each_language_has_its_own_rows_and_best_values():
    rows = []
    for language, scores in (("en", (0, 2, 4)), ("zh", RISING)):
        rows += build_clip_rows(f"{language}-good", scores, ANGRY, language=language)
    for language in ("en", "zh"):
        rows += build_clip_rows(f"{language}-flat", FLAT, ANGRY, language=language)
    for row in rows[1:7:3]:
        row["ra"] = 9.0
    latex = render_column_table(rows, [build_scale("ra"), build_scale("ra", "zh")])
    expected_order = ["English", "en-good", "en-flat", "Chinese", "zh-good", "zh-flat"]
    assert re.findall(r"\{(English|Chinese|\w\w-\w+)\}", latex) == expected_order
    assert parse_row(latex, "en-good")[2].startswith("<0.94>*")
    assert parse_row(latex, "zh-good")[2].startswith("<1.00>*")
    assert "‡RA has no validation for Chinese." in get_notes(latex)


@pytest.mark.slow
def test_caption_warns_of_disabled_gate_and_level_matching():
    scales = [build_scale("graded", level_match=True), build_scale("ra", level_match=False)]
    latex = render_column_table(build_clip_rows("a", emotions=ANGRY), scales, recognizers={})
    assert "Intelligibility was not checked" in latex
    assert "not level-matched for RA" in latex
    assert "dagger" not in latex


@pytest.mark.slow
@pytest.mark.parametrize("primary_judge", JUDGES)
def test_any_judge_can_be_primary(primary_judge):
    rows = build_clip_rows("a", emotions=ANGRY)
    latex = render_wide_table(rows, list(map(build_scale, JUDGES)), primary_judge=primary_judge)
    header = latex[latex.index(r"\toprule") : latex.index(r"\midrule")]
    assert get_judge_class(primary_judge).title in header.split(" & ")[2]
    assert all(get_judge_class(judge).title in header for judge in JUDGES)


@pytest.mark.slow
def test_sweep_point_that_fails_the_correction_has_no_star():
    rows, systems = [], {}
    for step, rising_count in enumerate([6, 10, 12, 6]):
        name = f"step {step}"
        rows += build_clip_rows(name, RISING, ANGRY, cer=0.0)[: 3 * rising_count]
        rows += build_clip_rows(name, FALLING, ANGRY, cer=0.0)[3 * rising_count :]
        systems[name] = SystemDescription(entry="a", sweep=SweepDescription("x", name, "x", step))
    latex = render_column_table(rows, [build_scale("ra")], systems=systems)
    assert parse_row(latex, "step 1")[2].startswith("0.83s [")
    assert parse_row(latex, "step 2")[2].startswith("<1.00>* [")
    assert "sFails " in get_notes(latex)


@pytest.mark.slow
def test_table_names_the_sentence_minimum_and_an_unscored_emotion():
    rows = build_clip_rows("a", emotions=ANGRY)
    latex = render_column_table(rows, [build_scale("ra")])
    assert "A verdict needs" not in latex
    assert "does not score" not in latex

    rows = rows[:9] + build_clip_rows("a", emotions=["fear"], ra=math.nan)[:9]
    latex = render_column_table(rows, [build_scale("ra")])
    assert "A verdict needs 10 sentences." in latex
    assert "RA does not score fear." in get_notes(latex)
