from dataclasses import asdict

TIMED_TRANSCRIPTS = ["<latency_dir>/transcripts.csv"] if latency.recognizers else []


rule time_vendors:
    """Time every request. It claims all cores, so that no other job runs beside it."""
    input:
        unpack(force_outdated),
        weights=get_model_records(vendor.weights for vendor in latency.vendors),
        pythons=get_python_records(latency.vendors),
    # The requests are not an output, which Snakemake would delete if the job were killed.
    output:
        run=intermediate("<latency_dir>/run.json"),
    log:
        "<results_dir>/logs/latency/time.log",
    benchmark:
        "<results_dir>/benchmarks/latency/time.tsv"
    conda:
        "../envs/main.yaml"
    threads: ALL_CORES
    resources:
        gpu0=lambda w: count_gpus(latency.vendors),
        gpu=lambda w: count_gpus(latency.vendors),
    params:
        step=get_step("time_vendors"),
        vendors=lambda w: {vendor.name: vendor.get_job_settings() for vendor in latency.vendors},
        texts=lambda w: list(map(asdict, latency.texts)),
        plan=asdict(latency.plan),
        seed=study.config.seed,
        table=lambda w: str(study.results / "latency_table.md"),
        watch=lambda w: [vendor.fingerprint for vendor in latency.vendors],
    script:
        "../scripts/steps/time_vendors.py"


rule transcribe_timed:
    """Transcribe the timed audio, and measure each clip's CER."""
    input:
        run="<latency_dir>/run.json",
        weights=get_model_records(spec.weights for spec in latency.recognizers),
        pythons=get_python_records(latency.recognizers),
    output:
        transcripts=intermediate("<latency_dir>/transcripts.csv"),
    log:
        "<results_dir>/logs/latency/transcribe.log",
    benchmark:
        "<results_dir>/benchmarks/latency/transcribe.tsv"
    conda:
        "../envs/main.yaml"
    threads: MODEL_THREADS
    resources:
        gpu0=lambda w: count_gpus(latency.recognizers),
        gpu=lambda w: count_gpus(latency.recognizers),
    params:
        step=get_step("transcribe_timed", GATE_LIBRARIES),
        speech_vendors=lambda w: latency.speech_vendor_names,
        recognizers=lambda w: [spec.to_dict() for spec in latency.recognizers],
        batch_size=study.config.gate.batch_size,
        watch=lambda w: [spec.compute_fingerprint() for spec in latency.recognizers],
    script:
        "../scripts/steps/transcribe_timed.py"


rule summarise_latency:
    """Compute the percentiles, and fit each engine's costs."""
    input:
        run="<latency_dir>/run.json",
        transcripts=TIMED_TRANSCRIPTS,
    output:
        summary=intermediate("<latency_dir>/summary.json"),
    log:
        "<results_dir>/logs/latency/summarise.log",
    benchmark:
        "<results_dir>/benchmarks/latency/summarise.tsv"
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("summarise_latency"),
        setup=lambda w: asdict(latency.setup),
        speech_vendors=lambda w: latency.speech_vendor_names,
    script:
        "../scripts/steps/summarise_latency.py"


rule draw_latency:
    """Draw the distributions, and chunk arrival against playback."""
    input:
        run="<latency_dir>/run.json",
        transcripts=TIMED_TRANSCRIPTS,
        summary="<latency_dir>/summary.json",
    output:
        distributions=multiext("<latency_dir>/figures/distributions", ".png", ".pdf"),
        playback=multiext("<latency_dir>/figures/playback", ".png", ".pdf"),
    log:
        "<results_dir>/logs/latency/figures.log",
    benchmark:
        "<results_dir>/benchmarks/latency/figures.tsv"
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("draw_latency"),
        vendors=lambda w: [vendor.name for vendor in latency.vendors],
        speech_vendors=lambda w: latency.speech_vendor_names,
        max_cer=study.config.gate.max_cer,
    script:
        "../scripts/steps/draw_latency.py"


rule report_latency:
    """Write the latency table for the paper, and the full report."""
    input:
        summary="<latency_dir>/summary.json",
        figures=rules.draw_latency.output,
    output:
        table="<results_dir>/latency_table.md",
        report="<latency_dir>/report.md",
    log:
        "<results_dir>/logs/latency/report.log",
    benchmark:
        "<results_dir>/benchmarks/latency/report.tsv"
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("report_latency"),
    script:
        "../scripts/steps/report_latency.py"
