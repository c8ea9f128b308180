if study.validation.corpus:

    rule validate_judge:
        """Test a judge on real graded speech, and store its validity in its scale."""
        input:
            unvalidated=INITIAL_SCALE,
            model=get_judge_model,
        output:
            scale=intermediate("<results_dir>/scales/{judge}_{language}.json"),
            clips="<results_dir>/validation/{judge}_{language}.csv",
        log:
            "<results_dir>/logs/validation/{judge}_{language}.log",
        benchmark:
            "<results_dir>/benchmarks/validation/{judge}_{language}.tsv"
        conda:
            "../envs/main.yaml"
        threads: count_judge_threads
        resources:
            gpu0=count_judge_gpus,
            gpu=count_judge_gpus,
        params:
            step=get_judge_step("validate_judge"),
            encoding=study.encoding,
            path=lambda w: study.validation.path,
            default_language=intensity.config.language,
            emotions=lambda w: intensity.emotions,
            settings=lambda w: intensity.get_judge_settings(w.judge),
            watch=lambda w: [
                study.validation.corpus_fingerprint,
                study.validation.shipped_scales_fingerprint,
            ],
        script:
            "../scripts/steps/validate_judge.py"


rule write_validity:
    """Write how well each judge orders real graded speech, from what the scales carry."""
    input:
        scales=SCALES,
    output:
        page="<results_dir>/judge_validity.md",
    log:
        "<results_dir>/logs/validity.log",
    benchmark:
        "<results_dir>/benchmarks/validity.tsv"
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("write_validity"),
        emotions=lambda w: intensity.emotions,
    script:
        "../scripts/steps/write_validity.py"
