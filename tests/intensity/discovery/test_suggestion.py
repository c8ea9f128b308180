"""The patterns that are suggested for common ways of naming clips."""

from itertools import product

import pytest

from ttsgauge.intensity.discovery.files import list_audio_files
from ttsgauge.intensity.discovery.suggestion import suggest_patterns

EMOTIONS, SENTENCES, KNOBS = ["angry", "sad"], ["s1", "s2"], ["0", "0.5", "1"]


@pytest.mark.parametrize(
    ("expected", "values"),
    [
        ("{system}/{emotion}/{sentence}_{knob}.wav", [["a", "b_v2"], EMOTIONS, SENTENCES, KNOBS]),
        ("{system}/{emotion}/{sentence}_{knob}.wav", [["a", "b"], EMOTIONS, "123", "123"]),
        ("{system}/{emotion}/{sentence}_{knob}.wav", [["a", "b"], EMOTIONS, ["tea", "bus"], KNOBS]),
        ("{system}/{emotion}/{sentence}_{knob}.wav", ["ab", EMOTIONS, ["utt_1", "utt_2"], KNOBS]),
        ("{emotion}/{sentence}_{knob}.wav", [EMOTIONS, "abcde", KNOBS]),
        ("{emotion}/{system}_{knob}.wav", [EMOTIONS, ["base", "ours"], KNOBS]),
        ("{emotion}/{sentence}_{knob:?}.wav", [EMOTIONS, ["utt_1", "utt_2"], "123"]),
        ("{emotion}/{knob}/{sentence}.wav", [EMOTIONS, "123", ["01", "02", "03", "04"]]),
        ("{emotion}/alpha{knob}/{sentence}.flac", [EMOTIONS, "123", ["001", "002"]]),
        ("{speaker}/{emotion}_{tier}_{sentence}.wav", [["spk1", "spk2"], EMOTIONS, "LMH", "12"]),
        ("{system}_{emotion}_{knob:?_?}_{sentence}.wav", ["PQ", ["Hap"], ["0_2", "1_0"], ["S1"]]),
        ("{sentence}-{emotion}-{knob}.wav", [["0011_000021"], EMOTIONS, ["-1.0", "0.0", "1.0"]]),
        ("{emotion:Suprise=surprise,*}/{knob}.wav", [["Suprise", "Sad"], "12345"]),
        ("{system}/{emotion}/{sentence}.wav", [["a", "b"], EMOTIONS, SENTENCES]),
    ],
)  # fmt: skip
def test_pattern_is_recovered_from_the_paths_that_it_describes(create_files, expected, values):
    template = "{}".join(part.rpartition("}")[2] for part in expected.split("{"))
    paths = [template.format(*row) for row in product(*values)]
    suggestion = suggest_patterns(list_audio_files(create_files([*paths, "intro.wav"])))[0]
    assert suggestion.patterns == [expected]
    assert {file.path for file in suggestion.manifest.files} == set(paths)


def test_neutral_clips_and_a_list_of_texts_are_found(create_files):
    contents = dict.fromkeys(["sad/s1_0.5.wav", "sad/s1_1.wav", "neutral/s1.wav"], "")
    directory = create_files(contents | {"README.txt": "A demo.", "texts.txt": "s1|Oh."})
    [suggestion] = suggest_patterns(list_audio_files(directory))
    assert suggestion.patterns == [
        "{emotion}/{sentence}_{knob}.wav",
        "{emotion:neutral}/{sentence}.wav",
    ]
    assert suggestion.texts_path == directory / "texts.txt"


def test_names_without_an_emotion_get_no_suggestion(create_files):
    assert not suggest_patterns(list_audio_files(create_files(["21-1.wav", "21-2.wav"])))


def suggest_for_texts(create_files, texts):
    names = product(["1001", "1002"], ["ANG", "HAP"], ["LO", "HI"])
    contents = {f"{actor}_IEO_{emotion}_{tier}.wav": "" for actor, emotion, tier in names}
    directory = create_files(contents | {"list.txt": texts})
    return suggest_patterns(list_audio_files(directory), directory / "list.txt")[0]


@pytest.mark.parametrize(
    ("texts", "expected_prefix"),
    [
        ("IEO|Oh.", "{speaker}_{sentence}"),
        ("Oh, it is late.", "{speaker}_{sentence}"),
        ("1001|Oh.\n1002|No.", "{sentence}_{speaker}"),
        ("1001_IEO|Oh.\n1002_IEO|Oh.", "{sentence}"),
    ],
)
def test_pattern_captures_the_ids_of_the_given_texts(create_files, texts, expected_prefix):
    suggestion = suggest_for_texts(create_files, texts)
    assert suggestion.patterns == [expected_prefix + "_{emotion}_{tier}.wav"]
    assert not suggestion.manifest.files_without_text
    assert not suggestion.texts_error


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("s1|Oh.\ns2|No.", "the list's first ID is 's1'"),
        ("ABC|Oh.", "the list's first ID is 'abc'"),
        ("1001_IEO|Oh.", "4 of 8 clips have no text"),
    ],
)
def test_suggestion_says_why_the_given_texts_do_not_fit(create_files, texts, message):
    assert message in suggest_for_texts(create_files, texts).texts_error
