"""The Markdown, HTML and LaTeX renderers, on the same documents."""

import math
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.markdown import convert_markdown_to_html
from ttsgauge.rendering.document import (
    BulletList,
    Code,
    ColumnGroup,
    Document,
    Emphasis,
    Image,
    MergedCell,
    Paragraph,
    Section,
    Strong,
    Table,
    Wrapped,
    render_plain_text,
)
from ttsgauge.rendering.formatting import MISSING, format_estimate
from ttsgauge.rendering.html import RowLimit, render_html
from ttsgauge.rendering.latex_table import ONE_COLUMN, render_latex_table
from ttsgauge.rendering.latex_text import escape_latex
from ttsgauge.rendering.markdown import render_markdown
from ttsgauge.stats.intervals import Estimate

MARKUP_NAME = "<b>a_*</b>\n| 1"
LATEX_SPECIAL_TEXT = r"[*50%_a&b \input{x} #$~^<>|--α"
ESTIMATE = Estimate(0.5, -0.1, 0.9, 3)
DOCUMENT = Document(
    t"Study: {MARKUP_NAME}",
    [
        Paragraph(t"{Strong(MARKUP_NAME)} has W < M in {np.int64(2)} of {Code('a_*')}: {0.25:.0%}"),
        Section(
            "Outer",
            [
                BulletList(["1. greeting", Emphasis("b")]),
                Section("Inner", [Image("figures/a.png", "a")]),
            ],
        ),
    ],
)
GROUPED_TABLE = Table(
    header=["System"],
    column_groups=[ColumnGroup("RA", [t"W<M", "Mean"]), ColumnGroup("Unused", [])],
    rows=[[Wrapped("a_b long", 4), MISSING, format_estimate(ESTIMATE)]],
    footer_rows=[["off", MergedCell(Emphasis("not run"), 2)]],
    caption=[t"At CER ≤ {0.2:g}."],
    notes=[t"95% intervals.", Strong("R&D")],
)


def test_markdown_escapes_text_and_keeps_literal_parts():
    name = r"&lt;b&gt;a\_\*&lt;/b&gt; \| 1"
    assert render_markdown(DOCUMENT) == (
        f"# Study: {name}\n\n**{name}** has W < M in 2 of `a_*`: 25%\n\n"
        "## Outer\n\n- 1\\. greeting\n- *b*\n\n### Inner\n\n![a](figures/a.png)\n"
    )


def test_html_escapes_text_and_literal_parts():
    assert render_html(DOCUMENT.blocks, resolve_image=lambda path: f"files/{path}") == (
        "<p><strong>&lt;b&gt;a_*&lt;/b&gt; | 1</strong> has W &lt; M in 2 of <code>a_*</code>: 25%"
        "</p>\n<h4>Outer</h4>\n<ul>\n<li>1. greeting</li>\n<li><em>b</em></li>\n</ul>\n"
        '<h4>Inner</h4>\n<p><a href="files/figures/a.png"><img src="files/figures/a.png" alt="a">'
        "</a></p>\n"
    )


def test_html_shows_alt_text_of_unresolved_image():
    assert render_html([Image("a.png", "<a>")], lambda _: "") == "<p>&lt;a&gt;</p>\n"


def test_markdown_flattens_column_groups_and_merged_cells():
    assert render_markdown(GROUPED_TABLE).splitlines() == [
        "At CER ≤ 0.2.",
        "",
        "| System | RA W<M | RA Mean |",
        "| --- | --- | --- |",
        "| a_b long | – | 0.50 [-0.10, 0.90] |",
        "| off | *not run* |  |",
        "",
        "95% intervals. **R&amp;D**",
    ]


def test_html_flattens_column_groups_and_spans_merged_cells():
    html = render_html([GROUPED_TABLE])
    assert re.findall("<th>(.*)</th>", html) == ["System", "RA W&lt;M", "RA Mean"]
    assert re.findall("<td(?:>| )(.*)</td>", html)[2:] == [
        '0.50 <span class="interval">[-0.10, 0.90]</span>',
        "off",
        'colspan="2"><em>not run</em>',
    ]
    assert html.startswith('<p class="caption">At CER ≤ 0.2.</p>')
    assert html.endswith('<p class="notes">95% intervals. <strong>R&amp;D</strong></p>\n')


