"""The section of eit_table.md with a table for each sweep."""

from ttsgauge.core.labels import ALL_EMOTIONS
from ttsgauge.intensity.report.cells import PASS_RATE_TITLE, format_pass_rates
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.sweeps import Sweep, correct_findings, list_sweeps
from ttsgauge.intensity.verdict import FAMILY_LEVEL
from ttsgauge.rendering.document import Inline, Paragraph, Section, Strong, Table
from ttsgauge.rendering.formatting import MISSING, format_estimate

_CORRECTION_CELLS: dict[bool | None, Inline] = {
    True: Strong("holds"),
    False: "fails",
    None: MISSING,
}


def build_sweep_section(report_data: IntensityReportData) -> Section | None:
    if not (sweeps := list_sweeps(report_data)):
        return None
    introduction = Paragraph(
        "Each verdict and interval is for its point alone. A finding that holds under Holm's "
        f"correction keeps the chance of any false finding in its sweep under {FAMILY_LEVEL:.0%}. "
        "The highest accuracy of a sweep is still biased upward."
    )
    tables = [_build_sweep_table(report_data, sweep) for sweep in sweeps]
    return Section("Sweeps of checkpoints and options", [introduction, *tables])


def _build_sweep_table(report_data: IntensityReportData, sweep: Sweep) -> Table:
    results, judge = report_data.results, report_data.primary_judge
    corrections = correct_findings(report_data, sweep)
    rows: list[list[Inline]] = [
        [
            point.label,
            results.get_verdict(system).verdict,
            _CORRECTION_CELLS[corrections.get(system)],
            format_estimate(report_data.get_verdict_accuracy(system), with_count=True),
            format_estimate(report_data.get_pooled_estimate(system, "span")),
            " / ".join(format_pass_rates(results.get_pass_rates(system, ALL_EMOTIONS, judge))),
        ]
        for system, point in sweep.points.items()
    ]
    title = report_data.primary_title
    header = ["Point", "Verdict", "Corrected", f"{title} mean", f"{title} span", PASS_RATE_TITLE]
    setting = next(iter(sweep.points.values())).setting
    return Table(header, rows, caption=[t"{Strong(sweep.title)}, by {setting}."])
