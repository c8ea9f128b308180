"""Lists of sentences and of latency texts, in every supported format."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.paths import SHARED_DIRECTORY
from ttsgauge.core.errors import UserError
from ttsgauge.intensity.manifest import read_manifest
from ttsgauge.intensity.sentences import read_sentences
from ttsgauge.latency.texts import read_texts

ENGLISH_TEXT, CHINESE_TEXT = 'He said, "stop at gate two.', "今天天气很好。"
SHARED_LISTS = SHARED_DIRECTORY / "cases" / "lists"


def write_list(directory, name, content):
    (path := directory / name).write_text(content, encoding="utf-8")
    return path


def read_synthesis_texts(path):
    texts = [sentence["text"] for sentence in read_sentences(str(path), "en")]
    assert [text.text for text in read_texts(path, "en")] == texts
    return texts


@pytest.mark.parametrize(
    ("name", "template", "ids"),
    [
        ("meta.lst", "{id}|Any prompt.|prompts/p.wav|{text}", ["first", "second"]),
        ("meta.lst", "{id}|Any prompt.|prompts/p.wav|{text}|wavs/{id}.wav", ["a-1", "a-2"]),
        ("meta.lst", "{id}|{text}|prompts/p.wav", ["a-1", "a-2"]),
        ("meta.lst", "{id}|{text}", ["1", "2"]),
        ("metadata.csv", "{id}|{text}|{text}", ["LJ009-0001", "LJ009-0002"]),
        ("metadata.txt", "{id} | {text} | {text}", ["LJ009-0001", "LJ009-0002"]),
        ("text", "{id} {text}", ["s1", "s2"]),
        ("text", "{id}  {text}", ["BAC009S0002W0122", "103-1240-0000"]),
        ("dev.txt", "{id} {text}", ["spk1_001", "spk2_001"]),
        ("txt.done.data", '( {id} "{text}" )', ["arctic_a0001", "arctic_a0002"]),
        ("dev.tsv", "{id}\t{text}", ["a1", "a2"]),
    ],
)
def test_reads_lines_with_ids(tmp_path, name, template, ids):
    lines = [
        template.format(id=text_id, text=text)
        for text_id, text in zip(ids, (ENGLISH_TEXT, CHINESE_TEXT), strict=True)
    ]
    path = write_list(tmp_path, name, "\n\n".join(["# test set", *lines]))
    assert read_synthesis_texts(path) == [ENGLISH_TEXT, CHINESE_TEXT]
    assert [sentence["sentence"] for sentence in read_sentences(str(path), "en")] == ids
    assert [text.id for text in read_texts(path, "en")] == ids


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", 'text,emotion\n"Well, no.",sad\nGo on.,sad\n'),
        ("a.txt", "Test set\n\nutt;text\na;Well, no.\nb;Go on.\n"),
        ("a.txt", "id | text\na | Well, no.\nb | Go on.\n"),
        ("a.txt", "文本，情感\nWell, no.，生气\nGo on.，生气\n"),
        ("a.txt", '{"text": "Well, no.", "duration": 1.5}\n{"id": 7, "Text": "Go on."}\n'),
        ("a.json", '[\n  {\n    "text": "Well, no."\n  },\n  "Go on."\n]'),
        ("a.csv", '"a1"|"Well, no."|"Well, no."\n||\n"a2"|"Go on."|"Go on."\n'),
        ("a.txt", 'utt, text\nanna, "Well, no."\nben, Go on.\n'),
        ("a.txt", "id|text\nfirst|Well, no.\nsecond|Go on.\n"),
        ("a.txt", "Well, no.\n\nGo on.\n"),
    ],
)
def test_reads_tables_json_and_plain_text(tmp_path, name, content):
    assert read_synthesis_texts(write_list(tmp_path, name, content)) == ["Well, no.", "Go on."]


@pytest.mark.parametrize(
    "texts", [["hello there.", "bye now."], ["hello", "bye"], ["而对", "也成为"]]
)
@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("text", ["s1", "s2"]),
        ("text", ["a01", "a05"]),
        ("text", ["anna_si12", "ben_sx345"]),
        *(
            (name, ids)
            for name in ("text", "a.txt")
            for ids in (
                ["spk1_001", "spk1_002"],
                ["LJ001-0001", "LJ001-0002"],
                ["BAC009S0002W0122", "BAC009S0002W0123"],
            )
        ),
    ],
)
def test_reads_lowercase_kaldi_transcripts(tmp_path, name, ids, texts):
    content = "\n".join(map(" ".join, zip(ids, texts, strict=True)))
    assert read_synthesis_texts(write_list(tmp_path, name, content)) == texts


@pytest.mark.parametrize(
    "content", ["alpha Hello.\nbeta Bye.", "INV-2024-001 is overdue.\nINV-2024-002 was paid."]
)
def test_rejects_ambiguous_ids_in_file_named_text(tmp_path, content):
    with pytest.raises(UserError, match=r"line 1: '\S+' may be an ID or the first word"):
        read_synthesis_texts(write_list(tmp_path, "text", content))


def test_ljspeech_uses_normalized_text(tmp_path):
    path = write_list(tmp_path, "metadata.csv", "LJ1|Dr. Lee has 2.|Doctor Lee has two.\n")
    assert read_synthesis_texts(path) == ["Doctor Lee has two."]


def test_json_lines_keep_their_optional_columns(tmp_path):
    line = '{"id": 3, "text": "Go on.", "emotion": "ANG", "speaker": 11, "language": null}'
    assert read_sentences(str(write_list(tmp_path, "a.jsonl", line)), "zh") == [
        {"sentence": "3", "text": "Go on.", "language": "en", "emotion": "angry", "speaker": "11"}
    ]


def test_latency_text_id_defaults_to_line_number(tmp_path):
    texts = read_texts(write_list(tmp_path, "a.txt", "One.\n\nTwo.\n"), "en")
    assert [text.id for text in texts] == ["1", "3"]


@pytest.mark.parametrize("name", ["sentences.txt", "text"])
@pytest.mark.parametrize(
    "lines",
    [
        ["The kettle is on.", "Bring it in."],
        ["3 apples fell.", "12 pears stayed."],
        ["A4 paper is cheap.", "B12 is a vitamin."],
        ["BA2490 is boarding.", "BA117 is late."],
        ["10:30 is too late.", "9:15 is fine."],
        ["555-123-4567 is my number.", "555-987-6543 is hers."],
        ["file_1 is missing.", "user_7 logged in."],
        ["R2D2 Is Back", "The kettle is on."],
        ["Text, email or call me.", "Bring it in."],
        ["Call, text, email", "Bring it in."],
        ["文本，情感，都很重要。", "今天天气很好。"],
        ["Well|I think so.", "No|not today."],
        ["[laughs] That was close.", "{breath} Go on."],
        ["#1 is the goal.", '"Go," he said.'],
    ],
)
def test_plain_list_keeps_sentences_and_ids(tmp_path, name, lines):
    sentences = read_sentences(str(write_list(tmp_path, name, "\n".join(lines))), "en")
    expected = [(line, line, "") for line in lines]
    assert [
        (sentence["text"], sentence["sentence"], sentence["speaker"]) for sentence in sentences
    ] == expected


FIRST_WORDS = st.sampled_from(["The", "3", "2024", "MP3", "COVID-19", "A4", "1st", "9:15", "a_b"])
ENDINGS = st.sampled_from(["is here.", "London called.", "很好。", "went, then came back"])


@given(st.lists(st.tuples(FIRST_WORDS, ENDINGS).map(" ".join), min_size=1, max_size=4, unique=True))
def test_first_word_is_never_dropped(tmp_path_factory, lines):
    directory = tmp_path_factory.getbasetemp()
    try:
        texts = read_synthesis_texts(write_list(directory, "a.txt", "\n".join(lines)))
    except UserError:
        texts = read_synthesis_texts(write_list(directory, "a.txt", "\n".join(["text", *lines])))
    assert texts == lines


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("s1 Go on.\ns2 Stop.\n", "line 1: 's1' may be an ID or the first word"),
        ("\n1. Go on.\n2. Stop.\n", "line 2: '1.' may be an ID or the first word"),
        ("utt1,Go on.\nutt2,Stop.\n", "line 1: 'utt1' may be an ID"),
        ("a1|anna|Go on.\na2|anna|Stop.\n", "line 1: the second or the third field"),
        ("a1|Go on.|angry\na2|Stop.|sad\n", "line 1: the second or the third field"),
        ("a.wav|anna|EN|Go on.\n", "line 1: 'a.wav|anna|EN|Go on.' is not id|text"),
        ("a1|Go on.\nStop.\na3|Wait.\n", "line 2: 'Stop.' is not id|text"),
        ("utt1 Go on.\nStop now.\nutt3 Wait.\n", "line 2: unlike the other lines"),
        ("utt1 Go on.\nutt2\n", "line 2: the sentence has no words"),
        ("wav_path|transcript\na1|Go on.\n", "line 1: the header has no column 'text'"),
        ("My list\nutt1 Go on.\n", "line 1: unlike the other lines"),
        ("anna_si12 go on.\nben_sx345 stop.\n", "line 1: 'anna_si12' may be an ID"),
        ("speaker,transcript\nanna,Hello there.\n", "line 1: the header has no column 'text'"),
        ("sentence\nHello.\n", "line 1: the header has no column 'text'"),
        ("first|Hello there.\nsecond|Bye now.\n", "line 1: 'first' may be an ID"),
        ("a1|Call me at 5.|I am so very happy today.\n", "line 1: the second or the third field"),
        ('( a1 "Go on." )\n( a2 "Stop." )\nWait.\n', "line 3: unlike the other lines"),
        ("id,sentence\n1,Go on.\n", "line 1: the header has no column 'text'"),
        ('{"text": "Go on."}\n{"words": "Stop."}\n', "line 2: it needs a string under 'text'"),
        ('[\n"Go on.",\n]', "line 2: this is not valid JSON: the last item is followed by a comma"),
        ("# test set\nGo on.\n", "line 1: the comment '# test set' would be synthesized"),
        ("It's late.\nIt’s late.\n", "line 2 repeats line 1"),
    ],
)
def test_rejects_ambiguous_or_invalid_list(tmp_path, content, message):
    with pytest.raises(UserError, match=re.escape(f"a.txt, {message}")):
        read_sentences(str(write_list(tmp_path, "a.txt", content)), "en")


@pytest.mark.skipif(not SHARED_LISTS.is_dir(), reason="needs the lists in ../shared/cases/lists")
def test_shared_lists_parse_identically():
    names = ("meta.lst", "metadata.txt", "text", "with_header.txt", "sentences.jsonl")
    [texts] = {tuple(read_synthesis_texts(SHARED_LISTS / name)) for name in names}
    assert len(texts) == 2
    assert all(re.fullmatch(r"[A-Z][a-z ]+\.", text) for text in texts)
    [clips] = read_manifest(SHARED_LISTS / "gbk_manifest.csv", "en", needs_text=False).values()
    assert {clip.emotion for clip in clips} == {"angry", "happy", "sad"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.txt", "Well, it’s late.\r\n\r\n  The café is shut. ".encode("cp1252")),
        ("s.txt", "Well, it’s late.\nThe café is shut.\n".encode("utf-16")),
        ("s.txt", 'Text\tEmotion\n"Well, it’s late."\tsad\nThe café is shut.\t\n'.encode("utf-16")),
        ("s.csv", "Text\nWell, it’s late.\nThe café is shut.\n".encode()),
        ("s.csv", 'text\n"Well, it’s late."\nThe café is shut.\n'.encode()),
        ("s.csv", "Text;Language\nWell, it’s late.;English\nThe café is shut.;en-GB\n".encode()),
    ],
)
def test_reads_sentences_in_any_encoding(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert [
        (row["text"], row["language"]) for row in read_sentences(str(tmp_path / name), "zh")
    ] == [
        ("Well, it’s late.", "en"),
        ("The café is shut.", "en"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.txt", "1\tOne.\n2\tTwo.\n", "line 1: the header has no column 'text'"),
        ("s.csv", 'text\nOne.\n"Two.\nThree.\n', "line 3: a quote"),
    ],
)
def test_rejects_sentences_that_would_be_merged(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        read_sentences(str(tmp_path / name), "en")


def test_reports_duplicate_sentence():
    with pytest.raises(UserError, match="item 3 repeats item 1"):
        read_sentences(["One.", "Two.", " ONE. "], "en")


def test_sentence_equal_to_column_name_is_not_a_header(tmp_path):
    lines = ["Good morning.", "Come here.", "Text", "See you soon."]
    (file := tmp_path / "sentences.txt").write_text("\n".join(lines))
    assert [sentence["text"] for sentence in read_sentences(str(file), "en")] == lines


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", '// ours\n{"ID": 1, "Text": " Well, no. "}\n\n{"id": "b", "文本": "好的。"}'),
        ("t.json", '[\n {"id": "1", "text": "Well, no."},\n {"id": "b", "text": "好的。"}\n]'),
        ("t.csv", "编号;文本\n1;Well, no.\nb;好的。\n"),
    ],
)
def test_reads_latency_texts(tmp_path, name, content):
    texts = read_texts(write_list(tmp_path, name, content), "en")
    assert [(text.id, text.text, text.language) for text in texts] == [
        ("1", "Well, no.", "en"),
        ("b", "好的。", "zh"),
    ]
