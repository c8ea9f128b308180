from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/models.smk"
include: "rules/scales.smk"
include: "rules/synthesis.smk"
include: "rules/scoring.smk"
include: "rules/validity.smk"
include: "rules/listening.smk"
include: "rules/trial.smk" if intensity.is_trial else "rules/report.smk"


if latency:

    include: "rules/latency.smk"


if dialogue:

    include: "rules/dialogue.smk"


include: "rules/publication.smk"


rule all:
    default_target: not study_run.workflow.has_default_target
    input:
        study_run.collect_targets(),


rule preflight:
    """Check that the whole study has what it needs, and run none of it."""
    input:
        unpack(force_outdated),
    localrule: True


onstart:
    study_run.start_run()


onsuccess:
    study_run.finish_run()


onerror:
    study_run.handle_failure()
