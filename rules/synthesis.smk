# With shards, a synthesis job's files carry its number.
SHARD = ".{shard}" if intensity.shard_size else ""


rule synthesize:
    """Synthesize the missing clips of a system, or of one shard of it."""
    input:
        unpack(force_outdated),
        corpus_index=lambda w: (
            ["<results_dir>/corpus/index.csv"] if get_system(w).uses_corpus else []
        ),
        model=lambda w: get_model_records([get_system(w).weights]),
        python=lambda w: get_python_records([get_system(w)]),
    output:
        audio=intermediate(f"<results_dir>/systems/{{system}}/audio{SHARD}.csv"),
        record=f"<results_dir>/systems/{{system}}/engine{SHARD}.json",
    log:
        f"<results_dir>/logs/systems/{{system}}/synthesize{SHARD}.log",
    benchmark:
        f"<results_dir>/benchmarks/systems/{{system}}/synthesize{SHARD}.tsv"
    wildcard_constraints:
        system=match_any(intensity.synthesized),
    conda:
        "../envs/main.yaml"
    threads: lambda w: MODEL_THREADS // 2 if get_system(w).uses_gpu else 1
    resources:
        gpu0=lambda w: count_gpus([get_system(w)]),
        gpu=lambda w: count_gpus([get_system(w)]),
    params:
        step=get_step("synthesize"),
        name=lambda w: get_system(w).name,
        settings=lambda w: get_system(w).get_job_settings(),
        seed=intensity.config.seed,
        sentences=lambda w: get_system(w).sentences,
        speaker=lambda w: get_system(w).corpus_speaker,
        is_trial=intensity.is_trial,
        shard=lambda w: tuple(map(int, w.get("shard", "1-of-1").split("-of-"))),
        watch=lambda w: intensity.compute_synthesis_fingerprint(w.system),
    script:
        "../scripts/steps/synthesize.py"


if intensity.shard_size:

    rule join_shards:
        """Concatenate the audio tables of a system's shards."""
        input:
            shards=get_shard_files("<results_dir>/systems/{system}/audio.{shard}.csv"),
            records=get_shard_files("<results_dir>/systems/{system}/engine.{shard}.json"),
        output:
            audio=intermediate("<results_dir>/systems/{system}/audio.csv"),
            record="<results_dir>/systems/{system}/engine.json",
        log:
            "<results_dir>/logs/systems/{system}/join.log",
        benchmark:
            "<results_dir>/benchmarks/systems/{system}/join.tsv"
        wildcard_constraints:
            system=match_any(intensity.synthesized),
        localrule: True
        conda:
            "../envs/main.yaml"
        params:
            step=get_step("join_shards"),
        script:
            "../scripts/steps/join_shards.py"


rule import_clips:
    """Check the clips that a manifest lists for a system."""
    input:
        unpack(force_outdated),
    output:
        audio=intermediate("<results_dir>/systems/{system}/audio.csv"),
    log:
        "<results_dir>/logs/systems/{system}/import.log",
    benchmark:
        "<results_dir>/benchmarks/systems/{system}/import.tsv"
    wildcard_constraints:
        system=match_any(intensity.imported),
    conda:
        "../envs/main.yaml"
    params:
        step=get_step("import_clips"),
        encoding=study.encoding,
        name=lambda w: get_system(w).name,
        manifest=lambda w: str(get_system(w).manifest_path),
        entry_name=lambda w: get_system(w).settings.get_entry_name(get_system(w).name),
        shares_manifest=lambda w: get_system(w).shares_manifest,
        listed_as=lambda w: get_system(w).settings.listed_as,
        protocol_tiers=lambda w: get_system(w).settings.protocol_tiers,
        language=lambda w: get_system(w).settings.language,
        needs_text=intensity.config.gate.enabled,
        is_trial=intensity.is_trial,
        watch=lambda w: get_system(w).fingerprint,
    script:
        "../scripts/steps/import_clips.py"
