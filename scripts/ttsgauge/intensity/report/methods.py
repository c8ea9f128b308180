"""The methods of a run: a paragraph with citations, and the details apart."""

from ttsgauge.intensity.references import load_references
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import SoftwareVersions
from ttsgauge.intensity.report.paper import methods_clips, methods_judges, methods_statistics
from ttsgauge.intensity.report.paper.methods_summary import build_methods_summary
from ttsgauge.intensity.report.paper.phrases import join_with_and
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.rendering.document import (
    BulletList,
    Document,
    Emphasis,
    Inline,
    Paragraph,
    Section,
    join_inline,
)
from ttsgauge.rendering.latex import list_cited_keys, render_latex_inline


def build_methods_document(
    report_data: IntensityReportData, versions: SoftwareVersions
) -> Document:
    """Build the document of methods.md."""
    summary = build_methods_summary(report_data)
    details = [Paragraph(content) for content in build_methods_details(report_data, versions)]
    references = [load_references()[key] for key in list_cited_keys(render_latex_inline(summary))]
    entries = BulletList([reference.format_entry() for reference in references])
    blocks = [Section("Details", details), Section("References", [entries])]
    return Document(title=None, blocks=[Paragraph(summary), *blocks])


def build_methods_details(
    report_data: IntensityReportData, versions: SoftwareVersions
) -> list[Inline]:
    """Build a paragraph on each step that ran, with what the summary leaves out."""
    sentences_by_title: dict[str, list[Inline]] = {
        "Systems": list(methods_clips.describe_systems(report_data)),
        "Caveats": list(methods_clips.describe_caveats(report_data)),
        "Gate": list(methods_clips.describe_gate(report_data)),
        "Judges": list(methods_judges.describe_judges(report_data)),
        "Estimates": list(methods_statistics.describe_estimates(report_data)),
        "Verdicts": list(methods_statistics.describe_verdicts(report_data)),
        "Levels": list(methods_statistics.describe_levels(report_data)),
        "Quality": list(methods_statistics.describe_quality(report_data)),
        "Software": [_describe_software(report_data, versions)],
    }
    return [
        join_inline(" ", [Emphasis(f"{title}."), *sentences])
        for title, sentences in sentences_by_title.items()
        if sentences
    ]


def _describe_software(report_data: IntensityReportData, versions: SoftwareVersions) -> Inline:
    libraries = ["snakemake"]
    for judge in report_data.judges:
        libraries += get_judge_class(judge).libraries
    if any(title.startswith("Whisper") for title in report_data.study.recognizers.values()):
        libraries.append("openai-whisper")
    software = [f"ttsgauge {versions.ttsgauge}", f"Python {versions.python}"]
    software += [
        f"{name} {versions.packages[name]}"
        for name in dict.fromkeys(libraries)
        if name in versions.packages
    ]
    return t"{join_with_and(software)}."
