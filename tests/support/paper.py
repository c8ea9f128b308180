"""A study like config/esd.yaml with made-up scores, and compilation of the files for a paper."""

import math
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.support.reports import CORPUS, build_clip_rows, build_neutral_rows, build_scale
from ttsgauge import bundled
from ttsgauge.intensity.clip_statistics import build_calibration_lookup
from ttsgauge.intensity.config import load_intensity_config
from ttsgauge.intensity.report.config_description import describe_study
from ttsgauge.intensity.report.curves import compute_curve_points
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import SoftwareVersions
from ttsgauge.intensity.report.figure import plot_curve_points
from ttsgauge.intensity.report.paper.files import render_paper_files
from ttsgauge.intensity.report.quality_figure import plot_quality_points
from ttsgauge.intensity.report.quality_points import compute_quality_points
from ttsgauge.intensity.results import compute_results
from ttsgauge.quality.measures import MEASURES
from ttsgauge.rendering.plotting import write_figure

VERSIONS = SoftwareVersions("9.9", "", "3.99", "", packages={"opensmile": "2.7", "scipy": "1"})
FILE_NAMES = {
    "latex": "eit_table.tex",
    "wide_table": "eit_table_wide.tex",
    "bibliography": "eit_table.bib",
    "methods": "methods.md",
    "methods_latex": "methods.tex",
    "details_latex": "methods_details.tex",
    "paper": "eit_paper.tex",
}
HAS_LATEX = bool(shutil.which("pdflatex")) and not (
    subprocess.run(["kpsewhich", "IEEEtran.cls"], capture_output=True).returncode
)
requires_latex = pytest.mark.skipif(not HAS_LATEX, reason="needs pdflatex and IEEEtran")


def build_esd_report_data(measured_systems=None):
    """Describe config/esd.yaml. Group A's scores rise with the tier, and group B's do not."""
    config = load_intensity_config(yaml.safe_load((bundled.CONFIGS / "esd.yaml").read_bytes()))
    study, generator = describe_study(config, ["en", "zh"]), np.random.default_rng(0)
    if measured_systems:
        study = replace(study, systems={name: study.systems[name] for name in measured_systems})
    tables = []
    for index, (name, description) in enumerate(study.systems.items()):
        settings = config.systems[name]
        step = 2.0 / (1 + index // 2) if description.group == "A" else 0.1
        columns = {"language": settings.language, "speaker_reference": "neutral"}
        rows = build_clip_rows(name, (0.3, 0.3 + step, 0.3 + 2 * step), config.emotions, **columns)
        if description.engine == "vallex":
            rows = [row | {"tier": "single", "knob": math.nan} for row in rows[::3]]
        elif description.group == "B":
            wordings = (
                ("有点", "比较", "非常")
                if settings.language == "zh"
                else ("a bit", "quite", "very")
            )
            for row, wording in zip(rows, wordings * len(rows), strict=False):
                row |= {"knob": math.nan, "wording": wording}
        table = pd.DataFrame(rows + build_neutral_rows(name, **columns))
        table[list(MEASURES)] = generator.normal(0.8, 0.02, (len(table), len(MEASURES)))
        table["mos"] = generator.normal(4.2, 0.2, len(table)) - 0.1 * table["ra"]
        table[config.judges] += generator.normal(0, 0.7, (len(table), len(config.judges)))
        table.loc[generator.random(len(table)) < 0.05, "status"] = "gated"
        tables.append(table)
    scales = {
        (judge, language): _build_esd_scale(judge, language)
        for judge in config.judges
        for language in ("en", "zh")
    }
    results = compute_results(tables, scales, config.judges, config.primary_judge, 0)
    return IntensityReportData(results, scales, study)


def _build_esd_scale(judge, language):
    recipe = {"level_match": True, "trimming": "VAD"} if judge in ("ra", "graded") else {}
    scale = build_scale(judge, language, **recipe)
    return replace(
        scale,
        corpus=CORPUS | {"title": "ESD", "language": language},
        rankers_from=CORPUS | {"title": "CREMA-D"} if judge == "graded" else None,
        emotions=scale.emotions | {"surprise": scale.emotions["happy"]},
    )


def write_paper_files(report_data, directory):
    for name, text in render_paper_files(report_data, VERSIONS)._asdict().items():
        (directory / FILE_NAMES[name]).write_text(text)


def write_figures(report_data, directory):
    clips, scales, study = report_data.results.clips, report_data.scales, report_data.study
    highlighted = [name for name, system in study.systems.items() if system.is_highlighted]
    points = compute_curve_points(clips, study.primary_judge, build_calibration_lookup(scales), 0)
    figures = {"eit": plot_curve_points(points, scales, study, highlighted)}
    if study.quality_models:
        quality_points = compute_quality_points(clips, points)
        figures["eit_quality"] = plot_quality_points(
            points, quality_points, scales, study, highlighted
        )
    for stem, figure in figures.items():
        write_figure(figure, *(directory / f"figures/{stem}.{suffix}" for suffix in ("png", "pdf")))


def run_program(directory, *command):
    process = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, errors="replace", timeout=120
    )
    assert process.returncode == 0, process.stdout[-3000:]
    return process.stdout


def run_pdflatex(directory, name):
    return run_program(directory, "pdflatex", "-halt-on-error", "-interaction=nonstopmode", name)


def compile_paper(directory):
    """Run the documented commands on eit_paper.tex, and list the problems that they report."""
    run_pdflatex(directory, "eit_paper")
    output = run_program(directory, "bibtex", "eit_paper")
    run_pdflatex(directory, "eit_paper")
    output += run_pdflatex(directory, "eit_paper")
    return re.findall("(?m)^.*(?:Overfull|Warning|Missing character).*$", output)
