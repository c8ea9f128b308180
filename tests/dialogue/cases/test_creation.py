"""Test how a test set is created from templates and updated."""

import shutil
from pathlib import Path

import pytest
import soundfile

from tests.support.dialogue import (
    MOCK_VOICE,
    create_test_set_from_templates,
    make_case_files,
    make_tone_audio,
    read_test_set,
    write_files,
)
from tests.support.helpers import TOY_TTS
from ttsgauge.core.errors import UserError


@pytest.mark.slow
def test_reuses_unchanged_clips_and_removes_stale_files():
    files = {
        "tts_config.json": MOCK_VOICE,
        "a/timestamp.txt": "0:One.\n1:Three.",
        "a/criteria.yaml": "",
        "b/timestamp.txt": "0:One.\n1:Eleven.",
    }
    assert create_test_set_from_templates(files).new == 3
    original_files = read_test_set()
    assert "test_config.json" not in original_files
    assert create_test_set_from_templates().new == 0
    assert read_test_set() == original_files

    shutil.rmtree("t/b")
    Path("t/a/criteria.yaml").unlink()
    Path("set/a/audio_000.wav").write_bytes(b"corrupt")
    Path("set/notes.txt").write_text("a user's file")
    assert create_test_set_from_templates({"a/timestamp.txt": "0:Eleven."}).new == 0
    expected_names = {"tts_config.json", "notes.txt", "a/timestamp.txt", "a/audio_000.wav"}
    assert read_test_set().keys() == expected_names
    assert read_test_set()["a/audio_000.wav"] == original_files["b/audio_001.wav"]
    assert [path.name for path in Path("set").iterdir() if path.is_dir()] == ["a"]
    slower_voice = MOCK_VOICE | {"params": MOCK_VOICE["params"] | {"audio_per_character_ms": 200}}
    assert create_test_set_from_templates({"tts_config.json": slower_voice}).new == 1


@pytest.mark.slow
def test_failed_line_keeps_old_test_set_and_staged_clips():
    shutil.copy(TOY_TTS, ".")
    params = {"function": "toy_tts.py:synthesize", "options": {"name": "toy"}}
    create_test_set_from_templates(
        {"config.json": {"type": "python", "params": params}, "a/timestamp.txt": "0:Old."}
    )
    original_files = read_test_set()
    Path("toy.refuses").write_text("Bad")
    with pytest.raises(UserError, match=r"line 2: synthesis of 'Bad\.' failed: .*cannot say"):
        create_test_set_from_templates({"a/timestamp.txt": "0:New.\n1:Bad."})
    assert read_test_set() == original_files
    Path("toy.refuses").unlink()
    assert create_test_set_from_templates().new == 1
    assert soundfile.info("set/a/audio_001.wav").subtype == "PCM_16"


def test_never_overwrites_files_missing_from_manifest():
    create_test_set_from_templates({"tts_config.json": MOCK_VOICE, "a/timestamp.txt": "0:One."})
    with pytest.raises(UserError, match="was not written by ttsgauge"):
        create_test_set_from_templates(output_directory="t")
    with pytest.raises(UserError, match="contains the cases of 't'"):
        create_test_set_from_templates(
            {"tts_config.json": MOCK_VOICE, "a/timestamp.txt": "0:Two."},
            templates_directory="other",
        )
    write_files(Path(), make_case_files("by_xtalk/t/a", "0"))
    with pytest.raises(UserError, match="by_xtalk/t is an earlier test set"):
        create_test_set_from_templates(output_directory="by_xtalk")


@pytest.mark.parametrize(
    "modified_files",
    [{"a/timestamp.txt": "1:audio_000.wav"}, {"a/audio_000.wav": make_tone_audio(1)}],
)
def test_never_overwrites_user_modified_files(modified_files):
    create_test_set_from_templates({"tts_config.json": MOCK_VOICE, "a/timestamp.txt": "0:One."})
    write_files(Path("set"), modified_files)
    with pytest.raises(UserError, match=f"set/{next(iter(modified_files))} was changed"):
        create_test_set_from_templates()
