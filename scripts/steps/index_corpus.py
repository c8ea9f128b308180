"""List the corpus's recordings, with their texts and splits."""

from pathlib import Path

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.corpora import CORPORA
from ttsgauge.corpora.index import build_corpus_index
from ttsgauge.io.result_tables import write_table
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    settings = job.get_param("corpus", dict[str, str])
    corpus = CORPORA[settings["type"]](Path(settings["path"]), job.get_param("language", str))
    write_table(job.get_output("corpus_index"), build_corpus_index(corpus))


if __name__ == "__main__":
    run_job(main)
