rule report_trial:
    """Report whether each system synthesized its trial sentence, with the ASR transcript."""
    input:
        system_clips=SYSTEM_CLIPS,
    output:
        clips="<results_dir>/clips.csv",
        outcomes="<results_dir>/trial.csv",
        page="<results_dir>/trial.md",
    log:
        "<results_dir>/logs/trial.log",
    benchmark:
        "<results_dir>/benchmarks/trial.tsv"
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("report_trial"),
    script:
        "../scripts/steps/report_trial.py"
