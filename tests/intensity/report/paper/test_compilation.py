"""The files for a paper, compiled and measured in IEEEtran."""

import re
from dataclasses import replace

import pytest

from tests.support.large_study import build_large_report_data
from tests.support.paper import (
    build_esd_report_data,
    compile_paper,
    requires_latex,
    run_pdflatex,
    write_figures,
    write_paper_files,
)
from tests.support.reports import build_clip_rows, build_report_data, build_scale
from ttsgauge.intensity.report.cells import LOW_PASS_RATE_MARK
from ttsgauge.intensity.report.description import SystemDescription
from ttsgauge.intensity.report.paper.columns import (
    CONTROL_MARK,
    OUTRANKED_MARK,
    UNCORRECTED_MARK,
    Cell,
    Column,
    ColumnBuilder,
)
from ttsgauge.intensity.report.paper.notes import build_notes
from ttsgauge.intensity.report.paper.tables import build_column_table, build_wide_table
from ttsgauge.judges.registry import JUDGES
from ttsgauge.rendering.latex_table import ONE_COLUMN, TWO_COLUMNS, render_latex_table

pytestmark = [pytest.mark.slow, requires_latex]

SPECIAL_NAME = r"[*50%_a&b \input{x} #$~^<>|--α"
TABLE_FILES = ("eit_table.tex", "eit_table_wide.tex")


def count_note_lines(directory):
    """Return the number of printed lines of each table's notes, as TeX counts them."""
    for name in TABLE_FILES:
        latex = (directory / name).read_text()
        probe = r"\\par\\typeout{NOTE LINES \\the\\prevgraf}}"
        (directory / f"probe_{name}").write_text(re.sub(r"(?m)\\par\}$", probe, latex))
    inputs = "".join(rf"\input{{probe_{name}}}\clearpage" for name in TABLE_FILES)
    preamble = r"\documentclass[conference]{IEEEtran}\usepackage{booktabs}"
    (directory / "probe.tex").write_text(rf"{preamble}\begin{{document}}{inputs}\end{{document}}")
    output = run_pdflatex(directory, "probe")
    assert not re.findall("Overfull.*|.*too large.*", output)
    return list(map(int, re.findall(r"NOTE LINES (\d+)", output)))


def test_esd_study_compiles_with_exactly_its_references(tmp_path):
    # With the two disabled systems and the nine that cannot be run, the tables have 15 rows.
    measured_systems = ["ours (en)", "EmoSphere-TTS", "CosyVoice3 (zh)", "VALL-E X (zh)"]
    esd_report_data = build_esd_report_data(measured_systems)
    write_paper_files(esd_report_data, tmp_path)
    write_figures(esd_report_data, tmp_path)
    manuscript = (tmp_path / "eit_paper.tex").read_text()
    for mode in ("conference", "journal"):
        (tmp_path / "eit_paper.tex").write_text(manuscript.replace("[conference]", f"[{mode}]"))
        assert compile_paper(tmp_path) == []
    printed_keys = re.findall(r"\\bibitem\{(.*)\}", (tmp_path / "eit_paper.bbl").read_text())
    keys = re.findall(r"@\w+\{(.*),", (tmp_path / "eit_table.bib").read_text())
    assert sorted(keys) == sorted(printed_keys)
    assert max(count_note_lines(tmp_path)) <= 3

    table, wide_table = ((tmp_path / name).read_text() for name in TABLE_FILES)
    for latex in (table, wide_table):
        assert "resizebox" not in latex
        assert r"EmoSphere-TTS \cite{eit_cho2024emosphere}" in latex
        assert re.search(r"PromptTTS \\cite\{eit_guo2023prompttts\}.*91\.78\\%", latex)
        assert re.search(r"Chatterbox.*not run", latex)
        assert r"\textbf{ours (en)}" in latex
    assert all(title in wide_table for title in ("surprise", "Arousal", "Graded", "MOS", "Neutral"))
    summary = (tmp_path / "methods.tex").read_text()
    assert 130 <= len(summary.split()) <= 170
    assert all(name in summary for name in ("paraformer", "wagner", "esd", "stahl", "ge2e"))


def test_long_names_many_rows_and_every_mark_fit(tmp_path):
    builder = ColumnBuilder(build_large_report_data(system_count=5, emotion_count=7))
    layouts = [(build_column_table, ONE_COLUMN), (build_wide_table, TWO_COLUMNS)]
    all_marks = CONTROL_MARK + OUTRANKED_MARK + UNCORRECTED_MARK + LOW_PASS_RATE_MARK
    marked_column = Column("", "", {"a": Cell("1", all_marks, is_best=True)})
    columns = [builder.mean_column, *builder.protocol_columns, marked_column]
    for name, (build_table, layout) in zip(TABLE_FILES, layouts, strict=True):
        table = replace(
            build_table(builder), notes=build_notes(builder.report_data, columns, layout)
        )
        latex = render_latex_table(replace(table, rows=[*table.rows] * 8), layout, name)
        assert all(text in latex for text in (r"\ddagger", "sweep", "Bold", "continued"))
        (tmp_path / name).write_text(latex)
    line_counts = count_note_lines(tmp_path)
    assert len(line_counts) > 2
    assert max(line_counts) <= 3


def test_special_characters_compile_in_ieeetran_and_with_the_preamble_of_0_1_0(tmp_path):
    names = [SPECIAL_NAME, "情感模型，第二版_v2 🙂", "W" * 60]
    rows = [row for name in names for row in build_clip_rows(name, emotions=["angry"])]
    description = SystemDescription(control=SPECIAL_NAME, caveat=SPECIAL_NAME, is_highlighted=True)
    scales = list(map(build_scale, JUDGES))
    report_data = build_report_data(rows, scales, systems=dict.fromkeys(names, description))
    report_data = replace(report_data, study=replace(report_data.study, name=names[0] + names[1]))
    write_paper_files(report_data, tmp_path)
    write_figures(report_data, tmp_path)
    assert compile_paper(tmp_path) == []

    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "old.tex").write_text(rf"{preamble}\input{{eit_table}}\end{{document}}")
    assert "Overfull" not in run_pdflatex(tmp_path, "old")
