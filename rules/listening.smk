from ttsgauge.intensity.listening import terms as listening_terms


rule listening_test:
    """Build the page on which listeners choose the stronger clip of each pair."""
    input:
        clips=get_listening_clips,
    output:
        # Not the directory, which Snakemake would delete with the user's files in it.
        page="<results_dir>/listening/index.html",
        record="<results_dir>/listening_test.json",
    log:
        "<results_dir>/logs/listening_test.log",
    benchmark:
        "<results_dir>/benchmarks/listening_test.tsv"
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("listening_test", listening_terms.LIBRARIES),
        settings=lambda w: study.listening.config.to_dict(),
        seed=study.config.seed,
        watch=lambda w: study.listening.compute_page_fingerprint(),
    script:
        "../scripts/steps/listening_test.py"


if study.listening.answer_files:

    rule score_answers:
        """Compute the listeners' accuracies, and their agreement with each judge."""
        input:
            clips="<results_dir>/eit_clips.csv",
            scales=SCALES,
        output:
            summary=intermediate("<results_dir>/listening_summary.csv"),
            files=intermediate("<results_dir>/listening_files.csv"),
            choices=intermediate("<results_dir>/listening_choices.csv"),
        log:
            "<results_dir>/logs/listening_answers.log",
        benchmark:
            "<results_dir>/benchmarks/listening_answers.tsv"
        localrule: True
        conda:
            "../envs/main.yaml"
        params:
            step=get_step("score_answers"),
            judges=intensity.judges,
            answer_directory=lambda w: study.listening.config.answers,
            key_directory=lambda w: study.listening.config.keys,
            watch=lambda w: study.listening.compute_answers_fingerprint(),
        script:
            "../scripts/steps/score_answers.py"
