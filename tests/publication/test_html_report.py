"""report.html: its parts, and a whole study's page in a browser."""

import re
import shutil
import sys
from urllib.parse import unquote

import pytest

from tests.support.browser import open_browser_page
from tests.support.helpers import StudyDirectory, write_clip, write_rows
from tests.support.paper import HAS_LATEX, compile_paper
from ttsgauge.core import credentials
from ttsgauge.core.labels import TIERS
from ttsgauge.dialogue.condition import AudioCondition
from ttsgauge.dialogue.evaluation.records import (
    CaseResult,
    CaseRunResult,
    Evaluation,
    MetricSummary,
)
from ttsgauge.dialogue.layout import DialogueLayout
from ttsgauge.publication.attachments import Attachments
from ttsgauge.publication.html_report import (
    ReportPage,
    build_dialogue_part,
    render_page,
    render_sections,
)
from ttsgauge.rendering.document import Document, Image, Paragraph, Section, Table
from ttsgauge.stats.percentiles import summarize_percentiles

MARKUP_NAME = "<b>情感</b> #1 & 100%"
FILE_NAME = re.compile(r"[\w-]+\.(?:csv|md|jsonl?|tex|bib|png|pdf|ya?ml|txt|log|html|wav)\b")
PLAY_SCRIPT = """async audio => {
    await audio.play();
    await new Promise(resolve => audio.addEventListener("ended", resolve));
    return audio.currentTime;
}"""


def test_sections_are_split_and_truncated_and_link_only_to_attachments(tmp_path):
    (tmp_path / "figure.png").write_bytes(b"image")
    table = Table(["Name"], [[f"{MARKUP_NAME}|{index}"] for index in range(305)])
    blocks = [
        Paragraph("<script>x</script> [a](b.md) ![c](../outside.png)"),
        Image("figure.png", "figure"),
        Image("missing.png", "missing"),
        Section("Empty", []),
        Section("R&D", [table]),
    ]
    attachments = Attachments(tmp_path / "files")

    untitled_section, titled_section = render_sections(
        Document("Title", blocks), tmp_path / "a.md", attachments
    )

    assert (untitled_section.title, titled_section.title) == ("", "R&D")
    assert untitled_section.html.startswith("<p>&lt;script&gt;x&lt;/script&gt; [a](b.md) ")
    assert set(re.findall('(?:src|href)="(.*?)"', untitled_section.html)) == {
        "files/001_figure.png"
    }
    assert "&lt;b&gt;情感&lt;/b&gt; #1 &amp; 100%|299<" in titled_section.html
    assert "|300" not in titled_section.html
    assert "The first 300 of 305 rows; a.md has them all." in titled_section.html


def create_case_result(name, status, reasons=(), **run_fields):
    run = CaseRunResult(name, 1, status, list(reasons), ran_to_end=True, turns=[], **run_fields)
    return CaseResult(status, list(reasons), [run], summary=None)


def test_failed_case_run_is_listed_first_without_recording(tmp_path):
    cases = {f"ok{index}": create_case_result(f"ok{index}", "passed") for index in range(21)}
    cases["broken"] = create_case_result(
        "broken",
        "failed",
        [MARKUP_NAME],
        notes=["turn 2: <why>"],
        condition=AudioCondition("<i>.wav", "0", 5, 0),
    )
    (tmp_path / "ok0.mp3").write_bytes(b"audio")
    latencies = summarize_percentiles([100, 200, 300, 400, 500])
    summary = MetricSummary(300, latencies, summarize_percentiles([]), cer=None, stages={})
    evaluation = Evaluation(metadata=None, cases=cases, summary=summary)
    attachments = Attachments(tmp_path / "files")
    dialogue = build_dialogue_part(evaluation, [], DialogueLayout(tmp_path), attachments)

    html = render_page(
        ReportPage(
            public_config={"study": "s"}, attachment_directory_name="files", dialogue=dialogue
        )
    )

    assert html.index("<summary>broken") < html.index("<summary>ok0")
    for expected in (
        "21 of 22 cases passed",
        "20 of 22 case runs",
        "files/001_ok0.mp3",
        "&lt;b&gt;",
        "Not a failure: turn 2: &lt;why&gt;",
    ):
        assert expected in html
    verdicts = html.partition('<section id="verdicts">')[2].partition("</section>")[0]
    assert "median 300 ms, 95th percentile 480† ms, over 5 turns. † Too few samples" in verdicts
    assert "barge-in" not in verdicts
    assert "clean; &lt;i&gt;.wav at 5 dB SNR" in verdicts


