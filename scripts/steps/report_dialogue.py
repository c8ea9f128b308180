"""Write dialogue_table.md, turns.csv and junit.xml, and plot each case run's timeline."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import write_atomically
from ttsgauge.core.progress import iter_batches
from ttsgauge.dialogue.evaluation.records import Evaluation
from ttsgauge.dialogue.junit import render_junit
from ttsgauge.dialogue.layout import DialogueLayout
from ttsgauge.dialogue.report import build_dialogue_document, build_turns_frame
from ttsgauge.dialogue.timeline import save_timeline
from ttsgauge.io.result_tables import write_table
from ttsgauge.rendering.markdown import render_markdown
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    evaluation_path = job.get_input("evaluation")
    evaluation, layout = (
        Evaluation.from_file(evaluation_path),
        DialogueLayout(evaluation_path.parent),
    )
    write_table(job.get_output("turns"), build_turns_frame(evaluation))
    write_atomically(job.get_output("junit"), render_junit(evaluation))
    for [run] in iter_batches(evaluation.runs, 1, "dialogue, plotting", "case runs"):
        save_timeline(layout.get_run_files(run.name), run)
    write_atomically(job.get_output("table"), render_markdown(build_dialogue_document(evaluation)))


if __name__ == "__main__":
    run_job(main)