def test_latex_renders_column_groups_and_merged_cells():
    table = replace(GROUPED_TABLE, column_groups=GROUPED_TABLE.column_groups[:1])
    lines = render_latex_table(table, ONE_COLUMN, "tab:a").splitlines()
    assert lines[lines.index(r"\toprule") + 1 : lines.index(r"\bottomrule")] == [
        r" & \multicolumn{2}{c}{RA} \\",
        r"\cmidrule{2-3}",
        r"System & W$<$M & Mean \\",
        r"\midrule",
        r"\eitwrap{\eitname}{\eitwrap{4em}{a\_b long}} & -- & "
        r"\eitlines{0.50\\{\scriptsize [$-$0.10, 0.90]}} \\",
        r"\midrule",
        r"\eitwrap{\eitname}{off} & "
        r"\multicolumn{2}{l}{\rlap{\eitwrap{\eitrest}{\textit{not run}}}} \\",
    ]
    assert r"\caption{At CER $\leq$ 0.2.}\label{tab:a}" in lines
    assert r"95\% intervals. \textbf{R\&D}" in lines[-2]


def test_html_truncates_table_at_row_limit():
    table = Table(["Name"], [[f"row {index}"] for index in range(5)])
    html = render_html([table], row_limit=RowLimit(3, "a.md"))
    assert re.findall(r"row \d", html) == ["row 0", "row 1", "row 2"]
    assert "The first 3 of 5 rows; a.md has them all." in html
    assert "The first" not in render_html([table], row_limit=RowLimit(5, "a.md"))


def test_html_first_cell_has_every_label_that_identifies_its_row():
    rows = [["a", '"sad"', "0.1"], ["a", "angry", "0.2"], ["b", "angry", "0.3"]]
    html = render_html([Table(["System", "Emotion", "Mean"], rows)])
    expected = ["Emotion", "&quot;sad&quot;", "angry", "angry"]
    assert re.findall('data-labels="(.*?)"', html) == expected
    assert re.findall('class="label">(.*?)<', html) == expected
    assert "label" not in render_html([Table(["System", "Emotion", "Mean"], rows[1:])])


def test_html_wraps_long_cells_without_counting_intervals():
    estimate = format_estimate(ESTIMATE._replace(n=10**12), with_count=True)
    html = render_html([Table(["A", "B"], [["x" * 29, estimate]])])
    assert re.findall("<td.*?>", html) == ['<td class="prose">', "<td>"]


@pytest.mark.parametrize(
    ("estimate", "options", "expected"),
    [
        (ESTIMATE, {"with_count": True}, "0.50 [-0.10, 0.90] n=3"),
        (ESTIMATE, {"with_interval": False}, "0.50"),
        (Estimate(-0.001, math.nan, math.nan, 1), {"with_count": True}, "0.00 n=1"),
        (Estimate(), {"with_count": True}, MISSING),
    ],
)
def test_format_estimate(estimate, options, expected):
    assert render_plain_text(format_estimate(estimate, **options)) == expected


def test_rejects_interpolation_that_is_not_inline_content():
    names = ["a"]
    with pytest.raises(TypeError, match=r"\{names\} is \['a'\]"):
        render_markdown(Paragraph(t"{names}"))


@given(st.text("a1 .)-+_*`|\\<>&;#![]~$\n", min_size=1, max_size=10).filter(str.strip))
@example("1. greeting")
@example("- a")
def test_markdown_parser_reads_back_same_text_from_list_and_cell(prefix):
    text = f"{prefix} x"
    document = Document(None, [BulletList([text]), Table(["header"], [[text]])])
    html = convert_markdown_to_html(render_markdown(document))
    expected = " ".join(text.split())
    assert list(map(unescape, re.findall("<(?:li|td)>([^<]*)</", html))) == [expected, expected]


@pytest.mark.slow
@given(st.text(st.sampled_from(LATEX_SPECIAL_TEXT + "中，{}\n") | st.characters(), max_size=20))
def test_escaped_latex_cannot_close_a_cell_or_group_or_run_a_command(text):
    escaped_text = escape_latex(text)
    stripped_text = re.sub(r"\\[^A-Za-z]", "", escaped_text)
    assert not set(stripped_text) & set("&%#\n")
    assert stripped_text.count("{") == stripped_text.count("}")
    assert r"\input" not in escaped_text
    assert re.sub(r"\\eitzh\{.*?\}", "", escaped_text).isascii()


def test_latex_keeps_chinese_and_writes_unsupported_characters_as_code_points():
    assert escape_latex("情感_v2 🙂") == r"\eitzh{情感}{qing gan}\allowbreak{}\_v2 (U+1F642)"


def test_latex_breaks_only_long_words_and_suppresses_ligatures():
    assert escape_latex("run_01 a--b 1–5", max_word_width=3) == r"run\_01 a-{}-b 1--5"
    assert escape_latex("run_00000001", max_word_width=3) == (
        r"run\_\allowbreak{}00000\allowbreak{}001"
    )
