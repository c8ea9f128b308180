"""The commands, from their arguments to result files."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from tests.support.helpers import read_rows, run_ttsgauge, synthesize_audio, write_clip, write_rows
from ttsgauge import bundled, score_clips
from ttsgauge.cli.main import main
from ttsgauge.corpora.crema_d import CremaD
from ttsgauge.engines.base import Request
from ttsgauge.judges.scales.scale import Scale

pytestmark = pytest.mark.slow

GAINS = {"weak": 0.1, "medium": 0.2, "strong": 0.4}


def read_summary(directory):
    rows = read_rows(directory / "eit_summary.csv")
    return {(row["system"], row["emotion"], row["judge"], row["metric"]): row for row in rows}


def test_score_escapes_names_and_detects_replaced_audio(tmp_path):
    name = "=../a|b <i> {x} $(id) 模型"
    rows = [
        {
            "file": write_clip(
                tmp_path / f"{index} {tier}.wav", 120 + index, gain, seed=index
            ).name,
            "system": name,
            "emotion": emotion,
            "tier": tier,
            "sentence": f"{index:03}",
        }
        for emotion in ("angry", "surprise")
        for index in range(10)
        for tier, gain in GAINS.items()
    ]
    write_rows(tmp_path / "clips.csv", rows)
    output_directory = tmp_path / "out {1} 结果"
    run_ttsgauge("score", "clips.csv", "--out", output_directory, "--no-gate", cwd=tmp_path)

    summary = read_summary(output_directory)
    loudness = summary[f"'{name}", "all", "loudness", "accuracy"]
    assert (loudness["value"], loudness["n"], loudness["clusters"]) == ("1.0", "60", "10")
    assert summary[f"'{name}", "surprise", "ra", "accuracy"]["value"] == ""
    assert summary[f"'{name}", "all", "ra", "accuracy"]["n"] == "30"
    clips = read_rows(output_directory / "eit_clips.csv")
    assert clips[0]["sentence"] == "000"
    assert clips[-1]["reason"] == "ra has no scale for surprise: not scored"
    table = (output_directory / "eit_table.md").read_text()
    assert r"| =../a\|b &lt;i&gt; {x} \$(id) 模型 | **no evidence of control** (stronger" in table
    for note in (
        "Not scored: surprise",
        "The gate was off",
        "No listening test",
        "do not transfer",
    ):
        assert note in table
    [directory] = (output_directory / "systems").iterdir()
    assert re.fullmatch(r"[\w.]+", directory.name)

    # Same name, size and modification time; only the samples differ.
    replaced_path = tmp_path / "0 weak.wav"
    original_stat = replaced_path.stat()
    write_clip(replaced_path, gain=0.8)
    os.utime(replaced_path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    run_ttsgauge("score", "clips.csv", "--out", output_directory, "--no-gate", cwd=tmp_path)
    assert (
        read_summary(output_directory)[f"'{name}", "all", "loudness", "weak_lt_strong"]["value"]
        == "0.9"
    )


def test_gate_passes_only_correct_speech_in_any_format(tmp_path, piper):
    import soxr

    text = "There is a small box outside the door."
    engine = piper()
    speech, rate = synthesize_audio(engine, Request(text))

    def resample_speech(new_rate):
        return soxr.resample(speech, rate, new_rate), new_rate

    audio_by_name = {
        "plain.wav": (speech, rate),
        "phone.wav": resample_speech(8000),
        "studio.flac": resample_speech(48000),
        "stereo.wav": (np.stack([speech, speech / 2], axis=1), rate),
        "float.wav": (speech * 1.5, rate, "FLOAT"),
        "silence.wav": (speech * 0, rate),
        "noise.wav": (np.random.default_rng(0).normal(0, 0.1, 2 * rate), rate),
        "cut.wav": (speech[: len(speech) * 6 // 10], rate),
        "wrong.wav": synthesize_audio(engine, Request("They moved the meeting to next week.")),
        "nan.wav": (np.append(speech, np.nan), rate, "FLOAT"),
        "short.wav": (speech[:500], rate),
    }
    for name, audio in audio_by_name.items():
        soundfile.write(tmp_path / name, *audio)
    (tmp_path / "empty.wav").touch()
    (tmp_path / "corrupt.wav").write_bytes(b"RIFF" + bytes(range(200)))
    names = [*audio_by_name, "empty.wav", "corrupt.wav", "missing.wav"]
    shared_cells = {"system": "s", "emotion": "sad", "tier": "weak", "text": text}
    write_rows(
        tmp_path / "m.csv", [{"file": name, "sentence": name} | shared_cells for name in names]
    )
    run_ttsgauge(
        "score", "m.csv", "--out", "out", "--asr", "tiny", "--judges", "ra,loudness", cwd=tmp_path
    )

    clips = read_rows(tmp_path / "out/eit_clips.csv")
    assert [clip["status"] for clip in clips] == ["ok"] * 5 + ["gated"] * 4 + ["failed"] * 5
    assert all(clip["ra"] and float(clip["cer"]) == 0 for clip in clips[:5])
    reasons = ("silent", "CER", "CER", "CER", "non-finite", "short", "empty", "corrupt", "missing")
    assert all(reason in clip["reason"] for reason, clip in zip(reasons, clips[5:], strict=True))
    assert "**no knob**" in (tmp_path / "out/eit_table.md").read_text()


def test_bundled_scale_orders_held_out_actors(tmp_path, crema_d):
    fitted_speakers = (
        Scale.read_file(bundled.SCALES / "ra_en.json").corpus["fitted_speakers"].split()
    )
    rows = [
        vars(recording) | {"system": "actors"}
        for recording in CremaD(crema_d).read_recordings()
        if recording.tier
        and recording.emotion in ("angry", "happy", "sad")
        and recording.speaker not in fitted_speakers
    ]
    assert len(rows) == 22 * 9
    write_rows(tmp_path / "m.csv", rows)
    summary = score_clips(tmp_path / "m.csv", judges=["ra"], asr=None).summary
    # This pools angry and happy. RA fails validation for sad, so no verdict uses that.
    [accuracy] = summary.query("metric == 'verdict_accuracy'")["value"]
    assert accuracy >= 0.70


def test_bundled_scale_is_reproducible_by_its_command(tmp_path, crema_d):
    bundled_scale = Scale.read_file(bundled.SCALES / "ra_en.json")
    arguments = [
        {"CORPUS": crema_d, "DIR": "out"}.get(argument, argument)
        for argument in bundled_scale.remake.split()[1:]
    ]
    run_ttsgauge(*arguments, cwd=tmp_path)
    refitted_scale = Scale.read_file(tmp_path / "out/scales/ra_en.json")
    assert refitted_scale.corpus == bundled_scale.corpus
    assert len(refitted_scale.corpus["left_out"]) == 3
    assert not {*refitted_scale.corpus["fitted_speakers"].split()} & {
        *refitted_scale.corpus["anchor_speakers"].split()
    }
    for emotion, emotion_scale in bundled_scale.emotions.items():
        refitted_weights, bundled_weights = (
            list(scale.ranker.weights.values())
            for scale in (refitted_scale.emotions[emotion], emotion_scale)
        )
        assert np.corrcoef(refitted_weights, bundled_weights)[0, 1] > 0.999
        assert refitted_scale.emotions[emotion].emotional.mean == pytest.approx(
            emotion_scale.emotional.mean, abs=2e-3
        )


def test_init_writes_valid_config_and_never_overwrites_it(tmp_path, capsys):
    assert main(["init", str(tmp_path / "new")]) == 0
    assert "piper-prosody" in run_ttsgauge("study", "--dry-run", cwd=tmp_path / "new")
    assert main(["init", str(tmp_path / "new"), "--esd"]) == 2
    assert "already exists" in capsys.readouterr().err


def test_list_shows_missing_requirements(capsys):
    assert main(["list"]) == 0
    assert re.search(r"command .*\n +needs 'command' in the config", capsys.readouterr().out)


def test_invalid_option_prints_one_line(tmp_path):
    write_rows(tmp_path / "m.csv", [{"file": "a", "system": "s", "emotion": "sad", "text": "Hi"}])
    output = run_ttsgauge(
        "score", "m.csv", "--out", "o", "--judges", "rA,loud", cwd=tmp_path, succeeds=False
    )
    assert output.count("\n") == 1
    assert "Did you mean 'loudness'?" in output


def test_help_imports_no_slow_package():
    command = [sys.executable, "-X", "importtime", "-m", "ttsgauge", "--help"]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    packages = set(re.findall(r"\| +(\w+)", import_log))
    assert "argparse" in packages
    assert packages.isdisjoint({"numpy", "pandas", "pydantic", "snakemake", "yaml"})
