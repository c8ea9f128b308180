import pytest

from tests.support.helpers import read_rows, run_ttsgauge, write_clip, write_rows
from ttsgauge.corpora.table import TableCorpus
from ttsgauge.intensity.manifest import read_manifest


@pytest.mark.parametrize(
    ("weak_text", "strong_text", "is_same"),
    [
        ("It's late.", "It’s late.", True),
        ('"Wait..." -- no.', "“Wait…”—no.", True),
        ("好,走吧.", "好， 走吧。", True),
        ("A well-known café", "A well‑known cafe\u0301", True),
        ("It's late.", "Its late.", False),
        ("It's late.", "It's late?", False),
        ("A nice man", "An ice man", False),
    ],
)
def test_unifies_typographic_variants_of_a_sentence(tmp_path, weak_text, strong_text, is_same):
    rows = [
        {"file": tier, "system": "s", "emotion": "sad", "tier": tier, "speaker": "a", "text": text}
        for tier, text in (("weak", weak_text), ("strong", strong_text))
    ]
    path = write_rows(tmp_path / "clips.csv", rows)
    for clips in (read_manifest(path, "en", True)["s"], TableCorpus(path).read_recordings()):
        assert [clip.sentence for clip in clips] == [
            weak_text,
            weak_text if is_same else strong_text,
        ]


@pytest.mark.slow
def test_reports_missing_files_and_identical_audio_with_verdict(tmp_path):
    write_clip(tmp_path / "weak.wav", gain=0.1)
    write_clip(tmp_path / "strong.wav", gain=0.4)
    rows = [
        {"file": f"{directory}/{tier}.wav", "system": "ours", "emotion": "angry", "tier": tier}
        | {"sentence": f"s{index}"}
        for index, directory in enumerate([".", ".", "moved"])
        for tier in ("weak", "strong")
    ]
    write_rows(tmp_path / "clips.csv", rows)
    arguments = ("--out", "out", "--no-gate", "--judges", "loudness", "--cores", "2")
    output = run_ttsgauge("score", "clips.csv", *arguments, cwd=tmp_path)
    expected = "2 of 6 listed files are missing; identical audio: its 3 sentence groups count as 2"
    assert output.index(f"line 6: {tmp_path}/moved/weak.wav") < output.index("Running ")
    assert f"ours: insufficient data (4 ok, 0 gated, 2 failed); {expected}" in output
    for name in ("eit_table.md", "eit_verdicts.csv", "report.html"):
        assert expected in (tmp_path / "out" / name).read_text(encoding="utf-8")
    statuses = [row["status"] for row in read_rows(tmp_path / "out" / "eit_clips.csv")]
    assert statuses == ["ok"] * 4 + ["failed"] * 2
