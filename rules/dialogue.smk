rule create_cases:
    """Synthesize the lines of the templates that are missing from the test set."""
    input:
        unpack(force_outdated),
        weights=get_model_records(voice.weights for voice in dialogue.models),
        pythons=get_python_records(dialogue.models),
    output:
        created=intermediate("<dialogue_dir>/logs/created.json"),
    log:
        "<results_dir>/logs/dialogue/create.log",
    benchmark:
        "<results_dir>/benchmarks/dialogue/create.tsv"
    conda:
        "../envs/main.yaml"
    resources:
        gpu0=lambda w: count_gpus(dialogue.models),
        gpu=lambda w: count_gpus(dialogue.models),
    params:
        step=get_step("create_cases"),
        encoding=study.encoding,
        templates=lambda w: str(dialogue.templates.root),
        test_set=lambda w: str(dialogue.test_set_directory),
        voices=lambda w: {code: voice.get_job_settings() for code, voice in dialogue.voices.items()},
        seed=study.config.seed,
        mask_judge_key=dialogue.config.test_set is None,
        source_fingerprint=lambda w: dialogue.source_fingerprint,
        voice_fingerprints=lambda w: [voice.fingerprint for voice in dialogue.models],
    script:
        "../scripts/steps/create_cases.py"


rule play_cases:
    """Play every case. The job reserves all cores, so that no other job affects its timing."""
    input:
        unpack(force_outdated),
        created=["<dialogue_dir>/logs/created.json"] if dialogue.voices else [],
        recognizer=get_model_records([dialogue.agent_recognizer_weights]),
        voice=get_model_records([dialogue.agent_voice_weights]),
    # The case runs are not declared outputs, because Snakemake deletes those if a job is killed.
    output:
        played=intermediate("<dialogue_dir>/logs/played.json"),
    log:
        "<results_dir>/logs/dialogue/play.log",
    benchmark:
        "<results_dir>/benchmarks/dialogue/play.tsv"
    conda:
        "../envs/main.yaml"
    threads: ALL_CORES
    resources:
        gpu0=int(not dialogue.config.is_external),
        gpu=int(not dialogue.config.is_external),
        every_gpu=int(dialogue.config.server is not None),
    params:
        step=get_step("play_cases", voice_activity.LIBRARIES),
        encoding=study.encoding,
        config=lambda w: dialogue.config.to_dict(),
        test_set=lambda w: str(dialogue.test_set_directory),
        directory=lambda w: str(dialogue.directory),
        table=lambda w: str(dialogue.table_path),
        agent_fingerprint=lambda w: dialogue.agent_fingerprint,
        source_fingerprint=lambda w: dialogue.source_fingerprint,
    script:
        "../scripts/steps/play_cases.py"


rule evaluate_cases:
    """Measure each turn from the recordings, query the LLM judge, and check the criteria."""
    input:
        unpack(force_outdated),
        played="<dialogue_dir>/logs/played.json",
        recognizers=get_model_records(dialogue.reply_recognizer_weights),
    output:
        evaluation=intermediate("<dialogue_dir>/eval.json"),
    log:
        "<results_dir>/logs/dialogue/evaluate.log",
    benchmark:
        "<results_dir>/benchmarks/dialogue/evaluate.tsv"
    localrule: True
    conda:
        "../envs/main.yaml"
    threads: MODEL_THREADS
    params:
        step=get_step("evaluate_cases", GATE_LIBRARIES),
        encoding=study.encoding,
        config=lambda w: dialogue.config.to_dict(),
        test_set=lambda w: str(dialogue.test_set_directory),
        study=lambda w: study.name,
    script:
        "../scripts/steps/evaluate_cases.py"


rule report_dialogue:
    """Write dialogue_table.md, turns.csv and junit.xml, and plot each case run's timeline."""
    input:
        evaluation="<dialogue_dir>/eval.json",
    output:
        table="<results_dir>/dialogue_table.md",
        turns="<dialogue_dir>/turns.csv",
        junit="<dialogue_dir>/junit.xml",
    log:
        "<results_dir>/logs/dialogue/report.log",
    benchmark:
        "<results_dir>/benchmarks/dialogue/report.tsv"
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("report_dialogue"),
    script:
        "../scripts/steps/report_dialogue.py"
