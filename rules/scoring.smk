from ttsgauge.quality.config import LIBRARIES as QUALITY_LIBRARIES


rule transcribe:
    """Transcribe a system's clips, and compute each one's CER."""
    input:
        audio="<results_dir>/systems/{system}/audio.csv",
        models=lambda w: get_model_records(spec.weights for spec in get_recognizers(w)),
        python=lambda w: get_python_records(get_recognizers(w)),
    output:
        transcripts=intermediate("<results_dir>/systems/{system}/transcripts.csv"),
    log:
        "<results_dir>/logs/systems/{system}/transcribe.log",
    benchmark:
        "<results_dir>/benchmarks/systems/{system}/transcribe.tsv"
    conda:
        "../envs/main.yaml"
    threads: MODEL_THREADS
    resources:
        gpu0=lambda w: count_gpus(get_recognizers(w)),
        gpu=lambda w: count_gpus(get_recognizers(w)),
    params:
        step=get_step("transcribe", GATE_LIBRARIES),
        recognizers=lambda w: [spec.to_dict() for spec in get_recognizers(w)],
        batch_size=intensity.config.gate.batch_size,
        watch=lambda w: [spec.compute_fingerprint() for spec in get_recognizers(w)],
    script:
        "../scripts/steps/transcribe.py"


rule judge_clips:
    """Score a system's clips with one judge."""
    input:
        audio="<results_dir>/systems/{system}/audio.csv",
        model=get_judge_model,
        scales=lambda w: get_scale_files(w.judge, get_system(w).languages),
    output:
        scores=intermediate("<results_dir>/systems/{system}/{judge}_scores.csv"),
    log:
        "<results_dir>/logs/systems/{system}/{judge}.log",
    benchmark:
        "<results_dir>/benchmarks/systems/{system}/{judge}.tsv"
    priority: get_judge_priority
    conda:
        "../envs/main.yaml"
    threads: count_scoring_threads
    resources:
        gpu0=count_judge_gpus,
        gpu=count_judge_gpus,
    params:
        step=get_judge_step("judge_clips"),
        settings=lambda w: intensity.get_judge_settings(w.judge),
    script:
        "../scripts/steps/judge_clips.py"


rule gate_clips:
    """Apply the CER limit, and give each of a system's clips its status and scores."""
    input:
        audio="<results_dir>/systems/{system}/audio.csv",
        transcripts=(
            ["<results_dir>/systems/{system}/transcripts.csv"] if intensity.recognizers else []
        ),
        scores=[
            f"<results_dir>/systems/{{system}}/{judge}_scores.csv" for judge in intensity.judges
        ],
    output:
        clips=intermediate("<results_dir>/systems/{system}/clips.csv"),
    log:
        "<results_dir>/logs/systems/{system}/gate.log",
    benchmark:
        "<results_dir>/benchmarks/systems/{system}/gate.tsv"
    priority: -1  # It would keep the next system's `transcribe` from getting its cores.
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("gate_clips"),
        judges=intensity.judges,
        primary_judge=intensity.config.primary_judge,
        max_cer=intensity.config.gate.max_cer,
    script:
        "../scripts/steps/gate_clips.py"


if intensity.quality:

    rule measure_quality:
        """Measure the predicted MOS, speaker similarity and acoustics of every system's clips."""
        input:
            system_clips=SYSTEM_CLIPS,
            audio=expand("<results_dir>/systems/{system}/audio.csv", system=intensity.systems),
            engines=expand(
                "<results_dir>/systems/{system}/engine.json", system=intensity.synthesized
            ),
            model=get_model_records([intensity.quality.get_weight_source()]),
        output:
            measures=intermediate("<results_dir>/quality/measures.csv"),
        log:
            "<results_dir>/logs/quality.log",
        benchmark:
            "<results_dir>/benchmarks/quality.tsv"
        conda:
            "../envs/main.yaml"
        threads: MODEL_THREADS
        resources:
            gpu0=int(intensity.quality.gpu),
            gpu=int(intensity.quality.gpu),
        params:
            step=get_step("measure_quality", QUALITY_LIBRARIES),
            gpu=intensity.quality.gpu,
        script:
            "../scripts/steps/measure_quality.py"
