"""report.html: the values of each of its parts, and the template that lays them out."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ttsgauge import __version__
from ttsgauge.core.filesystem import sanitize_file_name
from ttsgauge.dialogue.evaluation.records import PASSED, CaseRunResult, Evaluation
from ttsgauge.dialogue.layout import DialogueLayout
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.figure_captions import build_figure_captions
from ttsgauge.latency.summary import LatencySummary
from ttsgauge.publication.attachments import Attachments
from ttsgauge.publication.audio_examples import (
    RejectedClips,
    SampleSentence,
    build_sample_players,
    summarize_rejected_clips,
)
from ttsgauge.publication.downloads import group_downloads
from ttsgauge.publication.provenance import Provenance
from ttsgauge.publication.timing_summary import summarize_dialogue, summarize_latency
from ttsgauge.rendering.document import Document, Section, render_plain_text
from ttsgauge.rendering.html import RowLimit, render_html

MAX_TABLE_ROWS = 300
MAX_CASE_RUNS = 20


@dataclass(frozen=True)
class HtmlSection:
    title: str  # empty for blocks outside any section, which the page does not collapse
    html: Markup


@dataclass(frozen=True)
class ReportFigure:
    png_url: str
    pdf_url: str
    caption: str


@dataclass(frozen=True)
class IntensityPart:
    data: IntensityReportData
    sections: list[HtmlSection]
    figures: list[ReportFigure]
    sample_players: dict[str, dict[str, SampleSentence]]  # by system and emotion
    rejected_clips: list[RejectedClips]

    @property
    def system_names(self) -> dict[str, str]:
        """Each system's name, by that of its directory, which the provenance records."""
        return {sanitize_file_name(name): name for name in self.data.results.clips_by_system}


@dataclass(frozen=True)
class LatencyPart:
    summary: LatencySummary
    timings: Markup
    sections: list[HtmlSection]


@dataclass(frozen=True)
class CaseRunPlayer:
    """An empty URL means that the run has no such file."""

    result: CaseRunResult
    audio_url: str
    timeline_url: str


@dataclass(frozen=True)
class DialoguePart:
    evaluation: Evaluation
    timings: Markup
    sections: list[HtmlSection]
    players: list[CaseRunPlayer]


@dataclass(kw_only=True)
class ReportPage:
    """`public_config` must come from `get_public_config`, since the page shows it as it is."""

    public_config: Mapping[str, object]
    attachment_directory_name: str
    download_urls: dict[str, str] = field(default_factory=dict)  # as `attach_results` returns them
    intensity: IntensityPart | None = None
    methods: Sequence[HtmlSection] = ()
    provenance: Provenance | None = None
    validity: Sequence[HtmlSection] = ()
    latency: LatencyPart | None = None
    dialogue: DialoguePart | None = None


def render_page(page: ReportPage) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        vars(page),
        study=page.public_config["study"],
        downloads=group_downloads(page.download_urls),
        timestamp=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        version=__version__,
        python_version=platform.python_version(),
        settings=yaml.safe_dump(page.public_config, allow_unicode=True, sort_keys=False),
    )


def render_sections(
    document: Document, markdown_path: Path, attachments: Attachments
) -> list[HtmlSection]:
    """Render the top-level sections of `document`, without its title, and attach its images.

    `markdown_path` is the same document's Markdown file, which is not read. Image paths are
    relative to its directory, and a truncated table refers the reader to it.
    """

    def attach_image(path: str) -> str:
        return attachments.copy_file(markdown_path.parent / path)

    row_limit = RowLimit(MAX_TABLE_ROWS, markdown_path.name)
    # The blocks before the first section form an untitled one.
    untitled_section = Section(
        "", [block for block in document.blocks if not isinstance(block, Section)]
    )
    titled_sections = [block for block in document.blocks if isinstance(block, Section)]
    return [
        HtmlSection(
            render_plain_text(section.title),
            Markup(render_html(section.blocks, attach_image, row_limit)),
        )
        for section in (untitled_section, *titled_sections)
        if section.blocks
    ]


def build_intensity_part(
    report_data: IntensityReportData,
    sections: list[HtmlSection],
    download_urls: dict[str, str],
    samples: pd.DataFrame,
    attachments: Attachments,
) -> IntensityPart:
    """Attach the clips. `samples` is the table of samples/index.csv."""
    return IntensityPart(
        report_data,
        sections,
        figures=[
            ReportFigure(png_url, download_urls[f"figures/{stem}.pdf"], caption)
            for stem, caption in build_figure_captions(report_data).items()
            if (png_url := download_urls.get(f"figures/{stem}.png"))
        ],
        sample_players=build_sample_players(report_data, samples, attachments),
        rejected_clips=list(summarize_rejected_clips(report_data, attachments)),
    )


def build_latency_part(summary: LatencySummary, sections: list[HtmlSection]) -> LatencyPart:
    return LatencyPart(summary, Markup(render_html([summarize_latency(summary)])), sections)


def build_dialogue_part(
    evaluation: Evaluation,
    sections: list[HtmlSection],
    layout: DialogueLayout,
    attachments: Attachments,
) -> DialoguePart:
    """Attach the recordings and timelines of up to MAX_CASE_RUNS runs, unsuccessful ones first."""
    # Within a status, the first repeat of every case precedes any second repeat.
    runs = sorted(evaluation.runs, key=lambda run: (run.status == PASSED, run.repeat))
    players = []
    for run in runs[:MAX_CASE_RUNS]:
        files = layout.get_run_files(run.name)
        timeline_png, _ = files.timeline
        audio_url = attachments.copy_file(files.mp3)
        players.append(CaseRunPlayer(run, audio_url, attachments.copy_file(timeline_png)))
    timings = Markup(render_html([summarize_dialogue(evaluation.summary)]))
    return DialoguePart(evaluation, timings, sections, players)
