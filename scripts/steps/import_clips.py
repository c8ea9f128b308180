"""Check the clips that a manifest lists for a system."""

from pathlib import Path

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.intensity.clip_tables import import_clips
from ttsgauge.intensity.clips import select_trial_clips
from ttsgauge.intensity.entry_clips import select_entry_clips
from ttsgauge.intensity.manifest import read_manifest
from ttsgauge.io.result_tables import write_table
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    name, path = job.get_param("name", str), job.get_param("manifest", Path)
    language, needs_text = job.get_param("language", str), job.get_param("needs_text", bool)
    manifest = read_manifest(path, language, needs_text)
    clips = select_entry_clips(
        manifest,
        path,
        name,
        entry_name=job.get_param("entry_name", str),
        listed_as=job.get_param("listed_as", str | None),
        protocol_tiers=job.get_param("protocol_tiers", list[float] | None),
        only_language=language if job.get_param("shares_manifest", bool) else None,
    )
    if job.get_param("is_trial", bool):
        clips = select_trial_clips(clips)
    write_table(job.get_output("audio"), import_clips(name, clips))


if __name__ == "__main__":
    run_job(main)
