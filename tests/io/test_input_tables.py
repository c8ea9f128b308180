"""Manifests as spreadsheets, editors and data tools save them, and tables in memory."""

import csv
import io
import re
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ttsgauge.core.audio import read_audio
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.intensity.manifest import read_manifest, select_system_clips
from ttsgauge.io.input_tables import parse_rows

MANIFEST = """file,system,emotion,tier,text,speaker,knob
wav/a 1.wav,ours,angry,weak,"Well, it is late.",0011,0.5
wav/a 2.wav,ours,angry,strong,"Well, it is late.",0011,1
wav/b.wav,ours,sad,,今天天气很好。,0001,1.5
"""


def parse_manifest(directory, content, needs_text=True):
    path = directory / "m.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_manifest(path, "en", needs_text)


def rewrite_csv(text, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(csv.reader(io.StringIO(text)))
    return buffer.getvalue()


def test_reads_clean_manifest(tmp_path):
    first_clip, _, extra_knob_clip = parse_manifest(tmp_path, MANIFEST)["ours"]
    assert (first_clip.file, first_clip.speaker) == (str(tmp_path / "wav/a 1.wav"), "0011")
    assert (first_clip.sentence, first_clip.language) == ("Well, it is late.", "en")
    assert (extra_knob_clip.tier, extra_knob_clip.knob, extra_knob_clip.language) == ("", 1.5, "zh")


@pytest.mark.parametrize(
    "content",
    [
        *(MANIFEST.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "gbk")),
        *(
            MANIFEST.replace("\n", line_ending)
            for line_ending in ("\r\n", "\r", "\n\n", "\n,,,,,,\n", ",,\n")
        ),
        rewrite_csv(MANIFEST, delimiter="\t"),
        rewrite_csv(MANIFEST, delimiter=";").replace(".5", ",5"),
        rewrite_csv(MANIFEST, quoting=csv.QUOTE_ALL),
        "Clips for the paper; second draft\n\n" + MANIFEST,
        MANIFEST.replace("file,system", " File , SYSTEM").replace("angry,weak", "生气 , Weak"),
        MANIFEST.replace("wav/", ".\\wav\\"),
        MANIFEST.replace(
            "file,system,emotion,tier,text,speaker", "文件，系统，情感，强度，文本，说话人"
        )
        .replace(",", "，")
        .replace("Well，", "Well,"),
        MANIFEST.replace("wav/b", "\u202awav/b").replace(",sad", ",\u3000sad\u200b"),
        MANIFEST + MANIFEST.splitlines()[0].upper(),
        MANIFEST.replace("sad,,", "ｓａｄ,NA,").replace("0.5", "０．５").replace("0011", "0011.0"),
    ],
)
def test_manifest_variants_parse_identically(tmp_path, content):
    assert parse_manifest(tmp_path, content) == parse_manifest(tmp_path, MANIFEST)


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ("strong", "weak", "line 3: line 2 has the same system, emotion, tier"),
        ("strong", "stong", "line 3: the tier 'stong' is unknown"),
        ("ours,sad", "Ours,sad", "line 4: the system 'Ours' is 'ours' on line 2"),
        ("ours,sad", "ours,all", "line 4: 'all' is reserved for the summary"),
        ("0001,1.5", "0001,", "line 4: 'tier' is empty"),
        ("0001,1.5", '0001,"1,500"', "line 4: '1,500' can be read two ways"),
        ("今天天气很好。", "", "line 4: 'text' is empty"),
        ("今天天气很好。", "x" * 2001, "line 4: the text is over 2000 characters"),
        ('"Well, it is late."', "Well, it is late.", "line 2: there are more cells than columns"),
        ('late.",0011,0.5', "late.,0011,0.5", 'line 2: a quote (") is never closed'),
        ("0001,1.5\n", '0001,"1.5\n', 'line 4: a quote (") is never closed'),
        ("0011,1\n", "11,1\n", "line 3: the speaker '11' is '0011' on line 2"),
        ('strong,"Well', 'strong,"WELL', "line 3: the sentence 'WELL, it is late.' is 'Well"),
        ("今天天气很好。", "#NAME?", "line 4: 'text' contains the spreadsheet error #NAME?"),
        ("今天天气很好。", "今天".encode("gbk").decode("cp1252"), "line 4: '½ñÌì' looks garbled"),
        ("wav/b", "D:\\wav\\b", "line 4: D:\\wav\\b.wav is on a Windows drive"),
        ("wav/b", "~$b", "line 4: ~$b.wav matches no home directory"),
        ("emotion", "mood", "line 1: the header has no column 'emotion'"),
        (
            "speaker",
            "speakers",
            "line 1: the column 'speakers' is unknown. Did you mean 'speaker'?",
        ),
        ("speaker", "tier", "line 1: two columns are named 'tier'"),
        (MANIFEST[MANIFEST.index("wav/") :], "", "has no rows"),
    ],
)
def test_invalid_manifest_reports_line(tmp_path, old_text, new_text, message):
    with pytest.raises(UserError, match=rf"m\.csv.*{re.escape(message)}"):
        parse_manifest(tmp_path, MANIFEST.replace(old_text, new_text))


