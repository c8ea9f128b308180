"""Importing this module prepares the process of a job.

Each step script imports it first, so that its other imports already run with the job's log,
signal handling and error reporting.
"""

import signal
import sys


def _start_job() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Finished work is stored, so none needs saving.

    from ttsgauge.workflow.job import prepare_process

    prepare_process(sys.modules["__main__"].snakemake)


# Snakemake defines this global before the script's first line.
if hasattr(sys.modules["__main__"], "snakemake"):
    _start_job()
