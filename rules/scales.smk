# With a validation corpus, validate_judge adds to this scale and writes the one in scales/.
INITIAL_SCALE = (
    "<results_dir>/validation/{judge}_{language}.unvalidated"
    if study.validation.corpus
    else "<results_dir>/scales/{judge}_{language}.json"
)


if intensity.has_corpus:

    rule index_corpus:
        """List the corpus's recordings, with their texts and splits."""
        input:
            unpack(force_outdated),
        output:
            corpus_index=intermediate("<results_dir>/corpus/index.csv"),
        log:
            "<results_dir>/logs/corpus/index.log",
        benchmark:
            "<results_dir>/benchmarks/corpus/index.tsv"
        localrule: True
        conda:
            "../envs/main.yaml"
        params:
            step=get_step("index_corpus"),
            encoding=study.encoding,
            corpus=lambda w: {
                "type": intensity.config.corpus.type,
                "path": intensity.config.corpus.path,
            },
            language=intensity.config.language,
            watch=lambda w: intensity.corpus_fingerprint,
        script:
            "../scripts/steps/index_corpus.py"


if intensity.fits_scales:

    rule fit_scale:
        """Fit a judge's rankers on the corpus, anchor them, and validate them on any levels."""
        input:
            unpack(force_outdated),
            corpus_index="<results_dir>/corpus/index.csv",
            model=get_judge_model,
        output:
            scale=intermediate(INITIAL_SCALE),
        log:
            "<results_dir>/logs/scales/{judge}_{language}.log",
        benchmark:
            "<results_dir>/benchmarks/scales/{judge}_{language}.tsv"
        conda:
            "../envs/main.yaml"
        threads: count_judge_threads
        resources:
            gpu0=count_judge_gpus,
            gpu=count_judge_gpus,
        params:
            step=get_judge_step("fit_scale"),
            settings=lambda w: intensity.get_judge_settings(w.judge),
            emotions=lambda w: intensity.emotions,
            corpus_type=intensity.config.corpus.type,
            watch=lambda w: [
                intensity.corpus_fingerprint,
                study.validation.shipped_scales_fingerprint,
            ],
        script:
            "../scripts/steps/fit_scale.py"

else:

    rule adopt_scale:
        """Select a judge's scale from the shipped ones, or from the configured directory."""
        input:
            unpack(force_outdated),
            model=get_judge_model,
        output:
            scale=intermediate(INITIAL_SCALE),
        log:
            "<results_dir>/logs/scales/{judge}_{language}.log",
        benchmark:
            "<results_dir>/benchmarks/scales/{judge}_{language}.tsv"
        localrule: True
        conda:
            "../envs/main.yaml"
        params:
            step=get_step("adopt_scale"),
            settings=lambda w: intensity.get_judge_settings(w.judge),
            directory=lambda w: str(intensity.scale_directory),
            watch=lambda w: [
                intensity.scales_fingerprint,
                study.validation.shipped_scales_fingerprint,
            ],
        script:
            "../scripts/steps/adopt_scale.py"
