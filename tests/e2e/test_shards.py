"""Splitting a system into several jobs, and the cluster profile that does so."""

import re

import pytest

from tests.support.helpers import StudyDirectory, create_toy_system

pytestmark = pytest.mark.slow


def test_sharded_run_gives_the_same_results_and_shares_the_clip_cache(tmp_path):
    unsharded_study, sharded_study = (
        StudyDirectory(tmp_path / name, systems={"a": create_toy_system("a")})
        for name in ("whole", "split")
    )
    for study in (unsharded_study, sharded_study):
        (study.path / "a.refuses").write_text("bus")
    sharded_study.config["shard_size"] = 4
    unsharded_study.run_snakemake("results/eit_clips.csv")
    sharded_study.run_snakemake("results/eit_clips.csv")
    assert (
        len(sharded_study.read_calls()),
        len({call["pid"] for call in sharded_study.read_calls()}),
    ) == (
        9,
        3,
    )
    for name in ("eit_clips.csv", "eit_summary.csv", "systems/a/engine.json"):
        assert (sharded_study.results / name).read_bytes() == (
            unsharded_study.results / name
        ).read_bytes()

    next(sharded_study.results.glob("systems/a/audio/*.wav")).unlink()
    sharded_study.run_snakemake("results/systems/a/audio.csv")
    assert len(sharded_study.read_calls()) == 1

    del sharded_study.config["shard_size"]
    sharded_study.run_snakemake("results/systems/a/audio.csv")
    assert [call["text"] for call in sharded_study.read_calls()] == ["We took the late bus."] * 3


def test_slurm_profile_requests_gpus_and_shards_large_systems(tmp_path):
    systems = {
        "large": create_toy_system("large") | {"gpu": True, "emotions": ["angry", "happy", "sad"]}
    }
    systems["small"] = create_toy_system("small")
    study = StudyDirectory(
        tmp_path, systems=systems, sentences=[f"Line {number}." for number in range(30)]
    )
    output = study.run_snakemake("--dry-run", "--workflow-profile", "slurm")
    jobs = re.findall(r"wildcards: system=(\w+), shard=(\S+)\n(?: .*\n)*? +resources: (.*)", output)
    assert sorted((name, shard, "gpu=1" in resources) for name, shard, resources in jobs) == [
        *(("large", f"{number}-of-3", True) for number in (1, 2, 3)),
        ("small", "1-of-1", False),
    ]
