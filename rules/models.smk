from dataclasses import asdict


rule fetch_weights:
    """Download or find a model, and record its revision and checksums."""
    input:
        unpack(force_outdated),
    output:
        record=intermediate("<results_dir>/models/{model}.json"),
    log:
        "<results_dir>/logs/models/{model}.log",
    benchmark:
        "<results_dir>/benchmarks/models/{model}.tsv"
    localrule: True
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("fetch_weights"),
        source=lambda w: asdict(study.weight_sources[w.model]),
        watch=lambda w: study.weight_sources[w.model].compute_stat_digest(),
    script:
        "../scripts/steps/fetch_weights.py"


rule locate_python:
    """Find the interpreter of a model's environment, which Snakemake has built."""
    output:
        python=intermediate("<results_dir>/environments/{environment}.txt"),
    log:
        "<results_dir>/logs/environments/{environment}.log",
    benchmark:
        "<results_dir>/benchmarks/environments/{environment}.tsv"
    localrule: True
    conda:
        lambda w: str(bundled.ENVIRONMENTS / f"{w.environment}.yaml")
    shell:
        'echo "$CONDA_PREFIX/bin/python" >{output.python:q} 2>{log:q}'
