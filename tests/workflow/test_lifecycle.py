"""The threads that a run gives to each system's job."""

from types import SimpleNamespace

import pytest

from ttsgauge.suite import RuleOutputs
from ttsgauge.workflow.lifecycle import StudyRun


@pytest.mark.parametrize(
    ("core_count", "new_system_count", "expected_thread_count"),
    [(2, 5, 1), (8, 3, 3), (64, 2, 8), (8, 1, 8), (8, 0, 8), (None, 5, 8)],
)
def test_only_new_systems_of_a_local_run_share_the_cores(
    tmp_path, core_count, new_system_count, expected_thread_count
):
    paths = [tmp_path / f"{index}.csv" for index in range(5)]
    for path in paths[new_system_count:]:
        path.touch()
    study_run = StudyRun.__new__(StudyRun)
    study_run.workflow = SimpleNamespace(local_core_count=core_count)
    study_run._outputs = RuleOutputs({("gate_clips", "clips"): paths})
    assert study_run.share_threads(8) == expected_thread_count
