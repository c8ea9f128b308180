"""Which text each clip gets."""

import pytest

from ttsgauge.core.errors import UserError

PATTERN = "{emotion}/{sentence}_{knob}.wav"
PATHS = ["sad/s2_1.wav", "sad/s2_2.wav", "sad/s1_1.wav"]
EXPECTED = {"sad/s1_1.wav": "One, two.", "sad/s2_1.wav": "Three.", "sad/s2_2.wav": "Three."}


def get_texts(manifest):
    return {file.path: file.labels.get("text") for file in manifest.files}


@pytest.mark.parametrize(
    "texts",
    [
        "One, two.\nThree.\n",
        "s2|Three.\ns1|One, two.\n",
        "wavs/s2.wav|Three.\nwavs/s1.wav|One, two.\n",
        "/x/sad/s2_1|Three.\n/x/sad/s2_2|Three.\n/x/sad/s1_1|One, two.\n/x/angry/s1_1|No.\n",
        "S2 Three.\nS1 One, two.\n",
        "s2\tThree.\ns1\tOne, two.\n",
        "s2\tThree.\tSad\ns1\tOne, two.\t中立\n",
        "s2=Three.\ns1=One, two.\n",
        "s2;Three.\ns1;One, two.\n",
        "s2 - Three.\ns1 - One, two.\n",
        "(s2) Three.\n(s1) One, two.\n",
        's2,Three.\ns1,"One, two."\n',
        'id,text\ns3,Four.\ns2,Three.\ns1,"One, two."\n',
        "sentence;emotion;text\ns1;angry;No.\ns1;sadness;One, two.\ns2;;Three.\n",
        "file;text\nsad/s2_1.wav;Three.\ns2_2.wav;Three.\ns1_1;One, two.\n",
        '{"id": "s2", "text": "Three."}\n{"id": "s1", "text": "One, two."}\n',
    ],
)
def test_list_formats(build_manifest, texts):
    assert get_texts(build_manifest(PATHS, PATTERN, texts=texts)) == EXPECTED


@pytest.mark.parametrize("first_number", [0, 1])
def test_plain_lines_pair_by_number_and_say_so(build_manifest, first_number):
    words = ["Ant", "Bee", "Cat", "Dog", "Eel", "Fox", "Gnu", "Hen", "Ibis", "Jay", "Kid"]
    expected = {f"sad/{number}_0.5.wav": word for number, word in enumerate(words, first_number)}
    manifest = build_manifest(list(expected), PATTERN, texts="\n".join(words))
    assert get_texts(manifest) == expected
    assert manifest.describe_matches()[-1].endswith(f'in line order: {first_number} is "Ant"')


@pytest.mark.parametrize(
    ("paths", "pattern", "texts", "message"),
    [
        (PATHS, PATTERN, "One.\nTwo.\nThree.\n", "is uncertain"),
        (["sad/a_1.wav", "sad/b_1.wav"], PATTERN, "One.\nTwo.\n", "is uncertain"),
        (PATHS, PATTERN, "Two words.|s2\nOne word.|s1\n", "may be an ID"),
        (PATHS, PATTERN, "id,system,text\ns1,other,One.\n", "line 2: it has the ID of sad/s1_1"),
        (["en/1.wav", "zh/1.wav"], "{emotion=sad}{language}/{sentence}", "One.\n", "is uncertain"),
        (PATHS, PATTERN, "u1|One.\nu2|Two.\n", "first ID is 'u1'"),
        (PATHS, PATTERN, "s1|One.\ns1|Two.\ns2|Three.\n", "lines 1 and 2: either"),
        (PATHS, PATTERN, "s1|anna|One.\ns2|anna|Two.\n", "Add a header"),
        (PATHS, PATTERN, "s1_1|One.\ns2_1|Two.\ns2_2|Three.\n", "their texts differ"),
        (["sad/1.wav", "sad/2.wav"], "{emotion}/{knob}.wav", "1|One.\n2|Two.\n", "either may"),
        (["1.wav", "2.wav"], "{emotion=sad}{knob}.wav", "1|One.\n2|Two.\n", "either may"),
    ],
)
def test_uncertain_pairing_is_refused(build_manifest, paths, pattern, texts, message):
    with pytest.raises(UserError, match=message):
        build_manifest(paths, pattern, texts=texts)


@pytest.mark.parametrize("texts", ["Oh.\n", "emotion,text\nangry,No.\nsad,Oh.\n"])
def test_pattern_without_a_sentence_takes_the_only_applicable_text(build_manifest, texts):
    manifest = build_manifest(["sad/1.wav", "sad/2.wav"], "{emotion}/{knob}.wav", texts=texts)
    assert set(get_texts(manifest).values()) == {"Oh."}


def test_sidecar_of_the_clip_or_of_the_sentence(build_manifest):
    contents = dict.fromkeys(PATHS, "") | {"sad/s1_1.LAB": "One,\ntwo.\n", "s2.txt": "Three."}
    assert get_texts(build_manifest(contents, PATTERN)) == EXPECTED


@pytest.mark.slow
def test_conflicting_sidecars_are_refused(build_manifest):
    sidecars = {"sad/s1_1.lab": "One.", "sad/s1_1.txt": "Two."}
    with pytest.raises(UserError, match="different texts"):
        build_manifest(dict.fromkeys(PATHS, "") | sidecars, PATTERN)


def test_time_alignment_is_reported_and_is_not_a_text(build_manifest):
    sidecars = dict.fromkeys(["sad/s1_1.lab", "sad/s2_1.lab"], "0 100 sil\n100 200 w\n")
    contents = dict.fromkeys(PATHS, "") | sidecars | {"sad/s1_1.txt": "One."}
    manifest = build_manifest(contents, PATTERN)
    assert get_texts(manifest) == dict.fromkeys(PATHS) | {"sad/s1_1.wav": "One."}
    assert manifest.describe_matches()[-1].endswith("sad/s1_1.lab, which is a time alignment")


@pytest.mark.parametrize(
    ("texts", "chinese_text"),
    [("s1|One.\n", None), ("s1|用 iPhone Pro。\ns2|x\n", "用 iPhone Pro。"), (None, None)],
)
def test_chinese_clip_never_gets_an_english_text(build_manifest, texts, chinese_text):
    contents = {"en/s1.wav": "", "zh/s1.wav": "", "s1.txt": "One."}
    manifest = build_manifest(contents, "{emotion=sad}{language}/{sentence}.wav", texts=texts)
    assert get_texts(manifest)["zh/s1.wav"] == chinese_text


def test_one_id_may_have_a_text_in_each_language(build_manifest):
    expected = {"en/s1.wav": "One.", "zh/s1.wav": "你好。"}
    pattern = "{emotion=sad}{language}/{sentence}.wav"
    assert (
        get_texts(build_manifest(list(expected), pattern, texts="s1|你好。\ns1|One.")) == expected
    )


def test_listed_path_of_one_clip_does_not_apply_to_another_of_the_same_name(build_manifest):
    expected = {"angry/s1_1.wav": "No.", "sad/s1_1.wav": None}
    manifest = build_manifest(list(expected), PATTERN, texts="clips/angry/s1_1.wav|No.\n")
    assert get_texts(manifest) == expected
