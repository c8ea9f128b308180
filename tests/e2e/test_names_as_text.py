"""Names that contain markup, shell syntax or paths are treated as text in every output."""

import json
import re
from html import unescape

import pytest

from tests.support.helpers import StudyDirectory, write_clip, write_rows
from tests.support.markdown import convert_markdown_to_html

pytestmark = pytest.mark.slow

MARKUP_NAME = "=|\"'$(touch ran)`touch ran`{x}}../../<script>$\\frac{$[a](b)\n模型"
SINGLE_LINE_NAME = MARKUP_NAME.replace("\n", " ")


def test_names_with_markup_are_escaped_in_every_output(tmp_path):
    directory = tmp_path / "研究 1"
    rows = [
        {"file": "音频\\" + write_clip(directory / "音频" / f"{tier}.wav", gain=gain).name}
        | dict.fromkeys(("system", "emotion", "speaker", "text"), MARKUP_NAME)
        | {"tier": tier, "language": "en"}
        for tier, gain in (("weak", 0.1), ("strong", 0.4))
    ]
    write_rows(directory / "m.csv", rows)
    (directory / "t.jsonl").write_text(
        json.dumps({"id": MARKUP_NAME, "text": MARKUP_NAME, "kind": MARKUP_NAME})
    )
    mock = {"engine": "mock", "first_chunk_ms": 0, "connect_ms": 0, "interval_ms": 0}
    study = StudyDirectory(
        directory,
        study=MARKUP_NAME,
        systems={MARKUP_NAME: {"manifest": ".\\m.csv", "group": MARKUP_NAME}},
        latency={"vendors": {MARKUP_NAME: mock}, "texts": "t.jsonl", "repeats": 1},
    )
    initial_paths = set(tmp_path.rglob("*"))
    study.run_snakemake(
        "results/eit_table.md", "results/latency_table.md", "results/figures/eit.png"
    )

    created_paths = {
        path.relative_to(tmp_path).parts[:2] for path in set(tmp_path.rglob("*")) - initial_paths
    }
    assert {name for _, name in created_paths} == {"results", ".snakemake", "config"}
    assert (study.results / "eit_clips.csv").read_bytes().startswith(b"\xef\xbb\xbfsystem,")
    clip = study.read_clips()[0]
    assert (clip["system"], clip["status"]) == (f"'{MARKUP_NAME}", "ok")
    assert {clip[column] for column in ("emotion", "speaker", "text")} == {f"'{SINGLE_LINE_NAME}"}
    for name in ("eit_table.md", "latency/report.md"):
        html = convert_markdown_to_html((study.results / name).read_text(encoding="utf-8"))
        assert not re.search('<script|<code>touch|href="b', html)
        assert SINGLE_LINE_NAME in map(unescape, re.findall("<td>(.*?)</td>", html))
