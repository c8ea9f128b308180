"""A trial run of a study."""

import pytest

from tests.support.helpers import (
    SENTENCES,
    StudyDirectory,
    create_toy_system,
    read_rows,
    run_ttsgauge,
)


@pytest.mark.slow
def test_trial_synthesizes_one_sentence_per_system_in_a_separate_directory(tmp_path):
    systems = {name: create_toy_system(name) for name in ("good", "broken")}
    systems["constant"] = create_toy_system("constant") | {"tiers": "prompts", "share_seeds": True}
    study = StudyDirectory(tmp_path, systems=systems, emotions=["angry", "sad"])
    (tmp_path / "broken.refuses").write_text("")
    assert "Not every system is ready" in study.run_snakemake(
        "--config", "trial=true", succeeds=False
    )
    assert len(study.read_calls()) == 3 * 2 * 3
    assert {call["text"] for call in study.read_calls()} == {SENTENCES[0]}
    assert [row["outcome"] for row in read_rows(study.results / "trial/trial.csv")] == [
        "ready",
        "6 of 6 clips failed: RuntimeError: cannot say that",
        "the audio is identical at every tier",
    ]
    assert [path.name for path in study.results.iterdir()] == ["trial"]

    for name in ("broken.refuses", "calls.log"):
        (tmp_path / name).unlink()
    del systems["constant"]
    study.write_config()
    assert "broken: ready" in run_ttsgauge("study", "--trial", cwd=tmp_path)
    assert [call["name"] for call in study.read_calls()] == ["broken"] * 6
    assert "| broken | ready | 6 | 0 | 0 |" in (study.results / "trial/trial.md").read_text()