def test_masks_credentials_but_not_system_name_ending_in_key():
    systems = {"monkey": {"engine": "python", "options": {"api_key": "hunter22"}}}
    actual = credentials.mask_settings(
        {"systems": systems, "latency": {"vendors": systems}, "token": "x"}
    )
    expected = {"monkey": {"engine": "python", "options": {"api_key": "***"}}}
    assert actual == {"systems": expected, "latency": {"vendors": expected}, "token": "***"}


@pytest.mark.slow
def test_moved_report_plays_in_browser_and_snakemake_report_lists_results(tmp_path):
    rows = [
        {
            "file": f"{tier}.{extension}",
            "system": MARKUP_NAME,
            "emotion": "angry",
            "tier": tier,
            "text": "Hi.",
        }
        for tier, extension in zip(TIERS, ("wav", "aiff", "au"), strict=True)
    ]
    for index, row in enumerate(rows):
        write_clip(tmp_path / "audio" / row["file"], gain=0.1 * 2**index, seconds=0.3 + 0.1 * index)
    rows.append(rows[0] | {"file": "missing.wav", "text": "Lost."})
    manifest = write_rows(tmp_path / "audio" / "clips.csv", rows)
    disabled_system = {
        "engine": "command",
        "command": "say --api-key hunter22 {output}",
        "enabled": False,
    }
    failing_vendor = {
        "engine": "command",
        "command": [sys.executable, "-c", "exit(3)", "{text_file}", "{output}"],
    }
    study = StudyDirectory(
        tmp_path / "study",
        systems={MARKUP_NAME: {"manifest": str(manifest)}, "disabled": disabled_system},
        latency={
            "vendors": {"broken": failing_vendor},
            "texts": "texts.jsonl",
            "repeats": 1,
            "warmups": 0,
        },
    )
    (study.path / "texts.jsonl").write_text('{"id": "a", "text": "Hello."}\n')
    assert "Every request to a vendor failed" in study.run_snakemake(succeeds=False)

    study.run_snakemake("--report", "workflow.html")
    workflow_html = (study.path / "workflow.html").read_text(encoding="utf-8")
    for name in ("eit_table.md", "eit.png", "eit_table.tex", "methods.md", "latency_table.md"):
        assert f'"filename": "{name}"' in workflow_html
    assert "hunter22" not in workflow_html

    destination = tmp_path / "destination"
    destination.mkdir()
    for name in ("report.html", "report_files"):
        shutil.move(study.results / name, destination)
    shutil.rmtree(study.path)
    shutil.rmtree(tmp_path / "audio")
    html = (destination / "report.html").read_text(encoding="utf-8")
    assert "hunter22" not in html
    links = {unquote(link) for link in re.findall('(?:src|href)="([^#].*?)"', html)}
    shipped_files = [path for path in destination.glob("report_files/**/[!.]*") if path.is_file()]
    assert links == {path.relative_to(destination).as_posix() for path in shipped_files}
    # The settings name the user's own files.
    text = re.sub("(?s)<(pre|style|script)>.*?</\\1>|<.*?>", " ", html)
    mentioned_names = set(FILE_NAME.findall(text))
    assert {"eit_clips.csv", "judge_validity.md", "eit_table.tex"} <= mentioned_names
    assert mentioned_names <= {path.name for path in shipped_files}
    if HAS_LATEX:
        assert compile_paper(destination / "report_files") == []

    with open_browser_page() as page:
        page.set_viewport_size({"width": 375, "height": 700})
        page.goto((destination / "report.html").as_uri())
        assert page.locator(".grid td:first-child").all_inner_texts() == [MARKUP_NAME, "disabled"]
        assert "never answered broken" in page.inner_text("#verdicts")
        assert "1 failed: the file is missing" in page.inner_text("#lost")
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        page.click("h1")  # Browsers play nothing before a user gesture.
        durations = [audio.evaluate(PLAY_SCRIPT) for audio in page.locator("audio").all()]
        assert durations == pytest.approx([0.3, 0.4, 0.5], abs=0.02)
        page.evaluate("for (const audio of document.querySelectorAll('audio')) audio.loop = true")
        for audio in page.locator("audio").all():
            audio.evaluate("audio => audio.play()")
        paused = page.evaluate("[...document.querySelectorAll('audio')].map(a => a.paused)")
        assert paused == [True, True, False]
