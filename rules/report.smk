from pathlib import Path

from ttsgauge.intensity.layout import ResultPaths

HAS_ANSWERS = bool(study.listening.answer_files)
# By field of ResultPaths, for the rules that read all of the results.
RESULT_TABLES = {
    name: str(path)
    for name, path in vars(ResultPaths.from_directory(Path("<results_dir>"))).items()
}
QUALITY_FIGURES = [
    f"<results_dir>/figures/eit_quality.{suffix}" for suffix in ("png", "pdf", "csv")
]


rule summarise:
    """Concatenate every system's clips, and compute the statistics and verdicts."""
    input:
        system_clips=SYSTEM_CLIPS,
        quality="<results_dir>/quality/measures.csv" if intensity.quality else [],
        scales=SCALES,
    output:
        clips=intermediate("<results_dir>/eit_clips.csv"),
        summary=intermediate("<results_dir>/eit_summary.csv"),
        verdicts=intermediate("<results_dir>/eit_verdicts.csv"),
        verdicts_by_emotion=intermediate("<results_dir>/eit_verdicts_by_emotion.csv"),
        comparisons=intermediate("<results_dir>/eit_comparisons.csv"),
        levels=intermediate("<results_dir>/eit_levels.csv"),
        ranges=intermediate("<results_dir>/eit_ranges.csv"),
    log:
        "<results_dir>/logs/summarise.log",
    benchmark:
        "<results_dir>/benchmarks/summarise.tsv"
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("summarise"),
        judges=intensity.judges,
        primary_judge=study.config.primary_judge,
        unmeasured=lambda w: intensity.unmeasured,
        corpus_imitators=lambda w: intensity.list_corpus_imitators(),
        seed=study.config.seed,
    script:
        "../scripts/steps/summarise.py"


rule write_table:
    """Write the results table, with its notes."""
    input:
        **RESULT_TABLES,
        scales=SCALES,
        listening_summary="<results_dir>/listening_summary.csv" if HAS_ANSWERS else [],
        listening_files="<results_dir>/listening_files.csv" if HAS_ANSWERS else [],
    output:
        table="<results_dir>/eit_table.md",
    log:
        "<results_dir>/logs/table.log",
    benchmark:
        "<results_dir>/benchmarks/table.tsv"
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("write_table"),
        study=lambda w: study.publication.study_description,
    script:
        "../scripts/steps/write_table.py"


rule draw_figure:
    """Draw the primary judge's score against the knob, and quality against that score."""
    input:
        clips="<results_dir>/eit_clips.csv",
        scales=SCALES,
    output:
        png="<results_dir>/figures/eit.png",
        pdf="<results_dir>/figures/eit.pdf",
        points="<results_dir>/figures/eit.csv",
        quality=QUALITY_FIGURES if intensity.quality else [],
    log:
        "<results_dir>/logs/figure.log",
    benchmark:
        "<results_dir>/benchmarks/figure.tsv"
    priority: 2  # It is the longest of the jobs that follow `summarise`.
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("draw_figure"),
        study=lambda w: study.publication.study_description,
    script:
        "../scripts/steps/draw_figure.py"


if intensity.has_sweep:

    rule draw_sweep:
        """Draw the primary judge's results against the step of each sweep."""
        input:
            **RESULT_TABLES,
            scales=SCALES,
        output:
            png="<results_dir>/figures/eit_sweep.png",
            pdf="<results_dir>/figures/eit_sweep.pdf",
            points="<results_dir>/figures/eit_sweep.csv",
        log:
            "<results_dir>/logs/sweep_figure.log",
        benchmark:
            "<results_dir>/benchmarks/sweep_figure.tsv"
        localrule: True
        conda:
            "../envs/main.yaml"
        params:
            step=get_step("draw_sweep"),
            study=lambda w: study.publication.study_description,
        script:
            "../scripts/steps/draw_sweep.py"


rule copy_samples:
    """Copy one sentence per system and emotion, at each tier."""
    input:
        clips="<results_dir>/eit_clips.csv",
    output:
        # Not the directory, which Snakemake would delete with the user's files in it.
        sample_index="<results_dir>/samples/index.csv",
    log:
        "<results_dir>/logs/samples.log",
    benchmark:
        "<results_dir>/benchmarks/samples.tsv"
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("copy_samples"),
    script:
        "../scripts/steps/copy_samples.py"


rule record_provenance:
    """Record the versions, models, seeds and settings behind the results."""
    input:
        clips="<results_dir>/eit_clips.csv",
        models=get_model_records(study.weight_sources.values()),
        scales=SCALES,
        engines=expand("<results_dir>/systems/{system}/engine.json", system=intensity.synthesized),
    output:
        provenance="<results_dir>/provenance.json",
    log:
        "<results_dir>/logs/provenance.log",
    benchmark:
        "<results_dir>/benchmarks/provenance.tsv"
    priority: 1  # `write_for_paper` waits for it.
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("record_provenance"),
        config=lambda w: study.public_config,
        packaged_models=intensity.quality.list_distributions() if intensity.quality else [],
    script:
        "../scripts/steps/record_provenance.py"
