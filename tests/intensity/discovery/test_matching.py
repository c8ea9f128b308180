"""The labels that a pattern gives, and the paths that it refuses to guess at."""

import re
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttsgauge.core.errors import UserError
from ttsgauge.intensity.discovery.files import AudioFiles
from ttsgauge.intensity.discovery.matching import check_no_duplicates, match_files
from ttsgauge.intensity.discovery.pattern import PathPattern


def match_paths(paths, *patterns):
    return match_files(AudioFiles(Path("/clips"), list(paths)), list(map(PathPattern, patterns)))


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        (
            "{system}/{emotion}/{sentence}_{knob}.wav",
            "my_tts/Anger/0011_000021_0.50.WAV",
            {"system": "my_tts", "emotion": "angry", "sentence": "0011_000021", "knob": "0.5"},
        ),
        (
            "{system}_{emotion}_{sentence}_{knob}",
            "big_v2_Hap_s_1_weak.flac",
            {"system": "big_v2", "emotion": "happy", "sentence": "s_1", "tier": "weak"},
        ),
        ("{emotion}-{knob}.wav", "sad--1.5.wav", {"emotion": "sad", "knob": "-1.5"}),
        ("{emotion}-{knob}.wav", "sad-1.5.wav", {"emotion": "sad", "knob": "1.5"}),
        ("{emotion}{knob}.wav", "sad10.wav", {"emotion": "sad", "knob": "10"}),
        ("**/{emotion}/*{knob}.*", "a/b/悲伤/alpha0.25.mp3", {"emotion": "sad", "knob": "0.25"}),
        ("**/{emotion}/{knob}.wav", "sad/0p5.wav", {"emotion": "sad", "knob": "0.5"}),
        ("{emotion}/{knob}.wav", "sad/0_4.wav", {"emotion": "sad", "knob": "0.4"}),
        ("{emotion:21=sad}-{tier}.wav", "21-H.wav", {"emotion": "sad", "tier": "strong"}),
        ("{emotion=sad}{knob:1=0,2=0.25}.wav", "2.wav", {"emotion": "sad", "knob": "0.25"}),
        (
            "{system}/{system2}/{emotion}/{emotion}_{language}.wav",
            "a/step1/Sad/sad_Eng.wav",
            {"system": "a-step1", "emotion": "sad", "language": "en"},
        ),
        (
            "{speaker:????}_{sentence}_{emotion}.wav",
            "0011_a_1_sad.wav",
            {"speaker": "0011", "sentence": "a_1", "emotion": "sad"},
        ),
        ("{emotion}/{text}.wav", "sad/It_is_late.wav", {"emotion": "sad", "text": "It is late"}),
        (
            "{system}/{emotion}/{sentence}.wav",
            "-x/sad/_s1..wav",
            {"system": "-x", "emotion": "sad", "sentence": "_s1."},
        ),
        ("(a+)[1]/{emotion}.wav", "(a+)[1]/sad.wav", {"emotion": "sad"}),
    ],
)
def test_labels(pattern, path, expected):
    [file] = match_paths([path], pattern).files
    assert file.labels == {"system": "clips"} | expected


_NAMES = st.lists(st.sampled_from(["a", "v2", "0", "11", "sad"]), min_size=1, max_size=3).map(
    "_".join
)


@given(_NAMES, st.sampled_from(["angry", "sad"]), _NAMES, st.integers(-400, 400))
def test_formatted_path_gives_its_labels_back(system, emotion, sentence, hundredths):
    path = f"{system}/{emotion}/{sentence}_{hundredths / 100}.wav"
    [file] = match_paths([path], "{system}/{emotion}/{sentence}_{knob}.wav").files
    assert float(file.labels.pop("knob")) == hundredths / 100
    assert file.labels == {"system": system, "emotion": emotion, "sentence": sentence}


