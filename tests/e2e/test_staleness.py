"""Files and code that are replaced under their old names, between runs and during one."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

from tests.fakes.models.indextts2_http import serve_indextts
from tests.support.engines import build_settings, synthesize_rows
from tests.support.helpers import (
    StudyDirectory,
    create_toy_system,
    read_rows,
    run_module,
    write_clip,
)
from ttsgauge import bundled
from ttsgauge.cache import result_cache
from ttsgauge.cache.change_detection import InputModifiedError, detect_input_changes
from ttsgauge.cache.model_weights import Weights, WeightSource, resolve_weights
from ttsgauge.core.hashing import compute_file_digest
from ttsgauge.engines.base import Request
from ttsgauge.engines.batch_synthesis import synthesize_files
from ttsgauge.engines.cache_key import SynthesisCacheKey
from ttsgauge.engines.system import System
from ttsgauge.intensity.audio_table import check_audio_unchanged
from ttsgauge.io.result_tables import write_table

TIMESTAMP_RESOLUTION_SECONDS = 0.02


def overwrite_file_preserving_mtime(file, write_file):
    """Call `write_file(file)`, which must keep the size, and restore the modification time."""
    original_stat = file.stat()
    time.sleep(TIMESTAMP_RESOLUTION_SECONDS)
    write_file(file)
    os.utime(file, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert file.stat().st_size == original_stat.st_size


def write_quiet_clip(file):
    write_clip(file, gain=0.01)


def measure_peaks(clips):
    return [str(clip.max()).encode() for clip in clips]


def analyze_files(files, directory, model=measure_peaks):
    options = {"cache_path": directory / "s.sqlite", "model_key": "m", "batch_size": 1}
    results = result_cache.analyze_clips(map(str, files), lambda: model, label="test", **options)
    return list(results.values())


def test_audio_replaced_after_hashing_is_not_cached_under_the_old_key(tmp_path):
    files = [write_clip(tmp_path / f"{seed}.wav", seed=seed) for seed in (1, 2)]

    def replace_second_file(clips):
        overwrite_file_preserving_mtime(files[1], write_quiet_clip)
        return [b"cached"]

    with pytest.raises(InputModifiedError, match=r"2\.wav"):
        analyze_files(files, tmp_path, replace_second_file)
    write_clip(files[1], seed=2)
    first_result, second_result = analyze_files(files, tmp_path)
    assert first_result == b"cached"
    assert float(second_result) > 0.2


@pytest.mark.parametrize(
    ("function_name", "return_value"),
    [("get_package_versions", {"soxr": "0"}), ("compute_source_digest", "0")],
)
def test_cache_key_covers_the_audio_decoder(tmp_path, monkeypatch, function_name, return_value):
    files = [write_clip(tmp_path / "1.wav")]
    assert analyze_files(files, tmp_path, lambda _: [b"old"]) == analyze_files(files, tmp_path)
    monkeypatch.setattr(result_cache, function_name, lambda _: return_value)
    assert analyze_files(files, tmp_path) != [b"old"]


def test_detects_audio_replaced_between_two_jobs(tmp_path):
    clip, table = write_clip(tmp_path / "1.wav"), tmp_path / "system" / "audio.csv"
    write_table(table, pd.DataFrame([{"file": str(clip), "sha256": compute_file_digest(clip)}]))
    overwrite_file_preserving_mtime(clip, write_clip)
    check_audio_unchanged(table)
    overwrite_file_preserving_mtime(clip, write_quiet_clip)
    with pytest.raises(InputModifiedError):
        check_audio_unchanged(table)


def test_result_of_replaced_weights_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weights_file, record = tmp_path / "model.bin", Path("results/models/m.json")
    weights_file.write_text("old")
    clips = [write_clip(tmp_path / "1.wav")]
    source = WeightSource.from_name(".", {"model": [weights_file.name]})
    resolve_weights(source).write_record(record)
    assert not Weights.from_record(record).is_modified

    def replace_weights(_):
        Weights.from_record(record).get_path("model")
        overwrite_file_preserving_mtime(weights_file, lambda path: path.write_text("new"))
        return [weights_file.read_bytes()]

    with pytest.raises(InputModifiedError), detect_input_changes():
        analyze_files(clips, tmp_path, replace_weights)
    assert analyze_files(clips, tmp_path) != [b"new"]
    with pytest.raises(InputModifiedError), detect_input_changes():
        Weights.from_record(record).get_path("model")
    assert Weights.from_record(record).is_modified


@pytest.mark.parametrize(("new_content", "is_stored"), [("old", True), ("new", False)])
def test_clip_is_discarded_if_a_checkpoint_changes_during_synthesis(
    tmp_path, monkeypatch, new_content, is_stored
):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "speech.wav")
    Path("model.ckpt").write_text("old")
    command = ["sh", "-c", f"printf {new_content} > model.ckpt; cp speech.wav $0", "{output}"]
    settings = build_settings(engine="command", command=command, files=["model.ckpt"])
    time.sleep(TIMESTAMP_RESOLUTION_SECONDS)
    requests = {tmp_path / "1.wav": Request("Hello.")}
    with suppress(InputModifiedError), detect_input_changes():
        synthesize_files(requests, SynthesisCacheKey(settings, None), "a")
    assert (tmp_path / "1.wav").exists() == is_stored


@pytest.mark.slow
def test_replaced_reference_changes_the_fingerprint_and_the_clips(tmp_path):
    files = {
        emotion: write_clip(tmp_path / f"{emotion}.wav", seconds=4)
        for emotion in ("neutral", "sad")
    }
    references = {emotion: str(file) for emotion, file in files.items()}
    with serve_indextts() as server:
        settings = build_settings(engine="indextts2_http", url=server.url, references=references)

        def synthesize_clips():
            rows = synthesize_rows(settings, directory=tmp_path / "results/systems/a")
            assert {row["status"] for row in rows} == {"ok"}
            return System("a", settings, []).fingerprint, {row["file"] for row in rows}

        fingerprint, clip_files = synthesize_clips()
        assert synthesize_clips() == (fingerprint, clip_files)
        overwrite_file_preserving_mtime(
            files["neutral"], lambda path: write_clip(path, pitch=200, seconds=4)
        )
        new_fingerprint, new_clip_files = synthesize_clips()
    assert new_fingerprint != fingerprint
    assert new_clip_files.isdisjoint(clip_files)


@pytest.mark.slow
def test_detects_edited_judge_code_and_a_replaced_stored_clip(tmp_path):
    """Run a copy of the code, in which the model edits a judge during the run."""
    for name in ("scripts", "rules", "config", "envs", "resources", "profiles"):
        shutil.copytree(bundled.ROOT / name, tmp_path / "code" / name)
    snakefile = shutil.copy(bundled.SNAKEFILE, tmp_path / "code")
    study = StudyDirectory(
        tmp_path / "study", sentences=["Hello."], systems={"a": create_toy_system("a")}
    )
    study.write_config()
    judge_path = tmp_path / "code/scripts/ttsgauge/judges/loudness.py"
    with (study.path / "toy_tts.py").open("a") as source:
        source.write(
            f"with open({str(judge_path)!r}, 'a') as judge:\n    judge.write('EDIT = 1\\n')\n"
        )
    scores_path = "results/systems/a/loudness_scores.csv"

    def run_copied_workflow(**options):
        environment = {"PYTHONPATH": str(tmp_path / "code" / "scripts")}
        return run_module(
            "snakemake",
            scores_path,
            "-s",
            snakefile,
            cwd=study.path,
            environment=environment,
            **options,
        )

    assert "ttsgauge's code changed during the run" in run_copied_workflow(succeeds=False)
    run_copied_workflow()
    initial_rows = read_rows(study.path / scores_path)
    clip = study.results / "systems/a" / initial_rows[0]["file"]
    overwrite_file_preserving_mtime(
        clip, lambda path: shutil.copyfile(path.parents[1] / initial_rows[2]["file"], path)
    )
    run_copied_workflow()
    assert (
        read_rows(study.path / scores_path)[0]["score"]
        == initial_rows[2]["score"]
        != initial_rows[0]["score"]
    )
