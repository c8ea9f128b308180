"""The text of each file for a paper, and of eit_paper.tex, which inputs the others."""

from collections.abc import Iterator, Mapping
from string import Template
from typing import NamedTuple

from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import SoftwareVersions
from ttsgauge.intensity.report.figure_captions import build_figure_captions
from ttsgauge.intensity.report.methods import build_methods_details, build_methods_document
from ttsgauge.intensity.report.paper.citations import render_bibliography
from ttsgauge.intensity.report.paper.columns import ColumnBuilder
from ttsgauge.intensity.report.paper.methods_summary import build_methods_summary
from ttsgauge.intensity.report.paper.tables import build_column_table, build_wide_table
from ttsgauge.rendering.latex import (
    list_cited_keys,
    list_macro_definitions,
    render_latex_inline,
    render_latex_paragraphs,
)
from ttsgauge.rendering.latex_table import ONE_COLUMN, TWO_COLUMNS, render_latex_table
from ttsgauge.rendering.markdown import render_markdown

_MANUSCRIPT = Template(r"""% Written by ttsgauge. To compile it, run this in its directory:
%   pdflatex eit_paper && bibtex eit_paper && pdflatex eit_paper && pdflatex eit_paper
\documentclass[conference]{IEEEtran}
\usepackage{booktabs,graphicx,cite,url}
\IfFileExists{c70gbsn.fd}{\usepackage{CJKutf8}}{}% Without it, Chinese is printed as pinyin.
$macros
\begin{document}
\title{$title}
\author{}
\maketitle
\input{eit_table}
\input{eit_table_wide}
$figures
\section{Methods}
\input{methods}

\section{Details}
\input{methods_details}

\bibliographystyle{IEEEtran}
\bibliography{eit_table}
\end{document}
""")


class PaperFiles(NamedTuple):
    """Each field is the name of an output of the rule write_for_paper."""

    latex: str
    wide_table: str
    bibliography: str
    methods: str
    methods_latex: str
    details_latex: str
    paper: str


def render_paper_files(report_data: IntensityReportData, versions: SoftwareVersions) -> PaperFiles:
    builder = ColumnBuilder(report_data)
    table = render_latex_table(build_column_table(builder), ONE_COLUMN, "tab:eit")
    wide_table = render_latex_table(build_wide_table(builder), TWO_COLUMNS, "tab:eit-wide")
    summary = render_latex_paragraphs([build_methods_summary(report_data)])
    return PaperFiles(
        latex=table,
        wide_table=wide_table,
        bibliography=render_bibliography(list_cited_keys(summary + table + wide_table)),
        methods=render_markdown(build_methods_document(report_data, versions)),
        methods_latex=summary,
        details_latex=render_latex_paragraphs(build_methods_details(report_data, versions)),
        paper=_render_manuscript(report_data.study.name, build_figure_captions(report_data)),
    )


def _render_manuscript(study_name: str, captions: Mapping[str, str]) -> str:
    title = render_latex_inline(t"Emotion Intensity Test: {study_name}")
    figures = "\n".join(_render_figures(captions))
    macros = "\n".join(list_macro_definitions(title + figures))
    return _MANUSCRIPT.substitute(title=title, figures=figures, macros=macros)


def _render_figures(captions: Mapping[str, str]) -> Iterator[str]:
    for stem, caption in captions.items():
        yield r"\begin{figure}[tp]"
        yield r"\centering"
        yield rf"\includegraphics[width=\columnwidth]{{figures/{stem}.pdf}}"
        yield rf"\caption{{{render_latex_inline(caption)}}}\label{{fig:{stem.replace('_', '-')}}}"
        yield r"\end{figure}"
