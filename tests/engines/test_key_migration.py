"""The files of release 989e649 are still read, and no clip of an unchanged model is resynthesized.

That release wrote data/study_989e649.tar.xz: scales fitted on synthetic tones, a dialogue test set,
two studies, and a listening test with two scripted answer files. Its model is not seeded, and logs
each call into the directory that the config names.
"""

import os
import tarfile
from pathlib import Path

import pytest
import soundfile
import yaml

from tests.support.helpers import read_rows, run_ttsgauge, write_clip
from tests.support.paths import DATA_DIRECTORY
from ttsgauge.cache import change_detection
from ttsgauge.core.audio import Audio, encode_wav, read_mono_audio
from ttsgauge.core.filesystem import read_json, sanitize_file_name
from ttsgauge.core.hashing import compute_file_digest
from ttsgauge.engines.key_migration import migrate_keys
from ttsgauge.engines.references import ReferenceClip, store_reference
from ttsgauge.intensity import synthesis
from ttsgauge.intensity.sentences import read_sentences
from ttsgauge.intensity.synthesis import synthesize_system
from ttsgauge.workflow.study_config import load_study_config

ARCHIVE = DATA_DIRECTORY / "study_989e649.tar.xz"
API_KEY = "made-up-key-0123456789"
GAINS_FILE = Path("model/data/gains.csv")
CALL_LOG = Path("model/data/calls.txt")

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def released_study(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    # The changelog's upgrade step.
    config = Path("config/config.yaml")
    config.write_text(config.read_text().replace(API_KEY, "env:MODEL_API_KEY"))
    monkeypatch.setenv("MODEL_API_KEY", API_KEY)


def run_synthesis_job(system_name, texts=None, **overrides):
    """Synthesize the system `system_name`, and return each clip's file and checksum."""
    config = yaml.safe_load(Path("config/config.yaml").read_text())
    config["systems"][system_name] |= overrides
    settings = load_study_config(config).systems[system_name]
    sentences = read_sentences(texts or config["sentences"], "en")
    directory = Path("results/systems", system_name).absolute()
    with change_detection.detect_input_changes():
        rows = synthesize_system(
            system_name, settings, sentences, directory
        ).audio_table.itertuples()
    return [(str(Path(row.file).relative_to(directory)), row.sha256) for row in rows]


def read_clips(system_name, results_directory="results"):
    rows = read_rows(Path(results_directory, "systems", system_name, "audio.csv"))
    return [(row["file"], row["sha256"]) for row in rows]


def read_peak_amplitude(system_name, clip):
    return soundfile.read(Path("results/systems", system_name, clip[0]))[0].max()


def test_released_study_keeps_clips_scales_and_answers(tmp_path):
    stored_files = [
        CALL_LOG,
        *Path().glob("listening_*/*"),
        *Path().glob("results/systems/*/audio/*"),
    ]
    stored_files += [*Path().glob("fitted/scales/*"), *Path().glob("test_set/hello/*")]
    checksums = list(map(compute_file_digest, stored_files))
    tables = ("eit_clips.csv", "listening_choices.csv", "listening_summary.csv")
    released_tables = [read_rows(Path("results", name)) for name in tables]
    assert len(released_tables[1]) == 24

    environment = {"MODEL_API_KEY": API_KEY}
    output = run_ttsgauge("study", "results/eit_table.md", cwd=tmp_path, environment=environment)
    assert "2 listeners" in output
    dialogue_output = run_ttsgauge(
        "dialogue", "--create", "templates", "--out", "test_set", cwd=tmp_path
    )
    assert "2 lines, 0 synthesized" in dialogue_output
    assert list(map(compute_file_digest, stored_files)) == checksums
    for name, released_rows in zip(tables, released_tables, strict=True):
        rows = read_rows(Path("results", name))
        for row, released_row in zip(rows, released_rows, strict=True):
            for column, value in released_row.items():
                if row[column] != value:
                    assert float(row[column]) == pytest.approx(float(value), abs=1e-4), column
    released_scale, scale = (
        read_json(Path(directory, "scales/ra_en.json")) for directory in ("fitted", "results")
    )
    assert scale["emotions"] == {
        emotion: entry | {"logit": None} for emotion, entry in released_scale["emotions"].items()
    }


def test_piper_clips_are_kept_after_library_upgrade(tmp_path):
    released_clips = read_clips("piper", "piper_results")
    target = "piper_results/systems/piper/audio.csv"
    run_ttsgauge("study", "--configfile", "config/piper.yaml", target, cwd=tmp_path)
    log = Path("piper_results/logs/systems/piper/synthesize.log").read_text()
    assert "1 stored, 1 new" in log  # The release had no neutral clips.
    assert read_clips("piper", "piper_results")[:-1] == released_clips


@pytest.mark.parametrize("name", ["function", "command"])
def test_only_added_sentence_is_synthesized(name):
    released_clips, call_count = read_clips(name), len(CALL_LOG.read_text().splitlines())
    for _ in range(2):
        assert run_synthesis_job(name, ["Go on, then.", "Sit down.", "Wait."])[:6] == released_clips
        assert len(CALL_LOG.read_text().splitlines()) == call_count + 3


def test_finds_clips_without_tables_or_provenance():
    released_clips = read_clips("function")
    for file in (*Path("results/systems/function").glob("*.*"), Path("results/provenance.json")):
        file.unlink()
    run_synthesis_job("function", ["Wait."])
    assert run_synthesis_job("function") == released_clips


def test_edit_to_previously_unwatched_file_invalidates_clips():
    GAINS_FILE.write_text("0.8,0.4,0.2")
    assert read_peak_amplitude("function", run_synthesis_job("function")[0]) > 0.7


def list_clip_mtimes(system_name):
    return sorted(
        file.stat().st_mtime for file in Path("results/systems", system_name).glob("audio/*")
    )


@pytest.mark.parametrize("name", ["function", "command"])
def test_edit_during_released_job_is_not_classified_as_output(name):
    GAINS_FILE.write_text("0.8,0.4,0.2")
    edit_time = sum(list_clip_mtimes(name)[1:3]) / 2
    os.utime(GAINS_FILE, (edit_time, edit_time))
    released_clips = read_clips("function")
    assert read_peak_amplitude("function", run_synthesis_job("function")[0]) > 0.7
    assert run_synthesis_job("function", unwatched=[str(GAINS_FILE)]) == released_clips


def test_removing_per_clip_output_files_keeps_clips():
    dump_files = [Path(f"model/data/{index}.txt") for index in range(6)]
    for file, clip_time in zip(dump_files, list_clip_mtimes("function"), strict=True):
        file.write_text("dump")
        os.utime(file, (clip_time - 0.001, clip_time - 0.001))
    released_clips = read_clips("function")
    assert run_synthesis_job("function") == released_clips
    for file in dump_files:
        file.unlink()
    assert run_synthesis_job("function") == released_clips


def test_shard_finds_clips_migrated_concurrently(monkeypatch):
    released_clips = read_clips("function")

    def migrate_after_other_shard(*arguments):
        monkeypatch.setattr(synthesis, "migrate_keys", migrate_keys)
        run_synthesis_job("function")
        migrate_keys(*arguments)

    monkeypatch.setattr(synthesis, "migrate_keys", migrate_after_other_shard)
    assert run_synthesis_job("function") == released_clips


def test_alias_is_bound_to_file_contents_at_migration():
    released_clips, stat_result = read_clips("function"), GAINS_FILE.stat()
    assert run_synthesis_job("function") == released_clips
    GAINS_FILE.write_text("0.8,0.4,0.2")
    os.utime(GAINS_FILE, ns=(stat_result.st_atime_ns, stat_result.st_mtime_ns))
    assert read_peak_amplitude("function", run_synthesis_job("function")[0]) > 0.7
    GAINS_FILE.write_text("0.2,0.4,0.8")
    assert run_synthesis_job("function") == released_clips


def test_adding_files_setting_keeps_clips():
    assert read_clips("function") == run_synthesis_job("function", files=[str(GAINS_FILE)])


@pytest.mark.parametrize("change", ["code", "output_version"])
def test_changed_code_or_output_version_invalidates_clips(change, monkeypatch):
    if change == "code":
        Path("model/tts.py").write_text(Path("model/tts.py").read_text() + "\nEDIT = 1")
    else:
        monkeypatch.setattr("ttsgauge.engines.external.python.PythonEngine.output_version", 2)
    released_files = dict(read_clips("function"))
    assert released_files.keys().isdisjoint(dict(run_synthesis_job("function")))


@pytest.mark.parametrize("name", ["voice.mp3", "voice.ogg"])
def test_reference_keeps_file_name_after_decoder_change(name):
    def store_audio(audio):
        return store_reference([ReferenceClip(name, "", audio)], Path("references"))

    file = write_clip(Path(name), seconds=3)
    released_audio, audio = Audio(*soundfile.read(file, dtype="float32")), read_mono_audio(file)
    assert encode_wav(released_audio) != encode_wav(audio)
    released_reference = store_audio(released_audio)
    assert store_audio(audio) == released_reference
    assert store_audio(Audio(audio.samples * 0.999, audio.rate)) != released_reference


def test_released_clips_are_reused_when_the_entry_gains_a_language():
    config = yaml.safe_load(Path("config/config.yaml").read_text())
    entry_name = next(name for name, entry in config["systems"].items() if "engine" in entry)
    config["systems"][entry_name]["language"] = ["en", "zh"]
    name, calls = f"{entry_name} (en)", CALL_LOG.read_bytes()
    settings = load_study_config(config).systems[name]
    sentences = read_sentences(config["sentences"], "en")
    directory = Path("results/systems", sanitize_file_name(name))
    with change_detection.detect_input_changes():
        table = synthesize_system(name, settings, sentences, directory).audio_table
    assert list(table["sha256"]) == [sha256 for _, sha256 in read_clips(entry_name)]
    assert CALL_LOG.read_bytes() == calls
