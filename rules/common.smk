import re

from ttsgauge import bundled
from ttsgauge.asr import cer, voice_activity
from ttsgauge.asr.whisper import models as whisper
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.workflow.console import exit_on_user_error
from ttsgauge.workflow.job import describe_step
from ttsgauge.workflow.lifecycle import StudyRun
from ttsgauge.workflow.snakemake_compat.adapter import intermediate

study_run = StudyRun(workflow, config)
study = study_run.study
intensity, latency, dialogue = study.intensity, study.latency, study.dialogue

MODEL_THREADS = 8
LARGE_JUDGES = ("arousal",)  # Each job takes gigabytes of memory.
ALL_CORES = 4096  # Snakemake lowers this to --cores.
GATE_LIBRARIES = whisper.LIBRARIES + cer.LIBRARIES + voice_activity.LIBRARIES


pathvars:
    results_dir=str(study.results),
    latency_dir=str(latency.directory if latency else study.results),
    dialogue_dir=str(dialogue.directory if dialogue else study.results),


def force_outdated(wildcards):
    """Give no input, but force the outdated files. Each rule that depends on no other has it."""
    study_run.attach_to_dag()
    return {}


def get_step(name, libraries=()):
    return describe_step(study.results, name, libraries)


def get_judge_step(name):
    return lambda wildcards: get_step(name, get_judge_class(wildcards.judge).libraries)


def match_any(values):
    return "|".join(map(re.escape, values)) or "(?!)"


def count_gpus(models):
    return int(any(model.uses_gpu for model in models))


def get_model_records(sources):
    return [f"<results_dir>/models/{source.slug}.json" for source in sources if source]


def get_python_records(models):
    """Get the files that name the interpreters which Snakemake builds for `models`."""
    environments = filter(study_run.is_built_by_conda, (model.environment for model in models))
    return [f"<results_dir>/environments/{environment.name}.txt" for environment in environments]


def get_scale_files(judges, languages):
    return expand("<results_dir>/scales/{judge}_{language}.json", judge=judges, language=languages)


def get_system(wildcards):
    return intensity.systems[wildcards.system]


def get_recognizers(wildcards):
    return intensity.get_recognizers(wildcards.system)


def get_shard_files(pattern):
    return lambda w: expand(pattern, system=w.system, shard=intensity.list_shards(w.system))


def get_judge_model(wildcards):
    return get_model_records([intensity.judge_weights[wildcards.judge]])


def count_judge_gpus(wildcards):
    return int(intensity.config.get_judge_settings(wildcards.judge).requests_gpu)


def count_judge_threads(wildcards):
    return MODEL_THREADS if get_judge_class(wildcards.judge).uses_threads else 1


def count_scoring_threads(wildcards):
    """Share the cores among the systems, unless the GPU lock or memory allows only one job."""
    thread_count = count_judge_threads(wildcards)
    if count_judge_gpus(wildcards) or wildcards.judge in LARGE_JUDGES:
        return thread_count
    return study_run.share_threads(thread_count)


def get_judge_priority(wildcards):
    """Run the judges without torch first, while the fork server imports it for the others."""
    return int("torch" not in get_judge_class(wildcards.judge).libraries)


def get_listening_clips(wildcards):
    with exit_on_user_error():
        study.listening.check_has_clips()
    return "<results_dir>/eit_clips.csv"


SCALES = get_scale_files(intensity.judges, intensity.languages)
SYSTEM_CLIPS = expand("<results_dir>/systems/{system}/clips.csv", system=intensity.systems)


wildcard_constraints:
    system=match_any(intensity.systems),
    judge=match_any(intensity.judges),
    language=match_any(intensity.languages),
    model=match_any(study.weight_sources),
    shard=r"\d+-of-\d+",
