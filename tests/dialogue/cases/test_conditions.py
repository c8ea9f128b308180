"""Test where a case's audio condition comes from, and what depends on it."""

import shutil
from pathlib import Path

import pytest

from tests.support.dialogue import (
    MOCK_VOICE,
    create_test_set_from_templates,
    load_suite,
    make_case_files,
    make_tone_audio,
    read_test_set,
)
from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import compute_file_digest

TEST_SET = (
    make_case_files("s/default", "0")
    | make_case_files("s/file", "0", criteria="noise: cafe.wav\nsnr_db: 0\ntelephone: true")
    | make_case_files("s/quiet", "0", criteria="noise: none")
    | {
        "s/file/cafe.wav": make_tone_audio(1),
        "s/test_config.json": {"noise": "White", "snr_db": 15},
    }
)


def get_labels(suite):
    return [planned.condition.label for planned in suite.plan.conditions.values()]


@pytest.mark.parametrize(
    ("overrides", "expected_labels"),
    [
        ({}, ["white noise at 15 dB SNR", "cafe.wav at 0 dB SNR, telephone band", "clean"]),
        (
            {"snr_db": -2.5, "telephone": False},
            ["white noise at -2.5 dB SNR", "cafe.wav at -2.5 dB SNR", "pink noise at -2.5 dB SNR"],
        ),
        ({"noise": "none"}, ["clean", "telephone band", "clean"]),
        ({"noise": False, "telephone": False}, ["clean"] * 3),
    ],
)
def test_case_overrides_test_config_and_study_overrides_both(overrides, expected_labels):
    assert get_labels(load_suite(TEST_SET, test_set="s", **overrides)) == expected_labels


@pytest.mark.parametrize(
    ("criteria", "message"),
    [
        ("\nnoise: pink", "line 2, noise: .* has no level. Add snr_db"),
        ("snr_db: 5\nnoise: brown", "line 2, noise: there is no file s/c/brown.*white, pink"),
        ("noise: none\nsnr_db: 5", "snr_db is set, but noise is none"),
        ("noise: {snr_db: 5}", "line 1.*Set the level beside it"),
        ("snr: 5", "Did you mean 'snr_db'"),
        ("snr_db: 100", "maximum of 60"),
    ],
)
def test_invalid_condition_names_file_and_remedy(criteria, message):
    with pytest.raises(UserError, match=f"criteria.yaml.*{message}"):
        load_suite(make_case_files("s/c", "0", criteria=criteria), test_set="s")


def test_resume_key_and_fingerprint_cover_condition_and_noise_file():
    def compute_keys(files=(), **overrides):
        suite = load_suite(files, test_set="s", **overrides)
        return suite.plan.compute_resume_key(suite.plan.cases[0], ""), suite.source_fingerprint

    clean_keys = compute_keys(make_case_files("s/c", "0") | {"n.wav": make_tone_audio(1)})
    assert compute_keys(noise="none", telephone=False, noise_seed=3) == clean_keys
    variants = [{"telephone": True}, {"snr_db": 0}, {"snr_db": 1}, {"snr_db": 0, "noise_seed": 1}]
    variants += [{"snr_db": 0, "noise": "white"}, {"snr_db": 0, "noise": "n.wav"}]
    keys = [compute_keys(**overrides) for overrides in variants]
    assert compute_keys(snr_db=0.0) == keys[1]
    keys.append(compute_keys({"n.wav": make_tone_audio(2)}, **variants[-1]))
    assert len({resume_key for resume_key, _ in [clean_keys, *keys]}) == 8
    assert keys[-1][1] != keys[-2][1]


@pytest.mark.slow
def test_test_set_gets_copies_of_noise_files():
    files = {f"{name}/timestamp.txt": "0:Hi." for name in "abc"} | {
        "tts_config.json": MOCK_VOICE,
        "test_config.json": {"noise": "sounds/street.wav", "snr_db": 10},
        "sounds/street.wav": make_tone_audio(1),
        "b/criteria.yaml": "noise: fan.wav # a comment",
        "b/fan.wav": make_tone_audio(2),
        "c/criteria.yaml": "noise: ../../cafe.wav\nreply_contains: {1: 好}",
        "../cafe.wav": make_tone_audio(3),
    }
    Path("t").mkdir()
    create_test_set_from_templates(files)
    assert read_test_set()["b/criteria.yaml"] == b"noise: fan.wav # a comment"
    digests = [compute_file_digest(Path("t", name)) for name in files if name.endswith(".wav")]
    shutil.copytree("set", "elsewhere/set")
    create_test_set_from_templates({"b/criteria.yaml": "noise: white"})
    assert "b/fan.wav" not in read_test_set()
    shutil.rmtree("t")
    plan = load_suite(test_set="elsewhere/set").plan
    assert [planned.condition.noise_sha256 for planned in plan.conditions.values()] == digests
    assert plan.cases[2].criteria.reply_contains == {"1": "好"}
