# Snakemake's own report includes marked inputs as well as outputs, so all the marks are here.
REPORT_INPUTS = {}
if study.validation.has_page:
    REPORT_INPUTS |= {
        "validity": report("<results_dir>/judge_validity.md", category="Judges"),
        "scales": SCALES,
    }
if intensity.has_table:
    REPORT_INPUTS |= {
        "clips": "<results_dir>/eit_clips.csv",
        "summary": report("<results_dir>/eit_summary.csv", category="Intensity"),
        "verdicts": "<results_dir>/eit_verdicts.csv",
        "verdicts_by_emotion": "<results_dir>/eit_verdicts_by_emotion.csv",
        "comparisons": "<results_dir>/eit_comparisons.csv",
        "levels": "<results_dir>/eit_levels.csv",
        "ranges": "<results_dir>/eit_ranges.csv",
        "scales": SCALES,
        "table": report("<results_dir>/eit_table.md", category="Intensity"),
        "png": report("<results_dir>/figures/eit.png", category="Intensity"),
        "pdf": report("<results_dir>/figures/eit.pdf", category="Intensity"),
        "points": "<results_dir>/figures/eit.csv",
        "sample_index": "<results_dir>/samples/index.csv",
        "latex": report("<results_dir>/eit_table.tex", category="Intensity"),
        "wide_table": report("<results_dir>/eit_table_wide.tex", category="Intensity"),
        "bibliography": report("<results_dir>/eit_table.bib", category="Intensity"),
        "methods_latex": report("<results_dir>/methods.tex", category="Intensity"),
        "details_latex": report("<results_dir>/methods_details.tex", category="Intensity"),
        "paper": "<results_dir>/eit_paper.tex",
        "methods": report("<results_dir>/methods.md", category="Intensity"),
        "provenance": report("<results_dir>/provenance.json", category="Provenance"),
    }
if intensity.quality:
    REPORT_INPUTS |= {
        "quality_png": report("<results_dir>/figures/eit_quality.png", category="Intensity"),
        "quality_pdf": report("<results_dir>/figures/eit_quality.pdf", category="Intensity"),
        "quality_points": "<results_dir>/figures/eit_quality.csv",
    }
if intensity.has_table and intensity.has_sweep:
    REPORT_INPUTS |= {
        "sweep_png": report("<results_dir>/figures/eit_sweep.png", category="Intensity"),
        "sweep_pdf": report("<results_dir>/figures/eit_sweep.pdf", category="Intensity"),
        "sweep_points": "<results_dir>/figures/eit_sweep.csv",
    }
if intensity.has_table and HAS_ANSWERS:
    REPORT_INPUTS |= {
        "listening_summary": "<results_dir>/listening_summary.csv",
        "listening_files": "<results_dir>/listening_files.csv",
    }
if latency:
    REPORT_INPUTS |= {
        "latency_summary": "<latency_dir>/summary.json",
        "latency_report": "<latency_dir>/report.md",
        "latency_table": report("<results_dir>/latency_table.md", category="Latency"),
        "distributions": report("<latency_dir>/figures/distributions.png", category="Latency"),
        "playback": report("<latency_dir>/figures/playback.png", category="Latency"),
    }
if study.publication.has_dialogue:
    REPORT_INPUTS |= {
        "evaluation": "<dialogue_dir>/eval.json",
        "dialogue_table": report("<results_dir>/dialogue_table.md", category="Dialogue"),
    }


if intensity.has_table:

    rule write_for_paper:
        """Write the LaTeX tables, the methods and their bibliography."""
        input:
            **RESULT_TABLES,
            scales=SCALES,
            provenance="<results_dir>/provenance.json",
        output:
            latex="<results_dir>/eit_table.tex",
            wide_table="<results_dir>/eit_table_wide.tex",
            bibliography="<results_dir>/eit_table.bib",
            methods="<results_dir>/methods.md",
            methods_latex="<results_dir>/methods.tex",
            details_latex="<results_dir>/methods_details.tex",
            paper="<results_dir>/eit_paper.tex",
        log:
            "<results_dir>/logs/paper.log",
        benchmark:
            "<results_dir>/benchmarks/paper.tsv"
        localrule: True
        conda:
            "../envs/main.yaml"
        params:
            step=get_step("write_for_paper", ("pylatexenc", "pypinyin")),
            study=lambda w: study.publication.study_description,
        script:
            "../scripts/steps/write_for_paper.py"


if study.publication.has_report:

    rule publish:
        """Write one HTML page with the results of every suite in the study."""
        input:
            **REPORT_INPUTS,
        output:
            page="<results_dir>/report.html",
        log:
            "<results_dir>/logs/publish.log",
        benchmark:
            "<results_dir>/benchmarks/publish.tsv"
        localrule: True
        conda:
            "../envs/main.yaml"
        params:
            step=get_step("publish", ("jinja2",)),
            study=lambda w: study.publication.study_description,
            emotions=lambda w: intensity.emotions,
            attachment_directory=lambda w: str(study.publication.attachment_directory),
            # `snakemake --report` shows these parameters too.
            config=lambda w: study.public_config,
            templates=study.publication.compute_template_digests(),
        script:
            "../scripts/steps/publish.py"