def test_overlong_file_name_fails_only_its_clip(tmp_path):
    [clip] = parse_manifest(tmp_path, f"file,system,emotion\n{'é ' * 200},x,sad", needs_text=False)[
        "x"
    ]
    with pytest.raises(ClipError, match="too long"):
        read_audio(Path(clip.file))


def test_rejects_swapped_file_and_system_columns(tmp_path):
    rows = "".join(f"ours,{index}.wav,sad\n" for index in range(201))
    with pytest.raises(UserError, match="over 200 systems"):
        parse_manifest(tmp_path, f"file,system,emotion\n{rows}", needs_text=False)


def test_tier_defaults_to_single(tmp_path):
    manifest = parse_manifest(tmp_path, "file,system,emotion\na.wav,x,sad\n", needs_text=False)
    [clip] = select_system_clips(manifest, tmp_path, "renamed", None)
    assert (clip.system, clip.tier) == ("renamed", "single")


def test_canonical_column_name_overrides_alias(tmp_path):
    rows = "file,模型,system,emotion,tier\na.wav,v2,ours,angry,weak\n"
    (file := tmp_path / "clips.csv").write_text(rows, encoding="utf-8")
    assert list(read_manifest(file, "en", needs_text=False)) == ["ours"]


TEXTS = st.text("abc ,;|\"'é你", min_size=1, max_size=12).map(lambda text: f"Say {text} now")


@given(st.lists(TEXTS, min_size=1, max_size=4), st.sampled_from(",;\t"))
@example(["Say aa你a now"], ",")  # valid UTF-8 that is also valid GBK
def test_any_text_round_trips_through_manifest(tmp_path_factory, texts, separator):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator)
    writer.writerow(["file", "system", "emotion", "tier", "sentence", "text"])
    writer.writerows(["a.wav", "s", "sad", "weak", index, text] for index, text in enumerate(texts))
    clips = parse_manifest(tmp_path_factory.mktemp("any"), buffer.getvalue())["s"]
    assert [clip.text for clip in clips] == [" ".join(text.split()) for text in texts]


def test_parse_rows_normalizes_like_a_file():
    rows = parse_rows(
        "clips", [" File", "说话人"], [(0, ["a.wav ", "11.0"])], ["file"], ["speaker", "tier"], dict
    )
    assert rows == [(0, {"file": "a.wav", "speaker": "11", "tier": ""})]


def test_parse_rows_reports_blank_row():
    with pytest.raises(UserError, match=r"^clips, row 0: 'file' is empty"):
        parse_rows("clips", ["file"], [(0, [""]), (1, ["a.wav"])], ["file"], [], dict)
