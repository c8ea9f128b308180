"""Time every request. It claims all cores, so that no other job runs beside it."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import remove_file, write_atomically, write_json
from ttsgauge.core.runtime import build_run_metadata
from ttsgauge.engines.factory import load_engine_inputs
from ttsgauge.engines.output_monitor import record_model_outputs
from ttsgauge.engines.watched_files import WatchScope
from ttsgauge.latency.layout import LatencyLayout
from ttsgauge.latency.plan import LatencyPlan
from ttsgauge.latency.runner import run_benchmark
from ttsgauge.latency.texts import LatencyText
from ttsgauge.latency.vendor import VendorClient
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    layout = LatencyLayout(job.get_output("run").parent)
    if layout.upgrade_marker.exists():
        write_atomically(job.get_output("run"), layout.upgrade_marker.read_bytes())
        remove_file(layout.upgrade_marker)
    else:
        time_vendors(job, layout)


def time_vendors(job: Job, layout: LatencyLayout) -> None:
    start_time = datetime.now(UTC)
    texts, seed = job.get_param("texts", list[LatencyText]), job.get_param("seed", int)
    weight_records, python_records = job.get_inputs("weights"), job.get_inputs("pythons")
    with ExitStack() as stack:
        clients = []
        for name, values in job.get_param("vendors", dict[str, dict[str, Any]]).items():
            settings, weights = load_engine_inputs(values, weight_records, python_records)
            stack.enter_context(record_model_outputs(WatchScope.from_settings(settings)))
            client = VendorClient(name, settings, weights, texts, seed, layout.reference_directory)
            clients.append(stack.enter_context(closing(client)))
        plan = job.get_param("plan", LatencyPlan)
        run_benchmark(clients, plan, layout, job.get_param("table", Path))
    write_json(job.get_output("run"), build_run_metadata(start_time))


if __name__ == "__main__":
    run_job(main)
