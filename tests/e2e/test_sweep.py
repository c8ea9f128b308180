"""A sweep over manifests, from the config to figures/eit_sweep.csv."""

import pytest

from tests.support.helpers import StudyDirectory, read_rows, write_clip, write_rows

pytestmark = pytest.mark.slow


def test_figure_has_the_accuracy_of_each_step_in_order(tmp_path):
    for step, gains in {10: (0.1, 0.4), 9: (0.4, 0.1)}.items():
        rows = [
            {"file": write_clip(tmp_path / f"{step}_{tier}.wav", gain=gain), "tier": tier}
            | {"system": "model", "emotion": "angry", "text": "One."}
            for tier, gain in zip(("weak", "strong"), gains, strict=True)
        ]
        write_rows(tmp_path / f"step_{step}.csv", rows)
    systems = {"ours": {"sweep": {"setting": "manifest", "glob": "step_*.csv"}}}
    study = StudyDirectory(tmp_path, systems=systems)
    study.run_snakemake("results/figures/eit_sweep.png")

    points = read_rows(study.results / "figures" / "eit_sweep.csv")
    assert [
        (row["system"], float(row["position"]), float(row["value"]))
        for row in points
        if row["metric"] == "accuracy"
    ] == [("ours (step 9)", 9, 0), ("ours (step 10)", 10, 1)]