def test_underscore_is_a_decimal_point_if_the_other_reading_has_no_sweeps():
    paths = [f"a_sad_{knob}_S1.wav" for knob in ("0_0", "0_2", "0_4", "0_6", "1_0")]
    files = match_paths(paths, "{system}_{emotion}_{knob}_{sentence}.wav").files
    assert [file.labels["knob"] for file in files] == ["0", "0.2", "0.4", "0.6", "1"]
    assert {file.labels["sentence"] for file in files} == {"S1"}


def test_ambiguous_split_is_refused_with_a_working_remedy_for_each_reading():
    paths = [f"sad/utt_{first}_{second}.wav" for first, second in product("01", "05")]
    with pytest.raises(UserError, match="in 2 ways") as error:
        match_paths(paths, "{emotion}/{sentence}_{knob}.wav")
    knob_lists = [
        [file.level for file in match_paths(paths, f"{{emotion}}/{{sentence}}_{remedy}.wav").files]
        for remedy in re.findall(r"write (\{\S+\})", str(error.value))
    ]
    assert sorted(knob_lists) == [["0", "0.5", "1", "1.5"], ["0", "5", "0", "5"]]


@pytest.mark.parametrize(
    ("paths", "pattern", "message"),
    [
        (["Suprise/1.wav"], "{emotion}/{knob}.wav", "{emotion:Suprise=surprise,*}"),
        (["Sur/1.wav"], "{emotion}/{knob}.wav", "{emotion:Sur=surprise,*}"),
        (["S/1.wav", "21/1.wav"], "{emotion}/{knob}.wav", "{emotion:21=EMOTION,S=EMOTION,*}"),
        (["sad/025.wav", "sad/05.wav", "sad/1.wav"], "{emotion}/{knob}.wav", "order is uncertain"),
        (["sad/a_b_c.wav"], "{emotion}/{system}_{sentence}.wav", "system 'a_b', sentence 'c'"),
        (["sad/" + "a_" * 60 + "a.wav"], "{emotion}/{system}_{speaker}_{sentence}", "over 500"),
        ([], "{emotion}/{level}.wav", "Did you mean {knob}?"),
        ([], "{emotion}/{knob.wav", "unpaired {"),
        ([], "{system}/{knob}.wav", "has no {emotion}"),
        ([], "/data/{emotion}.wav", "relative to the directory"),
        ([], "{emotion:a=sad,A=angry}.wav", "lists a value twice"),
    ],
)
def test_uncertain_or_invalid_input_is_refused(paths, pattern, message):
    with pytest.raises(UserError, match=re.escape(message)):
        match_paths(paths, pattern)


def test_each_skipped_file_has_its_reason_and_a_later_pattern_takes_the_rest():
    paths = ["en_sad_1.wav", "en_sad_2.mp3", "en_sad_ref.wav", "Hin_sad_1.wav", "x.wav", "neu.wav"]
    matches = match_paths(paths, "{language}_{emotion}_{knob}.wav", "{emotion:neu}.wav")
    assert [file.path for file in matches.files] == ["en_sad_1.wav", "neu.wav"]
    reasons = {path: reason for reason, [path] in matches.skipped.items()}
    assert ".mp3, not .wav" in reasons.pop("en_sad_2.mp3")
    assert "neither a number" in reasons.pop("en_sad_ref.wav")
    assert "the language 'Hin'" in reasons.pop("Hin_sad_1.wav")
    assert reasons == {"x.wav": "no match for the pattern"}


def test_skip_reason_is_that_of_the_split_with_a_known_emotion():
    matches = match_paths(
        ["a_Hin_Ang_0_0_S1.wav"], "{system}_{language}_{emotion}_{knob}_{sentence}"
    )
    assert list(matches.skipped) == ["the language 'Hin', which is neither en nor zh"]


@pytest.mark.parametrize(
    ("other_path", "remedy"), [("a/sad_1.mp3", "one extension"), ("b/sad_1.0.wav", "{speaker}")]
)
def test_two_files_of_one_clip_are_refused(other_path, remedy):
    files = match_paths(["a/sad_1.wav", other_path], "*/{emotion}_{knob}").files
    with pytest.raises(UserError, match=f"a/sad_1.wav and {other_path} .*{re.escape(remedy)}"):
        check_no_duplicates(files)
