"""The ESD reader, on a synthetic corpus in each release's layout and encodings."""

import json
from collections import Counter

import pytest

from tests.support.esd import get_sentence_text, write_esd_speaker
from tests.support.helpers import (
    StudyDirectory,
    create_toy_system,
    read_rows,
)
from ttsgauge.core.errors import UserError
from ttsgauge.corpora.esd import Esd
from ttsgauge.corpora.index import build_corpus_index
from ttsgauge.intensity.sentences import select_corpus_sentences
from ttsgauge.io.result_tables import read_table, write_table


@pytest.mark.parametrize("split_layout", [False, True])
@pytest.mark.parametrize(
    ("speaker", "encoding"),
    [
        *(("0001", encoding) for encoding in ("gb2312", "utf-16", "utf-8")),
        *(("0012", encoding) for encoding in ("ascii", "utf-16", "utf-8-sig")),
    ],
)
def test_reads_each_layout_and_encoding(tmp_path, split_layout, speaker, encoding):
    root = tmp_path / "Emotional Speech Dataset (ESD)" / "Emotion Speech Dataset"
    write_esd_speaker(root, speaker, split_layout, encoding)
    recordings = Esd(tmp_path).read_recordings()
    assert Counter(recording.split for recording in recordings) == {
        "evaluation": 100,
        "test": 150,
        "train": 1500,
    }
    assert all(
        recording.text == get_sentence_text(speaker, recording.sentence) for recording in recordings
    )
    assert {recording.language for recording in recordings} == {"zh" if speaker == "0001" else "en"}
    assert {
        recording.file[-10:-4]: (recording.emotion, recording.split)
        for recording in recordings
        if recording.file
    } == {
        "000021": ("neutral", "test"),
        "000371": ("angry", "test"),
        "000721": ("happy", "test"),
        "001071": ("sad", "test"),
        "001421": ("surprise", "test"),
    }


@pytest.mark.parametrize(
    ("row", "encoding"),
    [
        ("\tWell£¬this is line 31.\tAngry", "utf-8"),
        ("\tWell£¬this is line 31.\tAngry", "latin-1"),
        ("\tWell，this is line 31.\tAngry", "utf-8"),
        ("\tWell, this is line 31.\tAngry ", "utf-8"),
        ("\tWell, this  is line 31. \tAngry", "utf-8"),
        (" Well, this is line 31.\tAngry", "utf-16"),
        ("\tWell, this is line 31. Angry", "utf-16"),
        ("\tWell, this is line 31.\tAngry\t", "ascii"),
        ("\tWell, this is line 31.", "ascii"),
        (None, "ascii"),
    ],
)
def test_repairs_malformed_transcript_rows(tmp_path, row, encoding):
    write_esd_speaker(tmp_path, "0016", encoding=encoding, audio=[31], rows={"0016_000381": row})
    [faulty_recording] = [
        recording
        for recording in Esd(tmp_path).read_recordings()
        if recording.file.endswith("0016_000381.wav")
    ]
    assert faulty_recording.text == "Well, this is line 31."
    assert bool(faulty_recording.note) == (row is None)


def test_truncated_row_uses_parallel_text(tmp_path):
    write_esd_speaker(tmp_path, "0015", rows={"0015_000137": "\tis line 137.\tNeutral"})
    write_esd_speaker(
        tmp_path, "0001", rows={"0001_000002": "\t这是“\t中立", "0001_000012": "\t你 好。\t中立"}
    )
    neutral_recordings = {
        (recording.speaker, recording.sentence): recording
        for recording in Esd(tmp_path).read_recordings()
        if recording.emotion == "neutral"
    }
    assert neutral_recordings["0015", "137"].text == "Well, this is line 137."
    assert "0001_000352" in neutral_recordings["0001", "2"].note
    assert neutral_recordings["0001", "12"].text == "你好。"


def test_selects_thirty_test_sentences_paired_by_number(tmp_path):
    write_esd_speaker(tmp_path, "0011", rows={"0011_000721": "\tOther words.\tHappy"})
    index_path = tmp_path / "index.csv"
    write_table(index_path, build_corpus_index(Esd(tmp_path)))
    sentences = select_corpus_sentences(read_table(index_path), "en", ["angry", "happy"], "0011")
    assert [row["sentence"] for row in sentences] == [str(number) for number in range(21, 51)] * 2
    assert [row["text"] for row in sentences[::30]] == ["Well, this is line 21.", "Other words."]
    with pytest.raises(UserError, match=r"speaker 0013.*\(0011\)"):
        select_corpus_sentences(read_table(index_path), "en", ["angry"], "0013")


@pytest.mark.slow
def test_study_fits_each_language_on_its_training_split(tmp_path):
    for speaker in ("0001", "0011"):
        write_esd_speaker(tmp_path / "ESD", speaker, audio=[1, 2, 21, 22, *range(51, 57)])
    systems = {
        "en": create_toy_system("en") | {"extra_knobs": [0.25, 1.5], "highlight": True},
        "zh": create_toy_system("zh") | {"language": "zh", "tiers": "prompts"},
    }
    corpus = {"type": "esd", "path": "ESD"}
    study = StudyDirectory(
        tmp_path, corpus=corpus, systems=systems, emotions=["surprise"], judges=["ra"]
    )
    del study.config["sentences"]
    study.run_snakemake()

    assert Counter(clip["system"] for clip in study.read_clips()) == {"en": 150, "zh": 90}
    prompts = {call["prompt"] for call in study.read_calls() if call["name"] == "zh"}
    assert prompts == {"有点惊喜", "比较惊喜", "非常惊喜"}
    for language, speaker in (("zh", "0001"), ("en", "0011")):
        scale = json.loads((study.results / f"scales/ra_{language}.json").read_text())
        surprise = scale["emotions"]["surprise"]
        assert scale["corpus"]["fitted_speakers"] == speaker
        assert (surprise["ranker"]["emotional_clips"], surprise["neutral"]["clips"]) == (6, 4)
    assert "| prompt: 有点 / 比较 / 非常 |" in study.read_table()
    points = read_rows(study.results / "figures/eit.csv")
    assert sorted(float(point["position"]) for point in points if point["system"] == "en") == [
        -1,
        0,
        1,
        2,
        4,
    ]


def test_rejects_directory_without_clips(tmp_path):
    with pytest.raises(UserError, match="holds no clip named like"):
        Esd(tmp_path).read_recordings()
